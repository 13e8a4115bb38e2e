"""Where each fact sits in an observation."""

import functools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Starts: TypeAlias = Any
"""A record of where each field of a layout starts, by name, as kernels read it."""


@dataclass(frozen=True)
class Field:
    """A run of whole numbers from `low` to `high`. As float32 they are divided by `divisor`."""

    name: str
    shape: tuple[int, ...]
    meaning: str
    high: float = 1
    low: float = 0
    divisor: int = 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@functools.cache
def _record(names: tuple[str, ...]) -> np.dtype[Any]:
    """Always the same object: at each call, numba would compare an equal one field by field."""
    return np.dtype([(name, "u4") for name in names])


class Layout(Mapping[str, slice]):
    """Each field's place in an observation, by name. Fields that the rules don't need are left out."""

    def __init__(self, fields: Iterable[Field]) -> None:
        every = list(fields)
        starts = np.cumsum([0, *(field.size for field in every)]).tolist()
        self.size: int = starts.pop()
        self.fields = tuple(field for field in every if field.size)
        self._places = {
            field.name: slice(start, start + field.size)
            for field, start in zip(every, starts, strict=True)
            if field.size
        }
        # Empty fields stay in this record, so that one compiled kernel serves all rules.
        self._starts = np.array([tuple(starts)], _record(tuple(field.name for field in every)))

    def __getitem__(self, name: str) -> slice:
        return self._places[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def split(self, observation: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """(..., D) observations as named fields, each in its own shape. Torch tensors work too."""
        return {
            field.name: observation[..., self[field.name]].reshape(*observation.shape[:-1], *field.shape)
            for field in self.fields
        }

    def _each(self, attribute: str) -> NDArray[np.float32]:
        """(D,): an attribute of the field that each value belongs to."""
        values = np.array([getattr(field, attribute) for field in self.fields], np.float32)
        return values.repeat([field.size for field in self.fields])
