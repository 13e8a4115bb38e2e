"""The JAX port, move for move beside the engine."""

import os
import re
import subprocess
import sys
from collections import Counter
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest
from pgx.experimental import auto_reset
from scipy import stats

from positions import play_randomly
from spades_env import BatchEnv, Game, InputError, Rules
from spades_env.jax import Spades, core, state_of
from test_sampling import possible_deals

HOUSE = Rules(
    target=200,
    floor=-250,
    nil_points=50,
    set_penalty=False,
    bag_limit=3,
    boston=300,
    bag_penalty=70,
    bag_penalty_to="opponents",
    spades_broken_by="heart_or_queen",
    min_team_bid=4,
    ten_for_200=True,
    failed_nil_bags=False,
    overtrick_points=-2,
)
SOLO = Rules(teams=4, nil=False, max_hands=3, spades_broken_by="nothing", bag_penalty_to="opponents")
SUITS_APART = [list(range(13 * suit, 13 * suit + 13)) for suit in range(4)]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def stacked(states):
    return jax.tree.map(lambda *parts: np.stack(parts), *states)


@pytest.mark.parametrize(
    ("rules", "episode", "reward", "encoding"),
    [
        ("standard", "hand", None, "slots"),
        slow(HOUSE, "hand", None, "relative"),
        slow(HOUSE, "game", "margin", "flat"),
        slow("standard", "game", None, "slots"),
        slow("casual", "hand", "win", "relative"),
        slow(HOUSE, "hand", "chance", "flat"),
        slow(HOUSE, "game", "win", "flat"),
        slow(SOLO, "game", "chance", "slots"),
        slow("casual", "game", "points", "flat"),
        slow(SOLO, "hand", "margin", "flat"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_it_plays_as_the_engine_does(rules, episode, reward, encoding):
    size, rng, settings = 48, np.random.default_rng(0), {"reward": reward, "truncate_after": 4}
    settings["encoding"] = encoding
    batch = BatchEnv(size, rules, 1, episode=episode, autoreset="next_step", stagger=False, **settings)
    games = [
        Game(
            batch.rules,
            row,
            deal=SUITS_APART if row < 8 else None,  # one seat takes every trick, and leads spades unbroken
            scores=rng.integers(-200, 200, batch.rules.teams).tolist(),
            bags=rng.integers(3 if batch.rules.bag_penalty else 1, size=batch.rules.teams).tolist(),
        )
        for row in range(size)
    ]
    now, env = batch.reset(options={"game": games}), Spades(rules, episode, **settings)
    step, hidden_cards = jax.jit(jax.vmap(env.step)), jax.jit(jax.vmap(env.hidden_cards))
    state, live = stacked([state_of(game, episode, encoding=encoding) for game in games]), np.ones(size, bool)
    while live.any():
        np.testing.assert_array_equal(np.asarray(state.observation)[live], now.observation[live])
        np.testing.assert_array_equal(np.asarray(state.legal_action_mask)[live], now.action_mask[live])
        np.testing.assert_array_equal(np.asarray(state.current_player)[live], now.seat[live])
        np.testing.assert_array_equal(np.asarray(hidden_cards(state))[live], batch.hidden_cards()[live])
        # Mostly low bids, so that contracts are made and nils are many.
        liking = (
            rng.random(now.action_mask.shape)
            ** np.r_[np.ones(env.num_actions - 14), 1 + np.arange(14) ** 1.5]
        )
        actions = np.where(now.action_mask, liking, -1).argmax(1)
        hands = np.asarray(state.board.hands)
        now, state = batch.step(actions), jax.device_get(step(state, actions))
        np.testing.assert_allclose(state.rewards[live], now.rewards[live], rtol=1e-6, atol=1e-5)
        np.testing.assert_array_equal(state.terminated[live], now.terminated[live])
        np.testing.assert_array_equal(state.truncated[live], now.truncated[live])
        assert not state.rewards[~live].any()
        if (ended := np.flatnonzero(live & now.terminated & ~now.truncated)).size:
            last = batch.final_observations()[
                np.flatnonzero((live & now.terminated & ~now.truncated)[now.terminated | now.truncated])
            ]
            np.testing.assert_array_equal(
                state.observation[ended], last[range(len(ended)), state.current_player[ended]]
            )
        live &= ~(now.terminated | now.truncated)
        if (live & (state.board.hands > hands)).any():
            state = with_the_engines_deals(state, batch, live)


def with_the_engines_deals(state, batch, live):
    """The two deal differently. All else is left as the port has it."""
    owner, observation, layout = state.board.owner.copy(), state.observation.copy(), batch.encoding.layout
    for row in np.flatnonzero(live):
        assert np.bincount(owner[row]).tolist() == [13] * 4
        theirs = jax.device_get(state_of(batch.game(row), "game", encoding=state.encoding))
        owner[row] = theirs.board.owner
        for name in {"hand", "slot_held", "slot_unseen"} & set(layout):
            observation[row, layout[name]] = theirs.observation[layout[name]]
    return state.replace(observation=observation, _board=state.board._replace(owner=owner))


def test_a_state_can_be_taken_at_any_moment():
    game, env, rng = Game(Rules(max_hands=1), seed=3), Spades(Rules(max_hands=1)), np.random.default_rng(0)
    while not game.is_over:
        state = state_of(game)
        np.testing.assert_array_equal(state.observation, env.encoding.encode(game.view(game.turn)))
        assert tuple(np.flatnonzero(state.legal_action_mask)) == game.legal_actions
        assert "Seat 3" in state.to_svg()
        game.step(rng.choice(game.legal_actions))
    assert state_of(game).terminated


@pytest.mark.slow
def test_deals_are_uniform_and_differ_from_hand_to_hand():
    def two_deals(key):
        board = core.new_game(Rules(), key)
        return board.owner, core.next_hand(Rules(), board._replace(hands=1)).owner, board.dealer

    first, second, dealers = jax.device_get(
        jax.jit(jax.vmap(two_deals))(jax.random.split(jax.random.key(0), 20_000))
    )
    held = first[..., None] == np.arange(4)
    assert (held.sum(1) == 13).all()
    assert stats.chisquare(held.sum(0)).pvalue.min() > 1e-4
    assert stats.chisquare(np.bincount(dealers)).pvalue > 1e-3
    assert (first == second).mean() == pytest.approx(1 / 4, abs=0.003)
    assert (first[:, 1:] == first[:, :-1]).mean() == pytest.approx(12 / 51, abs=0.003)


@pytest.mark.parametrize("encoding", ["flat", "slots"])
def test_a_step_has_no_loop(encoding):
    env, key = Spades(episode="game", encoding=encoding), jax.random.key(0)
    traced = str(jax.make_jaxpr(auto_reset(env.step, env.init))(jax.eval_shape(env.init, key), 52, key))
    assert "select_n" in traced and not re.search(r"\b(scan|while|sort)\[", traced)


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["standard", "casual", "solo"])
def test_a_games_chance_rewards_add_up_to_its_win(rules):
    env = Spades(rules, "game", truncate_after=3)

    def play(key):
        def turn(state, key):
            state = env.step(state, jax.random.categorical(key, jnp.log(state.legal_action_mask)))
            return state, state.rewards

        return jax.lax.scan(turn, env.init(key), jax.random.split(key, 3 * 56))

    last, rewards = jax.device_get(jax.jit(jax.vmap(play))(jax.random.split(jax.random.key(0), 64)))
    leads = last.board.scores == last.board.scores.max(1, keepdims=True)
    wins = np.where(leads, 1, -1 / (env.rules.teams - 1)) * (leads.sum(1, keepdims=True) == 1)
    assert last.terminated.all() and rewards[:, :-1].any()
    np.testing.assert_allclose(rewards.sum(1)[:, : env.rules.teams], wins, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 5, 9])
def test_resampling_is_uniform_over_what_brute_force_finds_possible(seed):
    game = Game(seed=seed)
    play_randomly(game, 4 + 52 - 10, seed)
    ways, state = possible_deals(game, game.turn), state_of(game, encoding="slots")
    samples, seen = jax.device_get(resampled(state, jax.random.split(jax.random.key(seed), 8000)))
    assert (seen == np.asarray(state.observation)).all()
    assert len(np.unique(samples.deal_key, axis=0)) == 8000
    holders = np.where(samples.order > 0, -1, samples.owner)
    counts = Counter(tuple(tuple(np.flatnonzero(row == seat)) for seat in range(4)) for row in holders)
    assert len(ways) > 3 and set(counts) == set(ways)
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


@jax.jit
def resampled(state, keys):
    env = Spades(encoding="slots")
    samples = jax.vmap(env.resample, (None, 0))(state, keys)
    return samples.board, jax.vmap(env.observe)(samples)


def test_an_illegal_action_ends_the_episode_as_in_pgx():
    state = state_of(Game(seed=0, dealer=0))
    after = jax.jit(jax.vmap(Spades().step, (None, 0)))(state, jnp.array([0, -1, 66, 999, 65]))
    assert after.terminated.tolist() == [True] * 4 + [False]
    assert after.rewards.tolist() == [[3, -1, 3, 3]] * 4 + [[0] * 4]
    for action in 52.0, jnp.array([52, 53]):
        with pytest.raises(InputError, match="one whole number"):
            Spades().step(state, action)


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        *(("three-player", "players=3"), ("blind-nil", "blind_nil"), ("whiz", "bidding")),
        *(("jokers", "high_trumps"), ("tiny-pairs", "ranks"), (Rules(nil_pass=1), "nil_pass")),
        *((Rules(first_trick="lowest_club"), "first_trick"), (Rules(boston=10_001), "limit for boston")),
    ],
)
def test_other_rules_are_refused_by_name(rules, named):
    with pytest.raises(InputError, match=named):
        Spades(rules)
    with pytest.raises(InputError, match=named):
        state_of(Game(rules))


