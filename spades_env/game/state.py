"""One game of Spades, and what one seat knows of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

from spades_env.actions import action_number, refusal
from spades_env.cards import card_names
from spades_env.engine import single
from spades_env.engine.rng import as_seed
from spades_env.engine.table import NOBODY, OVER, Tables, copy_tables, new_tables, rulebook
from spades_env.errors import IllegalAction, InputError, whole_number
from spades_env.game.position import FinishedHand, Position, SeatPosition, actions_so_far, deal_of, pbn_of
from spades_env.game.setup import Cards, Deal, card_list, set_up
from spades_env.game.words import describe
from spades_env.rules import Rules, RulesLike, as_rules

Hands: TypeAlias = Mapping[int, Cards] | Sequence[Cards]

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

    __slots__ = {"history": "The hands finished so far, oldest first, each a `FinishedHand`."}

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
        self.history: tuple[FinishedHand, ...] = ()
        table = whole_number("table", table, 0, _MAX_INDEX)
        episode = whole_number("episode", episode, 0, _MAX_INDEX)
        single.new_game(self.tables, self.book, as_seed(seed), table, episode)
        set_up(self.tables, self._rules, deal, dealer, scores, bags)

    @classmethod
    def from_tables(cls, rules: Rules, tables: Tables, history: tuple[FinishedHand, ...] = ()) -> Self:
        """Wrap a (1,) table of the engine as a game, without copying it.

        :meta private:
        """
        game = cls.__new__(cls)
        Position.__init__(game, rules, tables)
        game.history = history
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
        if self.step_in_hand(action) and not self.is_over:
            single.next_hand(self.tables, self.book)

    def step_in_hand(self, action: Any) -> bool:
        """Like `step`, but a finished hand stays on the table until `next_hand`. Returns whether it is."""
        try:
            outcome = single.try_step(self.tables, self.book, min(max(action_number(action), -1), 255))
        except IllegalAction:
            outcome = single.REFUSED
        if outcome == single.REFUSED:
            if self.phase == "scored":
                raise IllegalAction("The hand is over: no action is legal until the next is dealt.")
            raise refusal(self.view(self.turn or 0), action)
        if outcome == single.HAND_OVER:
            self.history += (FinishedHand(self._rules, copy_tables(self.tables)),)
        return outcome == single.HAND_OVER

    def next_hand(self, deal: Deal | None = None) -> None:
        """Deal the next hand after `step_in_hand` has ended one, from the seed or as `deal` gives it."""
        if self.phase != "scored":
            raise InputError("The game is over." if self.is_over else "This hand isn't finished.")
        tables = copy_tables(self.tables)
        single.next_hand(tables, self.book)
        set_up(tables, self._rules, deal)
        self.tables[:] = tables

    def view(self, seat: int) -> "View":
        """Return the `View` of `seat`, a snapshot of all that it may know now."""
        return View(self._rules, self.tables, whole_number("seat", seat, 0, self._rules.players - 1))

    def copy(self) -> Self:
        """Return an independent game in the same position, with the same deals to come."""
        return self.from_tables(self._rules, copy_tables(self.tables), self.history)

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
        game = Game.from_tables(self._rules, tables)
        if hands is not None:
            _put_hands(tables, self, hands, as_seed(seed))
            self._check_agrees(game)
        return game

    def _check_agrees(self, game: Game) -> None:
        """Play the hand again from the deal that these cards imply, which tests them against every rule."""
        again = game.copy()
        try:
            set_up(again.tables, self._rules, deal_of(game))
            for action in actions_so_far(game):
                again.step_in_hand(action)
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
        return (private, bidding, standing, self.phase, self.turn, self.row("passes", 8), self.plays)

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


def _put_hands(tables: Tables, view: SeatPosition, hands: Hands, seed: int) -> None:
    """Give the other seats `hands` at a (1,) table that was sampled from `view`.

    The deal, draws and passes that led to them are made up from `seed`. Hand sizes and repeated cards are
    checked here, and the caller checks the rest by replaying the hand.
    """
    rules, sampled = view.rules, Position(view.rules, tables)
    if view.turn is None:
        raise InputError("The hand is over, so there are no hidden hands to choose.")
    if isinstance(hands, str) or not isinstance(hands, Mapping | Sequence):
        raise InputError(f"hands must be a dict of seats and their cards, or a list, not {hands!r:.80}.")
    chosen = {
        whole_number("A seat", seat, 0, rules.players - 1): sorted(card_list(rules, f"hands[{seat}]", cards))
        for seat, cards in (hands.items() if isinstance(hands, Mapping) else enumerate(hands))
    }
    if (
        len(view.hand) == len(sampled._held(view.seat))
        and tuple(chosen.pop(view.seat, view.hand)) != view.hand
    ):
        raise InputError(f"Seat {view.seat} holds {card_names(view.hand, rules)}, which can't be changed.")
    hidden = [seat for seat in range(rules.players) if seat != view.seat or not view.hand]
    for seat in hidden:
        if len(chosen.setdefault(seat, [])) != (size := len(sampled._held(seat))):
            raise InputError(f"Seat {seat} holds {size} cards now, and hands gives it {len(chosen[seat])}.")
    seen = [*view.hand, *view.discards, *(card for _, card in view.plays)]
    seen += [] if view.offered is None else [view.offered]
    if extra := Counter(card for cards in chosen.values() for card in cards) - (
        Counter(rules.deck) - Counter(seen)
    ):
        names = card_names(sorted(extra), rules)
        raise InputError(f"hands has cards that are seen, repeated or not in the deck: {names}.")
    partner = (view.seat + rules.teams) % rules.players
    theirs = [
        *chosen.get(partner, ()),
        *view.received,
        *(card for seat, card in view.plays if seat == partner),
    ]
    if missing := Counter(view.passed) - Counter(theirs):
        raise InputError(
            f"Seat {partner} was passed {card_names(sorted(missing), rules)}, and must still hold that."
        )
    single.redact(tables, rulebook(rules), view.seat)
    for seat in hidden:
        counts = Counter(chosen[seat])
        tables["hand"][0, seat] = sum(1 << card for card in counts)
        tables["twins"][0, seat] = sum(1 << card for card in counts if counts[card] > 1)
    single.invent_past(tables, rulebook(rules), view.seat, seed)
