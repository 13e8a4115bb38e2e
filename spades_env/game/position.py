"""Reading the public side of a table from Python."""

from spades_env.engine import single
from spades_env.engine.bits import members
from spades_env.engine.table import NO_BID, PHASES, PLAY, Tables, rulebook
from spades_env.rules import Rules

Play = tuple[int, int]
"""(seat, card)"""


class Position:
    """The public information of a game, which `Game`, `View` and `FinishedHand` all have."""

    __slots__ = ("_rules", "book", "tables")

    def __init__(self, rules: Rules, tables: Tables) -> None:
        self._rules = rules
        self.book = rulebook(rules)
        self.tables = tables

    @property
    def rules(self) -> Rules:
        """The `Rules` of the game."""
        return self._rules

    @property
    def phase(self) -> str:
        """One of `"draw"`, `"blind"`, `"bid"`, `"pass"` and `"play"`.

        It is `"scored"` for a finished hand, and `"over"` for the last hand of a finished game.
        """
        return PHASES[self.tables["phase"][0]]

    @property
    def turn(self) -> int | None:
        """The seat to act, or None if the hand or the game is over."""
        return self.tables["turn"].item() if self.tables["phase"].item() <= PLAY else None

    @property
    def dealer(self) -> int:
        """The seat that dealt this hand. The seat on its left bids and leads first."""
        return self.tables["dealer"].item()

    @property
    def hands_played(self) -> int:
        """How many hands of the game have been finished."""
        return self.tables["hands"].item()

    @property
    def bids(self) -> tuple[int | None, ...]:
        """Each seat's bid, or None before it has bid. 0 is nil, if the rules have nil."""
        return tuple(None if bid == NO_BID else bid for bid in self._row("bids", self._rules.players))

    @property
    def blind(self) -> tuple[int, ...]:
        """The seats that bid blind nil."""
        return tuple(members(self.tables["blind"].item()))

    @property
    def tricks(self) -> tuple[int, ...]:
        """How many tricks each seat has won in this hand."""
        return self._row("tricks", self._rules.players)

    @property
    def scores(self) -> tuple[int, ...]:
        """Each team's score. Seat `s` is on team `s % rules.teams`."""
        return self._row("scores", self._rules.teams)

    @property
    def bags(self) -> tuple[int, ...]:
        """Each team's bags, which count toward its next penalty."""
        return self._row("bags", self._rules.teams)

    @property
    def plays(self) -> tuple[Play, ...]:
        """The cards played in this hand, in order, as (seat, card) pairs."""
        n = self.tables["plays"].item()
        return tuple(zip(self._row("play_seats", n), self._row("play_cards", n), strict=True))

    @property
    def trick(self) -> tuple[Play, ...]:
        """The (seat, card) pairs of the trick in progress. Empty before its lead."""
        size = self.tables["trick_size"].item()
        return self.plays[-size:] if size else ()

    @property
    def last_trick(self) -> tuple[Play, ...]:
        """The (seat, card) pairs of this hand's latest complete trick, if it has one."""
        plays, players = self.plays, self._rules.players
        return plays[: len(plays) - len(plays) % players][-players:]

    @property
    def spades_broken(self) -> bool:
        """Whether spades may be led by a seat that holds other suits too."""
        return self.tables["broken"].item()

    @property
    def voids(self) -> tuple[tuple[int, ...], ...]:
        """For each seat, the suits that its plays have shown it lacks."""
        return tuple(tuple(members(suits)) for suits in self._row("voids", self._rules.players))

    def _row(self, field: str, length: int) -> tuple[int, ...]:
        return tuple(self.tables[field][0, :length].tolist())

    def _held(self, seat: int) -> tuple[int, ...]:
        cards = members(self.tables["hand"].item(seat))
        twins = self.tables["twins"].item(seat)
        return tuple(sorted(cards + members(twins)) if twins else cards)

    def _passed(self, seat: int) -> tuple[int, ...]:
        return tuple(self.tables["passed"][0, seat, : self.tables["passes"].item(seat)].tolist())

    def _legal_actions(self) -> tuple[int, ...]:
        first, choices = single.choices(self.tables, self.book)
        return tuple(members(choices << first))


class SeatPosition(Position):
    """The public information and one seat's own. `View` adds the methods that need a `Game`."""

    __slots__ = ("_seat",)
    _seat: int

    @property
    def seat(self) -> int:
        """The seat whose view this is."""
        return self._seat

    @property
    def team(self) -> int:
        """The team of this seat."""
        return self._seat % self._rules.teams

    @property
    def hand(self) -> tuple[int, ...]:
        """The seat's cards, in ascending order. Empty while it may still bid blind nil."""
        return self._held(self._seat)

    @property
    def legal_actions(self) -> tuple[int, ...]:
        """The actions that this seat may take, in ascending order. Empty when it isn't its turn."""
        return self._legal_actions() if self.turn == self._seat else ()

    @property
    def offered(self) -> int | None:
        """The top card of the stock while this seat decides whether to keep it, and otherwise None."""
        if self.phase != "draw" or self.turn != self._seat:
            return None
        return self.tables["deck"].item(2 * self.tables["draws"].item())

    @property
    def discards(self) -> tuple[int, ...]:
        """The cards that this seat discarded in the two-player draw."""
        return tuple(members(self.tables["discards"].item(self._seat))) if self._rules.has_draw else ()

    @property
    def passed(self) -> tuple[int, ...]:
        """The cards that this seat passed to its partner after a nil, in order."""
        return self._passed(self._seat)

    @property
    def received(self) -> tuple[int, ...]:
        """The cards that its partner passed to this seat, in order."""
        return self._passed((self._seat + self._rules.teams) % self._rules.players)
