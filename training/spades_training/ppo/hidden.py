"""The cards that only the critic sees, ordered as the `relative` encoding orders the observer's own."""

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import RANKS, SUITS
from spades_env.encodings._slots import live_ranks, suit_order
from spades_env.engine.bits import lowest, without_lowest
from spades_env.engine.jit import kernel
from spades_env.engine.knowledge import outstanding, own_cards
from spades_env.engine.table import Rulebooks, Tables, seat_after
from spades_env.rules import Rules

_SHORT = 3
_SUIT_SIZE = RANKS + _SHORT


def hidden_size(rules: Rules) -> int:
    return (rules.players - 1) * SUITS * _SUIT_SIZE


@kernel
def write_hidden(tables: Tables, rules: Rulebooks, start: int, zeros: NDArray[np.int8]) -> None:
    """From column `start`, for each other seat and suit: its cards by live rank, then flags for few cards."""
    book = rules[0]
    for row in range(len(tables)):
        table, out, at = tables[row], zeros[row], start
        order = suit_order(table, book, table.turn)
        live = own_cards(table, book, table.turn)[0] | outstanding(table, book, table.turn)[0]
        for place in range(1, book.players):
            other = seat_after(book, table.turn, place)
            for position in range(SUITS):
                length = 0
                for cards in (table.hand[other], table.twins[other]):
                    ranks = live_ranks(cards, live, order[position])
                    while ranks:
                        out[at + RANKS - 1 - lowest(ranks)] += 1
                        ranks, length = without_lowest(ranks), length + 1
                for few in range(_SHORT):
                    out[at + RANKS + few] = length <= few
                at += _SUIT_SIZE
