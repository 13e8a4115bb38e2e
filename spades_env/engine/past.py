"""A hand's past: taking back its plays, and making up the hidden deal, draws and passes of sampled hands."""

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS, NIL
from spades_env.engine.bits import bit, count, has, nth
from spades_env.engine.jit import inner, stack
from spades_env.engine.knowledge import HIDDEN, drawer
from spades_env.engine.legal import bids_count_spades, opens_exchange
from spades_env.engine.rng import Stream, draw
from spades_env.engine.table import (
    BID,
    BY_NOTHING,
    MAX_CARDS,
    MAX_SEATS,
    PASS,
    PLAY,
    Ints,
    Rulebook,
    Table,
    copies_held,
    give,
    partner_of,
    seat_after,
)

_SEAT_CARDS = MAX_SEATS * CARDS
_Copies = NDArray[np.int8]
"""(seats * 52,): how many of each card each seat has."""


@inner
def action_taken(table: Table, end: Table) -> int:
    """The bid, pass or card that came next at `table`, in the hand that ended as `end`."""
    if table.phase == BID:
        return NIL + end.bids[table.turn]
    if table.phase == PASS:
        return np.int64(end.passed[table.turn, table.passes[table.turn]])  # type: ignore[return-value]
    return np.int64(end.play_cards[table.plays])  # type: ignore[return-value]


@inner
def rewind(table: Table, rules: Rulebook) -> None:
    """Take back every card played in this hand."""
    if table.phase != PLAY:
        return
    for play in range(table.plays):
        give(table, table.play_seats[play], table.play_cards[play])
    for seat in range(rules.players):
        table.tricks[seat] = table.voids[seat] = table.played[seat] = 0
    table.plays = table.trick_size = table.gone = table.gone_twice = 0
    table.broken = rules.spades_broken_by == BY_NOTHING
    table.turn = seat_after(rules, table.dealer, 1)


@inner
def invent_past(table: Table, rules: Rulebook, seat: int, stream: Stream) -> None:
    """Given full hands, make up all that led to them and that `seat` didn't see."""
    if rules.has_draw:
        _invent_stock(table, rules, 1 - seat, stream)
        return
    held = stack(MAX_CARDS, np.int64)
    copies = stack(_SEAT_CARDS, np.int8)
    for holder in range(rules.players):
        for card in range(CARDS):
            copies[holder * CARDS + card] = copies_held(table, holder, card)
    for play in range(table.plays):
        copies[table.play_seats[play] * CARDS + table.play_cards[play]] += 1
    for holder in range(rules.players):
        if opens_exchange(table, rules, holder):
            _undo_exchange(table, rules, holder, copies, held, stream)
    for holder in range(rules.players):
        for place in range(_list_cards(copies, holder, rules.cards, held)):
            table.deck[holder * rules.hand_size + place] = held[place]
    place = rules.players * rules.hand_size
    for card in range(CARDS if place < rules.deck_size else 0):
        undealt = rules.decks * has(rules.cards, card)
        for holder in range(rules.players):
            undealt -= copies[holder * CARDS + card]
        for _ in range(undealt):
            table.deck[place] = card
            place += 1


@inner
def _undo_exchange(
    table: Table, rules: Rulebook, nil: int, copies: _Copies, held: Ints, stream: Stream
) -> None:
    """Take back a team's passes, the latest first: the partner's, and then those of the `nil` seat."""
    partner = partner_of(rules, nil)
    for giver in (partner, nil):
        taker = partner_of(rules, giver)
        for place in range(table.passes[giver] - 1, -1, -1):
            if table.passed[giver, place] == HIDDEN:
                n = 0
                if bids_count_spades(rules):
                    # The partner has to end with as many spades as it bid.
                    excess = _list_cards(copies, partner, rules.trumps, held) - table.bids[partner]
                    is_spade = excess < 0 if giver == partner else excess > 0
                    n = _list_cards(copies, taker, rules.trumps if is_spade else ~rules.trumps, held)
                n = n if n else _list_cards(copies, taker, rules.cards, held)
                table.passed[giver, place] = held[draw(stream, n)]
            copies[taker * CARDS + table.passed[giver, place]] -= 1
            copies[giver * CARDS + table.passed[giver, place]] += 1


@inner
def _list_cards(copies: _Copies, holder: int, among: int, cards: Ints) -> int:
    n = 0
    for card in range(CARDS):
        for _ in range(copies[holder * CARDS + card] * has(among, card)):
            cards[n] = card
            n += 1
    return n


@inner
def _invent_stock(table: Table, rules: Rulebook, opponent: int, stream: Stream) -> None:
    kept = table.hand[opponent] | table.played[opponent]
    rest = rules.cards & ~kept
    for place in range(rules.deck_size):
        if table.deck[place] != HIDDEN:
            rest &= ~bit(table.deck[place])
    for place in range(rules.deck_size):
        turn = place // 2
        if table.deck[place] != HIDDEN:
            continue
        drawn = turn < table.draws and drawer(table, turn) == opponent
        if drawn and place % 2 == 0:
            table.discarded_top |= draw(stream, 2) << turn
        is_kept = drawn and place % 2 == has(table.discarded_top, turn)
        source = kept if is_kept else rest
        card = nth(source, draw(stream, count(source)))
        table.deck[place] = card
        kept, rest = kept & ~bit(card), rest & ~bit(card)
        if drawn and not is_kept:
            table.discards[opponent] |= bit(card)
