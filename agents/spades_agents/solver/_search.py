"""Null-window alpha-beta over the engine's own tables. Margins are team 0's until they are reported.

With nils and bags more tricks can be worse, so there are no cuts by sure tricks, as in bridge. A line is cut
when every way of sharing out the remaining tricks falls on one side of the target.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.bits import bit, count, has, lowest, without_lowest
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.knowledge import lowest_in_run, lowest_of_runs, tricks_left
from spades_env.engine.legal import legal_cards
from spades_env.engine.rng import derive
from spades_env.engine.score import settle
from spades_env.engine.step import step
from spades_env.engine.suits import beaters, rank_of, suit_cards, suit_of
from spades_env.engine.table import (
    BY_HEART_OR_QUEEN,
    TABLE,
    Ints,
    Rulebook,
    Rulebooks,
    Table,
    Tables,
    seat_after,
)
from spades_env.rules import Rules

_FAR = 1 << 30
_DEPTH = 42
_SOLVED = np.dtype([("key", "i8"), ("low", "i4"), ("high", "i4"), ("card", "i8")], align=True)
_FRAME = np.dtype([(name, "i8") for name in ("untried", "best", "card", "best_card", "key", "hint")])


class Memory(NamedTuple):
    weights: Ints
    """By seat: what a trick adds to an outcome's number. Partners who didn't bid nil count as one."""
    bounds: NDArray[np.int32]
    """(outcomes, 2): the worst and the best margin that can follow from the tricks taken so far."""
    solved: NDArray[Any]
    """Positions between tricks, by the ranks of their cards relative to each other."""
    visits: Ints


def new_memory(tables: Tables, rules: Rules, cards: int) -> Memory:
    """At most 120 MB."""
    bids, base = tables["bids"][0].tolist(), -(-cards // rules.players) + 1
    groups = [seat + 2 if bids[seat] == 0 else seat % 2 for seat in range(rules.players)]
    order = sorted(set(groups))
    weights = np.array([base ** order.index(group) for group in groups])
    outcomes = base ** len(order)
    solved = np.zeros(1 << min(max(cards * 3 // 4 - 8, 6), 22), _SOLVED)
    return Memory(weights, np.empty((outcomes, 2), np.int32), solved, np.zeros(1, np.int64))


@kernel
def solve(tables: Tables, books: Rulebooks, memory: Memory, limit: int, actions: Ints, margins: Ints) -> bool:
    """Write each action's margin for the team to act. False if that takes over `limit` positions."""
    root, rules, line = tables[0], books[0], stack(_DEPTH, TABLE)
    _bound_outcomes(root, rules, memory)
    distinct, guess = _distinct_cards(root, rules), 0
    for index in range(len(actions)):
        if not has(distinct, actions[index]):
            continue
        line[0] = root
        low, high = -_FAR, _FAR
        if step(line[0], rules, actions[index]):
            low = high = guess = line[0].points[0] - line[0].points[1]
        while low < high:
            target = max(guess, low + 1)
            guess = _search(line, rules, root, memory, target, limit)
            low, high = (guess, high) if guess >= target else (low, guess)
            if memory.visits[0] > limit:
                return False
        for other in range(len(actions)):
            if lowest_in_run(rules, distinct, actions[other]) == actions[index]:
                margins[other] = -guess if rules.team[root.turn] else guess
    return True


@inner
def _bound_outcomes(root: Table, rules: Rulebook, memory: Memory) -> None:
    left, spares = tricks_left(root, rules), stack(1, TABLE)
    for outcome in range(len(memory.bounds) - 1, -1, -1):
        rest, taken = outcome, 0
        while rest:
            rest, taken = rest // (left + 1), taken + rest % (left + 1)
        low, high = _FAR, -_FAR
        if taken == left:
            spares[0] = root
            for seat in range(rules.players):
                is_first = True
                for earlier in range(seat):
                    is_first &= memory.weights[earlier] != memory.weights[seat]
                spares[0].tricks[seat] += outcome // memory.weights[seat] % (left + 1) if is_first else 0
            settle(spares[0], rules)
            low = high = spares[0].points[0] - spares[0].points[1]
        for seat in range(rules.players if taken < left else 0):
            after = memory.bounds[outcome + memory.weights[seat]]
            low, high = min(low, after[0]), max(high, after[1])
        memory.bounds[outcome, 0], memory.bounds[outcome, 1] = low, high


@inner
def _search(line: Tables, rules: Rulebook, root: Table, memory: Memory, target: int, limit: int) -> int:
    """A bound on the margin at `line[0]`: a lower one if it is at least `target`, and else an upper one."""
    frames, depth, value, entering = stack(_DEPTH, _FRAME), 0, 0, True
    while depth >= 0 and memory.visits[0] <= limit:
        table, frame = line[depth], frames[depth]
        maximises = rules.team[table.turn] == 0
        if entering:
            memory.visits[0] += 1
            frame.hint = -1
            if table.trick_size == 0:
                value = _known(table, rules, root, memory, target, frame)
                if value != _FAR:
                    depth, entering = depth - 1, False
                    continue
            frame.untried, frame.best = _distinct_cards(table, rules), -_FAR if maximises else _FAR
        else:
            if (value > frame.best) == maximises and value != frame.best:
                frame.best, frame.best_card = value, frame.card
            if (value >= target) == maximises or not frame.untried:
                value = frame.best
                if table.trick_size == 0:
                    _remember(memory, frame, target)
                depth -= 1
                continue
        card = frame.hint
        if card < 0 or not has(frame.untried, card):
            outcome = _outcome(table, rules, root, memory)
            card = _next_card(table, rules, frame.untried, _wants_tricks(table, rules, memory, outcome))
        frame.card, frame.untried = card, frame.untried & ~bit(card)
        line[depth + 1] = table
        entering = not step(line[depth + 1], rules, card)
        if entering:
            depth += 1
        else:
            value = line[depth + 1].points[0] - line[depth + 1].points[1]
    return value


