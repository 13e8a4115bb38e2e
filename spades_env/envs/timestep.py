"""The arrays that `BatchEnv` returns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_env.encodings import Encoding
from spades_env.engine.table import Ints
from spades_env.errors import InputError


class Timestep(NamedTuple):
    """What `BatchEnv.reset` and `BatchEnv.step` return, for N tables with D features and A actions."""

    observation: NDArray[Any]
    """(N, D) observations of the seats to act, in the environment's `dtype`."""
    action_mask: NDArray[Any]
    """(N, A) int8, with 1 for each legal action of the seat to act."""
    seat: Ints
    """(N,) int64, the seat to act at each table."""
    rewards: NDArray[np.float32]
    """(N, seats) float32, what each seat got during the step. `credit_rewards` assigns it to actions."""
    terminated: NDArray[np.bool_]
    """(N,) bool, true where the step ended an episode."""
    truncated: NDArray[np.bool_]
    """(N,) bool, true where the step cut an episode off at `truncate_after` hands."""
    illegal_action: NDArray[np.bool_]
    """(N,) bool, true where the action was illegal and a random one was played instead."""


class TimestepBuffers:
    """Allocates a batch's `Timestep`, or checks one that the caller supplies."""

    def __init__(self, size: int, encoding: Encoding, dtype: np.dtype[Any]) -> None:
        self._arrays: list[tuple[tuple[int, ...], np.dtype[Any]]] = [
            ((size, encoding.size), dtype),
            ((size, encoding.num_actions), np.dtype(np.int8)),
            ((size,), np.dtype(np.int64)),
            ((size, encoding.rules.players), np.dtype(np.float32)),
            *[((size,), np.dtype(bool))] * 3,
        ]
        self._checked: Timestep | None = None

    def get(self, out: Timestep | None) -> Timestep:
        """Return `out` if kernels can safely write to it, or new, uninitialised arrays if it is None."""
        if out is None:
            return Timestep(*[np.empty(shape, dtype) for shape, dtype in self._arrays])
        if out is self._checked:
            return out
        if not isinstance(out, Timestep):
            raise InputError(f"out must be a Timestep, such as reset() returns, not {type(out).__name__}.")
        for name, array, (shape, dtype) in zip(out._fields, out, self._arrays, strict=True):
            dtypes = (dtype, np.dtype(bool)) if name == "action_mask" else (dtype,)
            fits = isinstance(array, np.ndarray) and array.shape == shape and array.dtype in dtypes
            if not (fits and np.asarray(array).flags.carray):
                raise InputError(f"out.{name} must be a writable, contiguous {dtype} array of shape {shape}.")
        self._checked = out
        return out
