"""Training a belief network."""

from pathlib import Path

import numpy as np
import pytest

from spades_agents import load
from spades_agents.belief import load_beliefs, uniform_beliefs
from spades_cli.commands.train import command
from spades_env import Game, InputError
from spades_training import Recipe, compare, train

SMALL = {"agent": "greedy", "tables": 500, "width": 16, "batch_size": 256, "learning_rate": 0.01}


def log_loss(model, agent):
    total = 0.0
    for seed in range(8):
        game = Game(seed=seed)
        while not game.hands_played:
            believed = model(view := game.view(game.turn))
            total -= sum(np.log(believed[seat, list(hand)]).sum() for seat, hand in enumerate(game.hands))
            game.step(agent.act(view))
    return total


def test_the_shipped_recipe_names_agents_that_exist():
    recipe = Recipe.load(Path(__file__).parent.parent / "configs/beliefs.toml")
    assert recipe.learner == "beliefs" and all(map(load, [recipe.beliefs.agent, *recipe.beliefs.others]))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("beliefs.widht=5", "Did you mean 'width'"),
        ("rules=six-player", "one deck"),
        ("pool.opponents=greedy", "beliefs.others"),
        ("init=uniform", "not a belief network"),
    ],
)
def test_a_bad_recipe_is_refused(tmp_path, change, words):
    with pytest.raises(InputError, match=words):
        train(Recipe.load("beliefs", [change, "beliefs.agent=greedy"]), tmp_path)


def test_a_run_learns_to_read_an_agent_across_an_interruption(tmp_path, capsys):
    recipe, rows = Recipe(learner="beliefs", steps=36_000, eval_every=6000, beliefs=SMALL), []
    first = train(
        recipe, tmp_path / "run", quiet=True, callback=lambda row: rows.append(row) or len(rows) < 4
    )
    assert (first.steps, first.finished, first.strength) == (24_000, False, None)
    train(Recipe(), tmp_path / "run", resume=True, quiet=True, callback=rows.append)
    assert [row["steps"] for row in rows] == list(range(6000, 36_001, 6000))
    assert rows[4]["loss"] < rows[1]["loss"] < rows[0]["loss"]
    greedy, learned = load("greedy"), load_beliefs(tmp_path / "run")
    assert log_loss(learned, greedy) < 0.96 * log_loss(uniform_beliefs, greedy)

    command(out=tmp_path / "run", resume=True)
    assert f"search,beliefs={tmp_path / 'run'}" in capsys.readouterr().out
    with pytest.raises(InputError, match="trains beliefs"):
        compare(tmp_path / "run")
    more = recipe.model_copy(update={"init": str(tmp_path / "run"), "steps": 6000})
    train(more, tmp_path / "more", quiet=True, callback=rows.append)
    assert rows[-1]["loss"] < rows[1]["loss"]
