"""Training a belief network."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from spades_agents import load
from spades_agents.belief import load_beliefs, uniform_beliefs
from spades_env import Game, InputError
from spades_training.beliefs.recipe import BeliefRecipe

SMALL = 'agent = "greedy"\nhands = 3000\nwidth = 16\nbatch_size = 256\nlearning_rate = 0.01\n'


def train(*arguments):
    command = [sys.executable, "-m", "spades_training.beliefs", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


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
    recipe = BeliefRecipe.load(Path(__file__).parent.parent / "configs/beliefs.toml")
    assert all(map(load, [recipe.agent, *recipe.others]))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("hand = 5", "Did you mean 'hands'"),
        ('rules = "six-player"', "one deck"),
        ("format = 2", "format"),
    ],
)
def test_a_bad_recipe_is_refused(tmp_path, text, words):
    (path := tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        BeliefRecipe.load(path)


@pytest.mark.slow
def test_the_command_learns_to_read_an_agent_and_keeps_a_file_that_exists(tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(SMALL)
    out = tmp_path / "beliefs.safetensors"
    assert train(recipe, out).returncode == 0
    greedy, written = load("greedy"), out.read_bytes()
    assert log_loss(load_beliefs(out), greedy) < 0.96 * log_loss(uniform_beliefs, greedy)
    assert "--replace" in train(recipe, out).stderr
    assert out.read_bytes() == written
