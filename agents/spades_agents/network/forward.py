"""Running a value network inside kernels.

A trunk reads the position. A head, shared by all actions, reads the trunk's result beside one action's
description, and gives that action's value in points.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import MAX_CHOICES, distinct_choices
from spades_agents.network.features import NOTES, describe_action, describe_position
from spades_agents.network.fields import MOST_POSITION_MARKS
from spades_env.engine.bits import lowest, without_lowest
from spades_env.engine.jit import inline, inner, kernel, stack
from spades_env.engine.layers import GROUP, add_rows, pack_weights, positives, shifted
from spades_env.engine.table import Ints, Rulebook, Rulebooks, Table, Tables

MAX_WIDTH = 1024
POINTS = 50.0
"""The points in one unit of a network's output."""
_CACHE_LINE = 64

Floats = NDArray[np.float32]
Rows = NDArray[np.int16]

_LAYER = np.dtype([(name, "i8") for name in ("words", "bias", "inputs", "width", "to_join", "to_output")])


class Packed(NamedTuple):
    """Networks as kernels read them. A network goes by the index of its first layer."""

    layers: NDArray[Any]
    words: NDArray[np.uint32]
    floats: Floats


class Layers(NamedTuple):
    """One network as (inputs, width) weights with their biases, in the order that they run."""

    trunk: list[tuple[Floats, Floats]]
    """The last of these joins the head, so it has no activation of its own."""
    head: list[tuple[Floats, Floats]]
    """The first of these reads an action, and adds it to the trunk's result."""
    output: Floats


def pack(networks: Sequence[Layers]) -> tuple[Packed, list[int]]:
    """The networks in one place, and the index by which each goes."""
    layers: list[tuple[int, ...]] = []
    words: list[NDArray[np.uint32]] = []
    floats: list[Floats] = []
    indices = []
    for network in networks:
        indices.append(len(layers))
        chain = [*network.trunk, *network.head]
        # The output layer is one column, and stays float32, where a bias would be.
        for weights, bias in [*chain, (np.zeros((0, GROUP), np.float32), network.output)]:
            starts = sum(map(len, words)), sum(map(len, floats))
            layers.append((*starts, len(weights), len(bias), len(network.trunk), len(chain)))
            words.append(pack_weights(weights))
            floats.append(bias)
    all_words = _aligned(np.concatenate([np.zeros(0, np.uint32), *words]))
    return Packed(
        np.array(layers, _LAYER), all_words, np.concatenate([np.zeros(0, np.float32), *floats])
    ), indices


def _aligned(words: NDArray[np.uint32]) -> NDArray[np.uint32]:
    room = np.empty(len(words) + _CACHE_LINE, np.uint32)
    start = -room.ctypes.data % _CACHE_LINE // room.itemsize
    room[start : start + len(words)] = words
    return room[start : start + len(words)]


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


@inner
def value_choices(
    table: Table, rules: Rulebook, nets: Packed, net: int, actions: Ints, values: Floats
) -> int:
    """List the `distinct_choices` with their values, and say how many there are. A lone one is worth 0."""
    first, choices = distinct_choices(table, rules)
    if not without_lowest(choices):
        actions[0], values[0] = first + lowest(choices), 0
        return 1
    notes = stack(1, NOTES)[0]
    marks, ones = stack(MOST_POSITION_MARKS, np.int16), stack(MOST_POSITION_MARKS, np.float32)
    rows, scales = stack(MAX_WIDTH, np.int16), stack(MAX_WIDTH, np.float32)
    joined, sums = stack(MAX_WIDTH, np.float32), stack(MAX_WIDTH, np.float32)
    for place in range(MOST_POSITION_MARKS):
        ones[place] = 1
    join, output = net + nets.layers[net].to_join, net + nets.layers[net].to_output

    describe_position(table, rules, notes, marks)
    _apply(nets, net, joined, shifted(nets.floats, nets.layers[net].bias), shifted(marks, 1), ones, marks[0])
    for layer in range(net + 1, join):
        on = _activate(joined, nets.layers[layer - 1].width, rows, scales)
        _apply(nets, layer, joined, shifted(nets.floats, nets.layers[layer].bias), rows, scales, on)

    n, waiting = 0, choices
    while waiting:
        actions[n] = first + lowest(waiting)
        describe_action(table, rules, notes, choices, actions[n], marks)
        _apply(nets, join, sums, joined, shifted(marks, 1), ones, marks[0])
        for layer in range(join + 1, output):
            on = _activate(sums, nets.layers[layer - 1].width, rows, scales)
            _apply(nets, layer, sums, shifted(nets.floats, nets.layers[layer].bias), rows, scales, on)
        values[n] = POINTS * _output(
            sums, shifted(nets.floats, nets.layers[output].bias), nets.layers[output].width
        )
        n, waiting = n + 1, without_lowest(waiting)
    return n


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
