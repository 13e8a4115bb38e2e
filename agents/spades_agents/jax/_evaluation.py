"""Duplicate matches on the device: each deal is played twice, with the teams' cards exchanged."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spades_agents.arena.statistics import Interval, margin_interval, win_rate_interval
from spades_agents.jax._policies import PolicyFunction, as_pytree
from spades_env.engine.score import POINTS_PER_REWARD
from spades_env.errors import IllegalAction, InputError, whole_number
from spades_env.jax import Spades, SpadesPgxState, core
from spades_env.rules import Rules, RulesLike, as_rules

_MOST = 10**9
_DEFAULT_HANDS = 10_000


@dataclass(frozen=True)
class DuplicateScore:
    """How the first policy did against the second, with 95% intervals over deals."""

    games: int
    """The episodes played, whether hands or games."""
    hands: int
    """The hands in them."""
    win_rate: float
    """0..1. A tie counts as half a win, and a game that is cut off goes to the leader."""
    win_rate_ci: Interval
    """Its interval."""
    margin_per_hand: float
    """Points a hand. In single hands, bags are charged at once."""
    margin_per_hand_ci: Interval
    """Its interval."""


def evaluate(
    policy: PolicyFunction,
    opponent: PolicyFunction,
    key: Array,
    hands: int | None = None,
    *,
    games: int | None = None,
    rules: RulesLike = "standard",
    encoding: str = "flat",
    dtype: Any = "float32",
) -> DuplicateScore:
    """Play a pair of `policy` against a pair of `opponent`, on deals that no environment deals.

    Args:
        policy: A function `(state, key) -> action`, such as one from `load`. Your own must read only the
            state's `observation` and `legal_action_mask`.
        opponent: Another.
        key: A JAX random key, which decides the deals and the policies' random choices.
        hands: The number of single hands from 0-0, rounded up to an even one. The default is 10,000.
        games: A number of whole games to play instead.
        rules: Rules for two teams that `Spades` plays.
        encoding: That of the states, for your own policies. Those from `load` play under any.
        dtype: That of the states' observations.

    Returns:
        The score of `policy`.

    Raises:
        IllegalAction: If either chose an action that the mask doesn't allow.
    """
    if not isinstance(key, jax.Array | np.ndarray):
        raise InputError(f"key must be a JAX random key, such as jax.random.key(0), not {key!r:.80}.")
    if hands is not None and games is not None:
        raise InputError("Give a number of hands or of games, not both.")
    unit, wanted = ("hand", _DEFAULT_HANDS if hands is None else hands) if games is None else ("game", games)
    deals, rules = (whole_number(f"{unit}s", wanted, 1, _MOST) + 1) // 2, as_rules(rules)
    if rules.teams != 2:
        raise InputError(f"evaluate needs two teams, and these rules ({rules}) have {rules.teams}.")
    env, sides = (
        _env(rules, unit, encoding, dtype),
        (as_pytree(policy, "policy"), as_pytree(opponent, "opponent")),
    )
    batches = -(-deals // (256 if jax.default_backend() == "cpu" else 16384))
    numbers = np.arange(batches * -(-deals // batches), dtype=np.int32).reshape(batches, -1)
    found = [_play(env, sides, key, each) for each in numbers]
    margins, played, faults = (np.concatenate(each)[:deals] for each in zip(*found, strict=True))
    for side, name in enumerate(("policy", "opponent")):
        if faults[..., side].any():
            raise IllegalAction(
                f"The {name} chose an illegal action in {faults[..., side].sum():,} {unit}s. Use the mask, "
                f"and give evaluate the encoding that it was written for: this was {encoding!r}."
            )
    margins = margins.astype(np.float64).round(2)
    shares, by_deal = (np.sign(margins).mean(1) + 1) / 2, (margins.sum(1), played.sum(1))
    return DuplicateScore(
        games=2 * deals,
        hands=int(played.sum()),
        win_rate=float(shares.mean()),
        win_rate_ci=win_rate_interval(shares),
        margin_per_hand=float(margins.sum() / played.sum()),
        margin_per_hand_ci=margin_interval(*by_deal),
    )


@functools.lru_cache(maxsize=16)
def _env(rules: Rules, episode: str, encoding: str, dtype: Any) -> Spades:
    return Spades(rules, episode, encoding=encoding, dtype=dtype, reward="margin")


@functools.partial(jax.jit, static_argnums=0)
def _play(env: Spades, sides: tuple[Any, Any], key: Array, deals: Array) -> tuple[Array, Array, Array]:
    """(deals, 2) margins and hands, and (deals, 2, sides) flags for an illegal action."""

    def episode(deal: Array, team: Array) -> tuple[Array, Array, Array]:
        deal_key, choices_key = jax.random.split(jax.random.fold_in(key, deal))

        def move(carried: tuple[SpadesPgxState, Array, Array]) -> tuple[SpadesPgxState, Array, Array]:
            state, (key, own) = carried[0], jax.random.split(carried[1])
            side = (state.current_player + team) % 2
            action = jnp.where(side == 0, sides[0](state, own), sides[1](state, own))
            is_legal = (state.legal_action_mask & (np.arange(env.encoding.num_actions) == action)).any()
            return env.step(state, action), key, (side == np.arange(2)) & ~is_legal

        first = env.state_at(core.new_game(env.rules, deal_key, for_evaluation=True))
        start = first, jax.random.fold_in(choices_key, team), jnp.zeros(2, bool)
        last, _, faults = jax.lax.while_loop(lambda x: ~(x[0].terminated | x[0].truncated), move, start)
        lead = last.board.scores[team] - last.board.scores[1 - team]
        return (
            last.rewards[team] * POINTS_PER_REWARD if env.episode == "hand" else lead,
            last.board.hands,
            faults,
        )

    return jax.vmap(jax.vmap(episode, (None, 0)), (0, None))(deals, jnp.arange(2, dtype=jnp.int32))
