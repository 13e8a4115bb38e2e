"""Writing observations that are too many for the cache, a quarter faster than plain stores would."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from spades_env.encodings import Encoding
from spades_env.encodings._machine import CACHE_LINE, byte_address
from spades_env.encodings._write import Bytes
from spades_env.engine.jit import intrinsic, kernel
from spades_env.engine.table import Ints, Tables

WORTH_STREAMING = 8 << 20
"""Bytes of observations in a whole batch."""
_STAGE_BYTES = 5 << 18


def write_streamed(
    encoding: Encoding, tables: Tables, rows: Ints, seats: Ints, observations: NDArray[Any], masks: Bytes
) -> None:
    """Like `Encoding._write`, by way of a small array that stays in the cache."""
    stage = np.empty_like(observations[: 1 + _STAGE_BYTES // observations.strides[0]])
    for start in range(0, len(rows), len(stage)):
        part = slice(start, start + len(stage))
        target = observations[part]
        encoding._write(tables, rows[part], seats[part], stage[: len(target)], masks[part])
        _copy(_as_bytes(target), _as_bytes(stage), -target.ctypes.data % CACHE_LINE)


def _as_bytes(array: NDArray[Any]) -> Bytes:
    return array.reshape(-1).view(np.int8)


@kernel
def _copy(target: Bytes, source: Bytes, first_line: int) -> None:
    head = min(first_line, len(target))
    tail = len(target) - (len(target) - head) % CACHE_LINE
    for byte in range(head):
        target[byte] = source[byte]
    for byte in range(head, tail, CACHE_LINE):
        _stream_line(target, source, byte)
    for byte in range(tail, len(target)):
        target[byte] = source[byte]
    _fence()


@intrinsic
def _stream_line(_: Any, target: Any, source: Any, byte: Any) -> Any:
    """Copy one aligned cache line to memory. A plain store would first read the line that it replaces."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        line = ir.VectorType(ir.IntType(8), CACHE_LINE).as_pointer()
        to, start = (
            builder.bitcast(byte_address(context, builder, target, array, args[2]), line)
            for array in args[:2]
        )
        store = builder.store(builder.load(start, align=1), to, align=CACHE_LINE)
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return types.void(target, source, types.int64), build


@intrinsic
def _fence(_: Any) -> Any:
    """Make streamed lines visible to other threads."""

    def build(_context: Any, builder: Any, *_: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), build
