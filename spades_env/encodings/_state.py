"""Everything on the table, for a critic: a `flat` observation, and then the cards that it can't see."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS
from spades_env.encodings import flat
from spades_env.encodings.write import MAX_SIZE, Bytes, Floats, clear, emit, put_cards, put_mask
from spades_env.engine.jit import kernel, stack
from spades_env.engine.memory import canvas, fetch_ahead
from spades_env.engine.table import Ints, Rulebooks, Tables, seat_after


@kernel
def observe(
    tables: Tables,
    rules: Rulebooks,
    starts: NDArray[Any],
    scale: Floats,
    rows: Ints,
    seats: Ints,
    observations: NDArray[Any],
    masks: Bytes,
) -> None:
    """Write (n, S) states to `observations`, and (n, A) `masks`, for `seats` at `tables[rows]`."""
    spare, at, book = stack(MAX_SIZE, np.int8), starts[0], rules[0]
    for index in range(len(rows)):
        fetch_ahead(tables, rows, index)
        table, seat = tables[rows[index]], seats[index]
        row = canvas(observations[index], spare)
        clear(row, len(scale))
        flat.write(row, at, table, book, book, seat)
        for place in range(book.players):
            other = seat_after(book, seat, place)
            put_cards(row, at.hands + CARDS * place, table.hand[other], table.twins[other])
        drawn = 2 * table.draws
        for depth in range(book.deck_size - drawn if book.has_draw else 0):
            row[at.stock + table.deck[drawn + depth]] = depth + 1
        put_mask(masks[index], table, book, seat)
        emit(row, scale, observations[index])
