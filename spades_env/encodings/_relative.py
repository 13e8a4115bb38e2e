"""The `relative` encoding: suits by role, ranks among the cards still live, and what is still needed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS, SPADES, SUITS
from spades_env.encodings._layout import Field, Starts
from spades_env.encodings._relative_actions import live_ranks, most_runs, runs_on_turn, suit_order
from spades_env.encodings.write import (
    MAX_SIZE,
    Bytes,
    Floats,
    clear,
    clip,
    common_fields,
    emit,
    place_of,
    write_common,
)
from spades_env.engine.bits import bit, count, has, lowest, without_lowest
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.knowledge import known_with_partner, offered_card, outstanding, own_cards, tricks_left
from spades_env.engine.legal import legal
from spades_env.engine.memory import canvas, fetch_ahead
from spades_env.engine.score import team_progress
from spades_env.engine.suits import above, beaters, below, strongest, suit_cards, weakest
from spades_env.engine.table import NO_BID, PLAY, Ints, Rulebook, Rulebooks, Table, Tables, is_nil, seat_after
from spades_env.rules import Rules

_SHORT = 4  # suit lengths, and tricks needed, below this have a flag each
_LOW_CARDS = 3  # a nil stands or falls by this many of a suit's lowest cards


def _depth(rules: Rules) -> int:
    """`most_runs`, for Python."""
    return rules.pack.longest_suit if rules.decks == 2 else (rules.pack.longest_suit + 1) // 2


def num_actions(rules: Rules) -> int:
    return SUITS * _depth(rules) + rules.num_actions - CARDS


def fields(rules: Rules) -> list[Field]:
    seats, teams, tricks = (rules.players,), (rules.teams,), rules.hand_size
    ranks, passing = rules.pack.longest_suit, rules.blind_nil or rules.nil_pass > 0
    slots, suit = (SUITS, _depth(rules)), ranks * rules.decks
    contract, drawn, blind = tricks * rules.team_size, rules.has_draw, rules.blind_nil
    return [
        *common_fields(rules),
        Field(
            "hand", (SUITS, ranks), "The observer's cards, by rank among live cards, top first.", rules.decks
        ),
        Field("length", (SUITS,), "The observer's cards in each suit.", suit, divisor=4),
        Field("short", (SUITS, _SHORT), "That length is 0, 1, 2 or 3."),
        Field("out", (SUITS,), "Unseen cards in each suit.", suit, divisor=8),
        Field("under", (SUITS, _LOW_CARDS), "Unseen cards below its three lowest cards.", suit, divisor=4),
        Field("voids", (rules.players - 1, SUITS), "The suits that each other seat is known to lack."),
        Field(
            "slot_over", slots, "On turn: 1 + the unseen cards above each slot; 0 if empty.", suit, divisor=4
        ),
        Field("slot_wins", slots, "On turn: the slot is legal and beats the trick, or leads a top card."),
        Field("can_win", (1,), "On turn: some legal card does that."),
        Field("can_lose", (1,), "On turn: some legal card doesn't."),
        Field("trick_size", seats, "In play: the trick holds 0, 1, 2... cards."),
        Field("spades_led", (1,), "Spades were led. Any other suit led is the first suit."),
        Field("winning", seats, "The seat whose card is winning the trick."),
        Field("trumped", (1,), "That card trumped the suit led."),
        Field("best_over", (1,), "Unseen cards above that card in its suit.", suit, divisor=4),
        Field("best_is_top", (1,), "There are none."),
        Field("has_bid", seats, "The seat has bid."),
        Field("bids", seats, "Its bid.", tricks, divisor=4),
        Field("short_of_bid", seats, "Its bid less its tricks.", tricks, -tricks, 4),
        Field("live_nil", seats, "It bid nil and has no trick."),
        Field("failed_nil", seats, "It bid nil and has a trick."),
        Field("needed", teams, "Tricks that the team still needs.", contract, divisor=4),
        Field("nearly", (rules.teams, _SHORT), "In play: it needs 0, 1, 2 or 3."),
        Field("is_set", teams, "It needs more tricks than are left."),
        Field("overtricks", teams, "Bags that it has taken in this hand.", tricks, divisor=4),
        Field("tricks_left", (1,), "Tricks not yet won.", tricks, divisor=8),
        Field("spare", (1,), "Those tricks, less all that teams can still use.", tricks, -tricks, 4),
        Field("offered", (SUITS * drawn, ranks), "The top card of the stock, placed as in `hand`."),
        Field("blind", (rules.players * blind,), "The seats that bid blind nil."),
        Field("with_partner", (SUITS * passing, ranks), "Passed cards that the partner holds, as in `hand`."),
    ]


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
    spare, at, book = stack(MAX_SIZE, np.int8), starts[0], rules[0]
    for index in range(len(rows)):
        fetch_ahead(tables, rows, index)
        table, seat, mask = tables[rows[index]], seats[index], masks[index]
        row = canvas(observations[index], spare)
        clear(row, len(scale))
        clear(mask, len(mask))
        write_common(row, at, table, book, book, seat)
        order = suit_order(table, book, seat)
        for position in range(SUITS):
            _write_suit(row, at, table, book, seat, position, order[position])
        if seat == table.turn and table.phase <= PLAY:
            _write_slots(row, mask, at, table, book, order)
        if table.phase == PLAY:
            _write_trick(row, at, table, book, seat)
        _write_bids(row, at, table, book, seat)
        _write_contracts(row, at, table, book, seat)
        emit(row, scale, observations[index])


@inner
def _copies(unseen: tuple[int, int], among: int) -> int:
    return count(unseen[0] & among) + count(unseen[1] & among)


@inner
def _add_ranks(row: Bytes, rules: Rulebook, start: int, cards: int, live: int, suit: int) -> None:
    ranks = live_ranks(rules, cards, live, suit)
    while ranks:
        row[start + rules.longest_suit - 1 - lowest(ranks)] += 1
        ranks = without_lowest(ranks)


@inner
def _write_suit(
    row: Bytes, at: Starts, table: Table, rules: Rulebook, seat: int, position: int, suit: int
) -> None:
    hand, twins = own_cards(table, rules, seat)
    unseen, offered = outstanding(table, rules, seat), offered_card(table, seat)
    live, first = hand | unseen[0] | offered, rules.longest_suit * position
    _add_ranks(row, rules, at.hand + first, hand, live, suit)
    _add_ranks(row, rules, at.hand + first, twins, live, suit)
    _add_ranks(row, rules, at.offered + first, offered, live, suit)
    _add_ranks(row, rules, at.with_partner + first, known_with_partner(table, rules, seat)[0], live, suit)
    length, out = _copies((hand, twins), suit_cards(rules, suit)), _copies(unseen, suit_cards(rules, suit))
    row[at.length + position], row[at.out + position] = length, out
    row[at.short + _SHORT * position + min(length, _SHORT - 1)] = length < _SHORT
    held = hand & suit_cards(rules, suit)
    for place in range(min(_LOW_CARDS, count(held))):
        row[at.under + _LOW_CARDS * position + place] = _copies(unseen, below(rules, weakest(rules, held)))
        held ^= bit(weakest(rules, held))
    for place in range(1, rules.players):
        shown = has(table.voids[seat_after(rules, seat, place)], suit)
        row[at.voids + SUITS * (place - 1) + position] = shown | (out == 0)


@inner
def _write_slots(
    row: Bytes, mask: Bytes, at: Starts, table: Table, rules: Rulebook, order: tuple[int, int, int, int]
) -> None:
    depth, unseen = most_runs(rules), outstanding(table, rules, table.turn)
    first, choices = legal(table, rules)
    all_runs = runs_on_turn(table, rules)
    for position in range(SUITS):
        runs = all_runs & suit_cards(rules, order[position])
        for slot in range(depth * position, depth * position + count(runs)):
            card = strongest(rules, runs)
            runs ^= bit(card)
            over = _copies(unseen, above(rules, card))
            row[at.slot_over + slot] = 1 + over
            mask[slot] = first == 0 and has(choices, card)
            if mask[slot] and table.phase == PLAY:
                wins = (
                    has(beaters(rules, table.led, table.best_card), card) == 1
                    if table.trick_size
                    else over == 0
                )
                row[at.slot_wins + slot] = wins
                row[at.can_win if wins else at.can_lose] = 1
    while first and choices:
        mask[SUITS * depth + first - CARDS + lowest(choices)] = 1
        choices = without_lowest(choices)


@inner
def _write_trick(row: Bytes, at: Starts, table: Table, rules: Rulebook, seat: int) -> None:
    row[at.trick_size + table.trick_size] = 1
    if table.trick_size:
        over = _copies(outstanding(table, rules, seat), above(rules, table.best_card))
        row[at.spades_led] = table.led == SPADES
        row[at.winning + place_of(rules, seat, table.best_seat)] = 1
        row[at.trumped] = has(rules.trumps, table.best_card) & (table.led != SPADES)
        row[at.best_over], row[at.best_is_top] = over, over == 0


@inner
def _write_bids(row: Bytes, at: Starts, table: Table, rules: Rulebook, seat: int) -> None:
    for place in range(rules.players):
        other = seat_after(rules, seat, place)
        bid, tricks = table.bids[other], table.tricks[other]
        if bid != NO_BID:
            row[at.has_bid + place], row[at.bids + place] = 1, bid
            row[at.short_of_bid + place] = bid - tricks
            row[(at.failed_nil if tricks else at.live_nil) + place] = is_nil(table, rules, other)
        if has(table.blind, other):
            row[at.blind + place] = 1


@inner
def _write_contracts(row: Bytes, at: Starts, table: Table, rules: Rulebook, seat: int) -> None:
    left = spare = tricks_left(table, rules)
    for place in range(rules.teams):
        contract, counted, stray = team_progress(table, rules, rules.team[seat_after(rules, seat, place)])
        needed = max(0, contract - counted)
        row[at.needed + place], row[at.is_set + place] = needed, needed > left
        row[at.nearly + _SHORT * place + min(needed, _SHORT - 1)] = needed < _SHORT and table.phase == PLAY
        row[at.overtricks + place] = max(0, counted - contract) + stray
        spare -= needed if needed <= left else 0
    row[at.tricks_left], row[at.spare] = left, clip(spare, -rules.hand_size, rules.hand_size)
