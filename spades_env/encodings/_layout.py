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
    """One named block of features in an observation."""

    name: str
    """The field's key in its `Layout`."""
    shape: tuple[int, ...]
    """Its shape before it is flattened into the observation."""
    meaning: str
    """What its values mean, in a sentence."""
    high: float = 1
    """The highest value, before division by `divisor`."""
    low: float = 0
    """The lowest value, before division by `divisor`."""
    divisor: int = 1
    """A float32 observation holds the values divided by this, and an int8 one holds them whole."""

    @property
    def size(self) -> int:
        """How many features it has."""
        return math.prod(self.shape)


@functools.cache
def _record(names: tuple[str, ...]) -> np.dtype[Any]:
    """Always the same object: at each call, numba would compare an equal one field by field."""
    return np.dtype([(name, "u4") for name in names])


class Layout(Mapping[str, slice]):
    """A mapping from each field's name to its slice of an observation.

    Args:
        fields: The fields in order. Empty ones, which the rules don't need, are left out.

    Attributes:
        size: The length D of an observation.
        fields: The `Field` objects, in order.
    """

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
        self.starts = np.array([tuple(starts)], _record(tuple(field.name for field in every)))

    def __getitem__(self, name: str) -> slice:
        return self._places[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def split(self, observation: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Split observations into their fields.

        Args:
            observation: An array of shape (..., D), from NumPy, PyTorch or JAX.

        Returns:
            A dict of the fields by name, each with the leading dimensions and then its own shape.
        """
        return {
            field.name: observation[..., self[field.name]].reshape(*observation.shape[:-1], *field.shape)
            for field in self.fields
        }

    def _each(self, attribute: str) -> NDArray[np.float32]:
        """(D,): an attribute of the field that each value belongs to."""
        values = np.array([getattr(field, attribute) for field in self.fields], np.float32)
        return values.repeat([field.size for field in self.fields])
