"""One game of Spades, for Python callers."""

from collections.abc import Sequence
from typing import Any, Self

from spades_env.actions import action_number, refusal
from spades_env.engine import single
from spades_env.engine.rng import as_seed
from spades_env.engine.table import NOBODY, OVER, Tables, copy_tables, new_tables
from spades_env.errors import IllegalAction, whole_number
from spades_env.finished_hand import FinishedHand, pbn_of
from spades_env.position import Position
from spades_env.rules import Rules, RulesLike, as_rules
from spades_env.setup import Deal, set_up
from spades_env.view import View

_MAX_INDEX = 2**62


class Game(Position):
    """One game of Spades, hand after hand until a team wins.

    It holds every card, so give an agent a `view` and never the game itself. `seed`, `table` and `episode`
    decide all the deals, as they do in the environments.

    Args:
        rules: A `Rules`, a dict of its fields, a preset name or the path of a TOML file.
        seed: Decides the deals and the first dealer. None draws a seed from the system.
        deal: The cards of the first hand. It is a list of each seat's cards, as numbers or names, or a PBN
            deal. With the two-player draw it is the stock, from the top.
        dealer: The first dealer's seat. The seat on its left bids first.
        scores: Each team's score at the start.
        bags: Each team's bags at the start.
        table: The number of the `BatchEnv` table whose deals to play.
        episode: The number of that table's episode, from 0.

    Raises:
        InputError: An argument is invalid, or the deal is impossible under these rules.

    Example:
        >>> game = Game(seed=1)
        >>> while not game.hands_played:
        ...     game.step(game.legal_actions[0])
        >>> sum(game.history[0].tricks)
        13
    """

    __slots__ = ("_history",)

    def __init__(
        self,
        rules: RulesLike = "standard",
        seed: int | None = None,
        *,
        deal: Deal | None = None,
        dealer: int | None = None,
        scores: Sequence[int] | None = None,
        bags: Sequence[int] | None = None,
        table: int = 0,
        episode: int = 0,
    ) -> None:
        super().__init__(as_rules(rules), new_tables(1))
        self._history: tuple[FinishedHand, ...] = ()
        table = whole_number("table", table, 0, _MAX_INDEX)
        episode = whole_number("episode", episode, 0, _MAX_INDEX)
        single.new_game(self._tables, self._book, as_seed(seed), table, episode)
        set_up(self._tables, self._rules, deal, dealer, scores, bags)

    @classmethod
    def _at(cls, rules: Rules, tables: Tables, history: tuple[FinishedHand, ...] = ()) -> Self:
        """Wrap a (1,) table as a game, without copying it."""
        game = cls.__new__(cls)
        Position.__init__(game, rules, tables)
        game._history = history
        return game

    @property
    def legal_actions(self) -> tuple[int, ...]:
        """The actions that the seat to act may take, in ascending order. Empty once the game is over."""
        return self._legal_actions()

    @property
    def hands(self) -> tuple[tuple[int, ...], ...]:
        """The cards that each seat holds now, in ascending order."""
        return tuple(self._held(seat) for seat in range(self._rules.players))

    @property
    def pbn(self) -> str:
        """The current hand's deal in Portable Bridge Notation, starting with North, who is seat 0."""
        return pbn_of(self)

    @property
    def history(self) -> tuple[FinishedHand, ...]:
        """The hands finished so far, oldest first."""
        return self._history

    @property
    def is_over(self) -> bool:
        """Whether the game has ended."""
        return self._tables["phase"].item() == OVER

    @property
    def winner(self) -> int | None:
        """The team that won, or None before the end and after a draw."""
        team = self._tables["winner"].item()
        return None if team == NOBODY else team

    def step(self, action: int) -> None:
        """Take an action for the seat to act. After a hand's last card, score the hand and deal the next.

        Args:
            action: One of `legal_actions`.

        Raises:
            IllegalAction: The action isn't legal. The game is unchanged.
        """
        if self._apply(action) and not self.is_over:
            self._next_hand()

    def _apply(self, action: Any) -> bool:
        """Like `step`, but without dealing the next hand. Returns whether the action ended a hand."""
        try:
            outcome = single.try_step(self._tables, self._book, min(max(action_number(action), -1), 255))
        except IllegalAction:
            outcome = single.REFUSED
        if outcome == single.REFUSED:
            raise refusal(self.view(self.turn or 0), action)
        if outcome == single.HAND_OVER:
            self._history += (FinishedHand(self._rules, copy_tables(self._tables)),)
        return outcome == single.HAND_OVER

    def _next_hand(self, deal: Deal | None = None) -> None:
        single.next_hand(self._tables, self._book)
        set_up(self._tables, self._rules, deal)

    def view(self, seat: int) -> View:
        """Return the `View` of `seat`, a snapshot of all that it may know now."""
        return View(self._rules, self._tables, whole_number("seat", seat, 0, self._rules.players - 1))

    def copy(self) -> Self:
        """Return an independent game in the same position, with the same deals to come."""
        return self._at(self._rules, copy_tables(self._tables), self._history)

    __copy__ = copy

    def __repr__(self) -> str:
        return f"<Game: {self._rules}; {self.hands_played} hands played, scores {self.scores}, {self.phase}>"
