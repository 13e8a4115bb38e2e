"""One game of Spades, and what one seat knows of it."""

from collections.abc import Sequence
from typing import Any, Self

from spades_env.actions import action_number, refusal
from spades_env.engine import single
from spades_env.engine.rng import as_seed
from spades_env.engine.table import NOBODY, OVER, Tables, copy_tables, new_tables
from spades_env.errors import IllegalAction, InputError, whole_number
from spades_env.game.finished_hand import FinishedHand, actions_so_far, deal_of, pbn_of
from spades_env.game.hidden_hands import Hands, put_hands
from spades_env.game.position import Position, SeatPosition
from spades_env.game.setup import Deal, set_up
from spades_env.game.words import describe
from spades_env.rules import Rules, RulesLike, as_rules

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
        single.new_game(self.tables, self.book, as_seed(seed), table, episode)
        set_up(self.tables, self._rules, deal, dealer, scores, bags)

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
        return self.tables["phase"].item() == OVER

    @property
    def winner(self) -> int | None:
        """The team that won, or None before the end and after a draw."""
        team = self.tables["winner"].item()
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
            outcome = single.try_step(self.tables, self.book, min(max(action_number(action), -1), 255))
        except IllegalAction:
            outcome = single.REFUSED
        if outcome == single.REFUSED:
            raise refusal(self.view(self.turn or 0), action)
        if outcome == single.HAND_OVER:
            self._history += (FinishedHand(self._rules, copy_tables(self.tables)),)
        return outcome == single.HAND_OVER

    def _next_hand(self, deal: Deal | None = None) -> None:
        single.next_hand(self.tables, self.book)
        set_up(self.tables, self._rules, deal)

    def view(self, seat: int) -> "View":
        """Return the `View` of `seat`, a snapshot of all that it may know now."""
        return View(self._rules, self.tables, whole_number("seat", seat, 0, self._rules.players - 1))

    def copy(self) -> Self:
        """Return an independent game in the same position, with the same deals to come."""
        return self._at(self._rules, copy_tables(self.tables), self._history)

    __copy__ = copy

    def __repr__(self) -> str:
        return f"<Game: {self._rules}; {self.hands_played} hands played, scores {self.scores}, {self.phase}>"


class View(SeatPosition):
    """What one seat knows at one moment: the public information and its own cards.

    Get one from `Game.view` or `make_view`. It is immutable and hashable, and holds no trace of the cards
    that the seat hasn't seen. `str(view)` describes it in words.
    """

    __slots__ = ("_id",)

    def __init__(self, rules: Rules, tables: Tables, seat: int, id: int | None = None) -> None:
        super().__init__(rules, copy_tables(tables))
        self._seat, self._id = seat, id
        single.redact(self.tables, self.book, seat)

    @property
    def id(self) -> int | None:
        """A key for this seat in this game, as in `Turns.ids`. Only a seated agent's views have one."""
        return self._id

    @property
    def seed(self) -> int:
        """A seed for this decision. An agent that draws its randomness from it plays reproducibly."""
        return single.agent_bits(self.tables) % 2**63

    def sample_game(self, seed: int | None = None, hands: Hands | None = None) -> Game:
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
        tables = copy_tables(self.tables)
        single.resample(tables, self.book, self._seat, as_seed(seed))
        game = Game._at(self._rules, tables)
        if hands is not None:
            put_hands(tables, self, hands, as_seed(seed))
            self._check_agrees(game)
        return game

    def _check_agrees(self, game: Game) -> None:
        """Play the hand again from the deal that these cards imply, which tests them against every rule."""
        again = game.copy()
        try:
            set_up(again.tables, self._rules, deal_of(game))
            for action in actions_so_far(game):
                again._apply(action)
        except InputError as error:
            reason = str(error).partition(" The nearest")[0]
            raise InputError(f"With these hands, the play so far could not have happened. {reason}") from None
        if again.hands != game.hands:
            raise InputError("With these hands, the cards that were passed could not have been.")

    def _identity(self) -> tuple[Any, ...]:
        draws = (self.tables["deck"].tobytes(), self.tables["discarded_top"].item())
        private = (self._seat, self.hand, self.passed, self.received, draws)
        bidding = (self.dealer, self.bids, self.blind, self.tables["looked"].item())
        standing = (self._rules, self.hands_played, self.scores, self.bags)
        return (private, bidding, standing, self.phase, self.turn, self._row("passes", 8), self.plays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[Any, ...]:
        return View, (self._rules, self.tables, self._seat, self._id)

    def __str__(self) -> str:
        return describe(self)

    def __repr__(self) -> str:
        return f"<View of seat {self._seat}: hand {self.hands_played + 1}, {self.phase}>"
