"""Vector stores and prefetching, as LLVM instructions. They are about speed only."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils

from spades_env.engine.jit import inline, intrinsic
from spades_env.engine.table import TABLE, Ints, Tables

LANES = 32
_BYTE, _INT, _FLOAT = ir.IntType(8), ir.IntType(32), ir.FloatType()
CACHE_LINE = 64
_TABLES_AHEAD = 6
_OFFSETS = {name: field[1] for name, field in (TABLE.fields or {}).items()}
_BUSY_BYTES, _PLAY_CARDS, _PLAY_SEATS = _OFFSETS["points"], _OFFSETS["play_cards"], _OFFSETS["play_seats"]


def _byte_address(context: Any, builder: Any, kind: Any, array: Any, byte: Any) -> Any:
    data = (
        array if isinstance(kind, types.CPointer) else context.make_array(kind)(context, builder, array).data
    )
    return builder.gep(builder.bitcast(data, _BYTE.as_pointer()), [byte])


@intrinsic
def spread(_: Any, row: Any, start: Any, flags: Any, length: Any) -> Any:
    """Write a constant number of the low bits of `flags` as bytes from `row[start]` on, with vectors."""
    if not isinstance(length, types.IntegerLiteral):
        return None
    width = min(length.literal_value, LANES)
    lanes = ir.VectorType(_BYTE, width)

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        for first in sorted({0, length.literal_value - width}):
            bits = builder.trunc(builder.lshr(args[2], args[2].type(first)), ir.IntType(width))
            ones = builder.zext(builder.bitcast(bits, ir.VectorType(ir.IntType(1), width)), lanes)
            address = _byte_address(context, builder, row, args[0], builder.add(args[1], args[1].type(first)))
            builder.store(ones, builder.bitcast(address, lanes.as_pointer()), align=1)

    return types.void(row, types.int64, types.int64, length), build


@intrinsic
def canvas(_: Any, observation: Any, spare: Any) -> Any:
    """The row of bytes to write features in: `observation` itself if it is int8, and otherwise `spare`.

    Unless bounds are checked it comes as a bare pointer, so that no write tests for a negative index.
    """
    chosen = 0 if observation.dtype == types.int8 else 1

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return (
            args[chosen]
            if config.BOUNDSCHECK
            else _byte_address(context, builder, spare, args[chosen], _INT(0))
        )

    return (spare if config.BOUNDSCHECK else types.CPointer(types.int8))(observation, spare), build


@intrinsic
def to_floats(_: Any, row: Any, scale: Any, observation: Any, start: Any) -> Any:
    """Scale LANES bytes from `row[start]` on into a float32 observation. An int8 one is the row already."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        def lanes(index: int, kind: Any, item: Any, size: int) -> Any:
            address = _byte_address(
                context, builder, kind, args[index], builder.mul(args[3], args[3].type(size))
            )
            return builder.bitcast(address, ir.VectorType(item, LANES).as_pointer())

        if observation.dtype == types.float32:
            numbers = builder.load(lanes(0, row, _BYTE, 1), align=1)
            factors = builder.load(lanes(1, scale, _FLOAT, 4), align=4)
            floats = builder.fmul(builder.sitofp(numbers, factors.type), factors)
            builder.store(floats, lanes(2, observation, _FLOAT, 4), align=4)

    return types.void(row, scale, observation, types.int64), build


@intrinsic
def short_loop(_: Any) -> Any:
    """Keep LLVM from vectorising the loop that calls this: over a few seats, setting up costs the most."""

    def build(_context: Any, builder: Any, *_: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), build


@intrinsic
def _prefetch(_: Any, array: Any, byte: Any) -> Any:
    """Ask the processor to fetch a byte of an array. It is harmless past the end."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_BYTE.as_pointer(), _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep, data = _INT(0), _INT(3), _INT(1)
        builder.call(function, [_byte_address(context, builder, array, args[0], args[1]), read, keep, data])

    return types.void(array, types.int64), build


@inline
def fetch_ahead(tables: Tables, rows: Ints, index: int) -> None:
    """Prefetch the most-used bytes of a table that a loop over `rows` will soon reach."""
    start = tables.itemsize * rows[np.uint64(min(index + _TABLES_AHEAD, len(rows) - 1))]
    for line in range(_BUSY_BYTES // CACHE_LINE + 1):
        _prefetch(tables, start + CACHE_LINE * line)
    plays = tables[np.uint64(rows[index])].plays  # tables of a batch tend to be equally far into a hand
    _prefetch(tables, start + _PLAY_CARDS + plays)
    _prefetch(tables, start + _PLAY_SEATS + plays)
