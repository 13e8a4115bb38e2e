"""Passes over a game in sequence form. `own` lists one seat's information states, in order.

A policy gives each sequence's probability at its state. Its reach is the product of those along the way.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_agents.exact._walk import Tree
from spades_env.engine.jit import kernel
from spades_env.engine.table import Ints

BySequence: TypeAlias = NDArray[np.float64]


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