@inline
def _outcome(table: Table, rules: Rulebook, root: Table, memory: Memory) -> int:
    outcome = 0
    for seat in range(rules.players):
        outcome += (table.tricks[seat] - root.tricks[seat]) * memory.weights[seat]
    return outcome


@inline
def _wants_tricks(table: Table, rules: Rulebook, memory: Memory, outcome: int) -> bool:
    """A guess, for ordering: whether this trick would do the seat more good than it would the next seat."""
    own = memory.bounds[outcome + memory.weights[table.turn]]
    theirs = memory.bounds[outcome + memory.weights[(table.turn + 1) % rules.players]]
    lead = own[0] + own[1] - theirs[0] - theirs[1]
    return lead <= 0 if rules.team[table.turn] else lead >= 0


@inline
def _known(table: Table, rules: Rulebook, root: Table, memory: Memory, target: int, frame: Any) -> int:
    """Between tricks: a bound that settles the question, or else `_FAR`."""
    outcome = _outcome(table, rules, root, memory)
    low, high = memory.bounds[outcome, 0], memory.bounds[outcome, 1]
    if low < target <= high:
        frame.key = _key(table, rules, outcome)
        entry = memory.solved[frame.key & len(memory.solved) - 1]
        if entry.key == frame.key:
            low, high, frame.hint = entry.low, entry.high, entry.card
    return low if low >= target else high if high < target else _FAR


@inline
def _remember(memory: Memory, frame: Any, target: int) -> None:
    entry = memory.solved[frame.key & len(memory.solved) - 1]
    if entry.key != frame.key:
        entry.key, entry.low, entry.high = frame.key, -_FAR, _FAR
    entry.card = frame.best_card
    if frame.best >= target:
        entry.low = frame.best
    else:
        entry.high = frame.best


@inline
def _key(table: Table, rules: Rulebook, outcome: int) -> int:
    """64 bits from who holds each card, in order of rank, and from all else that the rest depends on."""
    held = 0
    for seat in range(rules.players):
        held |= table.hand[seat]
    key, cards = derive(outcome, 2 * table.turn + table.broken), held & ~rules.high_trumps
    while cards:
        key, cards = _with_card(table, rules, key, lowest(cards)), without_lowest(cards)
    for place in range(rules.trump_count if held & rules.high_trumps else 0):
        if has(held & rules.high_trumps, rules.trump_order[place]):
            key = _with_card(table, rules, derive(key, 0), rules.trump_order[place])
    return derive(key, 0)


@inline
def _with_card(table: Table, rules: Rulebook, key: int, card: int) -> int:
    code = suit_of(rules, card) + 4 * has(_breaks_spades(table, rules), card) + 8
    for seat in range(rules.players):
        code = 3 * code + has(table.hand[seat], card) + has(table.twins[seat], card)
    mixed = (key ^ code) * 0x2545F4914F6CDD1D
    return mixed ^ (mixed >> 29 & 0x7FFFFFFFF)


@inline
def _breaks_spades(table: Table, rules: Rulebook) -> int:
    """The queen of spades, while it is unlike its neighbours."""
    return rules.queen_of_spades if rules.spades_broken_by == BY_HEART_OR_QUEEN and not table.broken else 0


@inline
def _distinct_cards(table: Table, rules: Rulebook) -> int:
    """The lowest legal card of each run that no other seat's card falls within."""
    breakers = _breaks_spades(table, rules) | (bit(table.best_card) if table.trick_size else 0)
    for seat in range(rules.players):
        breakers |= table.hand[seat] if seat != table.turn else 0
    return lowest_of_runs(rules, legal_cards(table, rules), breakers)


@inline
def _next_card(table: Table, rules: Rulebook, cards: int, wants_tricks: bool) -> int:
    """The card to try first. A good guess saves time, and no guess changes an answer."""
    best, best_merit = lowest(cards), -1000
    if not without_lowest(cards):
        return best
    while cards:
        card = lowest(cards)
        merit = _merit(table, rules, card, wants_tricks)
        if merit > best_merit:
            best, best_merit = card, merit
        cards = without_lowest(cards)
    return best


@inline
def _merit(table: Table, rules: Rulebook, card: int, wants_tricks: bool) -> int:
    """Whether the trick goes the way that the team wants, if each later seat takes it whenever it can."""
    seat, team = table.turn, rules.team[table.turn]
    led = table.led if table.trick_size else suit_of(rules, card)
    leads = table.trick_size == 0 or has(beaters(rules, led, table.best_card), card) == 1
    top, ours = (card, True) if leads else (table.best_card + 0, rules.team[table.best_seat] == team)
    replies = 0
    for steps in range(1, rules.players - table.trick_size):
        other = seat_after(rules, seat, steps)
        follows = table.hand[other] & suit_cards(rules, led)
        options = follows if follows else table.hand[other]
        winners = options & beaters(rules, led, top)
        is_partner = rules.team[other] == team
        replies += 0 if is_partner else count(options)
        if winners and is_partner != ours:
            top, ours = _best_of(rules, led, winners), is_partner
    cost = rank_of(rules, card) + 8 * has(rules.trumps, card) * (table.trick_size > 0)
    merit = 60 * ours - cost if wants_tricks else 60 * (not ours) + cost
    return merit - (6 * replies if table.trick_size == 0 else 0)


@inline
def _best_of(rules: Rulebook, led: int, cards: int) -> int:
    best = lowest(cards)
    while cards:
        best = lowest(cards)
        cards = without_lowest(cards) & beaters(rules, led, best)
    return best
