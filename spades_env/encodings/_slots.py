"""The `slots` encoding: each suit's history by card, and its present by rank among the live cards.

A *live* card is in a hand or in the current trick. A suit's 13 *slots* are its live cards from the highest
down, and a card's action is its slot. Of touching cards in a hand, only the lowest is on offer.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS, RANKS, SUITS
from spades_env.encodings._layout import Field, Starts
from spades_env.encodings.write import (
    MAX_SIZE,
    NO_ACTION,
    USUAL,
    Bytes,
    Floats,
    clear,
    common_fields,
    emit,
    place_of,
    put_cards,
    put_choices,
    seat_at,
    write_common,
)
from spades_env.engine.bits import bit, count, has, nth, pack, reverse
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.legal import is_legal, legal
from spades_env.engine.memory import canvas, fetch_ahead, short_loop, spread
from spades_env.engine.suits import beaters
from spades_env.engine.table import Ints, Rulebook, Rulebooks, Table, Tables
from spades_env.errors import InputError
from spades_env.rules import Rules, changed_fields

_SEATS = 4
_SUIT, _DECK = (1 << RANKS) - 1, (1 << CARDS) - 1
_LAST_SLOTS = sum(1 << RANKS * suit + RANKS - 1 for suit in range(SUITS))
_CANNOT_CHANGE = (
    *("players", "suits", "ranks", "hand_size", "high_trumps", "left_out"),
    *("blind_nil", "nil_pass", "first_trick"),
)


def fields(rules: Rules) -> list[Field]:
    """Return the fields under these rules. Rules that it can't express raise `InputError`."""
    others = {name: value for name, value in changed_fields(rules).items() if name in _CANNOT_CHANGE}
    if rules.spades_broken_by == "heart_or_queen":  # the queen and the jack would not be alike
        others["spades_broken_by"] = rules.spades_broken_by
    if others:
        raise InputError(
            f"The slots encoding can't express {', '.join(f'{k}={v!r}' for k, v in others.items())}: it is "
            "for four players with the usual 52 cards, bids and tricks. Use flat or relative."
        )
    suits, by_seat = (SUITS, RANKS), (_SEATS, SUITS, RANKS)
    return [
        *common_fields(rules),
        Field("hand", suits, "The observer's cards."),
        Field("played", by_seat, "The cards that each seat has played in this hand."),
        Field("leads", suits, "The cards that were led."),
        Field("winners", suits, "The cards that won a trick."),
        Field("off_suit", suits, "The cards that didn't follow suit."),
        Field("order", suits, "Each played card's place in the order of play, from 1.", CARDS, 0, CARDS),
        Field("slot_held", suits, "The slots that the observer holds."),
        Field("slot_unseen", suits, "The slots that another seat holds."),
        Field("slot_trick", by_seat, "The slot of each seat's card in the current trick."),
        Field("slot_wins", suits, "The observer's slots that beat the current trick."),
        Field("slot_playable", suits, "On turn: the slots that the mask allows."),
        Field("led", (SUITS,), "The suit led."),
        Field("winning", (_SEATS,), "The seat whose card is winning the trick."),
        Field("dealer", (_SEATS,), "The dealer."),
        Field("bids", (_SEATS, RANKS + 1), "Each seat's bid, nil first; all 0 before it bids."),
        Field("tricks", (_SEATS,), "Tricks won.", RANKS, divisor=4),
        Field("voids", (_SEATS, SUITS), "The suits that each seat has shown it lacks."),
    ]


@inline
def _live(table: Table) -> int:
    live = _DECK & ~table.gone
    for play in range(table.plays - table.trick_size, table.plays):
        short_loop()
        live |= bit(table.play_cards[play])
    return live


@inline
def _slots_of(cards: int, live: int) -> int:
    """Some `live` cards as a set of slots."""
    slots = 0
    for suit in range(SUITS):
        among = live >> RANKS * suit & _SUIT
        from_the_top = reverse(pack(cards >> RANKS * suit, among) << 1) >> 63 - count(among)
        slots |= (from_the_top & _SUIT) << RANKS * suit
    return slots


@inner
def _slot_of(card: int, live: int) -> int:
    first = card // RANKS * RANKS
    return first + count(live & _SUIT << first & -bit(card + 1))


@inner
def _lowest_of_runs(slots: int) -> int:
    return slots & ~(slots >> 1 & ~_LAST_SLOTS)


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
    spare, book, at = stack(MAX_SIZE, np.int8), rules[0], starts[0]
    for index in range(len(rows)):
        fetch_ahead(tables, rows, index)
        table, seat = tables[rows[index]], seats[index] & _SEATS - 1
        row = canvas(observations[index], spare)
        clear(row, len(scale))
        write_common(row, at, table, book, book, seat)
        _write_seats(row, at, table, seat)
        _write_plays(row, at, table)
        _write_slots(row, masks[index], at, table, book, seat)
        emit(row, scale, observations[index])


