"""The PettingZoo and Gymnasium environments: the stock checkers, and what those leave out."""

import copy
import pickle
import random
import warnings

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo.test import api_test, parallel_api_test, render_test, seed_test
from pettingzoo.test.state_test import test_state as check_state

from positions import play_randomly
from random_rules import random_rules
from spades_agents import load
from spades_env import BatchEnv, Game, InputError, Rules, env, parallel_env
from spades_env.encodings import as_encoding
from spades_env.records import Record
from spades_env.rules import PRESETS
from test_batch_env import ANY_RULES, each_preset_and_encoding
from test_rules import ONE_SUIT_EACH

ID = "spades_env:Spades-v0"
SHORT = Rules(max_hands=2)
each_preset = pytest.mark.parametrize("preset", PRESETS)


class Lowest:
    def act(self, view):
        return view.legal_actions[0]


@each_preset_and_encoding
@pytest.mark.filterwarnings("error")
def test_pettingzoos_checkers_pass(preset, encoding):
    api_test(env(preset, encoding=encoding, episode="hand"), num_cycles=40)
    parallel_api_test(parallel_env(preset, encoding=encoding, episode="hand"), num_cycles=130)


@pytest.mark.parametrize(
    "seeds", [range(6), pytest.param(range(6, 150), marks=pytest.mark.slow)], ids=["brief", "long"]
)
@pytest.mark.filterwarnings("error", "ignore:.*random legal action")
def test_the_stock_checkers_pass_under_random_rules(seeds):
    for seed in seeds:
        rules, settings = (
            random_rules(random.Random(seed)),
            {"encoding": ANY_RULES[seed % 3], "episode": "hand"},
        )
        api_test(env(rules, **settings), num_cycles=40)
        parallel_api_test(parallel_env(rules, **settings), num_cycles=130)
        check_env(gymnasium.make(ID, rules=rules, **settings).unwrapped, skip_render_check=True)


@pytest.mark.filterwarnings("error")
def test_pettingzoos_checkers_pass_for_whole_games_and_seeds():
    api_test(pettingzoo.make("aec", "spades_env/spades-v0", rules=SHORT), num_cycles=200)
    api_test(env(truncate_after=1), num_cycles=200)
    parallel_api_test(pettingzoo.make("parallel", "spades_env/spades-v0", truncate_after=2))
    seed_test(lambda: env(SHORT), num_cycles=50)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*random legal action")
def test_pettingzoos_checkers_pass_for_rendering_and_state():
    render_test(lambda **settings: env(illegal_action="random", **settings))
    check_state(env(illegal_action="random"), 100)


@each_preset_and_encoding
@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_passes(preset, encoding):
    made = gymnasium.make(ID, rules=preset, encoding=encoding, opponents=Lowest(), partner=Lowest())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*random legal action")
        check_env(made.unwrapped, skip_render_check=True)


@each_preset
def test_a_seed_gives_the_same_games_in_every_environment(preset):
    rules, lowest = Rules.preset(preset, max_hands=2), Lowest()
    aec, parallel, batch = env(rules), parallel_env(rules), BatchEnv(2, rules, seed=5)
    seats = {"rules": rules, "opponents": lowest, "partner": lowest}
    one, many = gymnasium.make(ID, **seats), gymnasium.make_vec(ID, num_envs=2, **seats)
    step, encoding = batch.reset(), as_encoding("flat", rules)
    for episode, seed in enumerate([5, None]):
        game = Game(rules, 5, episode=episode)
        aec.reset(seed=seed)
        by_agent, alone, batched = (each.reset(seed=seed)[0] for each in (parallel, one, many))
        while not game.is_over:
            seat, action = game.turn, game.legal_actions[0]
            agent, expected = f"player_{seat}", encoding.encode(game.view(seat))
            assert aec.agent_selection == agent and step.seat[0] == seat
            for shown in (aec.last()[0]["observation"], by_agent[agent]["observation"], step.observation[0]):
                assert (shown == expected).all()
            if seat == 0:
                assert (alone == expected).all() and (batched[0] == expected).all()
                alone, batched = one.step(action)[0], many.step(many.action_masks().argmax(1))[0]
            game.step(action)
            aec.step(action)
            by_agent, step = parallel.step({agent: action})[0], batch.step(step.action_mask.argmax(1))
        assert aec.game.scores == parallel.game.scores == one.unwrapped.game.scores == game.scores
        assert step.terminated[0] and batch.final_games()[0].scores == game.scores
        assert len(aec.game.history) == len(one.unwrapped.game.history) == game.hands_played


