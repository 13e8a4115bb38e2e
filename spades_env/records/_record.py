"""One saved game, and replaying it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from spades_env._setup import Deal, set_up
from spades_env.engine.table import PLAY
from spades_env.errors import InputError, whole_number
from spades_env.game import Game
from spades_env.hand import FinishedHand
from spades_env.rules import Rules


@dataclass(frozen=True)
class RecordedHand:
    """A hand as far as it was played."""

    dealer: int
    deal: Deal
    """As `Game` takes it."""
    actions: tuple[int, ...]
    scores: tuple[int, ...] | None
    """By team, after the hand; None if it isn't finished."""


@dataclass(frozen=True)
class Record:
    """A game, finished or not, with every deal and action. Get one from `Record.of` or `read_records`."""

    rules: Rules
    agents: tuple[str, ...]
    """Names, by seat. They are labels only: reading a record loads no agent."""
    hands: tuple[RecordedHand, ...]
    is_over: bool
    winner: int | None
    notes: Mapping[str, Any]
    """Any JSON values that the writer added, such as the seed."""
    _start: tuple[int, Sequence[int], Sequence[int]] = field(repr=False)
    """Hands played, scores and bags before the first hand here."""
    _keys: tuple[int, int] = field(repr=False)
    """The table's `deal_key` and `agent_key`, with which the game goes on as it would have."""

    @classmethod
    def of(
        cls, game: Game, agents: Sequence[str] | None = None, notes: Mapping[str, Any] | None = None
    ) -> Self:
        """The record of a game so far. `agents` names who sits in each seat."""
        rules, tables = game.rules, game._tables
        names = tuple(map(str, agents or (f"seat {seat}" for seat in range(rules.players))))
        if isinstance(agents, str) or len(names) != rules.players:
            raise InputError(f"agents needs {rules.players} names, one for each seat, not {agents!r:.80}.")
        hands = [RecordedHand(hand.dealer, hand.deal, hand.actions, hand.scores) for hand in game.history]
        if tables["phase"].item() <= PLAY:
            hand = FinishedHand(rules, tables)
            # `actions` ends with a place-holder for each seat that has yet to bid.
            actions = hand.actions[: -hand.bids.count(None) or None]
            hands.append(RecordedHand(hand.dealer, hand.deal, actions, None))
        start = (game.hands_played, game.scores, game.bags)
        if game.history:
            first = game.history[0]
            scores = tuple(score - points for score, points in zip(first.scores, first.points, strict=True))
            start = (first.hands_played - 1, scores, first.bags_before)
        keys = (tables["deal_key"].item(), tables["agent_key"].item())
        return cls(rules, names, tuple(hands), game.is_over, game.winner, dict(notes or {}), start, keys)

    def game(self, hand: int | None = None, step: int | None = None) -> Game:
        """The game after `step` actions of `hands[hand]`, ready to play on.

        With neither, the end of the record; `hand` alone is that hand's start; `step` alone is in the last.
        """
        last = len(self.hands) - 1
        if hand is not None:
            last, step = whole_number("hand", hand, 0, last), 0 if step is None else step
        if step is not None:
            step = whole_number("step", step, 0, len(self.hands[last].actions))
        game = self._opening()
        for index, played in enumerate(self.hands[: last + 1]):
            try:
                _replay(game, played, step if index == last else None)
            except InputError as error:
                raise InputError(f"Hand {index + 1}: {error}") from None
        return game

    def _opening(self) -> Game:
        hands_played, scores, bags = self._start
        game = Game(self.rules, 0, dealer=self.hands[0].dealer, scores=scores, bags=bags)
        game._tables["hands"] = hands_played
        game._tables["deal_key"], game._tables["agent_key"] = self._keys
        return game


def _replay(game: Game, hand: RecordedHand, steps: int | None) -> None:
    """Play a recorded hand's first `steps` actions, or all of them, checking it against the rules."""
    if game.is_over:
        raise InputError("The game was already over.")
    if hand.dealer != game.dealer:
        raise InputError(f"The dealer should be seat {game.dealer}, not {hand.dealer}. Is a hand missing?")
    set_up(game._tables, game.rules, hand.deal)
    before = game.hands_played
    for action in hand.actions[:steps]:
        if game.hands_played > before:
            raise InputError("There are more actions after the last trick.")
        game.step(action)
    scores = game.scores if game.hands_played > before else None
    if steps is None and scores != hand.scores:
        if scores is None:
            raise InputError("It has scores, but stops before its last trick.")
        raise InputError(f"Its play leaves the scores at {list(scores)}, not {list(hand.scores or ())}.")
