"""What a hand pays each team, as in the other environments. `before` and `after` are around `settle`."""

import jax
import jax.numpy as jnp
from jax import Array

from spades_env.deck import RANKS
from spades_env.engine.odds import BAGS_A_HAND, BID_SHARE, CHANCE_GRAIN, LEAD_SCALE, MOST_HANDS
from spades_env.engine.score import POINTS_PER_REWARD, TRICK_POINTS
from spades_env.engine.table import NOBODY, OVER
from spades_env.jax import core
from spades_env.jax.core import SEATS, GameArrays
from spades_env.rules import Rules

BY_RESULT = ("chance", "win")
NAMES = (*BY_RESULT, "margin", "points")


def for_a_hand(rules: Rules, reward: str, before: GameArrays, after: GameArrays) -> Array:
    """(teams,) rewards of an episode of one hand, in which bags are charged at once."""
    if reward == "chance":
        ended = jnp.where(after.phase == OVER, _win(rules, after.scores), _standing(rules, after))
        return ended - _standing(rules, before)
    parts = _parts(rules, before, after) - core.paid_for(rules, after.bags - before.bags) * rules.bag_penalty
    return _win(rules, parts) if reward == "win" else _by_points(rules, reward, parts)


def in_a_game(
    rules: Rules, reward: str, before: GameArrays, after: GameArrays, is_last: Array, paid: Array
) -> Array:
    """(teams,) rewards of a hand in a game, whose earlier hands have `paid` so much in all."""
    if reward not in BY_RESULT:
        return _by_points(rules, reward, _parts(rules, before, after))
    meanwhile = _standing(rules, after) if reward == "chance" else jnp.float32(0)
    return jnp.where(is_last, _win(rules, after.scores), meanwhile) - paid


def _parts(rules: Rules, before: GameArrays, after: GameArrays) -> Array:
    """The change in score, in parts of a point, so that each bag's share of a penalty is a whole number."""
    return (after.scores - before.scores) * rules.bag_limit


def _by_points(rules: Rules, reward: str, parts: Array) -> Array:
    unit = rules.bag_limit * POINTS_PER_REWARD
    if reward == "points":
        return jnp.float32(parts) / unit
    return jnp.float32(parts * rules.teams - parts.sum()) / (unit * (rules.teams - 1))


def _win(rules: Rules, scores: Array) -> Array:
    winner = core.leader(scores)
    return jnp.float32(
        jnp.where(winner == SEATS[: rules.teams], 1, -1 / (rules.teams - 1)) * (winner != NOBODY)
    )


def _standing(rules: Rules, board: GameArrays) -> Array:
    """Each team's `engine.odds.win_chance`, on the scale of `win`."""
    pace = TRICK_POINTS * BID_SHARE * RANKS / rules.teams
    hands = jnp.minimum(jnp.float32((rules.target - board.scores.max()).clip(0)) / pace + 0.5, MOST_HANDS)
    if rules.max_hands:
        hands = jnp.minimum(hands, jnp.float32((rules.max_hands - board.hands).clip(1)))
    bags = jnp.float32(board.bags) + BAGS_A_HAND * hands + 0.5
    passed = bags // rules.bag_limit
    penalties = (passed - 1).clip(0)
    for limit in (passed, passed + 1):
        penalties += (limit > 0) * jax.nn.sigmoid((bags - limit * rules.bag_limit) / (0.7 * jnp.sqrt(hands)))
    prospects = jnp.float32(board.scores - board.scores.max()) - rules.bag_penalty * core.paid_for(
        rules, penalties
    )
    chances = jax.nn.softmax(prospects / (LEAD_SCALE * jnp.sqrt(hands)))
    standing = jnp.round((rules.teams * chances - 1) / (rules.teams - 1) * CHANCE_GRAIN) / CHANCE_GRAIN
    return jnp.append(standing[:-1], -standing[:-1].sum())
