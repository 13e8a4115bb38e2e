"""Dealing again the cards that a seat hasn't seen, exactly uniformly and without a loop.

The other three seats must get their numbers of cards, and none of a suit that they have shown they lack.
A *share* of a suit is (a, b): the cards for the first and the second of them. The third gets the rest.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spades_env.deck import RANKS, SUITS
from spades_env.jax import core
from spades_env.jax.core import BIDS, PLAYERS, SEATS, GameArrays
from spades_env.rules import Rules

_COUNTS = range(RANKS + 1)
_WAYS = np.array(
    [[[math.comb(n, a) * math.comb(max(n - a, 0), b) for b in _COUNTS] for a in _COUNTS] for n in _COUNTS],
    np.float32,
)
"""[n, a, b]: the ways to deal n cards by that share."""
_ADDS_UP = np.float32(BIDS[:, None, None] == BIDS[:, None] + BIDS)
"""[total, i, j]: whether i + j is the total."""


def resample(rules: Rules, board: GameArrays, key: Array) -> GameArrays:
    """Return a board that looks the same to the seat to act, with its own deals to come."""
    others, keys = (board.turn + SEATS[1:]) % PLAYERS, jax.random.split(key, SUITS + 2)
    unseen = (~board.gone & (board.owner != board.turn)).reshape(SUITS, RANKS)
    shares = _shares(unseen.sum(1), (RANKS - _played(board))[others], board.voids[others], keys[:SUITS])
    noise = core.card_noise(jax.random.bits(keys[-2], (2,), jnp.uint32), board.hands).reshape(SUITS, RANKS)
    place = (unseen[:, None, :] & (noise[:, None, :] < noise[:, :, None])).sum(2)
    holder = others[jnp.int32(place >= shares[:, :1]) + (place >= shares.sum(1, keepdims=True))]
    owner = jnp.where(unseen.ravel(), jnp.int8(holder.ravel()), board.owner)
    return board._replace(owner=owner, deal_key=core.new_game(rules, keys[-1]).deal_key)


def _played(board: GameArrays) -> Array:
    return board.tricks.sum() + (board.trick != core.NO_CARD)


def _shares(cards: Array, room: Array, voids: Array, keys: Array) -> Array:
    """(suits, 2): each suit's share in turn, as likely as the number of deals that go on from it."""
    a, b, voids = BIDS[:, None], BIDS[None, :], voids[..., None, None]
    is_barred = voids[0] & (a > 0) | voids[1] & (b > 0) | voids[2] & (a + b < cards[:, None, None])
    ways = jnp.where(is_barred, 0, jnp.asarray(_WAYS)[cards])
    later = [jnp.float32((a == 0) & (b == 0))]  # for each suit, the ways to deal those after it, by total
    for suit in range(SUITS - 1, 0, -1):
        later.insert(
            0, jnp.einsum("ij,kl,aik,bjl->ab", ways[suit], later[0], _ADDS_UP, _ADDS_UP, precision="highest")
        )
    shares, room = [], room[:2]
    for suit in range(SUITS):
        rest = jnp.where((a <= room[0]) & (b <= room[1]), later[suit][room[0] - a, room[1] - b], 0)
        chosen = jax.random.categorical(keys[suit], jnp.log(ways[suit] * rest).ravel())
        shares.append(jnp.stack(jnp.divmod(chosen, RANKS + 1)))
        room -= shares[-1]
    return jnp.stack(shares)
