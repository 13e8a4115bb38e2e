"""Draw the README's picture, docs/table.png: `python scripts/table_picture.py`."""

from pathlib import Path

from PIL import Image

from spades_agents import load
from spades_env import Game
from spades_env.render import render

if __name__ == "__main__":
    game, agent = Game(seed=3), load("heuristic")
    while (game.hands_played, len(game.plays)) != (2, 19):
        game.step(agent.act(game.view(game.turn)))
    picture = Image.fromarray(render(game, "rgb_array"))
    picture.save(Path(__file__).resolve().parent.parent / "docs" / "table.png", optimize=True)
