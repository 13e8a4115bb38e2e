"""The vector operations that a network's layers are made of.

A layer's inputs are mostly zero, so it adds up the weights of those that aren't. For one position at a
time that is several times faster than a matrix product, and the result never depends on batching.
LLVM maps these wide vectors to whatever the processor has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from spades_env.engine.jit import intrinsic

GROUP = 64
"""Widths are multiples of this."""
_LANES = GROUP // 2
_FLOATS = ir.VectorType(ir.FloatType(), _LANES)
_GROUP_OF_FLOATS = ir.VectorType(ir.FloatType(), GROUP)
_WORDS = ir.VectorType(ir.IntType(32), _LANES)


def pack_weights(weights: NDArray[Any]) -> NDArray[np.uint32]:
    """(inputs, width) weights at 16 bits each, one group of columns after another.

    Word `j` of a row has its column `j` in the low half. Read whole, it is the nearest that it can be to
    column `j + 32`, which saves masking.
    """
    bits = np.ascontiguousarray(weights, np.float32).view(np.uint32)
    low, high = bits.reshape(len(bits), weights.shape[1] // GROUP, 2, _LANES).transpose(2, 1, 0, 3)
    low = low + 0x8000 >> 16
    size = np.maximum((high & 0x7FFFFFFF) + 0x8000, low) - low & 0xFFFF0000
    return (high & 0x80000000 | size | low).ravel()


def _vector_at(builder: Any, data: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())


@intrinsic
def add_rows(_: Any, sums: Any, start: Any, words: Any, rows: Any, scales: Any, n: Any) -> Any:
    """For one group of columns, `sums = start + sum(scales[k] * weights[rows[k]] for k in range(n))`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, start, words, rows, scales, n = _arrays_as_pointers(context, builder, signature, args)
        offsets = n.type(0), n.type(_LANES)
        totals = [
            cgutils.alloca_once_value(builder, builder.load(_vector_at(builder, start, at, _FLOATS), align=4))
            for at in offsets
        ]
        with cgutils.for_range(builder, n) as loop:
            row = builder.zext(builder.load(builder.gep(rows, [loop.index])), n.type)
            pairs = builder.load(
                _vector_at(builder, words, builder.mul(row, n.type(_LANES)), _WORDS), align=4
            )
            scale = builder.load(builder.gep(scales, [loop.index]))
            scale = builder.insert_element(_FLOATS(None), scale, n.type(0))
            scale = builder.shuffle_vector(scale, scale, _WORDS(None))
            for total, half in zip(totals, (builder.shl(pairs, _WORDS([16] * _LANES)), pairs), strict=True):
                product = builder.fmul(scale, builder.bitcast(half, _FLOATS), flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for at, total in zip(offsets, totals, strict=True):
            builder.store(builder.load(total), _vector_at(builder, sums, at, _FLOATS), align=4)
        return context.get_dummy_value()

    return types.void(sums, start, words, rows, scales, types.int64), build


@intrinsic
def positives(_: Any, values: Any) -> Any:
    """The set of places, among the first GROUP of a float32 array, whose value is above zero."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = ir.VectorType(ir.FloatType(), GROUP)
        data = context.make_array(values)(context, builder, args[0]).data
        vector = builder.load(builder.bitcast(data, kind.as_pointer()), align=4)
        return builder.bitcast(builder.fcmp_ordered(">", vector, kind(None)), ir.IntType(GROUP))

    return types.int64(values), build


@intrinsic
def shifted(_: Any, array: Any, by: Any) -> Any:
    """`array[by:]`, without a slice's checks and without shortening it."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        moved = context.make_array(array)(context, builder, args[0])
        moved.data = builder.gep(moved.data, [args[1]])
        return moved._getvalue()

    return array(array, types.int64), build


def _arrays_as_pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, arg).data if isinstance(kind, types.Array) else arg
        for kind, arg in zip(signature.args, args, strict=True)
    ]


def _chosen_row(builder: Any, matrix: Any, width: Any, rows: Any, index: Any) -> Any:
    row = builder.zext(builder.load(builder.gep(rows, [index])), width.type)
    return _vector_at(builder, matrix, builder.mul(row, width), _GROUP_OF_FLOATS)


@intrinsic
def gather_rows(_: Any, sums: Any, start: Any, matrix: Any, width: Any, rows: Any, n: Any) -> Any:
    """For one group of columns of a flat float32 matrix, `sums = start + sum(matrix[rows[:n]])`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, start, matrix, width, rows, n = _arrays_as_pointers(context, builder, signature, args)
        first = builder.load(_vector_at(builder, start, n.type(0), _GROUP_OF_FLOATS), align=4)
        total = cgutils.alloca_once_value(builder, first)
        with cgutils.for_range(builder, n) as loop:
            row = builder.load(_chosen_row(builder, matrix, width, rows, loop.index), align=4)
            builder.store(builder.fadd(builder.load(total), row), total)
        builder.store(builder.load(total), _vector_at(builder, sums, n.type(0), _GROUP_OF_FLOATS), align=4)
        return context.get_dummy_value()

    return types.void(sums, start, matrix, types.int64, rows, types.int64), build


@intrinsic
def scatter_rows(_: Any, values: Any, matrix: Any, width: Any, rows: Any, n: Any) -> Any:
    """For one group of columns of a flat float32 matrix, `matrix[rows[:n]] += values`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values, matrix, width, rows, n = _arrays_as_pointers(context, builder, signature, args)
        added = builder.load(_vector_at(builder, values, n.type(0), _GROUP_OF_FLOATS), align=4)
        with cgutils.for_range(builder, n) as loop:
            row = _chosen_row(builder, matrix, width, rows, loop.index)
            builder.store(builder.fadd(builder.load(row, align=4), added), row, align=4)
        return context.get_dummy_value()

    return types.void(values, matrix, types.int64, rows, types.int64), build
