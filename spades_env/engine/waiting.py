"""The driver's kernels: finding the tables that wait for an agent, and playing its answers."""

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.bits import count, lowest
from spades_env.engine.jit import kernel
from spades_env.engine.knowledge import agent_bits, lowest_of_runs, redact, run_breakers
from spades_env.engine.legal import is_legal, legal, random_action
from spades_env.engine.rng import derive, pick
from spades_env.engine.step import step
from spades_env.engine.table import PLAY, Ints, Rulebooks, Tables

CALLER, FORCED = -1, -2
"""In place of an agent's number: whoever runs the driver decides, or there is nothing to decide."""
ASK_ALWAYS, SKIP_ONE_CARD, SKIP_ONE_RUN = range(3)
"""When the caller's card is played for it: never, with one legal card, or with one run of equivalent ones."""
_SEATING = -2  # a label for `derive`, which no hand's number can equal


@kernel
def gather(
    tables: Tables,
    rules: Rulebooks,
    seated: NDArray[np.int32],
    live: NDArray[np.bool_],
    handicaps: Ints,
    skip: int,
    size: int,
    work: Ints,
) -> tuple[int, int, int]:
    """Choose the agent to ask next: the one that most tables wait for, after subtracting its handicap.

    Args:
        tables: All N tables.
        rules: Their rules.
        seated: (N, seats) numbers of agents, or CALLER.
        live: (N,) flags for the games in progress.
        handicaps: For each agent, a number to subtract from its count of tables.
        skip: Which of the caller's cards count as forced.
        size: How many rows `work[0]` lists.
        work: Five arrays, none shorter than `size` or `handicaps`. `work[0]` is cut down to the rows that
            wait for anyone but the caller. The chosen agent's rows go to `work[1]`, and any forced cards to
            `work[2]`.

    Returns:
        How many rows are left in `work[0]`, the chosen agent or FORCED, and how many rows wait for it.
    """
    rows, waiting, cards, deciders, counts = work[0], work[1], work[2], work[3], work[4]
    for agent in range(len(handicaps)):
        counts[agent] = 0
    left = forced = 0
    for index in range(size):
        row = rows[index]
        table = tables[row]
        agent = np.int64(seated[row, table.turn])  # type: ignore[assignment]
        if not live[row]:
            continue
        if agent != CALLER:
            counts[agent] += 1
        elif skip != ASK_ALWAYS and table.phase == PLAY:
            held = legal(table, rules[0])[1]
            options = (
                lowest_of_runs(rules[0], held, run_breakers(table, rules[0]))
                if skip == SKIP_ONE_RUN
                else held
            )
            if count(options) != 1:
                continue
            waiting[forced], cards[forced] = row, lowest(held)
            forced += 1
        else:
            continue
        rows[left], deciders[left] = row, agent
        left += 1
    if forced or not left:
        return left, FORCED, forced
    chosen = deciders[0]
    for agent in range(len(handicaps)):
        if counts[agent] and counts[agent] - handicaps[agent] > counts[chosen] - handicaps[chosen]:
            chosen = agent
    found = 0
    for index in range(left):
        waiting[found] = rows[index]
        found += deciders[index] == chosen
    return left, chosen, found


@kernel
def play_legal(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints, ended: Ints) -> tuple[int, int]:
    """Take actions up to the first that is illegal. Returns how many, and how many rows went to `ended`."""
    found = 0
    for index in range(len(rows)):
        table = tables[rows[index]]
        if not is_legal(table, rules[0], actions[index]):
            return index, found
        if step(table, rules[0], actions[index]):
            ended[found] = rows[index]
            found += 1
    return len(rows), found


@kernel
def first_illegal(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints) -> int:
    """The index of the first of `actions` that is illegal at its table, or -1."""
    for index in range(len(rows)):
        if not is_legal(tables[rows[index]], rules[0], actions[index]):
            return index
    return -1


@kernel
def first_idle(tables: Tables, rows: Ints) -> int:
    """The index of the first row that is out of range, or whose table has no decision to make; or -1."""
    for index in range(len(rows)):
        if not 0 <= rows[index] < len(tables) or tables[rows[index]].phase > PLAY:
            return index
    return -1


@kernel
def forced_actions(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints) -> None:
    """Write each table's only legal action, or -1 where it has several."""
    for index in range(len(rows)):
        first, choices = legal(tables[rows[index]], rules[0])
        actions[index] = first + lowest(choices) if count(choices) == 1 else -1


@kernel
def stand_in(tables: Tables, rules: Rulebooks, row: int) -> int:
    """The random legal action that replaces an illegal one at `tables[row]`."""
    return random_action(tables[row], rules[0], agent_bits(tables[row]))


@kernel
def copy_as_seen(tables: Tables, rules: Rulebooks, rows: Ints, seen: Tables) -> None:
    """Copy each of `tables[rows]`, with only what its seat to act knows."""
    for index in range(len(rows)):
        seen[index] = tables[rows[index]]
        redact(seen[index], rules[0], seen[index].turn)


@kernel
def seating_uniforms(tables: Tables, rows: Ints, seat: int, uniforms: NDArray[np.float64]) -> None:
    """For each of `tables[rows]`, write a number in [0, 1) that decides who takes `seat`."""
    for index in range(len(rows)):
        uniforms[index] = pick(derive(derive(tables[rows[index]].deal_key, _SEATING), seat), 1 << 30) / (
            1 << 30
        )