@pytest.mark.slow
@pytest.mark.parametrize("episode", ["hand", "game"])
def test_pgx_accepts_it(episode, monkeypatch):
    # Its checker knows only its own games' ids, and its `act_randomly` fails on one table, with any game.
    checker = sys.modules[pgx.api_test.__module__]
    monkeypatch.setattr(checker, "EnvId", Literal["spades"])
    monkeypatch.setattr(checker, "act_randomly", lambda key, mask: jax.random.categorical(key, jnp.log(mask)))
    pgx.api_test(Spades(Rules(max_hands=2), episode), 2, use_key=False)


@pytest.mark.slow
def test_64_bit_mode_changes_no_type_and_no_game():
    def play():
        env, key = Spades(HOUSE, "game", reward="margin", truncate_after=2), jax.random.key(0)

        def turn(state, number):
            state = auto_reset(env.step, env.init)(
                state, state.legal_action_mask.argmax(), jax.random.fold_in(key, number)
            )
            return state, state

        start, taken = env.init_staggered(key), state_of(Game(HOUSE, 0), "game")
        return jax.device_get((jax.lax.scan(turn, start, jnp.arange(150, dtype=jnp.int32))[1], taken))

    usual = play()
    with jax.enable_x64():
        wide = play()
    assert usual[0].rewards.any() and (usual[0].terminated | usual[0].truncated).any()
    jax.tree.map(lambda one, other: np.testing.assert_array_equal(one, other, strict=True), usual, wide)


