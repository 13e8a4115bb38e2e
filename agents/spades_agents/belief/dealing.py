"""Drawing whole deals in which each card goes to each seat as often as the beliefs say.

This is dependent rounding (Gandhi et al., 2006). Probability is moved round a cycle of cards and holders, one
way or the other, until a share reaches 0 or 1. No card's or hand's total changes, nor any share's mean.
"""

import numpy as np

from spades_agents.belief.unseen import MAX_GROUPS, Layout, Layouts, Matrix
from spades_env.engine.bits import bit, has, lowest, without_lowest
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.past import invent_past
from spades_env.engine.rng import Stream, derive, draw, uniform
from spades_env.engine.sample import STOCK
from spades_env.engine.table import MAX_CARDS, NOBODY, Ints, Rulebooks, Tables, give

_SHARES = MAX_CARDS * MAX_GROUPS
_LONGEST_WALK = 2 * MAX_GROUPS + 2
_NEGLIGIBLE = 1e-12


@kernel
def draw_deals(layouts: Layouts, books: Rulebooks, seat: int, stream: Stream, deals: Tables) -> None:
    """Fill `deals` with whole positions, drawn independently from `seat`'s fitted `layouts`."""
    rules, order, holders = books[0], stack(MAX_CARDS, np.int64), stack(MAX_CARDS, np.int64)
    for number in range(len(deals)):
        layout = layouts[draw(stream, len(layouts))]
        for index in range(layout.unseen):
            other = draw(stream, index + 1)
            order[index] = order[other]
            order[other] = index
        _round(layout, order, holders, stream)
        deals[number] = layout.known
        deal = deals[number]
        for index in range(layout.unseen):
            holder = layout.holder[lowest(holders[index])]
            if holder != STOCK:
                give(deal, holder, layout.cards[order[index]])
        invent_past(deal, rules, seat, stream)
        deal.deal_key, deal.agent_key = derive(stream[0], 1), derive(stream[0], 2)


@inner
def _round(layout: Layout, order: Ints, holders: Ints, stream: Stream) -> None:
    """For each card in `order`, narrow the set of groups that may get it, `holders`, down to one."""
    shares, cards, groups = stack(_SHARES, np.float64), layout.unseen, layout.groups
    for card in range(cards):
        holders[card] = 0
        for group in range(groups):
            shares[card * MAX_GROUPS + group] = layout.share[group, order[card]]
            holders[card] |= (layout.share[group, order[card]] > _NEGLIGIBLE) << group
    walk = stack(_LONGEST_WALK, np.int64)  # a card, a group, a card and so on
    for first in range(cards):
        while without_lowest(holders[first]):
            start, end = _find_cycle(holders, first, cards, walk)
            if start == NOBODY:
                _settle_remainder(shares, holders, walk[end - 1], walk[end])
            else:
                _shift(shares, holders, walk, start, end, stream)


@inline
def _find_cycle(holders: Ints, first: int, cards: int, walk: Ints) -> tuple[int, int]:
    """Walk along open shares until `walk[start] == walk[end]`. `start` is NOBODY at a dead end."""
    walk[0], end, visited = first, 0, 0
    while True:
        card = walk[end]
        onward = holders[card] & ~(bit(walk[end - 1]) if end else 0)
        group = lowest(onward & visited if onward & visited else onward)
        end += 1
        walk[end] = group
        if onward & visited:
            return _earlier(walk, end), end
        visited |= bit(group)
        found = _next_open(holders, first, cards, group, card)
        if found == cards:
            return NOBODY, end
        end += 1
        walk[end] = found
        start = _earlier(walk, end)
        if start < end:
            return start, end


@inline
def _next_open(holders: Ints, first: int, cards: int, group: int, other_than: int) -> int:
    """The first undecided card that a group has a share of; `cards` if there is none."""
    for card in range(first, cards):
        if has(holders[card], group) & (without_lowest(holders[card]) != 0) & (card != other_than):
            return card
    return cards


@inline
def _earlier(walk: Ints, end: int) -> int:
    start = end % 2
    while walk[start] != walk[end]:
        start += 2
    return start


@inline
def _share_at(walk: Ints, place: int) -> tuple[int, int]:
    """The card and the group that a step of the walk joins."""
    return (walk[place + 1], walk[place]) if place % 2 else (walk[place], walk[place + 1])


@inline
def _shift(shares: Matrix, holders: Ints, walk: Ints, start: int, end: int, stream: Stream) -> None:
    """Raise every other share of a cycle and lower the rest, or the reverse, until one of them is 0."""
    up = down = 1.0
    for place in range(start, end):
        card, group = _share_at(walk, place)
        if place % 2:
            down = min(down, shares[card * MAX_GROUPS + group])
        else:
            up = min(up, shares[card * MAX_GROUPS + group])
    change = up if uniform(stream) * (up + down) < down else -down
    for place in range(start, end):
        card, group = _share_at(walk, place)
        shares[card * MAX_GROUPS + group] += change if place % 2 else -change
        holders[card] &= ~((shares[card * MAX_GROUPS + group] <= _NEGLIGIBLE) << group)


@inline
def _settle_remainder(shares: Matrix, holders: Ints, card: int, group: int) -> None:
    """A group's only open share is 0 or 1, but for the error left by fitting."""
    holders[card] = bit(group) if shares[card * MAX_GROUPS + group] > 0.5 else holders[card] & ~bit(group)
