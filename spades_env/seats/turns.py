"""Many decisions at once, as the seats that face them see them."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from spades_env.encodings import Encoding, as_encoding
from spades_env.engine import waiting
from spades_env.engine.table import TABLE, Ints, Tables, rulebook
from spades_env.errors import IllegalAction, whole_number
from spades_env.game.state import View
from spades_env.rules import Rules

_named_encoding = functools.lru_cache(maxsize=64)(as_encoding)


class Turns:
    """A batch of N decisions, one at each of N tables, which an agent's `act_many` is called with.

    It holds only what each seat to act may know. `len(turns)` is N.
    """

    rules: Rules
    """The `Rules` of all the tables."""
    ids: Ints
    """(N,) keys for per-seat memory. A seat keeps its id for a whole game, and nothing else has it."""
    first: NDArray[np.bool_]
    """(N,) bool, true where this is the seat's first decision in its game. Reset recurrent state there."""

    def __init__(self, rules: Rules, tables: Tables, rows: Ints, ids: Ints, first: NDArray[np.bool_]) -> None:
        self.rules, self.ids, self.first = rules, ids, first
        self.tables, self._rows = np.empty(len(rows), TABLE), np.arange(len(rows))
        waiting.copy_as_seen(tables, rulebook(rules), rows, self.tables)

    def __len__(self) -> int:
        return len(self._rows)

    def view(self, index: int) -> View:
        """Return the `View` of the decision at `index`, from 0 to N - 1."""
        index = whole_number("index", index, 0, len(self) - 1)
        seat = self.tables["turn"].item(index)
        return View(self.rules, self.tables[index : index + 1], seat, self.ids.item(index))

    def encode(
        self, encoding: Any = "flat", dtype: DTypeLike = "float32"
    ) -> tuple[NDArray[Any], NDArray[np.int8]]:
        """Encode all the decisions.

        Args:
            encoding: Anything that `as_encoding` takes.
            dtype: `"float32"` or `"int8"`.

        Returns:
            (N, D) observations and (N, A) int8 action masks.
        """
        return self._encoding(encoding).encode_batch(self.tables, self._rows, dtype=dtype)

    def to_game(self, encoding: Any, actions: ArrayLike) -> Ints:
        """Convert actions from an encoding's numbering to the game's, which `act_many` must return.

        Args:
            encoding: The one given to `encode`.
            actions: (N,) integers.

        Returns:
            (N,) int64 actions. An illegal action stays illegal.
        """
        given = np.asarray(actions)
        if given.shape != (len(self),) or given.dtype.kind not in "iu":
            raise IllegalAction(
                f"Give {len(self)} whole numbers, one for each turn, not {given.dtype} {given.shape}."
            )
        numbers = np.array(given, np.int64)
        return self._encoding(encoding).to_game_batch(self.tables, self._rows, numbers)

    def _encoding(self, encoding: Any) -> Encoding:
        return (_named_encoding if isinstance(encoding, str) else as_encoding)(encoding, self.rules)

    def __repr__(self) -> str:
        return f"<Turns: {len(self)} decisions>"
