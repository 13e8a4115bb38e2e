"""A tie-break for the last trick but one: never a card that can only do worse than the other.

A card is dominated if, with best play after it, it is no better than the seat's other card in any layout of
the unseen cards, and worse in some. It must be so whether or not bags are charged. The difference is often in
a rare layout, and too small for a network to learn.
"""

import numpy as np

from spades_agents.network.packing import Floats
from spades_env.engine.bits import bit, count, has, lowest, without_lowest
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.knowledge import outstanding, tricks_left
from spades_env.engine.legal import legal
from spades_env.engine.score import charged_margin
from spades_env.engine.step import step
from spades_env.engine.suits import suit_of
from spades_env.engine.table import PLAY, TABLE, Ints, Rulebook, Rulebooks, Table, Tables, seat_after

_SEATS = 4
_OTHERS = _SEATS - 1
_MARGINS = 2 << _OTHERS
"""Two for each way that the others can finish the trick."""
_GAP = 0.01
"""In points: how far below the other card a dominated one is put."""


@kernel
def demote_dominated(tables: Tables, books: Rulebooks, rows: Ints, actions: Ints, values: Floats) -> None:
    """Wherever the better valued of a seat's last two cards is dominated, value it just below the other."""
    for index in range(len(rows)):
        table, cards, own = tables[rows[index]], actions[index], values[index]
        if np.isfinite(own[1]):
            best = 1 if own[1] > own[0] else 0
            if is_dominated(table, books[0], cards[best], cards[1 - best]):
                own[best] = own[1 - best] - _GAP


@inner
def is_dominated(table: Table, rules: Rulebook, card: int, other: int) -> bool:
    """Whether `other` dominates `card`, by what the seat to act can see.

    It is False but at the last trick but one, for four players in pairs with one fully dealt deck.
    """
    if table.phase != PLAY or tricks_left(table, rules) != 2:
        return False
    unseen = outstanding(table, rules, table.turn)[0]
    is_supported = rules.players == _SEATS and rules.teams == 2 and rules.decks == 1
    if not is_supported or count(unseen) != 2 * _OTHERS - table.trick_size:
        return False
    layout, ours, theirs, is_worse = stack(1, TABLE), stack(2, np.float64), stack(2, np.float64), False
    layout[0] = table
    for code in range(_OTHERS ** count(unseen)):
        if _lay_out(layout[0], rules, unseen, code):
            _margins_after(layout[0], rules, card, ours)
            _margins_after(layout[0], rules, other, theirs)
            gain = max(ours[0] - theirs[0], ours[1] - theirs[1])
            if gain > 0:
                return False
            is_worse |= gain < 0
    return is_worse


@inline
def _lay_out(table: Table, rules: Rulebook, unseen: int, code: int) -> bool:
    """Give each unseen card to the seat that its digit of `code` names, and say whether that is possible."""
    for steps in range(1, _SEATS):
        table.hand[seat_after(rules, table.turn, steps)] = 0
    while unseen:
        steps, card = 1 + code % _OTHERS, lowest(unseen)
        seat, room = seat_after(rules, table.turn, steps), 2 if steps + table.trick_size < _SEATS else 1
        if count(table.hand[seat]) == room or has(table.voids[seat], suit_of(rules, card)):
            return False
        table.hand[seat] |= bit(card)
        unseen, code = without_lowest(unseen), code // _OTHERS
    return True


@inner
def _margins_after(table: Table, rules: Rulebook, card: int, margins: Floats) -> None:
    """Fill in the acting team's minimax margin after `card`: as scored, and with bags charged.

    A line of play has a bit for each later seat in this trick, set if it plays its second legal card.
    """
    team, later = rules.team[table.turn], _OTHERS - table.trick_size
    end, found = stack(1, TABLE), stack(_MARGINS, np.float64)
    for line in range(1 << later):
        end[0] = table
        action, depth = card, 0
        while not step(end[0], rules, action):
            cards = legal(end[0], rules)[1]
            action = lowest(without_lowest(cards) if has(line, depth) and count(cards) > 1 else cards)
            depth += 1
        found[2 * line] = end[0].points[team] - end[0].points[1 - team]
        found[2 * line + 1] = charged_margin(end[0], rules, team)
    for depth in range(later - 1, -1, -1):
        for place in range(2 << depth):
            first, second = found[place], found[place + (2 << depth)]
            found[place] = max(first, second) if depth % 2 else min(first, second)
    margins[0], margins[1] = found[0], found[1]