def test_without_a_seed_two_environments_deal_differently():
    one, other = env(), env()
    one.reset()
    other.reset()
    assert one.game.hands != other.game.hands


def test_only_the_seat_to_act_has_a_mask_and_nobody_after_the_end():
    aec = env(truncate_after=1)
    aec.reset(seed=0)
    while not aec.truncations["player_0"]:
        masks = [np.flatnonzero(aec.observe(agent)["action_mask"]).tolist() for agent in aec.agents]
        assert masks == [list(aec.game.view(seat).legal_actions) for seat in range(4)]
        aec.step(aec.game.legal_actions[-1])
    assert not any(aec.observe(agent)["action_mask"].any() for agent in aec.agents)
    assert list(aec.truncations.values()) == list(aec.terminations.values()) == [True] * 4


def test_in_the_parallel_form_the_other_seats_can_only_wait():
    parallel = parallel_env()
    seen, _ = parallel.reset(seed=0, options={"dealer": 0})
    masks = [np.flatnonzero(each["action_mask"]).tolist() for each in seen.values()]
    assert masks == [[66], list(range(52, 66)), [66], [66]]
    parallel.step({"player_0": 60, "player_1": 55, "player_2": parallel.wait})
    assert parallel.game.bids == (None, 3, None, None)


def play_on(made, steps=150):
    """What any environment shows as it takes its highest legal actions."""
    shown = []
    for _ in range(steps):
        if isinstance(made, pettingzoo.AECEnv):
            made.step(made.game.legal_actions[-1])
            shown.append((made.last(), len(made.game.history)))
        elif isinstance(made, BatchEnv):
            shown.append(tuple(made.step(made.random_actions())))
        else:
            shown.append(made.step(65 - made.unwrapped.action_masks()[..., ::-1].argmax(-1)))
    return shown


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda made: pickle.loads(pickle.dumps(made))])
@pytest.mark.parametrize(
    "make",
    [
        lambda: env(Rules(target=5000)),
        lambda: BatchEnv(3, SHORT, threads=2, agents={1: load("random")}),
        lambda: gymnasium.make(ID, rules=Rules(target=5000), opponents="random", partner="random"),
        lambda: gymnasium.make_vec(ID, num_envs=3, rules=SHORT, opponents="random", partner="self"),
    ],
)
def test_a_copy_made_mid_trick_goes_on_like_the_original_and_apart_from_it(make, duplicate):
    made = make()
    made.reset(seed=1)
    play_on(made, 6)
    twin = duplicate(made)
    assert data_equivalence(play_on(twin), play_on(made), exact=True)


def test_options_choose_how_one_episode_starts():
    start, aec = {"deal": ONE_SUIT_EACH, "dealer": 3, "scores": (440, -47), "bags": (9, 3)}, env()
    one, batch = gymnasium.make(ID, opponents="random", partner="random"), BatchEnv(2)
    for made in (aec, one, batch):
        made.reset(seed=0, options=start)
    for game in (aec.game, one.unwrapped.game, batch.game(0), batch.game(1)):
        assert [game.view(seat) for seat in range(4)] == [Game(**start).view(seat) for seat in range(4)]
    aec.reset()
    assert aec.game.view(0) == Game(seed=0, episode=1).view(0)


def test_an_episode_starts_from_any_position_of_a_record():
    position = Record.of(play_randomly(Game(seed=3), 200)).game(hand=2, step=21)
    before, aec = position.view(0), env(truncate_after=2)
    one, batch = gymnasium.make(ID, opponents=Lowest(), partner=Lowest(), truncate_after=2), BatchEnv(2)
    for made in (aec, one, batch):
        made.reset(options={"game": position})
    assert aec.game.view(0) == batch.game(1).view(0) == before
    while not aec.truncations["player_0"]:
        aec.step(aec.game.legal_actions[0])
    while not one.step(one.unwrapped.action_masks().argmax())[3]:
        pass
    assert position.view(0) == before
    while position.hands_played < 4:
        position.step(position.legal_actions[0])
    for game in (aec.game, one.unwrapped.game):
        assert [hand.actions for hand in game.history] == [hand.actions for hand in position.history]


