"""The layers that read marks, for training. Marks are nearly all zero, so these add up the rows that are set.

On a CPU they run as kernels, since torch's own operations take several times as long. The `plain_` forms are
for other devices.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spades_agents.network.fields import PART, Marks, find_parts
from spades_agents.network.packing import Floats
from spades_env.cards import SPADES, SUITS
from spades_env.engine.jit import inline, kernel, stack
from spades_env.engine.layers import GROUP, gather_rows, scatter_rows, shifted
from spades_env.engine.table import Ints

_PARTS = SUITS + 1


def read_positions(table: Tensor, suit: Tensor, marks: Tensor) -> Tensor:
    """The trunk's first activations for (N, marks) positions: the table's, the side suits' and the spades'.

    The last columns of the `table` weights, as many as `suit` has, are added to each suit's sums.
    """
    if marks.is_cpu:
        return _ReadPositions.apply(table, suit, marks.numpy())
    return plain_read_positions(table, suit, marks)


def read_actions(weight: Tensor, trunk: Tensor, marks: Tensor, owners: Tensor) -> Tensor:
    """The head's first activations for (A, marks) actions, each at the row of `trunk` that `owners` gives.

    A trunk twice as wide as the `weight` ends with a gate for each unit.
    """
    if marks.is_cpu:
        return _ReadActions.apply(weight, trunk.float(), marks.numpy(), owners.contiguous().numpy())
    return plain_read_actions(weight, trunk.float(), marks, owners)


def plain_read_positions(table: Tensor, suit: Tensor, marks: Tensor) -> Tensor:
    own, told = _summed(table, marks, 0).split([table.shape[1] - suit.shape[1], suit.shape[1]], 1)
    if not suit.numel():
        return own.relu()
    *sides, spades = ((told + _summed(suit, marks, part)).relu() for part in range(1, _PARTS))
    return torch.cat([own.relu(), torch.stack(sides).sum(0), spades], 1)


def plain_read_actions(weight: Tensor, trunk: Tensor, marks: Tensor, owners: Tensor) -> Tensor:
    added, *gates = trunk[owners].split(weight.shape[1], 1)
    return (added + _summed(weight, marks, 0) * (1 + sum(gates))).relu()


def _summed(weight: Tensor, marks: Tensor, part: int) -> Tensor:
    is_set = torch.arange(1, marks.shape[1], device=marks.device) <= marks[:, :1]
    is_set &= marks[:, 1:] // PART == part
    rows = (marks[:, 1:] % PART * is_set).long()
    return nn.functional.embedding_bag(rows, weight, mode="sum", per_sample_weights=is_set.to(weight.dtype))


def _flat(tensor: Tensor) -> Floats:
    return tensor.detach().numpy().ravel()


class _ReadPositions(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, suit: Tensor, marks: Marks) -> Tensor:
        units = torch.empty(len(marks), table.shape[1] + suit.shape[1])
        is_on = np.empty((len(marks), table.shape[1] + (SUITS - 1) * suit.shape[1]), np.bool_)
        _read_positions(marks, _flat(table), _flat(suit), suit.shape[1], units.numpy(), is_on)
        context.kept = marks, table.shape, suit.shape, is_on
        return units

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, Tensor, None]:
        marks, *shapes, is_on = context.kept
        table, suit = map(torch.zeros, shapes)
        _position_slopes(marks, _flat(table), _flat(suit), suit.shape[1], slopes.contiguous().numpy(), is_on)
        return table, suit, None


class _ReadActions(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weight: Tensor, trunk: Tensor, marks: Marks, owners: Ints) -> Tensor:
        units = torch.empty(len(marks), weight.shape[1])
        context.kept = marks, owners, _flat(weight), trunk.detach().numpy()
        _read_actions(*context.kept, units.numpy())
        context.shapes = weight.shape, trunk.shape
        return units

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, Tensor, None, None]:
        weight, trunk = map(torch.zeros, context.shapes)
        _action_slopes(*context.kept, slopes.contiguous().numpy(), _flat(weight), trunk.numpy())
        return weight, trunk, None, None


@inline
def _clear(sums: Floats) -> None:
    for lane in range(GROUP):
        sums[lane] = 0


@inline
def _copy(target: Floats, source: Floats) -> None:
    for lane in range(GROUP):
        target[lane] = source[lane]


@inline
def _activate(sums: Floats, is_on: Any) -> None:
    for lane in range(GROUP):
        is_on[lane] = sums[lane] > 0
    for lane in range(GROUP):
        sums[lane] = max(sums[lane], np.float32(0))


@inline
def _masked(sums: Floats, slopes: Floats, is_on: Any) -> None:
    for lane in range(GROUP):
        sums[lane] = slopes[lane] * np.float32(is_on[lane])


@kernel
def _read_positions(marks: Marks, table: Floats, suit: Floats, width: int, units: Floats, is_on: Any) -> None:
    ends, zeros, told = stack(_PARTS, np.int64), stack(GROUP, np.float32), stack(GROUP, np.float32)
    sums, sides = stack(GROUP, np.float32), stack(GROUP, np.float32)
    own = units.shape[1] - 2 * width
    _clear(zeros)
    for index in range(len(marks)):
        rows, out, on = marks[index], units[index], is_on[index]
        find_parts(rows, ends)
        for column in range(0, own, GROUP):
            gather_rows(sums, zeros, shifted(table, column), own + width, shifted(rows, 1), ends[0] - 1)
            _activate(sums, shifted(on, column))
            _copy(shifted(out, column), sums)
        for column in range(0, width, GROUP):
            gather_rows(told, zeros, shifted(table, own + column), own + width, shifted(rows, 1), ends[0] - 1)
            _clear(sides)
            for part in range(SUITS):
                weights = shifted(suit, column - PART * (part + 1) * width)
                gather_rows(
                    sums, told, weights, width, shifted(rows, ends[part]), ends[part + 1] - ends[part]
                )
                _activate(sums, shifted(on, own + part * width + column))
                if part != SPADES:
                    for lane in range(GROUP):
                        sides[lane] += sums[lane]
            _copy(shifted(out, own + column), sides)
            _copy(shifted(out, own + width + column), sums)


@kernel
def _position_slopes(
    marks: Marks, table: Floats, suit: Floats, width: int, slopes: Floats, is_on: Any
) -> None:
    ends, sums, told = stack(_PARTS, np.int64), stack(GROUP, np.float32), stack(GROUP, np.float32)
    own = slopes.shape[1] - 2 * width
    for index in range(len(marks)):
        rows, slope, on = marks[index], slopes[index], is_on[index]
        find_parts(rows, ends)
        for column in range(0, own, GROUP):
            _masked(sums, shifted(slope, column), shifted(on, column))
            scatter_rows(sums, shifted(table, column), own + width, shifted(rows, 1), ends[0] - 1)
        for column in range(0, width, GROUP):
            _clear(told)
            for part in range(SUITS):
                pooled = shifted(slope, own + (part == SPADES) * width + column)
                _masked(sums, pooled, shifted(on, own + part * width + column))
                for lane in range(GROUP):
                    told[lane] += sums[lane]
                weights = shifted(suit, column - PART * (part + 1) * width)
                scatter_rows(sums, weights, width, shifted(rows, ends[part]), ends[part + 1] - ends[part])
            scatter_rows(told, shifted(table, own + column), own + width, shifted(rows, 1), ends[0] - 1)


@inline
def _action_parts(
    rows: Marks, weight: Floats, trunk: Floats, width: int, column: int, sums: Floats, scales: Floats
) -> None:
    """One group of an action's summed weights, and of the factors that its trunk scales them by."""
    _clear(sums)
    gather_rows(sums, sums, shifted(weight, column), width, shifted(rows, 1), rows[0])
    _clear(scales)
    if len(trunk) > width:
        _copy(scales, shifted(trunk, width + column))
    for lane in range(GROUP):
        scales[lane] += np.float32(1)


