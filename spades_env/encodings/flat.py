"""The `flat` encoding: cards by identity, seats clockwise from the observer. A critic's state extends it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS, SUITS
from spades_env.encodings._layout import Field, Layout, Starts
from spades_env.encodings.write import (
    MAX_SIZE,
    USUAL,
    Bytes,
    Floats,
    clear,
    common_fields,
    emit,
    place_of,
    put_cards,
    put_mask,
    seat_at,
    write_common,
)
from spades_env.engine.bits import has
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.knowledge import offered_card, own_cards, own_discards, passed_by
from spades_env.engine.memory import canvas, fetch_ahead, short_loop, spread
from spades_env.engine.table import Ints, Rulebook, Rulebooks, Table, Tables, partner_of, seat_after
from spades_env.rules import Rules


def fields(rules: Rules, hidden: bool = False) -> list[Field]:
    """Return the fields under these rules. `hidden` adds those that only `state()` has."""
    seats, copies, tricks = rules.players, rules.decks, rules.hand_size
    drawn, blind, passing = rules.has_draw, rules.blind_nil, rules.blind_nil or rules.nil_pass > 0
    return [
        *common_fields(rules),
        Field("hand", (CARDS,), "The observer's cards.", copies),
        Field("played", (seats, CARDS), "The cards that each seat has played in this hand.", copies),
        Field("trick", (seats, CARDS), "Each seat's card in the current trick."),
        Field("led", (SUITS,), "The suit led."),
        Field("winning", (seats,), "The seat whose card is winning the trick."),
        Field("dealer", (seats,), "The dealer."),
        Field("bids", (seats, tricks + 1), "Each seat's bid, nil first; all 0 before it bids."),
        Field("tricks", (seats,), "Tricks won.", tricks, divisor=4),
        Field("voids", (seats, SUITS), "The suits that each seat has shown it lacks."),
        Field("offered", (CARDS * drawn,), "The top card of the stock, while the observer decides on it."),
        Field("discards", (CARDS * drawn,), "The cards that the observer has discarded."),
        Field("blind", (seats * blind,), "The seats that bid blind nil."),
        Field("looked", (seats * blind,), "The seats that declined to."),
        Field("passed", (CARDS * passing,), "The cards that the observer passed to its partner.", copies),
        Field("received", (CARDS * passing,), "The cards that its partner passed to it.", copies),
        Field("hands", (seats * hidden, CARDS), "Every seat's cards.", copies),
        Field("stock", (CARDS * drawn * hidden,), "Each card's depth in the stock, from 1.", CARDS, 0, CARDS),
    ]


_USUAL_STARTS = Layout(fields(Rules())).starts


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
    """Write (n, D) `observations` and (n, A) `masks` for `seats` at `tables[rows]`."""
    spare = stack(MAX_SIZE, np.int8)
    for index in range(len(rows)):
        fetch_ahead(tables, rows, index)
        table, seat = tables[rows[index]], seats[index]
        observe_one(table, rules[0], starts[0], scale, seat, spare, observations[index])
        put_mask(masks[index], table, rules[0], seat)


@inline
def observe_one(
    table: Table,
    rules: Rulebook,
    at: Starts,
    scale: Floats,
    seat: int,
    spare: Bytes,
    observation: NDArray[Any],
) -> None:
    """Write one seat's (D,) `observation`. `spare` is MAX_SIZE bytes of scratch space."""
    row = canvas(observation, spare)
    clear(row, len(scale))  # with a constant size this is no `memset`, and far slower beyond the cache
    if rules.has_usual_shape:
        # The same code, with the sizes and places as constants: that halves its instructions.
        write(row, _USUAL_STARTS[0], table, USUAL[0], rules, seat)
    else:
        write(row, at, table, rules, rules, seat)
    emit(row, scale, observation)


@inline
def write(row: Bytes, at: Starts, table: Table, rules: Rulebook, goal: Rulebook, seat: int) -> None:
    """Write a seat's features to a cleared `row`, at the offsets in `at`.

    `goal` gives the target and the hand limit, and `rules` all else, so that `rules` can be a constant.
    """
    write_common(row, at, table, rules, goal, seat)
    hand, twins = own_cards(table, rules, seat)
    put_cards(row, at.hand, hand, twins if rules.decks == 2 else 0)
    row[at.dealer + place_of(rules, seat, table.dealer)] = 1
    for place in range(rules.players):
        short_loop()
        other = seat_at(rules, seat, place)
        twice = _played_twice(table, rules, other) if rules.decks == 2 else 0
        put_cards(row, at.played + CARDS * place, table.played[other], twice)
        bid = table.bids[other]
        row[at.bids + (rules.hand_size + 1) * place + max(bid, 0)] = bid >= 0
        row[at.tricks + place] = table.tricks[other]
        spread(row, at.voids + SUITS * place, table.voids[other], SUITS)
    if table.trick_size:
        row[at.led + table.led] = 1
        row[at.winning + place_of(rules, seat, table.best_seat)] = 1
        for play in range(table.plays - table.trick_size, table.plays):
            short_loop()
            row[at.trick + CARDS * place_of(rules, seat, table.play_seats[play]) + table.play_cards[play]] = 1
    if rules.has_draw:
        put_cards(row, at.offered, offered_card(table, seat), 0)
        put_cards(row, at.discards, own_discards(table, rules, seat), 0)
    if rules.blind_nil or rules.nil_pass:
        _write_nils(row, at, table, rules, seat)


@inner
def _played_twice(table: Table, rules: Rulebook, seat: int) -> int:
    twice = table.gone_twice
    for steps in range(1, rules.players):
        short_loop()
        twice &= ~table.played[seat_after(rules, seat, steps)]
    return twice


@inner
def _write_nils(row: Bytes, at: Starts, table: Table, rules: Rulebook, seat: int) -> None:
    for place in range(rules.players if rules.blind_nil else 0):
        row[at.blind + place] = has(table.blind, seat_after(rules, seat, place))
        row[at.looked + place] = has(table.looked, seat_after(rules, seat, place))
    once, twice = passed_by(table, seat)
    put_cards(row, at.passed, once, twice)
    once, twice = passed_by(table, partner_of(rules, seat))
    put_cards(row, at.received, once, twice)


@kernel
def observe_state(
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
        write(row, at, table, book, book, seat)
        for place in range(book.players):
            other = seat_after(book, seat, place)
            put_cards(row, at.hands + CARDS * place, table.hand[other], table.twins[other])
        drawn = 2 * table.draws
        for depth in range(book.deck_size - drawn if book.has_draw else 0):
            row[at.stock + table.deck[drawn + depth]] = depth + 1
        put_mask(masks[index], table, book, seat)
        emit(row, scale, observations[index])


@kernel
def hidden_cards(tables: Tables, rules: Rulebooks, rows: Ints, seats: Ints, out: Bytes) -> None:
    """Write the other seats' cards to the cleared (n, seats - 1, 52) `out`."""
    for index in range(len(rows)):
        table = tables[rows[index]]
        for place in range(1, rules[0].players):
            other = seat_after(rules[0], seats[index], place)
            put_cards(out[index, place - 1], 0, table.hand[other], table.twins[other])
