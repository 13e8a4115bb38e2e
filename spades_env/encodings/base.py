"""What every encoding offers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike, NDArray

from spades_env.actions import action_name, action_number, refusal
from spades_env.cards import CARDS
from spades_env.encodings import flat
from spades_env.encodings._layout import Layout
from spades_env.encodings.write import Bytes
from spades_env.engine.table import ONLY_ROW, Ints, Tables, rulebook
from spades_env.errors import IllegalAction, InputError
from spades_env.game.state import Game, View
from spades_env.rules import Rules


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """Return the observation dtype, float32 or int8, that a setting names. Any other raises `InputError`."""
    for choice in map(np.dtype, (np.float32, np.int8)):
        if dtype in (choice.name, choice.type) or (isinstance(dtype, np.dtype) and dtype == choice):
            return choice
    raise InputError(f"dtype must be 'float32' or 'int8', not {dtype!r:.80}.")


class Encoding:
    """Turns a seat's view into an observation of D features, and numbers its A actions.

    Get one from `as_encoding`, or from an environment's `encoding`. The methods that end in `_batch` work on
    the engine's tables, for use in `act_batch`.

    Attributes:
        rules: The `Rules` that it is for.
        layout: The `Layout`, which says where each field is.
        size: The number of features, D.
        num_actions: The number of actions, A.
    """

    name: str
    """The encoding's name, such as `"flat"`."""
    version: int
    """The version of its features. Saved weights name the version that they need."""
    merges_runs = False
    """Whether equivalent cards of a suit share one action. If not, actions are numbered as in the game."""
    kernel: Callable[..., None]
    _hidden_cards: Callable[..., None] = staticmethod(flat.hidden_cards)

    def __init__(self, rules: Rules, layout: Layout, num_actions: int) -> None:
        self.rules = rules
        self.layout = layout
        self.size = layout.size
        self.num_actions = num_actions
        self.scale: NDArray[Any] = 1 / layout._each("divisor")
        """(D,) factors that turn an int8 observation into the float32 one."""
        self.book = rulebook(rules)

    def space(self, dtype: DTypeLike = "float32") -> spaces.Box:
        """Return the Gymnasium `Box` of one observation, for a `dtype` of `"float32"` or `"int8"`."""
        low, high = self._bounds()
        if as_dtype(dtype) == np.int8:
            return spaces.Box(*np.clip([low, high], -128, 127).astype(np.int8), dtype=np.int8)
        return spaces.Box(low * self.scale, high * self.scale, dtype=np.float32)

    def encode(self, view: View, dtype: DTypeLike = "float32") -> NDArray[Any]:
        """Return the (D,) observation of `view`, on turn or not, as `"float32"` or `"int8"`."""
        return self.encode_batch(self._table_of(view), ONLY_ROW, [view.seat], dtype)[0][0]

    def action_mask(self, view: View) -> Bytes:
        """Return the (A,) int8 mask of `view`, with 1 for each legal action. Off turn it is all 0."""
        return self.encode_batch(self._table_of(view), ONLY_ROW, [view.seat])[1][0]

    def to_game(self, view: View, action: int) -> int:
        """Convert an action from this encoding's numbering to the game's.

        Args:
            view: The view of the seat to act.
            action: An action that `action_mask` allows.

        Returns:
            One of `view.legal_actions`.

        Raises:
            IllegalAction: The action isn't legal.
        """
        number = action_number(action)
        if not (0 <= number < self.num_actions and self.action_mask(view)[number]):
            raise self.refusal(view, action)
        return self.to_game_batch(view.tables, ONLY_ROW, np.array([number])).item()

    def from_game(self, view: View, action: int) -> int:
        """Convert an action from the game's numbering to this encoding's.

        Args:
            view: The view of the seat to act.
            action: One of `view.legal_actions`.

        Returns:
            An action that `action_mask` allows.

        Raises:
            IllegalAction: The action isn't legal.
        """
        if action_number(action) not in view.legal_actions:
            raise self.refusal(view, action) if view.turn != view.seat else refusal(view, action)
        return self.from_game_batch(self._table_of(view), ONLY_ROW, np.array([action])).item()

    def encode_batch(
        self, tables: Tables, rows: Ints, seats: Any = None, dtype: DTypeLike = "float32"
    ) -> tuple[NDArray[Any], Bytes]:
        """Encode many tables in one call.

        Args:
            tables: The tables that `act_batch` is handed.
            rows: (n,) indices of those to encode.
            seats: (n,) seats whose views to encode. By default, the seats to act.
            dtype: `"float32"` or `"int8"`.

        Returns:
            (n, D) observations and (n, A) int8 action masks.
        """
        rows, seats = self._checked(tables, rows, seats)
        observations = np.empty((len(rows), self.size), as_dtype(dtype))
        masks = np.empty((len(rows), self.num_actions), np.int8)
        self.write(tables, rows, seats, observations, masks)
        return observations, masks

    def hidden_cards(self, game: Game, seat: int | None = None) -> Bytes:
        """Say who holds the cards that a seat can't see, as labels for a loss. Never show them to a policy.

        Args:
            game: A game under this encoding's rules.
            seat: The observer. By default, the seat to act.

        Returns:
            (seats - 1, ...) int8 copies of each card that each other seat holds, clockwise from the observer.
            The cards are placed as the observer's own are: in `slot_held` under `slots`, and otherwise in
            `hand`. A user's own encoding has them by number.
        """
        if not isinstance(game, Game):
            raise InputError(f"Only a Game has the hidden cards, not {game!r:.80}.")
        self._table_of(game.view(0))  # refuses other rules
        return self.hidden_cards_batch(game.tables, ONLY_ROW, None if seat is None else [seat])[0]

    def hidden_cards_batch(self, tables: Tables, rows: Ints, seats: Any = None) -> Bytes:
        """Return the (n, seats - 1, ...) `hidden_cards` of (n,) `seats` at `tables[rows]`."""
        rows, seats = self._checked(tables, rows, seats)
        hand = next((field.shape for field in self.layout.fields if field.name == "hand"), (CARDS,))
        labels = np.zeros((len(rows), self.rules.players - 1, math.prod(hand)), np.int8)
        self._hidden_cards(tables, self.book, rows, seats, labels)
        return labels.reshape(*labels.shape[:2], *hand)

    def _checked(self, tables: Tables, rows: Any, seats: Any) -> tuple[Ints, Ints]:
        rows = checked_indices("rows", rows, len(tables))
        seats = tables["turn"][rows] if seats is None else seats
        return rows, checked_indices("seats", seats, self.rules.players, rows)

    def to_game_batch(self, tables: Tables, rows: Ints, actions: Ints) -> Ints:
        """Return (n,) `actions` at `tables[rows]` in the game's numbering. Illegal ones stay illegal."""
        return actions

    def from_game_batch(self, tables: Tables, rows: Ints, actions: Ints) -> Ints:
        """Return (n,) `actions` at `tables[rows]` in this numbering. Illegal ones stay illegal."""
        return actions

    def _bounds(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """(D,) lowest and highest values, unscaled."""
        return self.layout._each("low"), self.layout._each("high")

    def write(
        self, tables: Tables, rows: Ints, seats: Ints, observations: NDArray[Any], masks: Bytes
    ) -> None:
        """`encode_batch` into contiguous arrays of the right shapes, unchecked."""
        self.kernel(tables, self.book, self.layout.starts, self.scale, rows, seats, observations, masks)

    def _table_of(self, view: View) -> Tables:
        if not isinstance(view, View):
            raise InputError(f"An encoding reads a View, such as game.view(game.turn), not {view!r:.80}.")
        if view.rules is not self.rules and view.rules != self.rules:
            raise InputError(f"This encoding is for the rules ({self.rules}), not the view's ({view.rules}).")
        return view.tables

    def refusal(self, view: View, action: Any) -> IllegalAction:
        """Why a seat may not take an action, given in this encoding's numbering."""
        if view.turn not in (None, view.seat):
            return IllegalAction(f"It is seat {view.turn}'s turn, not seat {view.seat}'s.")
        if not self.merges_runs or not view.legal_actions:
            return refusal(view, action)
        legal = np.flatnonzero(self.action_mask(view)).tolist()
        names = {each: f"{each} ({action_name(self.rules, self.to_game(view, each))})" for each in legal}
        reason = f"Action {action!r:.40} is not legal in the {self.name} encoding's numbering."
        if isinstance(action, int | float | np.integer | np.floating):
            reason += f" The nearest legal action is {names[min(legal, key=lambda x: abs(action - x))]}."
        return IllegalAction(f"{reason} Seat {view.seat} may choose from: {', '.join(names.values())}.")

    def __repr__(self) -> str:
        return f"<Encoding {self.name} v{self.version}: {self.size} values, {self.num_actions} actions>"


def checked_indices(name: str, values: Any, limit: int, like: Ints | None = None) -> Ints:
    """Return `values` as contiguous int64 indices below `limit`, which kernels can safely use.

    With `like`, they must be as many as it has. `name` words the `InputError`.
    """
    array = np.asarray(values)
    if array.ndim != 1 or (like is not None and len(array) != len(like)):
        raise InputError(f"{name} must be a list with one number for each table, not of shape {array.shape}.")
    if array.dtype.kind in "iu" or not len(array):
        array = np.ascontiguousarray(array, np.int64)
        if not len(array) or array.view(np.uint64).max() < limit:  # unsigned, a negative number is huge
            return array
    raise InputError(f"{name} must be whole numbers from 0 to {limit - 1}.")
