"""A hand that has been played and scored."""

from spades_env.cards import NIL
from spades_env.engine.bits import members
from spades_env.position import Position
from spades_env.scoring import HandScore, score_hand


class FinishedHand(Position):
    """A finished hand, with all cards open. `scores` and `bags` are those it left."""

    __slots__ = ()

    @property
    def points(self) -> tuple[int, ...]:
        """By team."""
        return self._row("points", self._rules.teams)

    @property
    def bags_before(self) -> tuple[int, ...]:
        return self._row("bags_before", self._rules.teams)

    @property
    def score(self) -> HandScore:
        """The parts that `points` is made of."""
        bids = self._row("bids", self._rules.players)
        return score_hand(self._rules, bids, self.tricks, self.bags_before, self.blind)

    @property
    def deal(self) -> tuple[tuple[int, ...], ...] | tuple[int, ...]:
        """The deal, as `Game` takes it."""
        deck, size = self._row("deck", len(self._rules.deck)), self._rules.hand_size
        if self._rules.players == 2:
            return deck
        return tuple(tuple(sorted(deck[start : start + size])) for start in range(0, len(deck), size))

    @property
    def actions(self) -> tuple[int, ...]:
        """Every action of the hand, in order."""
        rules, table = self._rules, self._tables[0]
        keep = blind_nil = NIL + rules.hand_size + 1
        look = blind_nil + 1
        order = [(self.dealer + 1 + place) % rules.players for place in range(rules.players)]
        actions = [keep + (int(table["discarded_top"]) >> turn & 1) for turn in range(table["draws"])]
        for seat in order:
            actions += [look] if seat in members(int(table["looked"])) else []
            actions.append(blind_nil if seat in self.blind else NIL + int(table["bids"][seat]))
        for seat in order:
            if seat in self.blind:
                actions += self._passed(seat) + self._passed((seat + rules.teams) % rules.players)
        return (*actions, *(card for _, card in self.plays))

    def __repr__(self) -> str:
        return f"<FinishedHand: bids {self.bids}, tricks {self.tricks}, points {self.points}>"
