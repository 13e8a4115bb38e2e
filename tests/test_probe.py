"""A probe's bound is below the exact exploitability, and not far below."""

import json
import sys

import pytest
from typer.testing import CliRunner

from spades_agents import load
from spades_agents.arena import evaluate
from spades_agents.exact import exploit
from spades_agents.search import Search
from spades_cli.main import app
from spades_env import InputError
from spades_training import probe
from spades_training.probing import Response, _best_of


@pytest.fixture
def no_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "spades_training.response", None)


@pytest.mark.parametrize("name", ["greedy", "random"])
def test_a_search_that_knows_the_policy_finds_most_of_the_exact_figure_and_no_more(name):
    search = Search(32, opponents=name, winning=0)
    search.slow = False
    low, high = evaluate(search, name, 400, 1, "tiny", episode="hand").margin_per_hand_ci
    assert 0.5 * (exact := exploit(name, "tiny").exploitability) < low < exact and high > 0.8 * exact


def test_the_command_works_without_torch_and_says_what_it_left_out(no_torch):
    options = ["probe", "greedy", "--rules", "tiny", "--minutes", "0.002"]
    found = json.loads(CliRunner().invoke(app, [*options, "--json"], catch_exceptions=False).stdout)
    (response,) = found["responses"]
    assert (found["format"], found["version"], response["method"]) == ("spades-probe", 1, "search")
    assert found["lower_bound_ci"][0] <= found["lower_bound"] == max(response["margin"], 0)
    shown = CliRunner().invoke(app, options).stdout
    assert "prepared for greedy gained" in shown and "train extra" in shown


class KeepsNotes:
    def __init__(self):
        self.agent, self.asked = load("greedy"), 0

    def act(self, view):
        self.asked += 1
        return self.agent.act(view)


def test_an_agent_is_not_disturbed_by_the_searchs_questions(no_torch, monkeypatch):
    from spades_training import probing

    agent, hands = KeepsNotes(), []

    def counted(a, b, games, *more, **options):
        hands.append(games)
        return evaluate(a, b, games, *more, **options)

    monkeypatch.setattr(probing, "evaluate", counted)
    probe(agent, "tiny", 0.001)
    assert agent.asked == 3 * sum(hands) + 6 * 18  # its own moves, and those of the hands that time it


@pytest.mark.slow
def test_with_torch_a_response_is_trained_too():
    found = probe("greedy", "tiny", 0.05)
    assert [each.method for each in found.responses] == ["trained", "search"]
    assert found.lower_bound == max(each.margin for each in found.responses)


def test_picking_the_better_response_widens_the_interval():
    one, other = Response("search", 5, (3.04, 6.96), 9), Response("trained", -9, (-10, -8), 9)
    assert _best_of([one]) == (5, pytest.approx((3.04, 6.96)))
    assert _best_of([one, other]) == (5, pytest.approx((5 - 2.241, 5 + 2.241), abs=1e-3))
    assert _best_of([other]) == (0, (0, 0))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("heuristc",), "Did you mean"),
        (("greedy", "tiny", 0), "minutes must be"),
        (("greedy", "tiny", float("inf")), "minutes must be"),
        (("greedy", "tiny", 1, -1), "seed must be"),
        (("pretrained", "tiny"), "can't play"),
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, words):
    with pytest.raises(InputError, match=words):
        probe(*arguments)
