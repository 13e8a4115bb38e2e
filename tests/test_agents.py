"""What every built-in agent owes: legal actions, from its own view alone, the same in any batch."""

import pickle
import random

import numpy as np
import pytest

import spades_agents
from networks import untrained
from positions import every_position
from random_rules import random_rules
from spades_agents.arena import evaluate
from spades_agents.search import Expert
from spades_env import Rules
from spades_env.engine.table import TABLE
from spades_env.rules import PRESETS

AGENTS = {
    "random": lambda rules: spades_agents.load("random"),
    "greedy": lambda rules: spades_agents.load("greedy"),
    "heuristic": lambda rules: spades_agents.load("heuristic"),
    "search": lambda rules: spades_agents.load("search,samples=4"),
    "network": untrained,
    "expert": lambda rules: Expert(1, untrained(rules)),
}
RULES = [*map(Rules.preset, PRESETS), *(random_rules(random.Random(seed)) for seed in range(14))]


def at_once(agent, rules, games):
    tables = np.frombuffer(bytearray(b"".join(game.tables.tobytes() for game in games)), TABLE)
    return agent.act_batch(rules, tables, np.arange(len(games))).tolist()


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("index", range(len(RULES)))
def test_choices_are_legal_and_ignore_unseen_cards(name, index):
    rules = RULES[index]
    agent, games = AGENTS[name](rules), [game.copy() for game in every_position(rules, index)]
    redealt = [game.view(game.turn).sample_game(index) for game in games]
    assert any(game.hands != other.hands for game, other in zip(games, redealt, strict=True))
    choices = [agent.act(game.view(game.turn)) for game in games]
    assert all(choice in game.legal_actions for choice, game in zip(choices, games, strict=True))
    assert at_once(agent, rules, games) == choices
    assert at_once(agent, rules, redealt[::-1]) == choices[::-1]


@pytest.mark.parametrize("name", ["search", "pretrained", "expert,samples=8"])
def test_values_cover_the_legal_actions_and_agree_with_the_choice(name):
    agent = pickle.loads(pickle.dumps(spades_agents.load(name)))
    for game in every_position("standard", 4):
        view = game.view(game.turn)
        values = agent.values(view)
        assert tuple(values) == view.legal_actions
        assert values[agent.act(view)] == max(values.values()) == 0


def test_pretrained_ignores_unseen_cards_and_beats_heuristic():
    agent, games = spades_agents.load("pretrained"), [game.copy() for game in every_position("standard", 1)]
    redealt = [game.view(game.turn).sample_game(2) for game in games]
    assert at_once(agent, Rules(), games) == at_once(agent, Rules(), redealt)
    assert evaluate(agent, "heuristic", games=200, seed=1).win_rate_ci[0] > 0.6
