"""Positions: a table as Python reads it, in public, from one seat, and once its hand is scored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from spades_env.cards import NIL
from spades_env.engine import single
from spades_env.engine.bits import members
from spades_env.engine.table import NO_BID, PHASES, PLAY, Tables, new_tables, rulebook
from spades_env.pbn import format_deal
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
        return tuple(None if bid == NO_BID else bid for bid in self.row("bids", self._rules.players))

    @property
    def blind(self) -> tuple[int, ...]:
        """The seats that bid blind nil."""
        return tuple(members(self.tables["blind"].item()))

    @property
    def tricks(self) -> tuple[int, ...]:
        """How many tricks each seat has won in this hand."""
        return self.row("tricks", self._rules.players)

    @property
    def scores(self) -> tuple[int, ...]:
        """Each team's score. Seat `s` is on team `s % rules.teams`."""
        return self.row("scores", self._rules.teams)

    @property
    def bags(self) -> tuple[int, ...]:
        """Each team's bags, which count toward its next penalty."""
        return self.row("bags", self._rules.teams)

    @property
    def plays(self) -> tuple[Play, ...]:
        """The cards played in this hand, in order, as (seat, card) pairs."""
        n = self.tables["plays"].item()
        return tuple(zip(self.row("play_seats", n), self.row("play_cards", n), strict=True))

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
        return tuple(tuple(members(suits)) for suits in self.row("voids", self._rules.players))

    def row(self, field: str, length: int) -> tuple[int, ...]:
        """Return the first `length` numbers of a field of the engine's table.

        :meta private:
        """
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


@dataclass(frozen=True)
class HandScore:
    """What a hand scores. Each field has a number for each team."""

    points: tuple[int, ...]
    """The change in score, which is the sum of the last four fields."""
    bags: tuple[int, ...]
    """The bags carried on to the next hand."""
    contract_points: tuple[int, ...]
    """The points won for making the contract, or lost for being set."""
    overtricks: tuple[int, ...]
    """The points for overtricks, at `Rules.overtrick_points` each."""
    nil_points: tuple[int, ...]
    """The points won or lost for nil bids."""
    bag_penalties: tuple[int, ...]
    """The points lost to bag penalties, as zero or a negative number."""


class FinishedHand(Position):
    """A hand that has been played and scored, with no card hidden.

    Get one from `Game.history`, or as the argument of a reward function. `scores` and `bags` are those after
    the hand.
    """

    __slots__ = ()

    @property
    def points(self) -> tuple[int, ...]:
        """The change in each team's score from this hand."""
        return self.row("points", self._rules.teams)

    @property
    def bags_before(self) -> tuple[int, ...]:
        """Each team's bags when the hand began."""
        return self.row("bags_before", self._rules.teams)

    @property
    def score(self) -> HandScore:
        """The `HandScore`, which splits `points` into contract, overtricks, nils and bag penalties."""
        bids = self.row("bids", self._rules.players)
        return itemised_score(self._rules, bids, self.tricks, self.bags_before, self.blind)

    @property
    def deal(self) -> tuple[tuple[int, ...], ...] | tuple[int, ...]:
        """Each seat's cards as dealt, or the stock of a two-player draw, as `Game(deal=...)` takes it."""
        return deal_of(self)

    @property
    def pbn(self) -> str:
        """The deal in Portable Bridge Notation, starting with North, who is seat 0."""
        return pbn_of(self)

    @property
    def actions(self) -> tuple[int, ...]:
        """Every action of the hand, in order."""
        return actions_so_far(self)

    def __repr__(self) -> str:
        return f"<FinishedHand: bids {self.bids}, tricks {self.tricks}, points {self.points}>"


def itemised_score(
    rules: Rules, bids: Sequence[int], tricks: Sequence[int], bags: Sequence[int], blind: Iterable[int]
) -> HandScore:
    """Score a hand in parts. Unlike `score_hand`, this takes its arguments to be valid."""
    tables = new_tables(1)
    tables["bids"][0, : rules.players] = bids
    tables["tricks"][0, : rules.players] = tricks
    tables["bags"][0, : rules.teams] = bags
    tables["blind"] = sum(1 << seat for seat in set(blind))
    parts = np.zeros((rules.teams, 3), np.int64)
    single.settle_in_parts(tables, rulebook(rules), parts)
    points = tables["points"][0, : rules.teams]
    columns = (points, tables["bags"][0, : rules.teams], *parts.T, points - parts.sum(axis=1))
    return HandScore(*(tuple(column.tolist()) for column in columns))


def deal_of(position: Position) -> tuple[tuple[int, ...], ...] | tuple[int, ...]:
    """Return the current hand's deal, as `Game` takes it. The position must have no cards erased."""
    rules = position.rules
    deck, size = position.row("deck", len(rules.deck)), rules.hand_size
    if rules.has_draw:
        return deck
    return tuple(tuple(sorted(deck[start : start + size])) for start in range(0, rules.cards_dealt, size))


def pbn_of(position: Position) -> str:
    """Return `deal_of(position)` in Portable Bridge Notation."""
    return format_deal(deal_of(position), position.rules)  # type: ignore[arg-type]


def actions_so_far(position: Position) -> tuple[int, ...]:
    """Return the current hand's actions in order. The position must have no cards erased."""
    rules, table, bids, blind = position.rules, position.tables[0], position.bids, position.blind
    keep = blind_nil = NIL + rules.hand_size + 1
    look = blind_nil + 1
    order = [(position.dealer + 1 + place) % rules.players for place in range(rules.players)]
    actions = [keep + (int(table["discarded_top"]) >> turn & 1) for turn in range(table["draws"])]
    for seat in order:
        actions += [look] if seat in members(int(table["looked"])) else []
        if (bid := bids[seat]) is not None:
            actions.append(blind_nil if seat in blind else NIL + bid)
    for seat in order:
        partner = (seat + rules.teams) % rules.players
        if bids[seat] == 0 and partner not in blind:
            actions += position._passed(seat) + position._passed(partner)
    return (*actions, *(card for _, card in position.plays))