@pytest.mark.parametrize(
    ("settings", "seats"),
    [
        ({}, {0}),
        ({"seat": 3}, {3}),
        ({"partner": "self"}, {0, 2}),
        ({"partner": "Self", "seat": 4, "rules": Rules(players=6, teams=2)}, {0, 2, 4}),
        ({"partner": "self", "rules": "three-player"}, {0}),
    ],
)
def test_the_learner_acts_for_its_own_seats_and_sees_what_they_see(settings, seats):
    one = gymnasium.make(ID, episode="hand", **{"opponents": "random", "partner": "random"} | settings)
    (observation, info), acted, over = one.reset(seed=0), set(), False
    while not over:
        view = one.unwrapped.game.view(info["seat"])
        assert (observation == one.unwrapped.encoding.encode(view)).all()
        assert (one.unwrapped.state()[: len(observation)] == observation).all()
        assert (info["action_mask"] == one.unwrapped.action_masks()).all()
        assert tuple(np.flatnonzero(info["action_mask"])) == view.legal_actions
        acted.add(info["seat"])
        observation, _, over, _, info = one.step(np.array(view.legal_actions[0]))
    assert acted == seats and np.flatnonzero(info["action_mask"]).tolist() == [0]


def test_the_gymnasium_forms_count_the_state_from_the_learner():
    seats = {"opponents": "random", "partner": "random", "seat": 3}
    for made in (gymnasium.make(ID, **seats).unwrapped, gymnasium.make_vec(ID, num_envs=1, **seats)):
        made.reset(seed=2)
        hands = made.state_layout.split(made.state())["hands"].reshape(4, 52)
        assert [tuple(np.flatnonzero(hand)) for hand in hands] == [
            Game(seed=2).hands[s] for s in (3, 0, 1, 2)
        ]


def test_the_default_table_is_three_heuristics():
    one, game, heuristic = gymnasium.make(ID), Game(seed=2), load("heuristic")
    one.reset(seed=2)
    total = 0
    while not game.is_over:
        action = heuristic.act(game.view(game.turn))
        if game.turn == 0:
            _, reward, over, _, _ = one.step(action)
            total += reward
        game.step(action)
    assert over and one.unwrapped.game.scores == game.scores and total == (1, -1)[game.winner]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("ending", [{"episode": "hand"}, {"truncate_after": 1}])
def test_the_vector_form_behaves_like_gymnasiums_own_over_lone_environments(mode, ending):
    settings = {"opponents": "random", "partner": "self", "seat": 2, "reward": "margin", **ending}
    native = gymnasium.make_vec(ID, num_envs=3, autoreset_mode=mode, stagger=False, **settings)
    makers = [lambda row=row: gymnasium.make(ID, first_table=row, **settings) for row in range(3)]
    stock, rng, ends = SyncVectorEnv(makers, autoreset_mode=mode), random.Random(0), 0
    assert (native.observation_space, native.action_space) == (stock.observation_space, stock.action_space)
    assert native.metadata["autoreset_mode"] == mode
    assert data_equivalence(native.reset(seed=4), stock.reset(seed=[4] * 3), exact=True)
    for _ in range(90):
        actions = np.array([rng.choice(np.flatnonzero(mask)) for mask in native.action_masks()])
        (*ours, info), (*theirs, stock_info) = native.step(actions), stock.step(actions)
        assert all(np.array_equal(*pair) for pair in zip(ours, theirs, strict=True))
        done = ours[2] | ours[3]
        ends += done.sum()
        assert data_equivalence(info, stock_info, exact=True)
    assert ends == 9


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_a_finished_table_allows_action_0_alone(mode):
    vec = gymnasium.make_vec(ID, 2, vectorization_mode=mode, episode="hand")
    (_, info), ends = vec.reset(seed=0), 0
    for _ in range(15):
        _, _, done, _, info = vec.step(info["action_mask"].argmax(axis=1))
        assert np.argwhere(info["action_mask"][done])[:, 1].tolist() == [0] * done.sum()
        ends += done.sum()
    assert ends == 2


def test_gymnasiums_vector_statistics_count_episodes():
    made = gymnasium.make_vec(
        ID, num_envs=2, episode="hand", opponents="random", partner="random", stagger=False
    )
    counted = gymnasium.wrappers.vector.RecordEpisodeStatistics(made)
    counted.reset(seed=0)
    for _ in range(30):
        counted.step(made.action_masks().argmax(1))
    assert list(counted.length_queue) == [14] * 4


@pytest.mark.parametrize(
    "make", [env, parallel_env, lambda: BatchEnv(1), lambda: gymnasium.make(ID).unwrapped]
)
def test_nothing_runs_before_a_reset(make):
    made = make()
    for call in (lambda: made.step([52]), made.state):
        with pytest.raises(InputError, match=r"Call reset\(\) first"):
            call()


@pytest.mark.parametrize("method", ["agent_iter", "last"])
def test_a_loop_without_a_reset_does_not_pass_in_silence(method):
    with pytest.raises(InputError, match=r"Call reset\(\) first"):
        getattr(env(), method)()
