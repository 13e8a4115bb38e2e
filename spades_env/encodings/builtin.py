"""The compiled encodings. A change to what one writes is a new version, beside the old."""

from collections.abc import Callable

import numpy as np

from spades_env.encodings import _history, _relative, _slots, flat
from spades_env.encodings._layout import Layout
from spades_env.encodings.base import Encoding, checked_indices
from spades_env.engine.table import Ints, Tables
from spades_env.errors import InputError
from spades_env.rules import Rules


class Flat(Encoding):
    """Cards by identity, with seats counted clockwise from the observer."""

    name, version = "flat", 1
    kernel = staticmethod(flat.observe)

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules, Layout(flat.fields(rules)), rules.num_actions)


class History(Encoding):
    """The hand's actions in order, as tokens for a sequence model."""

    name, version = "history", 1
    kernel = staticmethod(_history.observe)

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules, Layout(_history.fields(rules)), rules.num_actions)


class State(Encoding):
    """A `flat` observation and every hidden card. It is for a critic's `state()`, never for a policy."""

    name, version = "state", 1
    kernel = staticmethod(flat.observe_state)

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules, Layout(flat.fields(rules, hidden=True)), rules.num_actions)


class _Renumbered(Encoding):
    """An encoding with action numbers of its own, which two kernels convert."""

    merges_runs = True
    _to_game: Callable[..., None]
    _from_game: Callable[..., None]

    def to_game_batch(self, tables: Tables, rows: Ints, actions: Ints) -> Ints:
        """Return (n,) actions in the game's numbering: a run's lowest card, or -1 for an empty slot."""
        return self._renumber(self._to_game, tables, rows, actions)

    def from_game_batch(self, tables: Tables, rows: Ints, actions: Ints) -> Ints:
        """Return (n,) actions in this encoding's numbering, with -1 for an illegal one."""
        return self._renumber(self._from_game, tables, rows, actions)

    def _renumber(self, kernel: Callable[..., None], tables: Tables, rows: Ints, actions: Ints) -> Ints:
        rows = checked_indices("rows", rows, len(tables))
        if np.shape(actions) != rows.shape:
            raise InputError(f"{len(rows)} rows need as many actions, not shape {np.shape(actions)}.")
        renumbered = np.empty_like(rows)
        kernel(tables, self.book, rows, np.ascontiguousarray(actions, np.int64), renumbered)
        return renumbered


class Relative(_Renumbered):
    """Suits by role and ranks among the unplayed cards, with one action for equivalent cards."""

    name, version = "relative", 1
    kernel, _hidden_cards = staticmethod(_relative.observe), staticmethod(_relative.hidden_cards)
    _to_game, _from_game = staticmethod(_relative.to_game), staticmethod(_relative.from_game)

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules, Layout(_relative.fields(rules)), _relative.num_actions(rules))


class Slots(_Renumbered):
    """The whole hand so far, suit by suit, with a card's rank among the live cards as its action."""

    name, version = "slots", 1
    kernel, _hidden_cards = staticmethod(_slots.observe), staticmethod(_slots.hidden_cards)
    _to_game, _from_game = staticmethod(_slots.to_game), staticmethod(_slots.from_game)

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules, Layout(_slots.fields(rules)), rules.num_actions)
