"""Tables out of step, and what the one-seat environments tell of their agents."""

import json
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from spades_agents import load
from spades_env import BatchEnv, Game, InputError, Rules, env
from spades_env.rules import PRESETS

ID = "spades_env:Spades-v0"


def games_of(batch):
    return [batch.game(row) for row in range(batch.num_envs)]


@pytest.mark.parametrize("encoding", ["flat", "relative"])
@pytest.mark.parametrize("seats", [(), (1, 3), (1, 2, 3)], ids=str)
def test_by_default_the_tables_drift_until_hands_end_evenly(encoding, seats):
    agents = {seats: load("greedy")} if seats else None
    batch = BatchEnv(112, seed=3, episode="hand", encoding=encoding, agents=agents, dtype="int8")
    batch.reset()
    ends = [batch.step(batch.random_actions()).terminated.sum() for _ in range(460)]
    assert set(ends[400:]) == {112 // (14 * (4 - len(seats)))}


def first_episodes(batch):
    """For each table, every decision that had a choice, with its observation; and its return."""
    step, live = batch.reset(), np.ones(batch.num_envs, bool)
    choices, returns = [[] for _ in live], np.zeros_like(step.rewards)
    while live.any():
        for row in np.flatnonzero(live & (step.action_mask.sum(axis=1) > 1)):
            choices[row].append(step.observation[row].tobytes())
        step = batch.step(step.action_mask.argmax(axis=1))
        returns[live] += step.rewards[live]
        live &= ~(step.terminated | step.truncated)
    return choices, returns.tolist()


@pytest.mark.parametrize(
    "settings",
    [
        {"episode": "hand"},
        {"encoding": "relative", "autoreset": "next_step"},
        {"agents": {(1, 2): load("greedy")}, "rules": "blind-nil"},
        {"rules": "two-player"},
    ],
)
def test_staggered_episodes_are_whole_and_every_choice_is_the_callers(settings):
    plain, staggered = (
        first_episodes(BatchEnv(12, seed=1, truncate_after=3, stagger=stagger, **settings))
        for stagger in (False, True)
    )
    assert staggered == plain and np.any(plain[1])


@pytest.mark.parametrize("preset", PRESETS)
def test_a_staggered_batch_shows_its_true_positions_and_splits_like_any_other(preset):
    whole = BatchEnv(9, preset, 4, truncate_after=2)
    part = BatchEnv(4, preset, 4, truncate_after=2, first_table=5)
    step, other = whole.reset(), part.reset()
    for _ in range(40):
        assert np.array_equal(step.observation[5:], other.observation)
        views = [game.view(game.turn) for game in games_of(whole)]
        assert np.array_equal(step.observation, [whole.encoding.encode(view) for view in views])
        assert np.array_equal(step.action_mask, [whole.encoding.action_mask(view) for view in views])
        step, other = whole.step(whole.random_actions()), part.step(part.random_actions())


def test_each_table_can_start_from_its_own_game_which_is_not_staggered():
    games, batch = [Game(seed=seed) for seed in range(3)], BatchEnv(3)
    games[1].step(55)
    batch.reset(options={"game": games})
    assert [(each.hands, each.bids) for each in games_of(batch)] == [
        (each.hands, each.bids) for each in games
    ]
    for _ in range(54):
        batch.step(batch.random_actions())
    assert [len(each.plays) for each in games_of(batch)] == [50, 51, 50]
    for wrong, words in [
        (games[:2], "each of the 3 tables, not 2"),
        ([*games[:2], Game("solo")], "Table 2: .*rules"),
    ]:
        with pytest.raises(InputError, match=words):
            batch.reset(options={"game": wrong})


class Bids:
    def __init__(self, bid):
        self.bid = bid

    def act(self, view):
        return 52 + self.bid if view.phase == "bid" else view.legal_actions[0]

    def __repr__(self):
        return f"bids {self.bid}"


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_the_vector_form_names_the_agents_drawn_and_can_change_them(mode):
    settings = {"episode": "hand", "autoreset_mode": mode}
    vec = gymnasium.make_vec(ID, 16, opponents=[Bids(1), Bids(2)], partner="greedy", **settings)
    (_, info), met = vec.reset(seed=0), Counter()
    for time in range(60):
        if time == 25:
            vec.set_opponents(Bids(3), partner="random")
        before = info["opponent"]
        *_, ended, _, info = vec.step(info["action_mask"].argmax(axis=1))
        assert list(info.get("final_info", info)["opponent"][ended]) == list(before[ended])
        for row, game in enumerate(games_of(vec._core.batch)):
            assert game.bids[1] is None or vec.agent_names[info["opponent"][row]] == f"bids {game.bids[1]}"
        met.update(map(tuple, np.take(vec.agent_names, [info["opponent"], info["partner"]]).T))
        assert all(each.dtype != object for name, each in info.items() if "final" not in name)
    assert set(met) == {("bids 1", "greedy"), ("bids 2", "greedy"), ("bids 3", "random")}


@pytest.mark.parametrize("make", [gymnasium.make, lambda name: gymnasium.make_vec(name, 2)])
def test_the_seed_of_an_unseeded_reset_repeats_it(make):
    game = make(ID)
    first, _ = game.reset()
    assert np.array_equal(game.reset(seed=game.np_random_seed)[0], first)
    assert not np.array_equal(make(ID).reset()[0], first)


@pytest.mark.parametrize(
    "call",
    [
        lambda: gymnasium.make_vec(ID, 2).reset(seed=[1, 2]),
        lambda: gymnasium.make_vec(ID, 2).reset(options={"reset_mask": np.ones(2, bool)}),
        lambda: gymnasium.make_vec(ID, 2, max_episode_steps=5),
    ],
)
def test_what_needs_separate_environments_says_how_to_get_them(call):
    with pytest.raises(InputError, match='vectorization_mode="sync"'):
        call()


def test_a_spec_with_rules_survives_json():
    rules = Rules.preset("blind-nil", target=300)
    text = gymnasium.make(ID, rules=rules).spec.to_json()
    assert gymnasium.make(EnvSpec.from_json(text)).unwrapped.rules == rules
    assert (
        json.loads(gymnasium.make_vec(ID, 2, rules=rules).spec.to_json())["kwargs"]["rules"]["target"] == 300
    )


@pytest.mark.parametrize("everyone", [True, False])
def test_an_episode_truncated_from_outside_ends_with_dead_steps(everyone):
    aec = env()
    aec.reset(seed=0)
    aec.truncations |= dict.fromkeys(aec.agents if everyone else [aec.agent_selection], True)
    for _ in aec.agent_iter(9):
        assert aec.last()[3]
        aec.step(None)
    assert not aec.agents
