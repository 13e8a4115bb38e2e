"""The environments' compiled work on many tables: starting episodes, playing, and rewarding."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.encodings.flat import observe_one
from spades_env.encodings.write import MAX_SIZE, Bytes, Floats, put_choices
from spades_env.engine.bits import count, has, nth
from spades_env.engine.deal import begin_hand, new_game, next_hand
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.legal import legal
from spades_env.engine.memory import fetch_ahead
from spades_env.engine.rng import derive, pick
from spades_env.engine.score import POINTS_PER_REWARD, charged_points
from spades_env.engine.step import step
from spades_env.engine.table import (
    MAX_SEATS,
    NOBODY,
    OVER,
    Ints,
    Rulebook,
    Rulebooks,
    Table,
    Tables,
)

WIN, MARGIN, POINTS, CUSTOM = range(4)
RUNNING, TERMINATED, TRUNCATED = range(3)
_SCORES, _BAGS, _RANDOM_ACTIONS = (
    -4,
    -3,
    -1,
)  # labels for `derive`, which no hand's or table's number can equal

PLAN = np.dtype(
    [
        *((name, "i8") for name in ("seed", "first_table", "reward", "truncate_after")),
        *((name, "i8", MAX_SEATS) for name in ("scores", "bags")),
        *((name, "?") for name in ("one_hand", "random_scores", "random_bags")),
    ],
    align=True,
)
STATUS = np.dtype(
    [
        # What `legal` gives, and for whom: checking a batch of actions then needn't touch the tables.
        ("choices", "i8"),
        ("first", "u1"),
        ("seat", "u1"),
        ("outcome", "u1"),
        ("first_hand", "i4"),  # hands finished before the episode began
        ("episode", "i8"),
    ],
    align=True,
)
Flags: TypeAlias = NDArray[np.bool_]
Plans: TypeAlias = NDArray[Any]
"""(1,) PLAN records, which are the settings that kernels need to start, end and reward episodes."""
Statuses: TypeAlias = NDArray[Any]
"""(N,) STATUS records, one beside each table."""


@inline
def _note_turn(table: Table, rules: Rulebook, status: Any) -> None:
    status.first, status.choices = legal(table, rules)
    status.seat = table.turn


@kernel
def start(tables: Tables, rules: Rulebooks, statuses: Statuses, plans: Plans, rows: Ints) -> None:
    """Begin the next episode at each of `tables[rows]`."""
    book, plan = rules[0], plans[0]
    least = max(book.floor + 1, -(book.target // 5))
    for row in rows:
        table, status = tables[row], statuses[row]
        status.episode += 1
        status.outcome, status.first_hand = RUNNING, 0
        new_game(table, book, plan.seed, plan.first_table + row, status.episode)
        changed = False
        for team in range(book.teams):
            score, bags = plan.scores[team], plan.bags[team]
            if plan.random_scores:
                score = least + pick(derive(derive(table.deal_key, _SCORES), team), book.target - least)
            if plan.random_bags and book.bag_penalty:
                bags = pick(derive(derive(table.deal_key, _BAGS), team), book.bag_limit)
            table.scores[team], table.bags[team] = score, bags
            changed |= score != 0
        if changed:
            begin_hand(table, book)
        _note_turn(table, book, status)


@kernel
def note_turns(tables: Tables, rules: Rulebooks, statuses: Statuses, rows: Ints) -> None:
    """Bring `statuses` up to date after something else has changed `tables[rows]`."""
    for row in rows:
        _note_turn(tables[row], rules[0], statuses[row])


@kernel
def next_illegal(statuses: Statuses, rows: Ints, actions: Ints, begin: int) -> int:
    """The first index from `begin` on whose action is illegal; -1 if there is none."""
    for index in range(begin, len(rows)):
        status = statuses[rows[index]]
        choice = actions[index] - status.first
        if not (0 <= choice < 63 and has(status.choices, choice)):
            return index
    return -1


@kernel
def random_actions(statuses: Statuses, plans: Plans, draw: int, rows: Ints, actions: Ints) -> None:
    """Write a random legal action for each of `rows` to (N,) `actions`. `draw` counts the calls."""
    key, first_table = derive(derive(plans[0].seed, _RANDOM_ACTIONS), draw), plans[0].first_table
    for row in rows:
        choices, bits = statuses[row].choices, derive(key, first_table + row)
        actions[row] = statuses[row].first + nth(choices, pick(bits, count(choices))) if choices else 0


@kernel
def clear(
    begin: int, end: int, rewards: NDArray[Any], terminated: Flags, truncated: Flags, illegal: Flags
) -> None:
    """Zero a `Timestep`'s rewards and flags, in the rows from `begin` to `end`."""
    for array in (terminated[begin:end], truncated[begin:end], illegal[begin:end]):
        for place in range(array.size):
            array[place] = False
    paid = rewards[begin:end].flat
    for place in range((end - begin) * rewards.shape[1]):
        paid[place] = 0


