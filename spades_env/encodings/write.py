"""What the compiled encodings share. Each writes integers to a row of bytes, which `emit` then scales."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS
from spades_env.encodings._layout import Field, Starts
from spades_env.engine.bits import lowest, without_lowest
from spades_env.engine.jit import inline, inner
from spades_env.engine.legal import legal
from spades_env.engine.memory import CACHE_LINE, LANES, short_loop, spread, to_floats
from spades_env.engine.table import MAX_SEATS, PLAY, Rulebook, Table, rulebook, seat_after
from spades_env.rules import Rules

Bytes: TypeAlias = NDArray[np.int8]
Floats: TypeAlias = NDArray[np.float32]

MAX_SIZE = 2048
"""An upper bound on the size of any compiled encoding, under any rules."""
USUAL = rulebook(Rules())
"""The standard rules. Code that is inlined with them is compiled with their sizes as constants."""
MAX_BYTE = 127
NO_ACTION = -1
COUNTDOWN = 10
_PHASE_PLACES = np.array([3, 3, 0, 4, 1, 2, 2], np.uint8)  # by PHASES; those of variants come last


def common_fields(rules: Rules) -> list[Field]:
    """Return the fields that every compiled encoding starts with."""
    phases = 4 if rules.has_draw else 5 if rules.blind_nil or rules.nil_pass else 3
    teams = (rules.teams,)
    return [
        Field("phase", (phases,), "One of: bid, play, hand over; then draw, or blind and pass."),
        Field("turn", (rules.players,), "The seat to act."),
        Field("broken", (1,), "Spades may be led."),
        Field("score_tens", teams, "The score ÷ 10, rounded down.", MAX_BYTE, -MAX_BYTE, 50),
        Field("score_ones", teams, "The rest of the score.", 9, divisor=10),
        Field("to_target", teams, "Points short of the target ÷ 10, rounded up.", MAX_BYTE, divisor=50),
        Field("bags", teams, "Bags.", min(rules.bag_limit - 1, MAX_BYTE) or 1, divisor=10),
        Field("last_hands", (1,), "Rises to 10 in the last hand that `max_hands` allows.", 11, divisor=10),
    ]


@inline
def write_common(row: Bytes, at: Starts, table: Table, rules: Rulebook, goal: Rulebook, seat: int) -> None:
    """Write the `common_fields` for `seat`. `goal` gives the target and the hand limit."""
    row[at.phase + _PHASE_PLACES[table.phase]] = 1
    row[at.turn + place_of(rules, seat, table.turn)] = table.phase <= PLAY
    row[at.broken] = table.broken
    row[at.last_hands] = max(0, COUNTDOWN + 1 - max(0, goal.max_hands - table.hands))
    for place in range(rules.teams):
        short_loop()
        team = rules.team[seat_at(rules, seat, place)]
        score = table.scores[team]
        # Shifted above zero, where dividing is cheap.
        tens, ones = divmod(np.uint32(clip(score + 10 * MAX_BYTE, 0, 20 * MAX_BYTE)), np.uint32(10))
        short = np.uint32(clip(goal.target - score + 9, 0, 10 * MAX_BYTE))
        row[at.score_tens + place], row[at.score_ones + place] = np.int64(tens) - MAX_BYTE, ones
        row[at.to_target + place] = short // np.uint32(10)
        row[at.bags + place] = min(table.bags[team], MAX_BYTE)


@inner
def clip(value: int, low: int, high: int) -> int:
    """`value`, limited to the range from `low` to `high`."""
    return min(max(value, low), high)


@inner
def place_of(rules: Rulebook, observer: int, seat: int) -> int:
    """How many seats to the observer's left a seat is."""
    return seat - observer + (rules.players if seat < observer else 0)


@inner
def seat_at(rules: Rulebook, observer: int, place: int) -> int:
    """`seat_after`, in a form that the compiler can see is no negative index."""
    return seat_after(rules, observer, place) & MAX_SEATS - 1


@inline
def put_cards(row: Bytes, start: int, cards: int, twice: int) -> None:
    """Write how many copies there are of each of the 52 cards."""
    row[start + CARDS - 1] = 0  # gives NUMBA_BOUNDSCHECK something to check; otherwise optimised away
    spread(row, start, cards, CARDS)
    while twice:
        row[start + lowest(twice)] = 2
        twice = without_lowest(twice)


@inline
def put_mask(mask: Bytes, table: Table, rules: Rulebook, seat: int) -> None:
    """Write a seat's legal actions in the game's own numbering."""
    first, choices = legal(table, rules)
    put_choices(mask, first, choices if seat == table.turn else 0)


@inline
def put_choices(mask: Bytes, first: int, choices: int) -> None:
    """Write the mask for what `legal` returns, as two overlapping stores of 52 bytes."""
    shift = len(mask) - CARDS
    put_cards(mask, 0, 0 if first else choices, 0)
    put_cards(mask, shift, choices << first - shift if first else choices >> shift, 0)


@inline
def clear(row: Bytes, size: int) -> None:
    """Zero the first `size` bytes of a row."""
    for place in range(size):
        row[place] = 0


@inline
def emit(row: Bytes, scale: Floats, observation: NDArray[Any]) -> None:
    """Scale a row of bytes into a float32 observation. An int8 observation is the row already.

    The first and last vector stores overlap the others, so that those in between are aligned.
    """
    last = len(scale) - LANES
    to_floats(row, scale, observation, 0)
    for start in range(LANES - np.int64(observation.ctypes.data % CACHE_LINE) // 4, last, LANES):
        to_floats(row, scale, observation, start)
    to_floats(row, scale, observation, last)
