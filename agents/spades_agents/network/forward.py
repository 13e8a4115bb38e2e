"""Running a value network inside kernels.

A trunk reads the position. A head, shared by all actions, reads the trunk's result beside one action's
description, and gives that action's value in points. In version 2 the trunk first reads each suit apart,
with the same weights for the three side suits, and it scales the action's units as well as adding to them.
"""

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import MAX_CHOICES, distinct_choices
from spades_agents.network.features import describe_action, describe_position
from spades_agents.network.fields import MOST_POSITION_MARKS, PART, Marks, find_parts
from spades_agents.network.notes import NOTES
from spades_agents.network.packing import MAX_JOINED
from spades_agents.network.packing import Floats as Floats
from spades_agents.network.packing import Packed as Packed
from spades_agents.network.packing import pack as pack
from spades_env.cards import SPADES, SUITS
from spades_env.engine.bits import lowest, without_lowest
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.layers import GROUP, add_rows, positives, shifted
from spades_env.engine.table import Ints, Rulebook, Rulebooks, Table, Tables

POINTS = 50.0
"""The points in one unit of a network's output."""
_PARTS = SUITS + 1

Rows = NDArray[np.int16]


@inline
def _apply(nets: Packed, index: int, sums: Floats, start: Floats, rows: Rows, scales: Floats, n: int) -> None:
    layer = nets.layers[index]
    for column in range(0, layer.width, GROUP):
        words = shifted(nets.words, layer.words + column * layer.inputs // 2)
        add_rows(shifted(sums, column), shifted(start, column), words, rows, scales, n)


@inline
def _activate(sums: Floats, width: int, rows: Rows, scales: Floats) -> int:
    """ReLU, as a list of the places that stay on and their values."""
    n = np.uint64(0)
    for column in range(0, width, GROUP):
        on = positives(shifted(sums, column))
        while on:
            row = np.uint64(column + lowest(on))
            rows[n], scales[n] = row, sums[row]
            n += np.uint64(1)
            on = without_lowest(on)
    return np.int64(n)  # type: ignore[return-value]


@inline
def _fill(values: Floats, n: int, value: float) -> None:
    for place in range(n):
        values[place] = value


@inner
def run_trunk(nets: Packed, net: int, marks: Marks, result: Floats) -> None:
    """Run the trunk on a position's `marks`. The `result` needs room for MAX_JOINED numbers."""
    ones, ends = stack(MOST_POSITION_MARKS, np.float32), stack(_PARTS, np.int64)
    rows, scales = stack(MAX_JOINED, np.int16), stack(MAX_JOINED, np.float32)
    _fill(ones, marks[0], 1)
    find_parts(marks, ends)
    _apply(
        nets, net, result, shifted(nets.floats, nets.layers[net].bias), shifted(marks, 1), ones, ends[0] - 1
    )
    width, first = nets.layers[net].width, net + 1
    if nets.layers[net].version > 1:
        _read_suits(nets, first, marks, ends, ones, shifted(result, width - nets.layers[first].width))
        width, first = width + nets.layers[first].width, first + 1
    for layer in range(first, net + nets.layers[net].to_head):
        on = _activate(result, width, rows, scales)
        _apply(nets, layer, result, shifted(nets.floats, nets.layers[layer].bias), rows, scales, on)
        width = nets.layers[layer].width


@inline
def _read_suits(nets: Packed, index: int, marks: Marks, ends: Ints, ones: Floats, units: Floats) -> None:
    """The `units` start as the table's input to every suit. They end as the side suits', then spades'."""
    layer, sums, sides = nets.layers[index], stack(GROUP, np.float32), stack(GROUP, np.float32)
    for column in range(0, layer.width, GROUP):
        told = shifted(units, column)
        _fill(sides, GROUP, 0)
        for suit in range(SUITS):
            words = shifted(
                nets.words, layer.words + (column * layer.inputs - PART * (suit + 1) * GROUP) // 2
            )
            add_rows(sums, told, words, shifted(marks, ends[suit]), ones, ends[suit + 1] - ends[suit])
            if suit != SPADES:
                for lane in range(GROUP):
                    sides[lane] += max(sums[lane], np.float32(0))
        spades = shifted(told, layer.width)
        for lane in range(GROUP):
            told[lane] = sides[lane]
        for lane in range(GROUP):
            spades[lane] = sums[lane]


@inner
def value_choices(
    table: Table, rules: Rulebook, nets: Packed, net: int, actions: Ints, values: Floats
) -> int:
    """List the `distinct_choices` with their values, and say how many there are. A lone one is worth 0."""
    first, choices = distinct_choices(table, rules)
    if not without_lowest(choices):
        actions[0], values[0] = first + lowest(choices), 0
        return 1
    notes, marks = stack(1, NOTES)[0], stack(MOST_POSITION_MARKS, np.int16)
    joined, version = stack(MAX_JOINED, np.float32), nets.layers[net].version
    describe_position(table, rules, version, notes, marks)
    run_trunk(nets, net, marks, joined)
    n, waiting = 0, choices
    while waiting:
        actions[n] = first + lowest(waiting)
        describe_action(table, rules, version, notes, choices, actions[n], marks)
        values[n] = POINTS * _run_head(nets, net, marks, joined)
        n, waiting = n + 1, without_lowest(waiting)
    return n


@inline
def _run_head(nets: Packed, net: int, marks: Marks, joined: Floats) -> float:
    rows, scales = stack(MAX_JOINED, np.int16), stack(MAX_JOINED, np.float32)
    sums = stack(MAX_JOINED, np.float32)
    head, output = net + nets.layers[net].to_head, net + nets.layers[net].to_output
    _fill(scales, marks[0], 1)
    is_gated, width = nets.layers[net].version > 1, nets.layers[head].width
    start = shifted(nets.floats, nets.layers[head].bias) if is_gated else joined
    _apply(nets, head, sums, start, shifted(marks, 1), scales, marks[0])
    for column in range(0, width if is_gated else 0, GROUP):
        some, added, gates = shifted(sums, column), shifted(joined, column), shifted(joined, width + column)
        for lane in range(GROUP):
            some[lane] = added[lane] + some[lane] * (np.float32(1) + gates[lane])
    for layer in range(head + 1, output):
        on = _activate(sums, nets.layers[layer - 1].width, rows, scales)
        _apply(nets, layer, sums, shifted(nets.floats, nets.layers[layer].bias), rows, scales, on)
    return _output(sums, shifted(nets.floats, nets.layers[output].bias), nets.layers[output].width)


@inline
def _output(sums: Floats, weights: Floats, width: int) -> float:
    # Sixteen running totals, as a single one would have to be added to in order.
    lanes = stack(16, np.float32)
    for lane in range(16):
        lanes[lane] = 0
    for column in range(0, width, 16):
        some, theirs = shifted(sums, column), shifted(weights, column)
        for lane in range(16):
            lanes[lane] += max(some[lane], np.float32(0)) * theirs[lane]
    total = np.float32(0)
    for lane in range(16):
        total += lanes[lane]
    return float(total)


@inner
def best_of(values: Floats, n: int) -> int:
    best = 0
    for index in range(1, n):
        best = index if values[index] > values[best] else best
    return best


@inner
def network_action(table: Table, rules: Rulebook, nets: Packed, net: int) -> int:
    actions, values = stack(MAX_CHOICES, np.int64), stack(MAX_CHOICES, np.float32)
    return actions[best_of(values, value_choices(table, rules, nets, net, actions, values))]


@kernel
def value_tables(
    tables: Tables, rules: Rulebooks, nets: Packed, rows: Ints, actions: Ints, values: Floats
) -> None:
    """Fill (N, MAX_CHOICES) `actions` and `values` as `value_choices` does, by the first network."""
    for index in range(len(rows)):
        value_choices(tables[rows[index]], rules[0], nets, 0, actions[index], values[index])
