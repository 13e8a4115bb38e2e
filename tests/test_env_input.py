"""Illegal actions and bad settings: a clear error and an unchanged game, or a seeded stand-in."""

import warnings

import gymnasium
import numpy as np
import pytest

from positions import finish_hand, play_randomly
from spades_agents import load
from spades_env import BatchEnv, Game, IllegalAction, InputError, Rules, env, parallel_env

ID = "spades_env:Spades-v0"
SEATS = {"opponents": "random", "partner": "random"}


def started(kind, **settings):
    """An environment with seat 0 to bid, and a function that takes its action and says if it was replaced."""
    if kind == "aec":
        made = env(**settings)
        step = lambda action: made.step(action) or made.infos["player_0"]["illegal_action"]  # noqa: E731
    elif kind == "parallel":
        made = parallel_env(**settings)
        step = lambda action: made.step({"player_0": action})[4]["player_0"]["illegal_action"]  # noqa: E731
    elif kind == "gym":
        made = gymnasium.make(ID, **SEATS, **settings).unwrapped
        step = lambda action: made.step(action)[4]["illegal_action"]  # noqa: E731
    elif kind == "vector":
        made = gymnasium.make_vec(ID, num_envs=2, **SEATS, **settings)
        step = lambda action: made.step([action, 55])[4]["illegal_action"][0]  # noqa: E731
    else:
        made = BatchEnv(2, **settings)
        step = lambda action: made.step([action, 55]).illegal_action[0]  # noqa: E731
    made.reset(seed=0, options={"dealer": 3})
    return made, step


each_kind = pytest.mark.parametrize("kind", ["aec", "parallel", "gym", "vector", "batch"])
NOT_ACTIONS = [
    (53.5, r"whole number, not 53.5.*nearest legal action is 53 \(bid 1\)"),
    (70, r"out of range.*nearest legal action is 65"),
    (-1, r"out of range.*nearest legal action is 52"),
    (2**70, "out of range"),
    (float("nan"), "whole number, not nan"),
    ("nil", "whole number, not 'nil'"),
    (None, "whole number, not None"),
    ([53, 54], "whole number|one action for each table"),
]


@each_kind
@pytest.mark.parametrize("policy", ["raise", "random"])
def test_what_is_no_action_at_all_is_always_refused_and_nothing_changes(kind, policy):
    made, step = started(kind, illegal_action=policy)
    before = made.state()
    for action, message in NOT_ACTIONS:
        with pytest.raises(IllegalAction, match=message):
            step(action)
        assert (made.state() == before).all()
    assert not step(np.array(53)) and (made.state() != before).any()


@each_kind
def test_an_illegal_action_is_refused_with_the_rule(kind):
    made, step = started(kind, illegal_action="raise")
    before = made.state()
    with pytest.raises(
        IllegalAction, match=r"12 \(A♣\) is illegal: it is your turn to bid.*nearest.*52 \(nil\)"
    ):
        step(12)
    assert (made.state() == before).all()


@each_kind
def test_an_illegal_action_can_be_replaced_with_one_warning_and_a_flag(kind):
    made, step = started(kind, illegal_action="random")
    twin, step_twin = started(kind, illegal_action="random")
    with pytest.warns(UserWarning, match="A random legal action is played instead") as caught:
        assert step(12) and step_twin(13)
    assert len(caught) == 2 and (made.state() == twin.state()).all()
    made.reset(seed=0, options={"dealer": 3})
    with warnings.catch_warnings(action="error"):
        assert step(12)


def test_only_the_gymnasium_ids_replace_by_default():
    for kind in ("gym", "vector"):
        with pytest.warns(UserWarning, match="played instead"):
            started(kind)[1](12)
    for kind in ("aec", "parallel", "batch"):
        with pytest.raises(IllegalAction):
            started(kind)[1](12)


def test_a_batch_names_the_table_and_steps_none():
    batch = BatchEnv(3, seed=0, encoding="relative")
    batch.reset()
    before, actions = batch.state(), np.array([30, 30, 5])
    with pytest.raises(IllegalAction, match=r"Table 2: Action 5 is not legal in the relative.*28 \(nil\)"):
        batch.step(actions)
    with pytest.raises(IllegalAction, match=r"shape \(3,\), not \(3, 1\)"):
        batch.step(actions[:, None])
    assert (batch.state() == before).all()


@pytest.mark.filterwarnings("ignore:.*played instead")
def test_replacing_leaves_the_callers_actions_alone():
    batch, actions = BatchEnv(2, seed=0, illegal_action="random"), np.array([0, 53])
    batch.reset()
    assert batch.step(actions).illegal_action.tolist() == [True, False] and actions.tolist() == [0, 53]


def test_the_seat_on_turn_must_act_in_the_parallel_form():
    made, step = started("parallel")
    with pytest.raises(IllegalAction, match="player_0's turn, so it can't wait"):
        step(made.wait)
    with pytest.raises(
        IllegalAction, match="player_0's turn, so actions must be a dict with an action for it"
    ):
        made.step({"player_1": 53})
    made, step = started("parallel", illegal_action="random")
    with pytest.warns(UserWarning, match="played instead"):
        assert step(made.wait)


