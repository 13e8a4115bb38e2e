"""Sets of cards as 64-bit integers: card `c` is bit `c`. For their suits and ranks, see `suits.py`."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from spades_env.engine.jit import inner, intrinsic


def _operation(emit: Any, arity: int = 1) -> Any:
    """An integer function given as instructions, which costs next to nothing to compile."""
    signature = types.int64(*[types.int64] * arity)

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return emit(builder, *args)

    if arity == 1:
        return intrinsic(lambda _, x: (signature, build))
    return intrinsic(lambda _, x, y: (signature, build))


count = _operation(lambda b, cards: b.ctpop(cards))
"""How many cards are in a set."""
lowest = _operation(lambda b, cards: b.cttz(cards, cgutils.false_bit))
"""The lowest number in a set; 64 if it is empty."""
highest = _operation(lambda b, cards: b.sub(cards.type(63), b.ctlz(cards, cgutils.false_bit)))
"""The highest number in a set; -1 if it is empty."""
without_lowest = _operation(lambda b, cards: b.and_(cards, b.sub(cards, cards.type(1))))
"""The set without its lowest number."""
reverse = _operation(lambda b, cards: b.bitreverse(cards))
"""The set of `63 - n` for each `n`."""
bit = _operation(lambda b, card: b.shl(card.type(1), card))
"""The set of one card."""
has = _operation(lambda b, cards, card: b.and_(b.lshr(cards, card), card.type(1)), arity=2)
"""1 if the card is in the set, else 0."""


@inner
def select(flag: int, if_one: int, if_zero: int) -> int:
    """`if_one` or `if_zero`, by a `flag` of 1 or 0, without a branch."""
    return if_zero ^ (if_one ^ if_zero) & -flag


def _packed(width: int) -> Any:
    """`pack` for every two sets of `width` bits."""
    among, cards = np.indices((1 << width, 1 << width))
    packed = np.zeros_like(cards)
    for place in reversed(range(width)):
        packed = np.where(among >> place & 1, packed << 1 | cards >> place & 1, packed)
    return packed.astype(np.uint8).ravel()


_HALF = 7
_PACKED = _packed(_HALF)


@inner
def pack(cards: int, among: int) -> int:
    """Bit `n` says whether the `n`th lowest of `among` is in `cards`. Only the first 14 bits are read."""
    half = (1 << _HALF) - 1
    low = np.int64(_PACKED[(among & half) << _HALF | cards & half])
    high = np.int64(_PACKED[among & half << _HALF | cards >> _HALF & half])
    return low | high << count(among & half)


@inner
def span(low: int, high: int) -> int:
    """The set of all numbers from `low` to `high`, both included."""
    return bit(high + 1) - 1 & -bit(low)


@inner
def nth(cards: int, n: int) -> int:
    """The card that has `n` lower ones in the set."""
    # A fixed number of steps for the usual case: a loop of random length is mispredicted every time.
    for skipped in range(4):
        cards &= cards - (skipped < n)
    for _ in range(4, n):
        cards = without_lowest(cards)
    return lowest(cards)


def members(cards: int) -> list[int]:
    """Return the numbers in a set, in ascending order. This one is for Python callers."""
    found = []
    while cards:
        low = cards & -cards
        found.append(low.bit_length() - 1)
        cards ^= low
    return found