@inline
def _write_seats(row: Bytes, at: Starts, table: Table, seat: int) -> None:
    put_cards(row, at.hand, table.hand[seat], 0)
    row[at.dealer + place_of(USUAL[0], seat, table.dealer)] = 1
    for place in range(_SEATS):
        short_loop()
        other = seat_at(USUAL[0], seat, place)
        put_cards(row, at.played + CARDS * place, table.played[other], 0)
        row[at.bids + (RANKS + 1) * place + max(table.bids[other], 0)] = table.bids[other] >= 0
        row[at.tricks + place] = table.tricks[other]
        spread(row, at.voids + SUITS * place, table.voids[other], SUITS)


@inline
def _write_plays(row: Bytes, at: Starts, table: Table) -> None:
    leads = winners = off_suit = 0
    order, plays = at.order, np.int64(table.plays)
    for first in range(0, plays, _SEATS):
        short_loop()
        lead, trick, end = table.play_cards[first], 0, first + _SEATS
        for play in range(first, end if end < plays else plays):
            short_loop()
            card = table.play_cards[play]
            row[order + card] = play + 1
            trick |= bit(card)
        leads |= bit(lead)
        off_suit |= trick & ~(_SUIT << lead // RANKS * RANKS)
        if end <= plays:
            winner = table.play_seats[end] if end < plays else table.best_seat
            winners |= bit(
                table.play_cards[first + (np.int64(winner) - table.play_seats[first] & _SEATS - 1)]
            )
    put_cards(row, at.leads, leads, 0)
    put_cards(row, at.winners, winners, 0)
    put_cards(row, at.off_suit, off_suit, 0)


@inline
def _write_slots(row: Bytes, mask: Bytes, at: Starts, table: Table, rules: Rulebook, seat: int) -> None:
    live, hand = _live(table), table.hand[seat]
    held, unseen = _slots_of(hand, live), _slots_of(~table.gone & ~hand, live)
    put_cards(row, at.slot_held, held, 0)
    put_cards(row, at.slot_unseen, unseen, 0)
    if table.trick_size:
        row[at.led + table.led] = 1
        row[at.winning + place_of(USUAL[0], seat, table.best_seat)] = 1
        put_cards(row, at.slot_wins, _slots_of(hand & beaters(rules, table.led, table.best_card), live), 0)
        for play in range(table.plays - table.trick_size, table.plays):
            short_loop()
            place = place_of(USUAL[0], seat, table.play_seats[play])
            row[at.slot_trick + CARDS * place + _slot_of(table.play_cards[play], live)] = 1
    first, choices = legal(table, rules)
    choices = choices if seat == table.turn else 0
    if not first:
        suits = 0  # whole suits of a hand are legal, or not
        for suit in range(SUITS):
            suits |= _SUIT << RANKS * suit if choices & _SUIT << RANKS * suit else 0
        choices = _lowest_of_runs(held) & suits
        put_cards(row, at.slot_playable, choices, 0)
    put_choices(mask, first, choices)


@kernel
def to_game(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints, out: Ints) -> None:
    """Write the game's numbers for (n,) `actions` at `tables[rows]` to `out`; NO_ACTION for a masked slot."""
    for index in range(len(rows)):
        table, slot = tables[rows[index]], actions[index]
        out[index] = slot if slot >= CARDS else NO_ACTION
        live = _live(table)
        if 0 <= slot < CARDS and has(_lowest_of_runs(_slots_of(table.hand[table.turn], live)), slot):
            suit = live & _SUIT << slot // RANKS * RANKS
            out[index] = nth(suit, count(suit) - 1 - slot % RANKS)


@kernel
def from_game(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints, out: Ints) -> None:
    """Write this encoding's numbers for the game's (n,) `actions` to `out`; NO_ACTION for an illegal one."""
    for index in range(len(rows)):
        table, action = tables[rows[index]], actions[index]
        out[index] = action if is_legal(table, rules[0], action) else NO_ACTION
        if 0 <= out[index] < CARDS:
            live = _live(table)
            offered = _lowest_of_runs(_slots_of(table.hand[table.turn], live))
            out[index] = nth(offered & -bit(_slot_of(action, live)), 0)


@kernel
def hidden_cards(tables: Tables, rules: Rulebooks, rows: Ints, seats: Ints, out: Bytes) -> None:
    """Write the other seats' slots to the cleared (n, 3, 52) `out`."""
    for index in range(len(rows)):
        table = tables[rows[index]]
        for place in range(1, _SEATS):
            hand = table.hand[seat_at(rules[0], seats[index], place)]
            put_cards(out[index, place - 1], 0, _slots_of(hand, _live(table)), 0)
