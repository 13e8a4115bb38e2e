"""A hand that has been played and scored."""

from spades_env.cards import NIL
from spades_env.engine.bits import members
from spades_env.game.position import Position
from spades_env.game.scoring import HandScore, score_hand
from spades_env.pbn import format_deal


class FinishedHand(Position):
    """A hand that has been played and scored, with no card hidden.

    Get one from `Game.history`, or as the argument of a reward function. `scores` and `bags` are those after
    the hand.
    """

    __slots__ = ()

    @property
    def points(self) -> tuple[int, ...]:
        """The change in each team's score from this hand."""
        return self._row("points", self._rules.teams)

    @property
    def bags_before(self) -> tuple[int, ...]:
        """Each team's bags when the hand began."""
        return self._row("bags_before", self._rules.teams)

    @property
    def score(self) -> HandScore:
        """The `HandScore`, which splits `points` into contract, overtricks, nils and bag penalties."""
        bids = self._row("bids", self._rules.players)
        return score_hand(self._rules, bids, self.tricks, self.bags_before, self.blind)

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


def deal_of(position: Position) -> tuple[tuple[int, ...], ...] | tuple[int, ...]:
    """Return the current hand's deal, as `Game` takes it. The position must have no cards erased."""
    rules = position.rules
    deck, size = position._row("deck", len(rules.deck)), rules.hand_size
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
