"""Random numbers as pure functions of a key (SplitMix64), so that no result depends on order or batching."""

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.jit import inner
from spades_env.errors import whole_number

Stream = NDArray[np.int64]
"""A (1,) array that holds a key, which advances with each number drawn."""


@inner
def derive(key: int, label: int) -> Any:
    """64 random bits for `label` under `key`. They serve as a further key."""
    z = np.uint64(key) + (np.uint64(label) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ z >> np.uint64(31))


@inner
def pick(bits: int, n: int) -> int:
    """One of `0..n-1` from random bits, for `n` below 2**31."""
    return (bits & 0xFFFFFFFF) * n >> 32


@inner
def draw(stream: Stream, n: int) -> int:
    """Advance the stream, and return one of `0..n-1`."""
    stream[0] = derive(stream[0], 0)
    return pick(stream[0], n)


@inner
def uniform(stream: Stream) -> float:
    """Advance the stream, and return a float strictly between 0 and 1."""
    return (draw(stream, 1 << 30) + 0.5) / (1 << 30)


def as_seed(seed: int | None) -> int:
    """Return a caller's seed as the 63 bits that the engine takes. `None` draws one from the system."""
    return secrets.randbits(63) if seed is None else whole_number("seed", seed, 0) % 2**63
