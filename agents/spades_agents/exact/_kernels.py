"""Kernels for small games: a key for each information state, the walk of the tree, and passes over it.

The tree is in sequence form. A policy gives each sequence's probability at its state, and its reach is the
product of those along the way. `own` lists one seat's information states, in order.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.bits import count, has, lowest, without_lowest
from spades_env.engine.deal import begin_hand
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.knowledge import agent_bits, drawer, offered_card, own_cards
from spades_env.engine.legal import legal
from spades_env.engine.rng import derive
from spades_env.engine.step import step
from spades_env.engine.table import MAX_SEATS, Ints, Rulebook, Rulebooks, Table, Tables, seat_after

BySequence: TypeAlias = NDArray[np.float64]

KEYS = "information-state", 1
"""The name and the version of `state_key`. Saved policies are indexed by it, so a change is a new version."""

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


@inner
def state_key(table: Table, rules: Rulebook) -> int:
    """A 64-bit hash of all that the seat to act has seen and done in this hand, whoever dealt.

    It leaves out the score. Among ten million states, two share a key with a chance of 3 in a million.
    """
    me = table.turn
    hand, twins = own_cards(table, rules, me)
    key = derive(derive(derive(derive(0, hand), twins), offered_card(table, me)), table.draws)
    for turn in range(table.draws):
        if drawer(table, turn) == me:
            key = derive(derive(key, table.deck[2 * turn]), table.deck[2 * turn + 1])
            key = derive(key, has(table.discarded_top, turn))
    for place in range(rules.players):
        seat = seat_after(rules, table.dealer, place + 1)
        key = derive(derive(key, table.bids[seat]), 2 * has(table.blind, seat) + has(table.looked, seat))
        key = derive(key, table.passes[seat])
        for passed in range(table.passes[seat] if rules.team[seat] == rules.team[me] else 0):
            key = derive(key, table.passed[seat, passed])
    for play in range(table.plays):
        key = derive(key, table.play_cards[play])
    return key


@kernel
def state_keys(tables: Tables, rules: Rulebooks, rows: Ints, keys: Ints) -> None:
    """Write the `state_key` of each of `tables[rows]` to `keys`."""
    for index in range(len(rows)):
        keys[index] = state_key(tables[rows[index]], rules[0])


@kernel
def draw_uniforms(tables: Tables, rows: Ints, uniforms: NDArray[np.float64]) -> None:
    """For each decision, a number in [0, 1) that depends only on what its seat can see."""
    for index in range(len(rows)):
        uniforms[index] = (agent_bits(tables[rows[index]]) & (1 << 53) - 1) / (1 << 53)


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


@kernel
def find_reach(tree: Tree, own: Ints, policy: BySequence, reach: BySequence) -> None:
    """Write the reach of one seat's sequences under `policy`: its realization plan."""
    reach[0] = 1
    for number in own:
        state = tree.states[number]
        for sequence in range(state.first, state.first + state.actions):
            reach[sequence] = reach[state.parent] * policy[sequence]


@kernel
def add_payoffs(tree: Tree, seat: int, reach: BySequence, values: BySequence) -> None:
    """Add to each of a seat's sequences the leaves that it ends in, weighted by the other seats' reach."""
    seats = len(tree.ends)
    ends, margins = tree.ends[seat], tree.margins[seat % len(tree.margins)]
    if seats == 2:
        others = tree.ends[1 - seat]
        for leaf in range(len(ends)):
            values[ends[leaf]] += margins[leaf] * reach[others[leaf]]
        return
    for leaf in range(len(ends)):
        weight = 1.0 * margins[leaf]
        for other in range(seats):
            weight *= 1.0 if other == seat else reach[tree.ends[other, leaf]]
        values[ends[leaf]] += weight


@kernel
def choose_best(tree: Tree, own: Ints, values: BySequence, policy: BySequence) -> None:
    """Make `policy` a best response, given `add_payoffs`. Its value is left in `values[0]`."""
    for number in own[::-1]:
        state = tree.states[number]
        best = state.first
        for sequence in range(state.first, state.first + state.actions):
            best = sequence if values[sequence] > values[best] else best
            policy[sequence] = 0
        policy[best] = 1
        values[state.parent] += values[best]


@kernel
def match_regrets(tree: Tree, own: Ints, values: BySequence, regrets: BySequence, policy: BySequence) -> None:
    """One step of predictive regret matching+ at every state, given `add_payoffs`. It zeroes `values`."""
    for number in own[::-1]:
        state = tree.states[number]
        sequences = range(state.first, state.first + state.actions)
        mean = total = 0.0
        for sequence in sequences:
            mean += policy[sequence] * values[sequence]
        values[state.parent] += mean
        for sequence in sequences:
            regret, values[sequence] = values[sequence] - mean, 0
            regrets[sequence] = max(regrets[sequence] + regret, 0)
            # The prediction: the next regret will be like this one.
            policy[sequence] = max(regrets[sequence] + regret, 0)
            total += policy[sequence]
        for sequence in sequences:
            policy[sequence] = policy[sequence] / total if total > 0 else 1 / state.actions
    values[0] = 0
