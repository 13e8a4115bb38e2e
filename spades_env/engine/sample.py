"""Dealing the cards that a seat hasn't seen, in a way that agrees with all it has."""

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS, SPADES, SUITS
from spades_env.engine.bits import ALL_SPADES, bit, count, has, lowest, nth, suit_of, without_lowest
from spades_env.engine.jit import inner, stack
from spades_env.engine.knowledge import (
    HIDDEN,
    cards_left,
    drawer,
    known_with_partner,
    outstanding,
    redact,
)
from spades_env.engine.rng import Stream, derive, draw
from spades_env.engine.step import SIDE_SUITS
from spades_env.engine.table import (
    MAX_CARDS,
    MAX_SEATS,
    MIRRORS,
    WHIZ,
    Ints,
    Rulebook,
    Table,
    copies_held,
    give,
    partner_of,
    take,
)

STOCK = MAX_SEATS
"""The holder of the unseen cards that are in no hand, which only the two-player game has."""
ANY_SUIT = (1 << SUITS) - 1
_SUIT_SETS = 1 << SUITS
_SEAT_CARDS = MAX_SEATS * CARDS

PLACE = np.dtype([("card", "u1"), ("holder", "u1"), ("suits", "u1")])
"""A place for one unseen card: who holds it, and the set of suits it can be of."""
Places = NDArray[np.void]


@inner
def sample(table: Table, rules: Rulebook, seat: int, stream: Stream) -> None:
    """Replace all that `seat` can't see, future deals included, by a random possibility."""
    places = stack(MAX_CARDS, PLACE)
    redact(table, rules, seat)
    deal_unseen(table, rules, seat, stream, places)
    invent_past(table, rules, seat, stream)
    table.deal_key = derive(stream[0], 1)


@inner
def deal_unseen(table: Table, rules: Rulebook, seat: int, stream: Stream, places: Places) -> int:
    """Fill the hands of a table redacted for `seat`. Returns how many `places` the unseen cards take."""
    once, twice = outstanding(table, rules, seat)
    known, known_twice = known_with_partner(table, rules, seat)
    cards = stack(MAX_CARDS, np.int64)
    n = 0
    for card in range(CARDS):
        for _ in range(has(once, card) + has(twice, card) - has(known, card) - has(known_twice, card)):
            cards[n] = card
            n += 1
    table.hand[partner_of(rules, seat)] |= known
    table.twins[partner_of(rules, seat)] |= known_twice
    constrained = _lay_out(table, rules, places, n)
    _fill(places, cards, n, stream)
    # Filling is uniform without constraints and close to it with them. Random swaps close the gap.
    for _ in range(4 * n if constrained else 0):
        one, other = places[draw(stream, n)], places[draw(stream, n)]
        if may_swap(one, other):
            one.card, other.card = other.card, one.card
    for index in range(n):
        if places[index].holder != STOCK:
            give(table, places[index].holder, places[index].card)
    return n


@inner
def may_swap(one: Table, other: Table) -> bool:
    """Whether two places can exchange their cards."""
    return has(one.suits, suit_of(other.card)) & has(other.suits, suit_of(one.card)) == 1


@inner
def swap(table: Table, one: Table, other: Table) -> None:
    """Exchange the cards of two places, in the hands too."""
    for place, card in ((one, other.card), (other, one.card)):
        if place.holder != STOCK:
            take(table, place.holder, place.card)
            give(table, place.holder, card)
        place.card = card


@inner
def _lay_out(table: Table, rules: Rulebook, places: Places, n: int) -> bool:
    """Give each place its holder and suits. True if some place can't take every suit."""
    index, constrained = 0, False
    for holder in range(rules.players):
        room = cards_left(table, rules, holder) - count(table.hand[holder]) - count(table.twins[holder])
        suits, spades = ANY_SUIT & ~table.voids[holder], 0
        # In these games a bid tells how many spades the seat was dealt.
        bid = table.bids[holder]
        if (rules.bidding == WHIZ and bid > 0) or (rules.bidding == MIRRORS and bid >= 0):
            suits, spades = suits & SIDE_SUITS, bid
            for play in range(table.plays):
                spades -= table.play_seats[play] == holder and has(ALL_SPADES, table.play_cards[play]) == 1
        for place in range(room):
            places[index].holder = holder
            places[index].suits = bit(SPADES) if place < spades else suits
            constrained |= suits != ANY_SUIT
            index += 1
    for rest in range(index, n):
        places[rest].holder, places[rest].suits = STOCK, ANY_SUIT
    return constrained


@inner
def _fill(places: Places, cards: Ints, n: int, stream: Stream) -> None:
    """Put a card in each place, never one that would leave a later place without (Hall's condition)."""
    # For each set of suits: its cards, less the places that take nothing else.
    spare = stack(_SUIT_SETS, np.int64)
    for suits in range(_SUIT_SETS):
        spare[suits] = 0
        for index in range(n):
            spare[suits] += has(suits, suit_of(cards[index])) - (places[index].suits & ~suits == 0)
    for index in range(n):
        allowed = own = places[index].suits
        for suits in range(_SUIT_SETS):
            if spare[suits] == 0 and own & ~suits:
                allowed &= ~suits
        chosen = index + draw(stream, n - index)
        while not has(allowed, suit_of(cards[chosen])):
            chosen = index + draw(stream, n - index)
        places[index].card, cards[chosen] = cards[chosen], cards[index]
        for suits in range(_SUIT_SETS):
            spare[suits] += (own & ~suits == 0) - has(suits, suit_of(places[index].card))


@inner
def invent_past(table: Table, rules: Rulebook, seat: int, stream: Stream) -> None:
    """Given full hands, make up the hidden draws, passes and deal that led to them."""
    if rules.players == 2:
        _invent_stock(table, rules, 1 - seat, stream)
        return
    held = stack(MAX_CARDS, np.int64)
    copies = stack(_SEAT_CARDS, np.int8)
    for holder in range(rules.players):
        for card in range(CARDS):
            copies[holder * CARDS + card] = copies_held(table, holder, card)
    for play in range(table.plays):
        copies[table.play_seats[play] * CARDS + table.play_cards[play]] += 1
    # Undo the passes, the latest first: the partner's, and then the blind seat's own.
    blind = np.int64(table.blind)
    while blind:
        for giver in (partner_of(rules, lowest(blind)), lowest(blind)):
            taker = partner_of(rules, giver)
            for place in range(table.passes[giver] - 1, -1, -1):
                if table.passed[giver, place] == HIDDEN:
                    table.passed[giver, place] = held[draw(stream, _list_cards(copies, taker, held))]
                copies[taker * CARDS + table.passed[giver, place]] -= 1
                copies[giver * CARDS + table.passed[giver, place]] += 1
        blind = without_lowest(blind)
    for holder in range(rules.players):
        for place in range(_list_cards(copies, holder, held)):
            table.deck[holder * rules.hand_size + place] = held[place]


@inner
def _list_cards(copies: NDArray[np.int8], holder: int, cards: Ints) -> int:
    n = 0
    for card in range(CARDS):
        for _ in range(copies[holder * CARDS + card]):
            cards[n] = card
            n += 1
    return n


@inner
def _invent_stock(table: Table, rules: Rulebook, opponent: int, stream: Stream) -> None:
    kept = table.hand[opponent] | table.played[opponent]
    rest = rules.cards & ~kept
    for place in range(CARDS):
        if table.deck[place] != HIDDEN:
            rest &= ~bit(table.deck[place])
    for place in range(CARDS):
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