@kernel
def _read_actions(marks: Marks, owners: Ints, weight: Floats, trunks: Floats, units: Floats) -> None:
    sums, scales, width = stack(GROUP, np.float32), stack(GROUP, np.float32), units.shape[1]
    for index in range(len(marks)):
        trunk = trunks[owners[index]]
        for column in range(0, width, GROUP):
            _action_parts(marks[index], weight, trunk, width, column, sums, scales)
            added = shifted(trunk, column)
            for lane in range(GROUP):
                sums[lane] = max(added[lane] + sums[lane] * scales[lane], np.float32(0))
            _copy(shifted(units[index], column), sums)


@kernel
def _action_slopes(
    marks: Marks,
    owners: Ints,
    weight: Floats,
    trunks: Floats,
    slopes: Floats,
    by_weight: Floats,
    by_trunk: Floats,
) -> None:
    sums, scales, width = stack(GROUP, np.float32), stack(GROUP, np.float32), slopes.shape[1]
    passed = stack(GROUP, np.float32)
    for index in range(len(marks)):
        rows, trunk = marks[index], trunks[owners[index]]
        for column in range(0, width, GROUP):
            _action_parts(rows, weight, trunk, width, column, sums, scales)
            added, slope = shifted(trunk, column), shifted(slopes[index], column)
            for lane in range(GROUP):
                passed[lane] = slope[lane] * np.float32(added[lane] + sums[lane] * scales[lane] > 0)
            by_added = shifted(by_trunk[owners[index]], column)
            for lane in range(GROUP):
                by_added[lane] += passed[lane]
            if len(trunk) > width:
                by_gate = shifted(by_added, width)
                for lane in range(GROUP):
                    by_gate[lane] += passed[lane] * sums[lane]
            for lane in range(GROUP):
                passed[lane] *= scales[lane]
            scatter_rows(passed, shifted(by_weight, column), width, shifted(rows, 1), rows[0])
