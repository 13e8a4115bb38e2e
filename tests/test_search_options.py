"""The searches with a user's own belief model or rollout policy."""

import pickle

import numpy as np
import pytest

from positions import act, every_position, opening, play_randomly
from spades_agents import beliefs, load
from spades_agents.belief import uniform_beliefs
from spades_agents.loading.specs import Spec
from spades_agents.search import Expert, Search
from spades_agents.solver import solve
from spades_env import Game, InputError

GAME = play_randomly(Game(seed=4), 4 + 32)
VIEW = GAME.view(GAME.turn)
OTHER, VOID = next((seat, voids[0]) for seat, voids in enumerate(GAME.voids) if voids and seat != GAME.turn)
UNSEEN = [card for seat, hand in enumerate(GAME.hands) if seat != GAME.turn for card in hand]


class InPython:
    """A built-in agent, asked view by view."""

    closed = 0

    def __init__(self, name="heuristic"):
        self.agent = load(name)

    def act(self, view):
        return self.agent.act(view)

    def close(self):
        InPython.closed += 1


class Cheat:
    def act(self, view):
        return 99


def even(view):
    return uniform_beliefs(view).astype(np.float16).tolist()


def oracle(game):
    return lambda view: np.array([np.bincount(np.array(hand, int), minlength=52) for hand in game.hands])


def changed(seat, card, value):
    def model(view):
        believed = beliefs(view)
        believed[seat, card] = value
        return believed

    return model


def all_with_one_seat(view):
    believed = uniform_beliefs(view)
    seat = max((seat for seat in range(4) if seat != view.seat), key=lambda seat: (believed[seat] > 0).sum())
    for card in np.flatnonzero(believed[seat]):
        believed[:, card] = np.arange(4) == seat
    return believed


@pytest.mark.parametrize("kind", [Search, Expert])
def test_a_policy_in_python_gives_the_values_of_its_compiled_twin(kind):
    compiled, plain = kind(5, rollout="heuristic"), kind(5, rollout=InPython())
    views = [game.view(game.turn) for game in every_position("standard", 1)][36:]
    assert [plain.values(view) for view in views] == [compiled.values(view) for view in views]
    assert any(kind(5, rollout="greedy").values(view) != compiled.values(view) for view in views)


@pytest.mark.parametrize("kind", [Search, Expert])
def test_with_the_true_hands_as_beliefs_it_plays_the_last_choice_perfectly(kind):
    decided = 0
    for seed in range(60):
        game = Game(seed=seed)
        play_randomly(act(game, "3 3 3 3"), 47, seed)
        margins = solve(game)
        if max(margins.values()) - min(margins.values()) > 50:
            decided += 1
            assert margins[kind(beliefs=oracle(game)).act(game.view(game.turn))] == max(margins.values())
    assert decided


@pytest.mark.parametrize("name", ["search", "expert"])
def test_the_options_work_in_a_spec_and_in_a_copy(name):
    here, closed = __name__, InPython.closed
    agent = load(f"{name},samples=3,beliefs={here}:even,rollout={here}:InPython")
    assert pickle.loads(pickle.dumps(agent)).values(VIEW) == agent.values(VIEW)
    agent.close()
    assert InPython.closed == closed + 1


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda view: np.zeros((3, 52)), r"returned shape \(3, 52\).*\(4, 52\)"),
        (lambda view: None, "returned None"),
        (lambda view: {0: "as"}, "must return an array"),
        (lambda view: 1 / 0, "raised ZeroDivisionError"),
        (changed(OTHER, UNSEEN[0], np.nan), "nan.*no probability"),
        (changed(OTHER, UNSEEN[0], -0.5), "no probability"),
        (changed(OTHER, VIEW.hand[0], 0.3), f"0.3 on seat {OTHER} holding the .*rules that out"),
        (changed(OTHER, VIEW.plays[0][1], 0.3), "rules that out"),
        (changed(OTHER, next(card for card in UNSEEN if card // 13 == VOID), 0.3), "rules that out"),
        (changed(VIEW.seat, VIEW.hand[0], 0), "shows that it holds"),
        (changed(slice(None), UNSEEN[0], 0), "should add up to 1"),
        (all_with_one_seat, "rules out every deal"),
    ],
)
def test_an_answer_that_is_malformed_or_contradicts_the_view_is_refused(model, words):
    for agent in Search(3, beliefs=model), Expert(beliefs=model):
        with pytest.raises(InputError, match=f"The belief model .*{words}"):
            agent.act(VIEW)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("search,beliefs=lerned", "Did you mean 'learned'"),
        ("search,beliefs=3", "Unknown belief model"),
        ("expert,beliefs=gone.safetensors", "no weights file"),
        ("expert,winning=2", "winning must be a number from 0 to 1"),
        ("expert,critic=mine", "critic must be true, false or a function"),
        ("search,opponents=gredy", "Did you mean 'greedy'"),
        ("expert,rollout=heuristc", "Did you mean 'heuristic'"),
    ],
)
def test_a_bad_option_is_refused(spec, words):
    with pytest.raises(InputError, match=words):
        load(spec)


@pytest.mark.parametrize("option", ["beliefs=a:b", "opponents=a:b", "beliefs='a:b'", 'rollout= "greedy+a:B"'])
def test_an_option_that_names_code_is_seen_to(option):
    assert Spec.parse(f"search,{option}").runs_code
    assert not Spec.parse("search,rollout='greedy',beliefs=learned").runs_code


def test_a_rollout_policy_is_blamed_for_its_illegal_move():
    with pytest.raises(InputError, match=r"rollout policy 'Cheat' played illegally"):
        Expert(rollout=Cheat()).act(VIEW)


def test_parts_that_do_not_fit_the_rules_are_refused():
    for spec in "search,rollout=pretrained", "search,beliefs=learned":
        with pytest.raises(InputError, match="teams=2"):
            load(spec).act(opening("solo").view(0))
