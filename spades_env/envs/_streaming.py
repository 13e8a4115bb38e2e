"""Writing batches too large for the cache with non-temporal stores, which are a quarter faster there."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_env.encodings import Encoding
from spades_env.encodings.write import Bytes
from spades_env.engine.jit import kernel
from spades_env.engine.memory import CACHE_LINE, fence, stream_line
from spades_env.engine.table import Ints, Tables

MIN_BYTES = 8 << 20
"""The size of a whole batch's observations from which streaming them is faster."""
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
        stream_line(target, source, byte)
    for byte in range(tail, len(target)):
        target[byte] = source[byte]
    fence()
