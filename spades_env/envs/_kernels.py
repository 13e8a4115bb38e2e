"""The environments' compiled work on many tables: starting episodes, playing, rewarding and observing."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.encodings.flat import observe_one
from spades_env.encodings.write import MAX_SIZE, Bytes, Floats, put_choices
from spades_env.engine.bits import count, has, lowest, nth
from spades_env.engine.deal import begin_hand, new_game, next_hand
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.knowledge import lowest_of_runs, run_breakers
from spades_env.engine.legal import legal
from spades_env.engine.memory import fetch_ahead
from spades_env.engine.odds import CHANCE_GRAIN, chance_from
from spades_env.engine.rng import derive, pick
from spades_env.engine.score import POINTS_PER_REWARD, charged_points, leader
from spades_env.engine.step import step
from spades_env.engine.table import MAX_SEATS, NOBODY, OVER, PLAY, Ints, Rulebook, Rulebooks, Table, Tables

CHANCE, WIN, MARGIN, POINTS, CUSTOM = range(5)
RUNNING, TERMINATED, TRUNCATED = 0, 1, 2
"""An episode's outcome. The last two are bits, and may both be set."""
_SCORES, _BAGS, _RANDOM_ACTIONS = -4, -3, -1  # labels for `derive`, unlike any hand's or table's number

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
        ("skips", "u1"),  # forced cards still to be played for the caller, so that the tables drift apart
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
def random_actions(statuses: Statuses, plans: Plans, draw: int, actions: Ints) -> None:
    """Write a random legal action for each table to (N,) `actions`. `draw` counts the calls."""
    key, first_table = derive(derive(plans[0].seed, _RANDOM_ACTIONS), draw), plans[0].first_table
    for row in range(len(actions)):
        choices, bits = statuses[row].choices, derive(key, first_table + row)
        actions[row] = statuses[row].first + nth(choices, pick(bits, count(choices))) if choices else 0


@kernel
def clear(rewards: NDArray[Any], terminated: Flags, truncated: Flags, illegal: Flags) -> None:
    """Zero a `Timestep`'s rewards and flags."""
    for array in (terminated, truncated, illegal):
        for place in range(array.size):
            array[place] = False
    paid = rewards.flat
    for place in range(rewards.size):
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
def skip_forced(
    tables: Tables,
    rules: Rulebooks,
    statuses: Statuses,
    callers: int,
    merges_runs: bool,
    rows: Ints,
    moved: Ints,
    ended: Ints,
) -> tuple[int, int]:
    """Spend the tables' `skips` on cards at which a seat in the set `callers` has no choice.

    Returns how many rows went to `moved`, and how many to `ended` as their hands are over.
    """
    book, changed, found = rules[0], 0, 0
    for row in rows:
        table, status = tables[row], statuses[row]
        before = status.skips
        while status.skips and status.outcome == RUNNING and has(callers, status.seat):
            if table.phase != PLAY:
                break
            cards = status.choices
            if count(lowest_of_runs(book, cards, run_breakers(table, book)) if merges_runs else cards) > 1:
                break
            status.skips -= 1
            if step(table, book, lowest(cards)):
                ended[found] = row
                found += 1
            _note_turn(table, book, status)
        if status.skips < before:
            moved[changed] = row
            changed += 1
    return changed, found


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
    book, plan, paid = rules[0], plans[0], stack(MAX_SEATS, np.float64)
    for row in rows:
        table, status = tables[row], statuses[row]
        hands = table.hands - status.first_hand
        if plan.one_hand or table.phase == OVER:
            status.outcome = TERMINATED
        elif hands >= plan.truncate_after:
            # The leader is paid the game's result. A learner that bootstrapped too would be paid it twice.
            status.outcome = TRUNCATED | (TERMINATED if plan.reward in (CHANCE, WIN) else 0)
        _reward(table, book, plan, hands == 1, status.outcome != RUNNING, paid)
        for seat in range(book.players):
            rewards[row, seat] += paid[book.team[seat]]
        if not (plan.one_hand or table.phase == OVER):
            next_hand(table, book)  # also after a truncation, so that a critic knows the last observation
        _note_turn(table, book, status)


@kernel
def list_done(statuses: Statuses, rows: Ints, terminated: Flags, truncated: Flags, done: Ints) -> int:
    """Flag the `rows` whose episodes have ended, and list them in `done`. Returns how many."""
    found = 0
    for row in rows:
        outcome = statuses[row].outcome
        if outcome != RUNNING:
            terminated[row], truncated[row], done[found] = outcome & TERMINATED, outcome & TRUNCATED, row
            found += 1
    return found


@inner
def _reward(table: Table, rules: Rulebook, plan: Any, is_first: bool, is_last: bool, paid: Any) -> None:
    """Write each team's reward for the hand just scored, which may be its episode's first and last."""
    for team in range(rules.teams):
        paid[team] = 0
    if plan.reward == CHANCE:
        if table.phase == OVER or (is_last and not plan.one_hand):
            _add_result(leader(table, rules), rules, paid)
        else:
            _add_chances(table.scores, table.bags, table.hands, rules, 1, paid)
        # A game is owed its whole result, so a head start is paid with its first hand.
        if plan.one_hand or not is_first:
            before = stack(MAX_SEATS, np.int64)
            for team in range(rules.teams):
                before[team] = table.scores[team] - table.points[team]
            _add_chances(before, table.bags_before, table.hands - 1, rules, -1, paid)
    elif plan.reward == WIN and is_last:
        _add_result(_hand_winner(table, rules) if plan.one_hand else leader(table, rules), rules, paid)
    elif plan.reward in (MARGIN, POINTS):
        total = 0.0
        for team in range(rules.teams):
            paid[team] = charged_points(table, rules, team) if plan.one_hand else table.points[team]
            total += paid[team]
        for team in range(rules.teams):
            others = (total - paid[team]) / (rules.teams - 1) if plan.reward == MARGIN else 0.0
            paid[team] = (paid[team] - others) / POINTS_PER_REWARD


@inner
def _add_result(winner: int, rules: Rulebook, paid: Any) -> None:
    """Add 1 for the winning team, and share -1 among the others."""
    for team in range(0 if winner == NOBODY else rules.teams):
        paid[team] += 1.0 if team == winner else -1 / (rules.teams - 1)


@inner
def _add_chances(scores: Ints, bags: Ints, played: int, rules: Rulebook, sign: int, paid: Any) -> None:
    """Add `sign` times the result that each team can expect, on the scale of `_add_result`."""
    last = rules.teams - 1
    for team in range(last):
        expected = (chance_from(scores, bags, played, rules, team, 0) * rules.teams - 1) / last
        share = sign * np.rint(expected * CHANCE_GRAIN) / CHANCE_GRAIN
        paid[team] += share
        paid[last] -= share


@inner
def _hand_winner(table: Table, rules: Rulebook) -> int:
    """The team with the most `charged_points`; NOBODY if that is tied."""
    best, winner = -np.inf, NOBODY
    for team in range(rules.teams):
        exact = np.rint(charged_points(table, rules, team) * rules.bag_limit)  # so that ties stay ties
        if exact >= best:
            best, winner = exact, team if exact > best else NOBODY
    return winner
