"""`FunctionAgent`, and the examples that need no learning library. scripts/run_examples.sh runs the rest."""

from pathlib import Path

import numpy as np
import pytest

from spades_agents import load
from spades_agents.arena import evaluate, tournament
from spades_agents.function import FunctionAgent
from spades_env import Game, InputError, Rules
from spades_env.encodings import as_encoding

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.mark.parametrize("name", ["flat", "relative"])
def test_a_function_plays_its_best_legal_action(name):
    encoding = as_encoding(name)
    weights = np.random.default_rng(0).normal(size=(encoding.size, encoding.num_actions))
    agent, game = FunctionAgent(lambda seen: seen @ weights, name), Game(seed=1)
    while not game.history:
        view = game.view(game.turn)
        scores = encoding.encode(view) @ weights
        best = max(np.flatnonzero(encoding.action_mask(view)), key=scores.__getitem__)
        assert agent.act(view) == encoding.to_game(view, best)
        game.step(agent.act(view))


def test_a_function_that_likes_nothing_still_plays_legally():
    game = Game(seed=1)
    agent = FunctionAgent(lambda seen: np.full((len(seen), 66), -np.inf))
    assert agent.act(game.view(game.turn)) in game.legal_actions


@pytest.mark.parametrize(("width", "value", "message"), [(65, 0, r"shape \(1, 66\)"), (66, np.nan, "NaN")])
def test_bad_scores_are_refused(width, value, message):
    game = Game(seed=1)
    with pytest.raises(InputError, match=message):
        FunctionAgent(lambda seen: np.full((len(seen), width), value)).act(game.view(game.turn))


def test_a_function_plays_only_where_its_shapes_fit():
    agent = FunctionAgent(lambda seen: np.zeros((len(seen), 66)))
    assert evaluate(agent, "random", 2, rules=Rules(target=300), truncate_after=1).games == 2
    with pytest.raises(InputError, match="policy's rules"):
        evaluate(agent, "random", 3, rules="three-player")


def test_the_bot_is_short_and_beats_random_in_a_tournament(examples):
    assert len((EXAMPLES / "my_bot.py").read_text(encoding="utf-8").splitlines()) <= 15
    results = tournament(["my_bot:MyBot", "random", "greedy"], games=20)
    assert results.cross_table["my_bot:MyBot"]["random"].win_rate_ci[0] > 0.5


def test_the_search_ends_hands_better_than_its_guide(examples):
    search, guide, gain = load("my_search:MySearch"), load("greedy"), 0
    for seed in range(40):
        game = Game(seed=seed)
        while len(game.plays) < 40:
            game.step(guide.act(game.view(game.turn)))
        view = game.view(game.turn)
        gain += search.margin(game, search.act(view)) - search.margin(game, guide.act(view))
    assert gain > 0
