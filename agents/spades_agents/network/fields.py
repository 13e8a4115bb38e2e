"""Where each fact goes among the value network's inputs. Any change here is a new `VERSION`.

Every input is 0 or 1, and a field sets one input for its value, clipped to the field's range. Seats and
teams count from the one to act. Side suits are in a canonical order: the one led, then by length.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import SPADES, SUITS
from spades_env.engine.jit import inline
from spades_env.engine.table import Ints
from spades_env.rules import Rules

NAME = "moves"
VERSION = 2

Field = tuple[int, int, int]
"""The input for the lowest value, the lowest value and the highest."""
Marks = NDArray[np.int16]
"""The inputs that are set: how many, and then each one."""


class Block:
    """Fields that lie one after another."""

    def __init__(self, start: int = 0) -> None:
        self.size = start

    def field(self, low: int = 0, high: int = 0) -> Field:
        self.size += high - low + 1
        return self.size - (high - low + 1), low, high


# The position: one block for the table, then one for each suit, each team and each seat.
_table = Block()
PHASE = _table.field(0, 4)
TRICKS_LEFT = _table.field(1, 17)
TRICK_SIZE = _table.field(0, 7)
SPARE_TRICKS = _table.field(-3, 7)
UNBROKEN = _table.field()
TRICK_KIND = _table.field(0, 2)  # a side suit, a side suit that has been ruffed, or spades
ABOVE_BEST = _table.field(0, 5)
LAST_HANDS = _table.field(1, 3)
WIN_ODDS = _table.field(-5, 5)
PROJECTED_LEAD = _table.field(-7, 7)
ENDINGS = _table.field(0, 7)  # for each of we make or not by they make or not: the game is won, or lost
TABLE_SIZE = _table.size
OWN_SPADES = _table.field(0, 7)
SPADES_OUT = _table.field(0, 12)
AIM = _table.field(0, 6)  # before the play; short; made; against a nil, or one on the left; covering one; nil
TABLE_SIZE_2 = _table.size

_suit = Block()
HELD = _suit.field(0, 12)  # one for each card: how many live cards are above it
LENGTH = _suit.field(0, 8)
OUT = _suit.field(0, 13)
TWINS = _suit.field(1, 2)
BELOW_LOWEST = _suit.field(0, 7)
BELOW_SECOND = _suit.field(0, 8)
WITH_PARTNER = _suit.field(0, 4)  # how many cards are out above the best that partner was passed
SUIT_SIZE = _suit.size
IS_LED = _suit.field()
TOPS_BY_LENGTH = _suit.field(0, 16 * 7 - 1)
OUT_BY_LENGTH = _suit.field(0, 11 * 5 - 1)
SUIT_SIZE_2 = _suit.size

_team = Block()
NEED = _team.field(-4, 9)
SLACK = _team.field(-1, 8)
BAGS_TO_PENALTY = _team.field(0, 10)
PROJECTED_TO_GO = _team.field(-1, 12)
TEAM_SIZE = _team.size

_seat = Block()
BID = _seat.field(-1, 11)
OVER_BID = _seat.field(-5, 3)
NIL_STATE = _seat.field(0, 2)  # alive, failed, or alive and blind
WINNING = _seat.field()
DECLINED_RUFF = _seat.field()
SEAT_SIZE = _seat.size
DEALER = _seat.field()
SPADES_PLAYED = _seat.field(0, 5)
HONOURS_TO_COME = _seat.field(-1, 5)  # its bid, less the aces and kings that it has played
NO_SPADES = _seat.field()
SEAT_SIZE_2 = _seat.size

# What another seat has shown in one suit. Four of these follow each other seat's block.
_shown = Block()
VOID = _shown.field()
LAST_PLAY = _shown.field(0, 19)  # how it was played, by how many cards still out are lower
DUCKED = _shown.field()  # it let an opponent win when the top card now out would have won
SHOWN_SIZE = _shown.size
PASSED_UP = _shown.field(1, 5)  # this and the next two count the cards still out among those of the notes
LOWER = _shown.field(1, 5)
CLOSER = _shown.field(1, 5)
TIMES_LED = _shown.field(1, 2)
TIMES_SHED = _shown.field(1, 2)
SHOWN_SIZE_2 = _shown.size

# An action: one block, then one `_shown` for each other seat, in the card's suit.
_action = Block()
ROLE = _action.field(0, 15)  # lead, follow, discard or ruff, or pass; by spade or not; by winning or not
SUIT_PLACE = _action.field(0, 3)
OUT_ABOVE = _action.field(0, 7)
OUT_BELOW = _action.field(0, 7)
RUN = _action.field(2, 3)
OWN_ABOVE = _action.field(0, 4)
OWN_BELOW = _action.field(0, 4)
SUIT_LENGTH = _action.field(1, 7)
SUIT_OUT = _action.field(0, 10)
TOP_PATTERN = _action.field(0, 15)  # which of the four highest live cards are held
LOWEST_AFTER = _action.field(0, 6)  # cards out below the lowest that would be left
HIGHEST_AFTER = _action.field(0, 4)  # cards out above the highest that would be left
JUST_ENOUGH = _action.field(0, 1)  # the highest loser, or the cheapest winner
OWN_BID = _action.field(0, 17)
TEAM_BID = _action.field(0, 13)
TABLE_SPARE = _action.field(-3, 6)
BID_ENDINGS = _action.field(0, 7)
BID_LEAD = _action.field(-7, 7)
BID_TO_GO = _action.field(-1, 12)
OTHER = _action.field(0, 1)  # keep or blind nil; discard or look
ACTION_SIZE = _action.size

# Version 2 ends a card with combinations, which a network learns faster than it would from their parts.
_crossed = Block()
ROLE_BY_AIM = _crossed.field(0, 12 * 6 * 4 - 1)  # and by whether the seat is last, and its team is winning
RANK_BY_ROLE = _crossed.field(0, 12 * 4 * 4 - 1)
CROSSED_SIZE = _crossed.size

PART = 4096
"""In version 2 a mark is `PART * part + input`. Part 0 is the table, and parts 1 to 4 are the suits."""

MOST_POSITION_MARKS = 384


class Sizes(NamedTuple):
    """How many inputs a network has of each kind."""

    position: int
    suit: int
    """Those of a side suit, then those of spades. Version 1 has none."""
    action: int


def input_sizes(rules: Rules, version: int) -> Sizes:
    others, teams = rules.players - 1, rules.teams * TEAM_SIZE
    action = ACTION_SIZE + others * SHOWN_SIZE
    if version == 1:
        suits = SUITS * (SUIT_SIZE + others * SHOWN_SIZE)
        return Sizes(TABLE_SIZE + suits + teams + rules.players * SEAT_SIZE, 0, action)
    suit = SUIT_SIZE_2 + others * SHOWN_SIZE_2
    return Sizes(TABLE_SIZE_2 + teams + rules.players * SEAT_SIZE_2, 2 * suit, action + CROSSED_SIZE)


def mark_limits(rules: Rules, version: int) -> tuple[int, int]:
    """The longest `Marks` that a position and an action can need."""
    cards, others = rules.hand_size + rules.most_passed, rules.players - 1
    position = 15 + cards + SUITS * (6 + 2 * others) + 4 * rules.teams + 4 * rules.players
    if version == 1:
        return position, 16 + 2 * others
    return position + 13 + others * (3 + 5 * SUITS), 18 + 2 * others


@inline
def suit_block(suit: int, size: int) -> int:
    """Where a suit's marks start, if a suit has `size` inputs. The side suits share theirs."""
    return PART * (suit + 1) + size * (suit == SPADES)


@inline
def find_parts(marks: Marks, ends: Ints) -> None:
    """Fill `ends` with the place after the table's marks, and after each suit's. They come in that order."""
    end = 1
    for part in range(SUITS + 1):
        while end <= marks[0] and marks[np.uint64(end)] < PART * (part + 1):
            end += 1
        ends[part] = end


@inline
def mark(marks: Marks, block: int, field: Field, value: int) -> None:
    marks[0] += 1
    marks[np.uint16(marks[0])] = block + field[0] + min(max(value, field[1]), field[2]) - field[1]


@inline
def mark_if(marks: Marks, block: int, field: Field, value: int, condition: int) -> None:
    """`mark` without a branch, which would be mispredicted. It may write one place past the last mark."""
    mark(marks, block, field, value)
    marks[0] -= condition == 0
