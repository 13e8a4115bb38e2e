"""Make docs/table.png and docs/replay.png: `python scripts/pictures.py`. The second needs Chromium."""

import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from spades_agents import load
from spades_env import Game
from spades_env.records import Record
from spades_env.render import render
from spades_env.render.replay import replay_page

DOCS = Path(__file__).resolve().parent.parent / "docs"
PLAYER, ADVISER = "heuristic", "search"


def main() -> None:
    game, agent = Game(seed=3), load(PLAYER)
    while game.hands_played < 3:
        game.step(agent.act(game.view(game.turn or 0)))
    record = Record.of(game, [PLAYER] * 4)
    Image.fromarray(render(record.game(hand=2, step=23), "rgb_array")).save(DOCS / "table.png", optimize=True)

    html = replay_page(record, load(ADVISER), title="games.jsonl, game 3", agent_name=ADVISER, hand=2)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(offline=True, viewport={"width": 1200, "height": 900})
        page.set_content(html)
        page.evaluate("go({step: 25})")
        page.screenshot(path=DOCS / "replay.png", full_page=True)


if __name__ == "__main__":
    main()
