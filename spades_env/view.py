"""What one seat knows."""

from typing import TYPE_CHECKING, Any

from spades_env.describe import describe
from spades_env.engine import single
from spades_env.engine.rng import as_seed
from spades_env.engine.table import Tables, copy_tables
from spades_env.errors import InputError
from spades_env.finished_hand import actions_so_far, deal_of
from spades_env.hidden_hands import Hands, put_hands
from spades_env.position import SeatPosition
from spades_env.rules import Rules
from spades_env.setup import set_up

if TYPE_CHECKING:
    from spades_env.game import Game


class View(SeatPosition):
    """What one seat knows at one moment: the public information and its own cards.

    Get one from `Game.view` or `make_view`. It is immutable and hashable, and holds no trace of the cards
    that the seat hasn't seen. `str(view)` describes it in words.
    """

    __slots__ = ("_id",)

    def __init__(self, rules: Rules, tables: Tables, seat: int, id: int | None = None) -> None:
        super().__init__(rules, copy_tables(tables))
        self._seat, self._id = seat, id
        single.redact(self._tables, self._book, seat)

    @property
    def id(self) -> int | None:
        """A key for this seat in this game, as in `Turns.ids`. Only a seated agent's views have one."""
        return self._id

    @property
    def seed(self) -> int:
        """A seed for this decision. An agent that draws its randomness from it plays reproducibly."""
        return single.agent_bits(self._tables) % 2**63

    def sample_game(self, seed: int | None = None, hands: Hands | None = None) -> "Game":
        """Sample a whole game that is consistent with this view, which is known as a determinization.

        The unseen cards are dealt at random, subject to what the rules reveal, such as voids. The sample
        isn't weighted by how likely the other seats' bids and plays would be. Later deals are random too.

        Args:
            seed: Makes the sample repeatable. None draws a seed from the system.
            hands: The cards that the other seats hold now, to choose them instead of sampling. It is
                `{seat: cards}`, or a list with the cards of every seat.

        Returns:
            A new `Game` in this position, with an empty `history`.

        Raises:
            InputError: `hands` contradicts what this seat knows.
        """
        from spades_env.game import Game

        tables = copy_tables(self._tables)
        single.resample(tables, self._book, self._seat, as_seed(seed))
        game = Game._at(self._rules, tables)
        if hands is not None:
            put_hands(tables, self, hands, as_seed(seed))
            self._check_agrees(game)
        return game

    def _check_agrees(self, game: "Game") -> None:
        """Play the hand again from the deal that these cards imply, which tests them against every rule."""
        again = game.copy()
        try:
            set_up(again._tables, self._rules, deal_of(game))
            for action in actions_so_far(game):
                again._apply(action)
        except InputError as error:
            reason = str(error).partition(" The nearest")[0]
            raise InputError(f"With these hands, the play so far could not have happened. {reason}") from None
        if again.hands != game.hands:
            raise InputError("With these hands, the cards that were passed could not have been.")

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
        return View, (self._rules, self._tables, self._seat, self._id)

    def __str__(self) -> str:
        return describe(self)

    def __repr__(self) -> str:
        return f"<View of seat {self._seat}: hand {self.hands_played + 1}, {self.phase}>"
