"""Describing the start of a trick to the critic, which sees every hand. Seats count from the leader."""

import numpy as np

from spades_agents.network import fields as f
from spades_agents.network.fields import Marks, mark, mark_if
from spades_agents.network.outlook import mark_game, mark_seat, mark_teams
from spades_env.cards import SPADES, SUITS
from spades_env.engine.bits import bit, count, has, lowest, without_lowest
from spades_env.engine.jit import inline, inner, stack
from spades_env.engine.knowledge import tricks_left
from spades_env.engine.suits import above, below, strongest, suit_cards, weakest
from spades_env.engine.table import MAX_SEATS, Ints, Rulebook, Table, is_nil, partner_of, seat_after
from spades_env.rules import Rules

_seat = f.Block(f.SEAT_SIZE)
_SPADES = _seat.field(0, 7)
_MEMBER = _seat.field(0, 15)  # which of the pool's agents sits there
_SEAT_SIZE = _seat.size

# One seat's holding in one suit.
_holding = f.Block()
_FROM_TOP = _holding.field(0, 12)  # one for each card: how many live cards are above it
_LOWEST = _holding.field(0, 7)  # live cards below its lowest
_LENGTH = _holding.field(0, 7 * 4 - 1)  # by how many spades the seat has
_HIGHEST = _holding.field(0, 5 * 4 - 1)  # live cards above its highest, by its length
_SHOWN_VOID = _holding.field()
# For a nil that is alive: how many of its opponents' cards are below each of its three lowest
_NIL_LOW = _holding.field(0, 3 * 8 - 1)
_NIL_COVER = _holding.field(0, 4 * 5 - 1)  # its partner's cards above its highest, by its length
_HOLDING_SIZE = _holding.size

_MOST_NILS = 2
"""Further nils get no marks of their own, which keeps a description short."""


def input_sizes(rules: Rules) -> f.Sizes:
    position = f.TABLE_SIZE + rules.teams * f.TEAM_SIZE + rules.players * _SEAT_SIZE
    return f.Sizes(position, 2 * rules.players * _HOLDING_SIZE, 0)


def mark_limit(rules: Rules) -> int:
    return 12 + 4 * rules.teams + rules.players * (5 + rules.hand_size + SUITS * 3) + _MOST_NILS * SUITS * 4


@inner
def describe_open(table: Table, rules: Rulebook, members: Ints, marks: Marks) -> None:
    marks[0] = 0
    mark(marks, 0, f.TRICKS_LEFT, tricks_left(table, rules))
    mark_if(marks, 0, f.UNBROKEN, 0, not table.broken)
    mark_game(table, rules, marks)
    block = mark_teams(table, rules, marks, f.TABLE_SIZE)
    spades, live, nils = stack(MAX_SEATS, np.int64), 0, 0
    for steps in range(rules.players):
        seat = seat_after(rules, table.turn, steps)
        spades[seat], live = count(table.hand[seat] & suit_cards(rules, SPADES)), live | table.hand[seat]
        if is_nil(table, rules, seat) and not table.tricks[seat] and count(nils) < _MOST_NILS:
            nils |= bit(seat)
        mark_seat(table, rules, seat, marks, block)
        mark(marks, block, _SPADES, spades[seat])
        mark(marks, block, _MEMBER, members[seat])
        block += _SEAT_SIZE
    for suit in range(SUITS):
        block = f.suit_block(suit, rules.players * _HOLDING_SIZE)
        for steps in range(rules.players):
            seat = seat_after(rules, table.turn, steps)
            cards = table.hand[seat] & suit_cards(rules, suit)
            length = count(cards) + count(cards & table.twins[seat])
            mark(marks, block, _LENGTH, 4 * min(length, 6) + min(spades[seat], 3))
            mark_if(marks, block, _SHOWN_VOID, 0, has(table.voids[seat], suit))
            if cards:
                _mark_cards(rules, cards, live, marks, block)
                if has(nils, seat):
                    _mark_nil(table, rules, seat, cards, live, marks, block)
            block += _HOLDING_SIZE


@inline
def _mark_cards(rules: Rulebook, cards: int, live: int, marks: Marks, block: int) -> None:
    higher = count(live & above(rules, strongest(rules, cards)))
    mark(marks, block, _HIGHEST, 4 * min(higher, 4) + min(count(cards), 4) - 1)
    mark(marks, block, _LOWEST, count(live & below(rules, weakest(rules, cards))))
    while cards:
        mark(marks, block, _FROM_TOP, count(live & above(rules, lowest(cards))))
        cards = without_lowest(cards)


@inline
def _mark_nil(
    table: Table, rules: Rulebook, seat: int, cards: int, live: int, marks: Marks, block: int
) -> None:
    partners = table.hand[partner_of(rules, seat)]
    cover = count(partners & above(rules, strongest(rules, cards)))
    mark(marks, block, _NIL_COVER, 5 * min(cover, 3) + min(count(cards), 5) - 1)
    theirs = live & ~partners & ~cards
    for place in range(min(count(cards), 3)):
        card = weakest(rules, cards)
        mark(marks, block, _NIL_LOW, 8 * place + min(count(theirs & below(rules, card)), 7))
        cards &= above(rules, card)