def test_no_action_follows_the_end_of_an_episode():
    aec, one = started("aec", episode="hand")[0], started("gym", episode="hand")[0]
    for _ in range(56):
        aec.step(aec.game.legal_actions[0])
    with pytest.raises(IllegalAction, match="the only action is None"):
        aec.step(0)
    while not one.step(one.action_masks().argmax())[2]:
        pass
    with pytest.raises(InputError, match=r"Call reset\(\) first: the episode is over"):
        one.step(0)


@each_kind
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rules": "standrad"}, "Did you mean 'standard'"),
        ({"episode": "hands"}, "Did you mean 'hand'"),
        ({"reward": "wins"}, "Did you mean 'win'"),
        ({"rewards": "win"}, "setting 'rewards'. Did you mean 'reward'"),
        ({"target": 250}, r"one of the rules: write rules=Rules\(target=250\)"),
        ({"size": 3}, "Unknown environment setting 'size'"),
        ({"illegal_action": "forfeit"}, "choices are: raise, random"),
        ({"dtype": "float64"}, "dtype must be 'float32' or 'int8'"),
        ({"truncate_after": 0}, "truncate_after must be a whole number"),
        ({"scores": (1, 2, 3)}, "scores needs 2 numbers"),
        ({"bags": "any"}, "choices are: random"),
    ],
)
def test_a_bad_setting_is_named(kind, settings, message):
    with pytest.raises(InputError, match=message):
        started(kind, **settings)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: BatchEnv(0), "num_envs must be a whole number from 1 to 4,194,304"),
        (lambda: BatchEnv(10**12), "num_envs must be a whole number from 1 to 4,194,304"),
        (lambda: BatchEnv(2, threads=10**6), "threads must be a whole number from 1 to 256"),
        (lambda: BatchEnv(2, seed=-1), "seed must be"),
        (lambda: BatchEnv(2, thread=2), "Did you mean 'threads'"),
        (lambda: BatchEnv(2, skip_forced="no"), "skip_forced must be True or False"),
        (lambda: BatchEnv(2, agents={4: load("random")}), "A seat must be a whole number from 0 to 3"),
        (lambda: BatchEnv(2, agents={1: "randm"}), "Did you mean 'random'"),
        (lambda: BatchEnv(2, agents=[load("random")]), "agents must be a dict"),
        (lambda: BatchEnv(2, agents={(0, 1, 2, 3): load("random")}), "Leave at least one"),
        (lambda: BatchEnv(2, agents={1: load("random"), (1, 3): load("random")}), "more than one agent"),
        (lambda: env(render_mode="rgb"), "Did you mean 'rgb_array'"),
        (lambda: env(rendermode="ansi"), "Did you mean 'render_mode'"),
        (lambda: env().observe("player_4"), "Unknown agent 'player_4'"),
        (lambda: gymnasium.make(ID, opponent="random"), "Did you mean 'opponents'"),
        (lambda: gymnasium.make(ID, opponents="heurstic"), "Did you mean 'heuristic'"),
        (lambda: gymnasium.make(ID, opponents={"random": -1}), "weight of 'random' must be a number from 0"),
        (lambda: gymnasium.make(ID, opponents="self"), "only be the partner.*For self-play"),
        (lambda: gymnasium.make(ID, partner=["self", "random"]), "not in a mix"),
        (lambda: gymnasium.make(ID, opponents=[]), "needs at least one"),
        (lambda: gymnasium.make(ID, seat=4), "seat must be a whole number from 0 to 3"),
        (lambda: gymnasium.make(ID, agents={}), "Unknown environment setting 'agents'"),
        (lambda: gymnasium.make_vec(ID, num_envs=2, autoreset="same_step"), "Did you mean 'autoreset_mode'"),
        (lambda: gymnasium.make_vec(ID, num_envs=2, autoreset_mode="Disabled"), "next_step, same_step"),
    ],
)
def test_other_mistakes_and_limits(make, message):
    with pytest.raises(InputError, match=message):
        make()


@each_kind
def test_a_refused_reset_leaves_the_episode_running(kind):
    made, step = started(kind)
    before = made.state()
    for arguments, message in [
        ({"options": {"deal": [range(13)] * 4}}, "The deal is impossible"),
        ({"options": {"daeler": 1}}, "Did you mean 'dealer'"),
        ({"options": [1]}, "options must be a dict"),
        ({"options": {"game": "game.jsonl"}}, "must be a Game"),
        ({"options": {"game": Game(), "dealer": 1}}, "can't be given with others"),
        ({"options": {"game": Game("solo")}}, r"rules \(solo\) are not the environment's"),
        ({"seed": 1.5}, "seed must be a whole number"),
    ]:
        with pytest.raises(InputError, match=message):
            made.reset(**arguments)
        assert (made.state() == before).all()
    assert not step(53)


def test_an_episode_needs_a_decision_for_the_caller():
    rules = Rules(max_hands=1)
    with pytest.raises(InputError, match="The game is finished"):
        env(rules).reset(options={"game": finish_hand(Game(rules, 0))})
    last_card = play_randomly(Game(rules, 0), 55)
    with pytest.raises(InputError, match="ends before the caller has a decision"):
        BatchEnv(1, rules, agents={last_card.turn: load("random")}).reset(options={"game": last_card})
