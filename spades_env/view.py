"""What one seat knows."""

from typing import TYPE_CHECKING, Any

from spades_env.describe import describe
from spades_env.engine import single
from spades_env.engine.rng import as_seed
from spades_env.engine.table import Tables, copy_tables
from spades_env.position import SeatPosition
from spades_env.rules import Rules

if TYPE_CHECKING:
    from spades_env.game import Game


class View(SeatPosition):
    """One seat's knowledge at one moment. Immutable, and holds no trace of the cards it hasn't seen.

    Get one from `Game.view`.
    """

    __slots__ = ()

    def __init__(self, rules: Rules, tables: Tables, seat: int) -> None:
        super().__init__(rules, copy_tables(tables))
        self._seat = seat
        single.redact(self._tables, self._book, seat)

    @property
    def seed(self) -> int:
        """A seed for this decision. An agent that draws on it plays alike in any batch or process."""
        return single.agent_bits(self._tables) % 2**63

    def sample_game(self, seed: int | None = None) -> "Game":
        """A whole game that agrees with all this seat knows. The rest, and later deals, are random."""
        from spades_env.game import Game

        tables = copy_tables(self._tables)
        single.resample(tables, self._book, self._seat, as_seed(seed))
        return Game._at(self._rules, tables)

    def _identity(self) -> tuple[Any, ...]:
        draws = (self._tables["deck"].tobytes(), self._tables["discarded_top"].item())
        private = (self._seat, self.hand, self.passed, self.received, draws)
        bidding = (self.dealer, self.bids, self.blind, self._tables["looked"].item())
        standing = (self._rules, self.hands_played, self.scores, self.bags)
        return (private, bidding, standing, self.phase, self.turn, self._row("passes", 8), self.plays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[Any, ...]:
        return View, (self._rules, self._tables, self._seat)

    def __str__(self) -> str:
        return describe(self)

    def __repr__(self) -> str:
        return f"<View of seat {self._seat}: hand {self.hands_played + 1}, {self.phase}>"
