"""The critic: a network that sees every hand, and says at the start of a trick how the hand will end.

It stands in for the rest of a playout during training. No agent ever consults it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.rollouts import points_for_a_win, worth
from spades_agents.network import fields as f
from spades_agents.network.fields import MOST_POSITION_MARKS, Marks, mark, mark_if
from spades_agents.network.forward import POINTS, run_trunk
from spades_agents.network.outlook import mark_game, mark_seat, mark_teams
from spades_agents.network.packing import MAX_JOINED, Floats, Packed
from spades_env.cards import CARDS, SPADES, SUITS
from spades_env.engine.bits import bit, count, has, lowest, without_lowest
from spades_env.engine.jit import inline, inner, stack
from spades_env.engine.knowledge import tricks_left
from spades_env.engine.odds import win_chance
from spades_env.engine.suits import above, below, strongest, suit_cards, weakest
from spades_env.engine.table import (
    MAX_SEATS,
    TABLE,
    Ints,
    Rulebook,
    Table,
    Tables,
    is_nil,
    partner_of,
    seat_after,
)
from spades_env.rules import Rules

PREFIX = "critic."
"""Of its tensors' names, where they are stored beside those of the network that plays."""
OUTCOME = 2 * MAX_SEATS
"""The length of an outcome: each team's result in points, and from TRICKS on, each seat's tricks."""
TRICKS = MAX_SEATS

STAKES = np.dtype([("winning", "f8"), ("rate", "f8", MAX_SEATS), ("par", "f8", MAX_SEATS)])
"""How one hand's results are measured. `par` is each team's result if nothing were scored."""

MOST_TRICKS = CARDS // 2
TRICK = np.dtype(
    [("start", TABLE), ("expected", "f4", OUTCOME), ("instead", "f4", OUTCOME), ("had_explored", "?")],
    align=True,
)
"""A trick as it began, and the outcome expected then. If a seat explored, `instead` is what it gave up."""

# The critic's inputs, at the start of a trick. Seats count from the leader.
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


class Tricks(NamedTuple):
    """Room for N starts of tricks, for the critic to learn from. One that isn't there has no marks."""

    positions: Marks  # (N, marks)
    targets: NDArray[np.float32]  # (N, teams + seats)


def empty_tricks(rules: Rules, n: int) -> Tricks:
    marks = 12 + 4 * rules.teams + rules.players * (5 + rules.hand_size + SUITS * 3) + _MOST_NILS * SUITS * 4
    return Tricks(np.zeros((n, marks + 1), np.int16), np.zeros((n, rules.teams + rules.players), np.float32))


def critic_sizes(rules: Rules) -> f.Sizes:
    position = f.TABLE_SIZE + rules.teams * f.TEAM_SIZE + rules.players * _SEAT_SIZE
    return f.Sizes(position, 2 * rules.players * _HOLDING_SIZE, 0)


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


@inner
def set_stakes(table: Table, rules: Rulebook, winning: float, stakes: Table) -> None:
    stakes.winning = winning
    for team in range(rules.teams):
        stakes.rate[team] = points_for_a_win(table, rules, team)
        stakes.par[team] = winning * stakes.rate[team] * win_chance(table, rules, team, 0)


@inner
def outcome_of(scored: Table, rules: Rulebook, stakes: Table, outcome: Floats) -> None:
    """Fill in the outcome of a hand that is over."""
    for team in range(rules.teams):
        outcome[team] = worth(scored, rules, team, stakes.rate[team], stakes.winning) - stakes.par[team]
    for seat in range(rules.players):
        outcome[TRICKS + seat] = scored.tricks[seat]


@inner
def predict_outcome(table: Table, rules: Rulebook, critic: Packed, members: Ints, outcome: Floats) -> None:
    """Fill in the outcome that the critic expects, with these `members` of the pool in the seats."""
    marks, outputs = stack(MOST_POSITION_MARKS, np.int16), stack(MAX_JOINED, np.float32)
    describe_open(table, rules, members, marks)
    run_trunk(critic, 0, marks, outputs)
    for steps in range(rules.players):
        seat = seat_after(rules, table.turn, steps)
        outcome[TRICKS + seat] = table.tricks[seat] + outputs[rules.teams + steps]
        if steps < rules.teams:
            outcome[rules.team[seat]] = 2 * POINTS * outputs[steps]
    if rules.teams == 2:  # one's gain is the other's loss, so each estimate improves the other
        outcome[0] = (outcome[0] - outcome[1]) / 2
        outcome[1] = -outcome[0]


@inline
def copy_outcome(outcome: Floats, source: Floats) -> None:
    for part in range(OUTCOME):
        outcome[part] = source[part]


@inline
def note_exploring(trick: Table, instead: Floats) -> None:
    """Keep the rest of the hand out of this trick's target, as it no longer follows the policy."""
    if not trick.had_explored:
        trick.had_explored = True
        copy_outcome(trick.instead, instead)


@inner
def write_targets(
    history: Tables,
    n: int,
    rules: Rulebook,
    members: Ints,
    outcome: Floats,
    trace: float,
    out: Tricks,
    row: int,
) -> int:
    """Write TD(λ) targets for a hand's `n` tricks from `row` on, changing `outcome`. Returns the next row."""
    for place in range(n - 1, -1, -1):
        trick = history[place]
        if trick.had_explored:
            copy_outcome(outcome, trick.instead)
        if row < len(out.targets):
            describe_open(trick.start, rules, members, out.positions[row])
            _as_target(trick.start, rules, outcome, out.targets[row])
            row += 1
        for part in range(OUTCOME):
            outcome[part] += (1 - trace) * (trick.expected[part] - outcome[part])
    return row


@inline
def _as_target(table: Table, rules: Rulebook, outcome: Floats, target: NDArray[np.float32]) -> None:
    """Write an outcome as the outputs from which `predict_outcome` would give it."""
    for steps in range(rules.players):
        seat = seat_after(rules, table.turn, steps)
        target[rules.teams + steps] = outcome[TRICKS + seat] - table.tricks[seat]
        if steps < rules.teams:
            target[steps] = outcome[rules.team[seat]] / (2 * POINTS)