@kernel
def play(tables: Tables, rules: Rulebooks, statuses: Statuses, rows: Ints, actions: Ints, ended: Ints) -> int:
    """Take legal actions. Returns how many hands they end, whose rows go to `ended`, for `end_hands`."""
    found = 0
    for index in range(len(rows)):
        fetch_ahead(tables, rows, index)
        row = rows[index]
        if step(tables[row], rules[0], actions[index]):
            ended[found] = row
            found += 1
        _note_turn(tables[row], rules[0], statuses[row])
    return found


@kernel
def play_and_observe(
    tables: Tables,
    rules: Rulebooks,
    statuses: Statuses,
    starts: NDArray[Any],
    scale: Floats,
    rows: Ints,
    actions: Ints,
    ended: Ints,
    seats: Ints,
    observations: NDArray[Any],
    masks: Bytes,
) -> int:
    """Like `play`, and also write each table's next `flat` observation while the table is in the cache.

    The outputs are indexed by row of the whole batch. Those of a hand that ended are left as they were. With
    no `actions`, the tables are only observed.
    """
    spare, book, found = stack(MAX_SIZE, np.int8), rules[0], 0
    for index in range(len(rows)):
        fetch_ahead(tables, rows, index)
        row = np.uint64(rows[index])  # spares each use a test for a negative index
        table, status = tables[row], statuses[row]
        if len(actions) and step(table, book, actions[index]):
            ended[found] = row
            found += 1
        else:
            _note_turn(table, book, status)
            seats[row] = seat = status.seat & MAX_SEATS - 1
            put_choices(masks[row], status.first, status.choices)
            observe_one(table, book, starts[0], scale, seat, spare, observations[row])
    return found


@kernel
def end_hands(
    tables: Tables, rules: Rulebooks, statuses: Statuses, plans: Plans, rows: Ints, rewards: NDArray[Any]
) -> None:
    """Add to (N, seats) `rewards` for the hands just scored. End the episode, or deal again."""
    book, plan = rules[0], plans[0]
    for row in rows:
        table, status = tables[row], statuses[row]
        for seat in range(0 if plan.reward == CUSTOM else book.players):
            rewards[row, seat] += _reward(table, book, plan, book.team[seat])
        if plan.one_hand or table.phase == OVER:
            status.outcome = TERMINATED
        else:
            # A truncated game is dealt again too, so that its last observation is one that a critic knows.
            status.outcome = TRUNCATED if table.hands - status.first_hand >= plan.truncate_after else RUNNING
            next_hand(table, book)
        _note_turn(table, book, status)


@kernel
def list_done(statuses: Statuses, rows: Ints, terminated: Flags, truncated: Flags, done: Ints) -> int:
    """Flag the `rows` whose episodes have ended, and list them in `done`. Returns how many."""
    found = 0
    for row in rows:
        outcome = statuses[row].outcome
        if outcome != RUNNING:
            terminated[row], truncated[row], done[found] = outcome == TERMINATED, outcome == TRUNCATED, row
            found += 1
    return found


@inner
def _points(table: Table, rules: Rulebook, plan: Any, team: int) -> float:
    return charged_points(table, rules, team) if plan.one_hand else table.points[team]


@inner
def _reward(table: Table, rules: Rulebook, plan: Any, team: int) -> float:
    total, best, hand_winner = 0.0, -np.inf, NOBODY
    for other in range(rules.teams):
        points = _points(table, rules, plan, other)
        total += points
        exact = np.rint(points * rules.bag_limit)  # a whole number, so that rounding breaks no tie
        if exact >= best:
            best, hand_winner = exact, other if exact > best else NOBODY
    if plan.reward == WIN:
        winner = hand_winner if plan.one_hand else table.winner
        return 0.0 if winner == NOBODY else 1.0 if winner == team else -1 / (rules.teams - 1)
    own = _points(table, rules, plan, team)
    return (own if plan.reward == POINTS else own - (total - own) / (rules.teams - 1)) / POINTS_PER_REWARD
