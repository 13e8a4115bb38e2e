"""Dealing the cards that a seat hasn't seen, in a way that agrees with all it has."""

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS, CLUBS, SPADES, SUITS
from spades_env.engine.bits import bit, count, has
from spades_env.engine.jit import inner, stack
from spades_env.engine.knowledge import (
    HIDDEN,
    cards_left,
    known_with_partner,
    outstanding,
    redact,
)
from spades_env.engine.legal import bids_count_spades
from spades_env.engine.past import invent_past
from spades_env.engine.rng import Stream, derive, draw
from spades_env.engine.step import SIDE_SUITS
from spades_env.engine.suits import below, suit_cards, suit_of
from spades_env.engine.table import (
    MAX_CARDS,
    MAX_SEATS,
    MIRRORS,
    NO_BID,
    NOBODY,
    Ints,
    Rulebook,
    Table,
    give,
    partner_of,
    take,
)

STOCK = MAX_SEATS
"""The holder of the unseen cards that are in no hand: discarded, or never dealt."""
ANY_SUIT = (1 << SUITS) - 1
_SUIT_SETS = 1 << SUITS
_SWAPS, _SWAPS_AFTER_REPAIR = 4, 32
"""How many random swaps to try for each unseen card, to make the sample uniform."""

PLACE = np.dtype([("card", "u1"), ("holder", "u1"), ("suits", "u1"), ("allowed", "i8")], align=True)
"""A place for one unseen card: who holds it, and the sets of suits and of cards that it can be."""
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
    table.hand[partner_of(rules, seat)] |= known
    table.twins[partner_of(rules, seat)] |= known_twice
    cards, n, is_filled = stack(MAX_CARDS, np.int64), 0, False
    while not is_filled:  # only a guess at a hidden exchange can fail
        n = 0
        for card in range(CARDS):
            for _ in range(has(once, card) + has(twice, card) - has(known, card) - has(known_twice, card)):
                cards[n] = card
                n += 1
        is_filled = (
            _lay_out(table, rules, places, n, stream)
            and _fill(rules, places, cards, n, stream)
            and (not rules.lowest_club or _repair(places, n))
        )
    # Filling is uniform without constraints and close to it with them. Random swaps close the gap.
    swaps = 0
    for index in range(n):
        swaps = _SWAPS if places[index].suits != ANY_SUIT else swaps
    for _ in range(n * (_SWAPS_AFTER_REPAIR if rules.lowest_club and table.plays else swaps)):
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
    return has(one.allowed, other.card) & has(other.allowed, one.card) == 1


@inner
def swap(table: Table, one: Table, other: Table) -> None:
    """Exchange the cards of two places, in the hands too."""
    for place, card in ((one, other.card), (other, one.card)):
        if place.holder != STOCK:
            take(table, place.holder, place.card)
            give(table, place.holder, card)
        place.card = card


@inner
def _lay_out(table: Table, rules: Rulebook, places: Places, n: int, stream: Stream) -> bool:
    """Give each place its holder, and the cards that it allows. False after a guess that can't be right."""
    gains, index = stack(MAX_SEATS, np.int64), 0
    for holder in range(rules.players):
        hand, twins = table.hand[holder], table.twins[holder]
        room = cards_left(table, rules, holder) - count(hand) - count(twins)
        least, most, gains[holder] = 0, room, 0
        if bids_count_spades(rules) and table.bids[holder] != NO_BID:
            partner = partner_of(rules, holder)
            is_known = partner < holder
            gains[holder] = -gains[partner] if is_known else _spades_gained(table, rules, holder, stream)
            change = gains[holder] - count(hand & rules.trumps) - count(twins & rules.trumps)
            for play in range(table.plays):
                change -= table.play_seats[play] == holder and has(rules.trumps, table.play_cards[play]) == 1
            # The bid tells how many spades the seat was dealt, unless it is a nil in whiz.
            bid = table.bids[holder]
            least, most = bid + change, change + (bid if bid or rules.bidding == MIRRORS else rules.hand_size)
            if rules.nil_pass and (least > room or most < 0):
                return False
        barred = _lower_clubs(table, rules, holder)
        for place in range(room):
            suits = bit(SPADES) if place < least else ANY_SUIT if place < most else SIDE_SUITS
            _open_place(places[index], rules, holder, suits & ~table.voids[holder], barred)
            index += 1
    for rest in range(index, n):
        _open_place(places[rest], rules, STOCK, ANY_SUIT, 0)
    return True


