"""Steps that kernels can't spell in Python, given as LLVM instructions. They are about speed only."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from spades_env.cards import CARDS
from spades_env.engine.jit import inline, intrinsic
from spades_env.engine.table import TABLE, Ints, Tables

_BYTE, _INT = ir.IntType(8), ir.IntType(32)
_CACHE_LINE = 64
_LANES = 32
_TABLES_AHEAD = 6
_OFFSETS = {name: field[1] for name, field in (TABLE.fields or {}).items()}
_BUSY_BYTES, _PLAY_CARDS, _PLAY_SEATS = _OFFSETS["points"], _OFFSETS["play_cards"], _OFFSETS["play_seats"]


def _address(context: Any, builder: Any, kind: Any, array: Any, byte: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _BYTE.as_pointer()), [byte])


@intrinsic
def spread(_: Any, row: Any, start: Any, cards: Any) -> Any:
    """Write the low 52 bits of `cards` as 52 bytes from `row[start]` on, in a few vector instructions."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        lanes = ir.VectorType(_BYTE, _LANES)
        eight_bytes = builder.bitcast(args[2], ir.VectorType(_BYTE, 8))
        for first in (0, CARDS - _LANES):
            # Each lane takes the byte that holds its card, and tests that card's bit.
            held = range(first, first + _LANES)
            sources = ir.VectorType(_INT, _LANES)([card // 8 for card in held])
            picked = builder.shuffle_vector(eight_bytes, eight_bytes, sources)
            bits = builder.and_(picked, lanes([1 << card % 8 for card in held]))
            flags = builder.zext(builder.icmp_unsigned("!=", bits, lanes(None)), lanes)
            address = _address(context, builder, row, args[0], builder.add(args[1], args[1].type(first)))
            builder.store(flags, builder.bitcast(address, lanes.as_pointer()), align=1)

    return types.void(row, types.int64, types.int64), build


@intrinsic
def canvas(_: Any, observation: Any, spare: Any) -> Any:
    """The bytes to write in: an int8 observation itself, and `spare` for any other."""
    chosen = 0 if observation.dtype == types.int8 else 1
    return spare(observation, spare), lambda _context, _builder, _signature, args: args[chosen]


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
        builder.call(function, [_address(context, builder, array, args[0], args[1]), read, keep, data])

    return types.void(array, types.int64), build


@inline
def fetch_ahead(tables: Tables, rows: Ints, index: int) -> None:
    """Start loading the busy part of a table that a loop is about to reach. Large batches outgrow the cache."""
    start = tables.itemsize * rows[min(index + _TABLES_AHEAD, len(rows) - 1)]
    for line in range(_BUSY_BYTES // _CACHE_LINE + 1):
        _prefetch(tables, start + _CACHE_LINE * line)
    # Tables of a batch tend to be equally far into a hand.
    _prefetch(tables, start + _PLAY_CARDS + tables[rows[index]].plays)
    _prefetch(tables, start + _PLAY_SEATS + tables[rows[index]].plays)
