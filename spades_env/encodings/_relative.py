"""The `relative` encoding: suits by role, ranks among the live cards, and the tricks still needed.

A *live* card is one that the observer holds or hasn't seen. A *slot* is one action for a run of equivalent
cards. Each suit has its slots, highest first. Bids and other actions follow them, in the game's order.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS, RANKS, SPADES, SUITS
from spades_env.encodings._layout import Field, Layout, Starts
from spades_env.encodings.write import (
    MAX_SIZE,
    NO_ACTION,
    USUAL,
    Bytes,
    Floats,
    clear,
    clip,
    common_fields,
    emit,
    place_of,
    seat_at,
    write_common,
)
from spades_env.engine.bits import bit, count, has, highest, lowest, nth, pack, reverse, without_lowest
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.knowledge import (
    known_with_partner,
    lowest_of_runs,
    offered_card,
    outstanding,
    own_cards,
    run_breakers,
    tricks_left,
)
from spades_env.engine.legal import is_legal, legal
from spades_env.engine.memory import canvas, fetch_ahead, short_loop, spread
from spades_env.engine.score import progress_at
from spades_env.engine.suits import above, beaters, below, suit_cards, suit_of, weakest
from spades_env.engine.table import (
    MAX_SEATS,
    NO_BID,
    PLAY,
    Ints,
    Rulebook,
    Rulebooks,
    Table,
    Tables,
    is_nil,
)
from spades_env.rules import Rules

_SHORT = 4  # suit lengths, and tricks needed, below this have a flag each
_LOW_CARDS = 3  # a nil stands or falls by this many of a suit's lowest cards


def _depth(rules: Rules) -> int:
    """`_most_runs`, for Python."""
    return rules.pack.longest_suit if rules.decks == 2 else (rules.pack.longest_suit + 1) // 2


def num_actions(rules: Rules) -> int:
    """Return the size of the action space: the slots of every suit, and then the bids and other actions."""
    return SUITS * _depth(rules) + rules.num_actions - CARDS


def fields(rules: Rules) -> list[Field]:
    """Return the fields under these rules."""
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


_USUAL_STARTS, _USUAL_SIZE = Layout(fields(Rules())).starts, Layout(fields(Rules())).size
_USUAL_ACTIONS = num_actions(Rules())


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
    spare, book = stack(MAX_SIZE, np.int8), rules[0]
    for index in range(len(rows)):
        fetch_ahead(tables, rows, index)
        table, seat = tables[rows[index]], seats[index] & MAX_SEATS - 1
        row, mask = canvas(observations[index], spare), canvas(masks[index], spare)
        if _has_usual_deck(book):
            clear(row, _USUAL_SIZE)
            clear(mask, _USUAL_ACTIONS)
            _write(row, mask, _USUAL_STARTS[0], table, USUAL[0], book, seat)
        else:
            clear(row, len(scale))
            clear(mask, masks.shape[1])
            _write(row, mask, starts[0], table, book, book, seat)
        emit(row, scale, observations[index])


@inline
def _write(
    row: Bytes, mask: Bytes, at: Starts, table: Table, shape: Rulebook, rules: Rulebook, seat: int
) -> None:
    """`shape` gives the seats and the deck, and may be the constant `USUAL`. `rules` gives all else."""
    write_common(row, at, table, shape, rules, seat)
    order = _suit_order(table, shape, seat)
    for position in range(SUITS):
        short_loop()
        _write_suit(row, at, table, shape, seat, position, _suit_at(order, position))
    if seat == table.turn and table.phase <= PLAY:
        _write_slots(row, mask, at, table, shape, rules, order)
    if table.phase == PLAY:
        _write_trick(row, at, table, shape, seat)
    _write_bids(row, at, table, shape, rules, seat)
    _write_contracts(row, at, table, shape, rules, seat)


@inner
def _copies(unseen: tuple[int, int], among: int) -> int:
    return count(unseen[0] & among) + count(unseen[1] & among)


@inner
def _add_ranks(row: Bytes, rules: Rulebook, start: int, cards: int, live: int, suit: int) -> None:
    ranks = _live_ranks(rules, cards, live, suit)
    while ranks:
        row[start + rules.longest_suit - 1 - lowest(ranks)] += 1
        ranks = without_lowest(ranks)


@inline
def _write_suit(
    row: Bytes, at: Starts, table: Table, shape: Rulebook, seat: int, position: int, suit: int
) -> None:
    hand, twins = own_cards(table, shape, seat)
    twins = twins if shape.decks == 2 else 0
    unseen, offered = outstanding(table, shape, seat), offered_card(table, seat) if shape.has_draw else 0
    live, first, cards = hand | unseen[0] | offered, shape.longest_suit * position, suit_cards(shape, suit)
    if shape.longest_suit == RANKS:
        top_first = reverse(_live_ranks(shape, hand, live, suit)) >> 64 - RANKS
        spread(row, at.hand + first, top_first, 8)  # two stores that overlap: there is none of 13 bytes
        spread(row, at.hand + first + RANKS - 8, top_first >> RANKS - 8, 8)
    else:
        _add_ranks(row, shape, at.hand + first, hand, live, suit)
    if twins:
        _add_ranks(row, shape, at.hand + first, twins, live, suit)
    if offered:
        _add_ranks(row, shape, at.offered + first, offered, live, suit)
    if shape.blind_nil or shape.nil_pass:
        _add_ranks(row, shape, at.with_partner + first, known_with_partner(table, shape, seat)[0], live, suit)
    length, out = _copies((hand, twins), cards), _copies(unseen, cards)
    row[at.length + position], row[at.out + position] = length, out
    row[at.short + _SHORT * position + min(length, _SHORT - 1)] = length < _SHORT
    held = hand & cards
    for place in range(_LOW_CARDS):
        card = weakest(shape, held) if shape.high_trumps else lowest(held)
        row[at.under + _LOW_CARDS * position + place] = _copies(unseen, below(shape, card)) * (held != 0)
        held = held & ~bit(card & 63) if shape.high_trumps else without_lowest(held)
    for place in range(1, shape.players):
        short_loop()
        shown = has(table.voids[seat_at(shape, seat, place)], suit)
        row[at.voids + SUITS * (place - 1) + position] = shown | (out == 0)


@inline
def _write_slots(
    row: Bytes, mask: Bytes, at: Starts, table: Table, shape: Rulebook, rules: Rulebook, order: int
) -> None:
    depth, unseen = _most_runs(shape), outstanding(table, shape, table.turn)
    first, choices = legal(table, rules)
    allowed = 0 if first else choices
    playable, leads = allowed if table.phase == PLAY else 0, table.trick_size == 0
    beating = 0 if leads else beaters(rules, table.led, table.best_card)
    left = runs = _runs_on_turn(table, rules)
    winners = 0
    while left:
        card = lowest(left)
        slot = depth * _position_of(order, suit_of(shape, card)) + count(runs & above(shape, card))
        over = _copies(unseen, above(shape, card))
        wins = has(playable, card) & (has(beating, card) | leads & (over == 0))
        row[at.slot_over + slot], row[at.slot_wins + slot], mask[slot] = 1 + over, wins, has(allowed, card)
        winners, left = winners | wins << card, without_lowest(left)
    row[at.can_win], row[at.can_lose] = winners != 0, runs & playable != winners
    while first and choices:
        mask[SUITS * depth + first - CARDS + lowest(choices)] = 1
        choices = without_lowest(choices)


@inline
def _write_trick(row: Bytes, at: Starts, table: Table, shape: Rulebook, seat: int) -> None:
    row[at.trick_size + table.trick_size] = 1
    if table.trick_size:
        over = _copies(outstanding(table, shape, seat), above(shape, table.best_card))
        row[at.spades_led] = table.led == SPADES
        row[at.winning + place_of(shape, seat, table.best_seat)] = 1
        row[at.trumped] = has(shape.trumps, table.best_card) & (table.led != SPADES)
        row[at.best_over], row[at.best_is_top] = over, over == 0


@inline
def _write_bids(row: Bytes, at: Starts, table: Table, shape: Rulebook, rules: Rulebook, seat: int) -> None:
    for place in range(shape.players):
        short_loop()
        other = seat_at(shape, seat, place)
        bid, tricks, nil = table.bids[other], table.tricks[other], is_nil(table, rules, other)
        row[at.has_bid + place], row[at.bids + place] = bid != NO_BID, max(bid, 0)
        row[at.short_of_bid + place] = max(bid, 0) - tricks
        row[at.live_nil + place], row[at.failed_nil + place] = nil & (tricks == 0), nil & (tricks != 0)
        if shape.blind_nil:
            row[at.blind + place] = has(table.blind, other)


@inline
def _write_contracts(
    row: Bytes, at: Starts, table: Table, shape: Rulebook, rules: Rulebook, seat: int
) -> None:
    left = spare = tricks_left(table, shape)
    for place in range(shape.teams):
        short_loop()
        contract, counted, stray = progress_at(table, shape, rules, shape.team[seat_at(shape, seat, place)])
        needed = max(0, contract - counted)
        row[at.needed + place], row[at.is_set + place] = needed, needed > left
        row[at.nearly + _SHORT * place + min(needed, _SHORT - 1)] = (needed < _SHORT) & (table.phase == PLAY)
        row[at.overtricks + place] = max(0, counted - contract) + stray
        spare -= needed * (needed <= left)
    row[at.tricks_left], row[at.spare] = left, clip(spare, -shape.hand_size, shape.hand_size)


@inner
def _most_runs(rules: Rulebook) -> int:
    """The most runs that a hand can have in one suit. With one deck, an unseen card must separate any two."""
    return rules.longest_suit if rules.decks == 2 else (rules.longest_suit + 1) // 2


@inner
def _has_usual_deck(rules: Rulebook) -> bool:
    """Whether `USUAL` can stand in for the rules in all that concerns seats and cards."""
    return rules.has_usual_shape != 0 and rules.high_trumps == 0


@inline
def _live_ranks(rules: Rulebook, cards: int, live: int, suit: int) -> int:
    """A suit of `cards` as a set of ranks among the `live` cards, the highest in bit `longest_suit - 1`."""
    if not rules.high_trumps:
        among = live >> RANKS * suit & bit(RANKS) - 1
        return pack(cards >> RANKS * suit, among) << RANKS - count(among)
    ranks, cards = 0, cards & suit_cards(rules, suit)
    while cards:
        card = highest(cards)
        ranks |= bit(rules.longest_suit - 1 - count(live & above(rules, card)))
        cards ^= bit(card)
    return ranks


@inline
def _precedence(table: Table, rules: Rulebook, hand: int, twins: int, out: int, suit: int) -> int:
    """A key to sort side suits by: led, longer, stronger, less played. The suit itself is the remainder."""
    cards = suit_cards(rules, suit)
    key = (table.trick_size != 0) & (table.led == suit)
    key = key * 32 + count(hand & cards) + (count(twins & cards) if rules.decks == 2 else 0)
    key = key << rules.longest_suit | _live_ranks(rules, hand, hand | out, suit)
    return (key * 16 + count(out & cards)) * SUITS + suit


@inline
def _suit_order(table: Table, rules: Rulebook, seat: int) -> int:
    """The side suits by `_precedence`, and then spades, in two bits each, as `_suit_at` reads them."""
    hand, twins = own_cards(table, rules, seat)
    out = outstanding(table, rules, seat)[0]
    first, last, total = 0, 1 << 62, 0
    for suit in range(SPADES):
        key = _precedence(table, rules, hand, twins, out, suit)
        first, last, total = max(first, key), min(last, key), total + key
    first, second, last = first & 3, total - first - last & 3, last & 3
    positions = 1 << 2 * second | 2 << 2 * last | 3 << 2 * SPADES
    return first | second << 2 | last << 4 | SPADES << 6 | positions << 8


@inner
def _suit_at(order: int, position: int) -> int:
    """The suit in a position, from 0 to 3, of a `_suit_order`."""
    return order >> 2 * position & 3


@inner
def _position_of(order: int, suit: int) -> int:
    """The position of a suit in a `_suit_order`."""
    return order >> 8 + 2 * suit & 3


@inline
def _runs_on_turn(table: Table, rules: Rulebook) -> int:
    """The lowest card of each run that the seat to act holds."""
    return lowest_of_runs(rules, own_cards(table, rules, table.turn)[0], run_breakers(table, rules))


@inline
def _order_on_turn(table: Table, rules: Rulebook) -> int:
    if _has_usual_deck(rules):
        return _suit_order(table, USUAL[0], table.turn & MAX_SEATS - 1)
    return _suit_order(table, rules, table.turn)


@inline
def _game_action(table: Table, rules: Rulebook, action: int) -> int:
    depth = _most_runs(rules)
    if action >= SUITS * depth:
        return action - SUITS * depth + CARDS
    if action < 0:
        return NO_ACTION
    position = (action >= depth) + (action >= 2 * depth) + (action >= 3 * depth)  # faster than dividing
    runs = _runs_on_turn(table, rules) & suit_cards(rules, _suit_at(_order_on_turn(table, rules), position))
    lower = count(runs) - 1 - (action - depth * position)
    if lower < 0:
        return NO_ACTION
    if not runs & rules.high_trumps:
        return nth(runs, lower)
    for _ in range(lower):
        runs ^= bit(weakest(rules, runs))
    return weakest(rules, runs)


@inline
def _slot_action(table: Table, rules: Rulebook, action: int) -> int:
    depth = _most_runs(rules)
    if action >= CARDS:
        return action - CARDS + SUITS * depth
    position = _position_of(_order_on_turn(table, rules), suit_of(rules, action))
    return depth * position + count(_runs_on_turn(table, rules) & above(rules, action))


@kernel
def to_game(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints, out: Ints) -> None:
    """Write the game's numbers for (n,) `actions` at `tables[rows]` to `out`; NO_ACTION for an empty slot."""
    for index in range(len(rows)):
        out[index] = _game_action(tables[rows[index]], rules[0], actions[index])


@kernel
def from_game(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints, out: Ints) -> None:
    """Write this encoding's numbers for the game's (n,) `actions` to `out`; NO_ACTION for an illegal one."""
    for index in range(len(rows)):
        table, action = tables[rows[index]], actions[index]
        out[index] = _slot_action(table, rules[0], action) if is_legal(table, rules[0], action) else NO_ACTION


@kernel
def hidden_cards(tables: Tables, rules: Rulebooks, rows: Ints, seats: Ints, out: Bytes) -> None:
    """Write the other seats' cards, placed as in `hand`, to the cleared (n, seats - 1, places) `out`."""
    book = rules[0]
    for index in range(len(rows)):
        table, seat = tables[rows[index]], seats[index]
        live = own_cards(table, book, seat)[0] | outstanding(table, book, seat)[0] | offered_card(table, seat)
        order = _suit_order(table, book, seat)
        for place in range(1, book.players):
            other, row = seat_at(book, seat, place), out[index, place - 1]
            for position in range(SUITS):
                for cards in (table.hand[other], table.twins[other]):
                    _add_ranks(
                        row, book, book.longest_suit * position, cards, live, _suit_at(order, position)
                    )