@inner
def _open_place(place: Table, rules: Rulebook, holder: int, suits: int, barred: int) -> None:
    place.holder, place.suits, place.allowed = holder, suits, 0
    for suit in range(SUITS):
        place.allowed |= suit_cards(rules, suit) & ~barred & -has(suits, suit)


@inner
def _spades_gained(table: Table, rules: Rulebook, seat: int, stream: Stream) -> int:
    """Spades received less spades passed: a guess, if the exchange was out of sight."""
    partner = partner_of(rules, seat)
    given, received = np.int64(table.passes[seat]), np.int64(table.passes[partner])
    if given + received and table.passed[seat if given else partner, 0] == HIDDEN:
        return draw(stream, given + received + 1) - given  # type: ignore[arg-type, return-value]
    gained = 0
    for place in range(received):
        gained += has(rules.trumps, table.passed[partner, place])
    for place in range(given):
        gained -= has(rules.trumps, table.passed[seat, place])
    return gained


@inner
def _lower_clubs(table: Table, rules: Rulebook, seat: int) -> int:
    """The clubs that a seat has shown it lacks, by playing a higher one as its lowest."""
    for play in range(min(table.plays, rules.players) if rules.lowest_club else 0):
        if table.play_seats[play] == seat:
            return below(rules, table.play_cards[play]) & suit_cards(rules, CLUBS)
    return 0


@inner
def _fill(rules: Rulebook, places: Places, cards: Ints, n: int, stream: Stream) -> bool:
    """Put a card of a suit that it takes in each place. False if that can't be done.

    It never picks a card that would leave a later place without one (Hall's condition).
    """
    # For each set of suits: its cards, less the places that take nothing else.
    spare = stack(_SUIT_SETS, np.int64)
    for suits in range(_SUIT_SETS):
        spare[suits] = 0
        for index in range(n):
            spare[suits] += has(suits, suit_of(rules, cards[index])) - (places[index].suits & ~suits == 0)
        if spare[suits] < 0 and rules.nil_pass:
            return False
    for index in range(n):
        allowed = own = places[index].suits
        for suits in range(_SUIT_SETS):
            if spare[suits] == 0 and own & ~suits:
                allowed &= ~suits
        chosen = index + draw(stream, n - index)
        while not has(allowed, suit_of(rules, cards[chosen])):
            chosen = index + draw(stream, n - index)
        places[index].card, cards[chosen] = cards[chosen], cards[index]
        for suits in range(_SUIT_SETS):
            spare[suits] += (own & ~suits == 0) - has(suits, suit_of(rules, places[index].card))
    return True


@inner
def _repair(places: Places, n: int) -> bool:
    """Move on each card that its place doesn't allow, round the shortest cycle of places that works.

    False if there is none, and so no way to fill these places.
    """
    queue, wanted_by = stack(MAX_CARDS, np.int64), stack(MAX_CARDS, np.int64)
    for start in range(n):
        misfit = places[start].card
        if has(places[start].allowed, misfit):
            continue
        for index in range(n):
            wanted_by[index] = NOBODY
        queue[0], wanted_by[start], done, found = start, start, 0, 1
        while not has(places[queue[done]].allowed, misfit):
            for index in range(n):
                if wanted_by[index] == NOBODY and has(places[queue[done]].allowed, places[index].card):
                    queue[found], wanted_by[index] = index, queue[done]
                    found += 1
            done += 1
            if done == found:
                return False
        index, card = queue[done], misfit
        while index != start:
            places[index].card, card = card, places[index].card
            index = wanted_by[index]
        places[start].card = card
    return True