def play_sharded():
    env = Spades(episode="game", reward="margin", truncate_after=2)

    @jax.jit
    def play(keys):
        def turn(state, number):
            own = jax.vmap(jax.random.fold_in, (0, None))(keys, number)
            actions = jax.vmap(jax.random.categorical)(own, jnp.log(state.legal_action_mask))
            state = jax.vmap(auto_reset(env.step, env.init))(state, actions, own)
            return state, (state.rewards, state.truncated)

        return jax.lax.scan(turn, jax.vmap(env.init_staggered)(keys), jnp.arange(120))

    keys = jax.random.split(jax.random.key(0), 64)
    by_table = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "tables"), jax.P("tables"))
    whole, shared = play(keys), play(jax.device_put(keys, by_table))
    assert [shard.data.shape for shard in shared[0].observation.addressable_shards] == [(16, 573)] * 4
    jax.tree.map(np.testing.assert_array_equal, whole, shared)
    assert all(leaf.dtype.itemsize <= 4 for leaf in jax.tree.leaves(whole))
    truncated = np.asarray(whole[1][1])
    assert truncated.any(0).all()
    assert truncated.sum(1).max() < 8  # staggered tables end apart


@pytest.mark.slow
def test_it_scans_alike_on_one_device_and_sharded_over_four():
    devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    subprocess.run([sys.executable, __file__], env=os.environ | devices, check=True)


if __name__ == "__main__":
    play_sharded()
