"""Calling a kernel without numba's check of its arguments' types, which takes a microsecond or two."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numba import typeof


@functools.cache
def direct(kernel: Any, variant: Hashable = None) -> Callable[..., Any]:
    """Return a function that calls `kernel` with no type checks.

    The arguments must always have the types of the first call with this `variant`. Nothing checks that, so
    give it only contiguous arrays that the caller has made or checked itself.
    """
    entry: Any = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None:
            entry = kernel.compile(tuple(map(typeof, arguments)))
        return entry(*arguments)

    return call


class OwnsArrays:
    """A base class for objects whose arrays `direct` kernels write to.

    Unpickling can give an object read-only views of shared memory. This replaces them with copies.
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            is_lent = isinstance(value, np.ndarray) and not value.flags.writeable and value.flags.c_contiguous
            setattr(self, name, value.copy() if is_lent else value)
