"""A user's own encoding, made to serve wherever a built-in one does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_env.encodings._layout import Field, Layout
from spades_env.encodings.base import Encoding
from spades_env.encodings.write import Bytes
from spades_env.engine.table import Ints, Tables
from spades_env.errors import InputError
from spades_env.game.state import Game, View
from spades_env.rules import Rules

_DEFAULT_BOUND = 1e30  # API checkers want finite bounds


def as_numbers(answer: Any) -> NDArray[Any]:
    """Return what a user's function gave as a flat array of numbers, or else an empty array."""
    try:
        values = np.asarray(answer)
    except ValueError:
        return np.zeros(0)
    return values if values.ndim == 1 and values.dtype.kind in "biuf" else np.zeros(0)


class Custom(Encoding):
    """Wraps a user's `source`: a function of a view, or an object with `encode(view)`. See `as_encoding`."""

    def __init__(self, rules: Rules, source: Any) -> None:
        self.source = source
        self.name = str(getattr(source, "name", getattr(source, "__name__", type(source).__name__)))
        self.version = getattr(source, "version", 1)
        shape = self._values(Game(rules, seed=0).view(0)).shape
        self._low, self._high = (
            self._bound("low", -_DEFAULT_BOUND, shape),
            self._bound("high", _DEFAULT_BOUND, shape),
        )
        if not (self._low <= self._high).all():
            raise InputError(f"The encoding {self.name} must have low <= high for every value.")
        field = Field("values", shape, self.name, self._high.max().item(), self._low.min().item())
        super().__init__(rules, Layout([field]), rules.num_actions)

    def _bound(self, name: str, default: float, shape: tuple[int, ...]) -> NDArray[np.float32]:
        given = getattr(self.source, name, default)
        try:
            return np.full(shape, given, np.float32)
        except (TypeError, ValueError):
            raise InputError(
                f"The encoding {self.name} must have one number as {name}, or one for each of its "
                f"{shape[0]} values, not {given!r:.80}."
            ) from None

    def _bounds(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self._low, self._high

    def _values(self, view: View) -> NDArray[Any]:
        answer = getattr(self.source, "encode", self.source)(view)
        values = as_numbers(answer)
        if not len(values):
            raise InputError(
                f"The encoding {self.name} must give a flat array of numbers, not {answer!r:.80}."
            )
        if not np.isfinite(values).all():
            raise InputError(f"The encoding {self.name} gave NaN or infinity for {view!r}.")
        return values

    def write(
        self, tables: Tables, rows: Ints, seats: Ints, observations: NDArray[Any], masks: Bytes
    ) -> None:
        masks[:] = 0
        for index, (row, seat) in enumerate(zip(rows.tolist(), seats.tolist(), strict=True)):
            view = View(self.rules, tables[row : row + 1], seat)
            values = self._values(view)
            if len(values) != self.size:
                raise InputError(f"The encoding {self.name} gave {self.size} values, and then {len(values)}.")
            observations[index] = values
            if observations.dtype == np.int8 and (observations[index] != values).any():
                raise InputError(f"The encoding {self.name} gave values that int8 can't hold. Use float32.")
            masks[index, list(view.legal_actions)] = 1
