"""Reading the public side of a table from Python."""

from spades_env.engine import single
from spades_env.engine.bits import members
from spades_env.engine.table import NO_BID, PHASES, PLAY, Tables, rulebook
from spades_env.rules import Rules

Play = tuple[int, int]
"""(seat, card)"""


class Position:
    """What everyone at the table can see."""

    __slots__ = ("_book", "_rules", "_tables")

    def __init__(self, rules: Rules, tables: Tables) -> None:
        self._rules = rules
        self._book = rulebook(rules)
        self._tables = tables

    @property
    def rules(self) -> Rules:
        return self._rules

    @property
    def phase(self) -> str:
        """`draw`, `blind`, `bid`, `pass` or `play`; `scored` for a finished hand, `over` for a game."""
        return PHASES[self._tables["phase"][0]]

    @property
    def turn(self) -> int | None:
        """The seat to act; None when nobody is."""
        return self._tables["turn"].item() if self._tables["phase"].item() <= PLAY else None

    @property
    def dealer(self) -> int:
        return self._tables["dealer"].item()

    @property
    def hands_played(self) -> int:
        return self._tables["hands"].item()

    @property
    def bids(self) -> tuple[int | None, ...]:
        """By seat: None before the seat has bid. 0 is nil, if the rules have it."""
        return tuple(None if bid == NO_BID else bid for bid in self._row("bids", self._rules.players))

    @property
    def blind(self) -> tuple[int, ...]:
        """The seats whose nil is blind."""
        return tuple(members(self._tables["blind"].item()))

    @property
    def tricks(self) -> tuple[int, ...]:
        """By seat, in this hand."""
        return self._row("tricks", self._rules.players)

    @property
    def scores(self) -> tuple[int, ...]:
        """By team."""
        return self._row("scores", self._rules.teams)

    @property
    def bags(self) -> tuple[int, ...]:
        """By team."""
        return self._row("bags", self._rules.teams)

    @property
    def plays(self) -> tuple[Play, ...]:
        """(seat, card) in order, in this hand."""
        n = self._tables["plays"].item()
        return tuple(zip(self._row("play_seats", n), self._row("play_cards", n), strict=True))

    @property
    def trick(self) -> tuple[Play, ...]:
        """The plays of the trick in progress."""
        size = self._tables["trick_size"].item()
        return self.plays[-size:] if size else ()

    @property
    def last_trick(self) -> tuple[Play, ...]:
        """The plays of the latest trick finished in this hand."""
        plays, players = self.plays, self._rules.players
        return plays[: len(plays) - len(plays) % players][-players:]

    @property
    def spades_broken(self) -> bool:
        return self._tables["broken"].item()

    @property
    def voids(self) -> tuple[tuple[int, ...], ...]:
        """By seat: the suits that its plays have shown it lacks."""
        return tuple(tuple(members(suits)) for suits in self._row("voids", self._rules.players))

    def _row(self, field: str, length: int) -> tuple[int, ...]:
        return tuple(self._tables[field][0, :length].tolist())

    def _held(self, seat: int) -> tuple[int, ...]:
        cards = members(self._tables["hand"].item(seat))
        twins = self._tables["twins"].item(seat)
        return tuple(sorted(cards + members(twins)) if twins else cards)

    def _passed(self, seat: int) -> tuple[int, ...]:
        return tuple(self._tables["passed"][0, seat, : self._tables["passes"].item(seat)].tolist())

    def _legal_actions(self) -> tuple[int, ...]:
        first, choices = single.choices(self._tables, self._book)
        return tuple(members(choices << first))


class SeatPosition(Position):
    """What one seat can see. `View` adds what takes a whole game to work out."""

    __slots__ = ("_seat",)
    _seat: int

    @property
    def seat(self) -> int:
        return self._seat

    @property
    def team(self) -> int:
        return self._seat % self._rules.teams

    @property
    def hand(self) -> tuple[int, ...]:
        """The seat's cards, in order. Empty while it may still bid blind nil."""
        return self._held(self._seat)

    @property
    def legal_actions(self) -> tuple[int, ...]:
        """In order. Empty when it isn't this seat's turn."""
        return self._legal_actions() if self.turn == self._seat else ()

    @property
    def offered(self) -> int | None:
        """The top card of the stock, while this seat decides whether to keep it."""
        if self.phase != "draw" or self.turn != self._seat:
            return None
        return self._tables["deck"].item(2 * self._tables["draws"].item())

    @property
    def discards(self) -> tuple[int, ...]:
        """The cards that this seat threw away in the two-player draw."""
        return tuple(members(self._tables["discards"].item(self._seat))) if self._rules.has_draw else ()

    @property
    def passed(self) -> tuple[int, ...]:
        """The cards that this seat gave its partner after a nil."""
        return self._passed(self._seat)

    @property
    def received(self) -> tuple[int, ...]:
        """The cards that its partner gave this seat."""
        return self._passed((self._seat + self._rules.teams) % self._rules.players)
