"""Agents, the one-seat environment and evaluation on the device, beside their namesakes on the engine."""

import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import spades_agents
from spades_agents.arena import evaluate as on_the_engine
from spades_agents.jax import OneSeat, Population, evaluate, load
from spades_env import Game, IllegalAction, InputError, Rules
from spades_env.jax import Spades, core, state_of

TESTS = Path(__file__).parent
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def positions():
    """Games at every stage of two hands, and the same as one batch of states."""
    games, agent = [Game(seed=4, scores=(180, -20), bags=(0, 8))], spades_agents.load("heuristic,epsilon=0.1")
    while len(games) < 112:
        games.append(game := games[-1].copy())
        game.step(agent.act(game.view(game.turn)))
    return games, jax.tree.map(lambda *parts: np.stack(parts), *map(state_of, games))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["greedy", "champion", str(TESTS / "samples/run-0.2.0")], ids=lambda n: n[-9:]
)
def test_a_pure_policy_makes_its_namesakes_moves_whatever_is_hidden(positions, name):
    (games, states), agent, policy = positions, spades_agents.load(name), load(name)

    @jax.jit
    @jax.vmap
    def moves(state):
        return policy(state, KEY), policy(Spades().resample(state, KEY), KEY)

    with jax.default_matmul_precision("highest"):
        plain, redealt = moves(states)
    assert plain.tolist() == redealt.tolist() == [agent.act(game.view(game.turn)) for game in games]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This network was trained")
def test_champion_bids_as_on_the_engine_where_low_bids_are_forbidden():
    games = [Game(Rules(min_team_bid=7), seed) for seed in range(20)]
    for game in games * 2:
        game.step(52 + 1)
    states, agent = (
        jax.tree.map(lambda *parts: np.stack(parts), *map(state_of, games)),
        spades_agents.load("champion"),
    )
    moves = jax.jit(jax.vmap(load("champion"), (0, None)))(states, KEY)
    assert moves.tolist() == [agent.act(game.view(game.turn)) for game in games]


@pytest.mark.slow
def test_each_member_of_a_population_plays_an_even_share_of_the_tables(positions):
    states, keys = positions[1], jax.random.split(KEY, 112)
    members = [load("greedy"), load("random"), load("greedy,epsilon=1")]
    own = np.array([jax.jit(jax.vmap(member))(states, keys) for member in members])
    matches = own == np.asarray(jax.jit(Population.of(members).__call__)(states, keys))
    assert matches.any(0).all() and np.take_along_axis(states.legal_action_mask, own.T, 1).all()
    assert (matches.sum(1) >= 112 // 3).all() and not matches.all(1).any()


@pytest.mark.slow
def test_evaluation_agrees_with_the_engines_and_plays_each_deal_from_both_sides():
    greedy = load("greedy")
    level = evaluate(greedy, greedy, KEY, hands=511)
    assert (level.hands, level.win_rate, level.margin_per_hand) == (512, 0.5, 0)
    ours = evaluate(greedy, load("greedy,epsilon=0.2"), KEY, hands=4096)
    theirs = on_the_engine("greedy", "greedy,epsilon=0.2", 20_000, episode="hand")
    assert 0 < ours.margin_per_hand_ci[0] < theirs.margin_per_hand < ours.margin_per_hand_ci[1]
    with pytest.raises(IllegalAction, match="The opponent chose an illegal action"):
        evaluate(greedy, lambda state, key: jnp.int32(0), KEY, hands=2)


def test_no_key_gives_an_environment_the_deals_of_an_evaluation():
    keys = jax.random.split(KEY, 64)
    usual, test = (
        jax.vmap(lambda key, x=x: core.new_game(Rules(), key, x).deal_key)(keys) for x in (False, True)
    )
    assert not (usual[:, 1] % 2).any() and (test[:, 1] % 2).all()


@pytest.mark.slow
def test_one_seat_asks_only_the_learner_and_pays_its_team():
    env = OneSeat(Spades(encoding="slots"), opponents=load("random"), partner=load("greedy"))

    def play(key):
        def turn(state, _):
            after = env.step(state, load("greedy")(state, key))
            return after, (state.board.turn, after.rewards, after.terminated)

        return jax.lax.scan(turn, env.init(key), length=14)

    last, (seats, rewards, ended) = jax.device_get(jax.jit(jax.vmap(play))(jax.random.split(KEY, 32)))
    assert not seats.any() and ended[:, -1].all() and not ended[:, :-1].any() and not rewards[:, :-1].any()
    charged = last.board.scores - 10 * last.board.bags
    np.testing.assert_allclose(100 * rewards[:, -1, 0], charged[:, 0] - charged[:, 1], rtol=1e-5)
    assert rewards.sum() > 0


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("heuristic", "doesn't run on the device. These do: .* heuristic-imitation"),
        ("my_bot:Bot", "doesn't run on the device"),
        ("greedy,temperature=1", "Unknown option"),
        ("champion,epsilon=2", "from 0 to 1"),
        ("teammate", "doesn't run on the device"),
    ],
)
def test_what_cannot_run_on_the_device_is_refused(name, words):
    with pytest.raises(InputError, match=words):
        load(name)


@pytest.mark.slow
def test_the_tree_search_example_makes_a_legal_move():
    search = runpy.run_path(str(TESTS.parent / "examples/mctx_search.py"))["search"]
    game = Game(seed=3)
    while len(game.plays) < 44:
        game.step(spades_agents.load("greedy").act(game.view(game.turn)))
    state = state_of(game, encoding="slots")
    assert state.legal_action_mask[jax.jit(search)(state, KEY)]


def test_other_slips_are_named():
    greedy = load("greedy")
    for call, words in (
        (lambda: load("champion", "int8"), "dtype"),
        (lambda: evaluate(greedy, greedy, 0), "JAX random key"),
        (lambda: OneSeat(Spades(), Population.of([greedy])), "plays a batch"),
    ):
        with pytest.raises(InputError, match=words):
            call()
