"""An agent's stay at some tables: how it is treated there, and what it remembers of each game."""

import functools
import secrets
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.direct import OwnsArrays
from spades_env.engine.table import MAX_SEATS, Ints, Tables
from spades_env.game.state import View
from spades_env.rules import Rules

Maker = TypeVar("Maker", bound=Any)


class Conduct(NamedTuple):
    """How slow or unreliable agents are treated."""

    concurrency: int = 256
    """How many calls of an `async def act` are awaited at once."""
    time_limit: float | None = None
    """The most seconds that a move may take."""
    forgives: bool = False
    """Whether an illegal answer is replaced by a random action."""


class Sitting(OwnsArrays):
    """One player's stay at N tables, with what it remembers of the games there.

    Args:
        games: (N,) numbers from `new_games`. Their owner changes one in place when its table starts anew.
        conduct: How the player is treated.
    """

    def __init__(self, games: Ints, conduct: Conduct | None = None) -> None:
        self.games, self.conduct = games, conduct or Conduct()
        self._players: dict[tuple[int, int], tuple[int, Any]] = {}  # by row and seat, with the game

    @functools.cached_property
    def asked(self) -> Ints:
        """(N, MAX_SEATS): the game in which each seat was last asked, if the player `remembers`."""
        return np.full((len(self.games), MAX_SEATS), -1)

    def has_played(self, rows: Ints) -> NDArray[np.bool_]:
        """Return (n, MAX_SEATS) flags: whether it has acted for that seat in the game at each of `rows`."""
        return self.asked[rows] == self.games[rows, None]

    def view(self, rules: Rules, tables: Tables, row: int, seat: int) -> View:
        """Return a seat's view of one table, with its id."""
        return View(rules, tables[row : row + 1], seat, self.games.item(row) * MAX_SEATS + seat)

    def player(self, maker: Maker, row: int, seat: int) -> Maker:
        """Return what `maker.fresh()` gave for this seat and game."""
        found = self._players.get((row, seat))
        if found is None or found[0] != self.games.item(row):
            found = self._players[row, seat] = self.games.item(row), maker.fresh()
        return found[1]


def new_games(size: int) -> Ints:
    """Return (size,) ids for games. They start at random, so that no other batch or process has them."""
    return secrets.randbits(59) + np.arange(size)
