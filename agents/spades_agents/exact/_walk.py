"""Walking every way that a hand can go, with the engine."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_agents.exact._keys import state_key
from spades_env.engine.bits import count, lowest, without_lowest
from spades_env.engine.deal import begin_hand
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.legal import legal
from spades_env.engine.step import step
from spades_env.engine.table import MAX_SEATS, Ints, Rulebook, Rulebooks, Table, Tables

MAX_STEPS = 256
"""More actions than any hand has."""

STATE = np.dtype(
    [
        ("key", "i8"),
        ("parent", "i4"),  # the seat's latest sequence on the way here
        ("first", "i4"),  # the sequence of its lowest action; the others follow
        ("deal", "i4"),  # with `Tree.paths`, one history that leads here
        ("steps", "u1"),
        ("actions", "u1"),
        ("seat", "u1"),
        ("phase", "u1"),
    ],
    align=True,
)
"""An information state with more than one legal action."""

COUNTS = np.dtype([(name, "i8") for name in ("nodes", "choices", "options", "leaves", "states", "sequences")])
"""Histories of each kind; the actions at those with a choice; and the states and sequences found."""

_FRAME = np.dtype([(name, "i8") for name in ("first", "untried", "sequence", "parent", "steps")])


class Tree(NamedTuple):
    """A game in sequence form. A sequence is one action at one information state; 0 is the empty one.

    A state comes after the one that its `parent` belongs to.
    """

    states: NDArray[Any]  # (states,) STATE
    paths: NDArray[np.uint8]  # (states, steps): actions
    actions: NDArray[np.uint8]  # (sequences,)
    ends: NDArray[np.uint32]  # (seats, leaves): each seat's last sequence
    margins: NDArray[np.int32]  # (teams, leaves): the lead in points over each other team, summed


@kernel
def walk(
    tables: Tables,
    books: Rulebooks,
    deals: NDArray[np.uint8],
    begin: int,
    end: int,
    counts: NDArray[Any],
    index: NDArray[np.int32],
    tree: Tree,
) -> None:
    """Walk `deals[begin:end]` from `tables[0]`, adding to the (1,) `counts`. The other tables are scratch.

    `index` is a hash table of states, with -1 in its free places. If it is empty, `tree` is left alone.
    """
    rules, found, is_filling = books[0], counts[0], len(index) > 0
    frames, path, latest = stack(MAX_STEPS, _FRAME), stack(MAX_STEPS, np.uint8), stack(MAX_SEATS, np.int64)
    for seat in range(MAX_SEATS):
        latest[seat] = 0
    for deal in range(begin, end):
        tables[1] = tables[0]
        _deal(tables[1], rules, deals[deal])
        depth, steps = 1, 0
        while depth:
            table, frame = tables[depth], frames[depth]
            first, choices = legal(table, rules)
            found.nodes += 1
            if count(choices) == 1:
                path[steps] = first + lowest(choices)
                step(table, rules, path[steps])
                steps += 1
                continue
            if choices:
                frame.first, frame.untried, frame.parent, frame.steps = (
                    first,
                    choices,
                    latest[table.turn],
                    steps,
                )
                found.choices += 1
                found.options += count(choices)
                if is_filling:
                    frame.sequence = _add_state(table, rules, frame, deal, path, found, index, tree)
            else:
                if is_filling:
                    _add_leaf(table, rules, latest, found.leaves, tree)
                found.leaves += 1
                depth -= 1
            while depth and not frames[depth].untried:
                latest[tables[depth].turn] = frames[depth].parent
                depth -= 1
            if depth:
                frame = frames[depth]
                latest[tables[depth].turn], path[frame.steps] = (
                    frame.sequence,
                    frame.first + lowest(frame.untried),
                )
                frame.sequence, frame.untried = frame.sequence + 1, without_lowest(frame.untried)
                tables[depth + 1] = tables[depth]
                depth, steps = depth + 1, frame.steps + 1
                step(tables[depth], rules, path[frame.steps])


@inner
def _deal(table: Table, rules: Rulebook, cards: NDArray[np.uint8]) -> None:
    for place in range(len(cards)):
        table.deck[place] = cards[place]
    begin_hand(table, rules)


@inner
def _add_state(
    table: Table,
    rules: Rulebook,
    frame: Any,
    deal: int,
    path: NDArray[np.uint8],
    found: Any,
    index: NDArray[np.int32],
    tree: Tree,
) -> int:
    """The first sequence of the state that the seat to act is in, which is added if it is new."""
    key, mask = state_key(table, rules), len(index) - 1
    place = key & mask
    while index[place] >= 0:
        if tree.states[index[place]].key == key:
            return np.int64(tree.states[index[place]].first)  # type: ignore[return-value]
        place = place + 1 & mask
    index[place], state = found.states, tree.states[found.states]
    state.key, state.parent, state.first, state.actions = (
        key,
        frame.parent,
        found.sequences,
        count(frame.untried),
    )
    state.deal, state.steps, state.seat, state.phase = deal, frame.steps, table.turn, table.phase
    for taken in range(frame.steps):
        tree.paths[found.states, taken] = path[taken]
    found.states += 1
    choices = frame.untried
    while choices:
        tree.actions[found.sequences] = frame.first + lowest(choices)
        found.sequences += 1
        choices = without_lowest(choices)
    return np.int64(state.first)  # type: ignore[return-value]


@inner
def _add_leaf(table: Table, rules: Rulebook, latest: Ints, leaf: int, tree: Tree) -> None:
    for seat in range(rules.players):
        tree.ends[seat, leaf] = latest[seat]
    total = 0
    for team in range(rules.teams):
        total += table.points[team]
    for team in range(rules.teams):
        tree.margins[team, leaf] = rules.teams * table.points[team] - total


@kernel
def replay(
    start: Tables,
    books: Rulebooks,
    deals: NDArray[np.uint8],
    tree: Tree,
    states: Ints,
    steps: Ints,
    out: Tables,
) -> None:
    """Set each of `out` to where it stands after some `steps` on the way to one of the `states`."""
    for row in range(len(states)):
        out[row] = start[0]
        _deal(out[row], books[0], deals[tree.states[states[row]].deal])
        for taken in range(steps[row]):
            step(out[row], books[0], tree.paths[states[row], taken])
