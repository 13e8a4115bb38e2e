"""One saved game, and replaying it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from spades_env.cards import NIL
from spades_env.engine.table import NOBODY, OVER, PLAY, TABLE, Tables
from spades_env.errors import InputError, whole_number
from spades_env.finished_hand import actions_so_far
from spades_env.game import Game
from spades_env.position import Position
from spades_env.rules import Rules, RulesLike
from spades_env.setup import Deal, action_list, set_up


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
    """A game, finished or not, with every deal and action. See `of`, `from_hands` and `read_records`."""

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
        rules = game.rules
        names = tuple(map(str, agents or (f"seat {seat}" for seat in range(rules.players))))
        if isinstance(agents, str) or len(names) != rules.players:
            raise InputError(f"agents needs {rules.players} names, one for each seat, not {agents!r:.80}.")
        try:
            notes = json.loads(json.dumps(dict(notes or {}), allow_nan=False))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"notes must be a dict of JSON values: {error}.") from None
        hands = [*game.history, *([] if game.turn is None else [game])]
        tables = np.frombuffer(b"".join(hand._tables.tobytes() for hand in hands), TABLE)
        return cls._at(rules, tables, game._tables, names, notes)

    @classmethod
    def from_hands(
        cls,
        hands: Iterable[tuple[Deal, Sequence[int | str] | str]],
        rules: RulesLike = "standard",
        agents: Sequence[str] | None = None,
        notes: Mapping[str, Any] | None = None,
        *,
        dealer: int | None = None,
        scores: Sequence[int] | None = None,
        bags: Sequence[int] | None = None,
    ) -> Self:
        """The record of a game played elsewhere, from each hand's `(deal, actions)`, with scores worked out.

        Actions are numbers or names, as in `"3, nil, 4, 2, 2c kc ..."`. The first `dealer` is by default the
        last seat, so that seat 0 bids first. Only the last hand may be unfinished.
        """
        game = Game(rules, 0, scores=scores, bags=bags)
        set_up(game._tables, game.rules, dealer=game.rules.players - 1 if dealer is None else dealer)
        number = 0
        for number, hand in enumerate(hands, 1):
            try:
                _add_hand(game, hand, is_first=number == 1)
            except InputError as error:
                raise InputError(f"Hand {number}: {error}") from None
        if not number:
            raise InputError("A record needs at least one hand.")
        return cls.of(game, agents, notes)

    @classmethod
    def _at(
        cls, rules: Rules, hands: Tables, now: Tables, agents: tuple[str, ...], notes: Mapping[str, Any]
    ) -> Self:
        """From the table as each hand left it, and the game's (1,) table now."""
        first, teams = hands[0], slice(rules.teams)
        start = (first["hands"].item(), first["scores"][teams], first["bags"][teams])
        if first["phase"] > PLAY:
            start = (start[0] - 1, start[1] - first["points"][teams], first["bags_before"][teams])
        winner = now["winner"].item()
        return cls(
            rules,
            agents,
            _recorded_hands(rules, hands),
            now["phase"].item() == OVER,
            None if winner == NOBODY else winner,
            notes,
            (start[0], tuple(start[1].tolist()), tuple(start[2].tolist())),
            (now["deal_key"].item(), now["agent_key"].item()),
        )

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


def _recorded_hands(rules: Rules, tables: Tables) -> tuple[RecordedHand, ...]:
    """A field at a time for all the hands, which is what keeps recording cheap."""
    players, size = rules.players, rules.hand_size
    deals: list[Deal]
    if rules.has_draw:
        deals = list(map(tuple, tables["deck"][:, : len(rules.deck)].tolist()))
    else:
        seats = np.sort(tables["deck"][:, : players * size].reshape(-1, players, size))
        deals = [tuple(map(tuple, deal)) for deal in seats.tolist()]
    bidders = (tables["dealer"][:, None] + np.arange(1, players + 1)) % players
    bids = NIL + tables["bids"][np.arange(len(tables))[:, None], bidders]
    actions = np.hstack([bids, tables["play_cards"][:, : players * size]]).tolist()
    finished = tables["phase"] > PLAY
    # In these, there is more or less than a bid for each seat and then every card.
    unusual = tables["draws"] | tables["blind"] | tables["looked"] | tables["passes"].any(axis=1)
    for row in np.flatnonzero(~finished | (unusual > 0)):
        actions[row] = actions_so_far(Position(rules, tables[row : row + 1]))
    scores = tables["scores"][:, : rules.teams].tolist()
    results = [tuple(each) if done else None for each, done in zip(scores, finished, strict=True)]
    return tuple(map(RecordedHand, tables["dealer"].tolist(), deals, map(tuple, actions), results))


def _add_hand(game: Game, hand: Any, is_first: bool) -> None:
    if not isinstance(hand, tuple | list) or len(hand) != 2 or hand[0] is None:
        raise InputError(f"Give a deal and its actions, as a pair, not {hand!r:.60}.")
    if game.is_over:
        raise InputError("The game was already over.")
    if is_first:
        set_up(game._tables, game.rules, hand[0])
    elif game.turn is None:
        game._next_hand(hand[0])
    else:
        raise InputError("The hand before it stops before its last trick.")
    for action in action_list(game.rules, "actions", hand[1]):
        if game.turn is None:
            raise InputError("There are more actions after the last trick.")
        game._apply(action)


def _replay(game: Game, hand: RecordedHand, steps: int | None) -> None:
    """Play a recorded hand's first `steps` actions, or all of them, checking it against the rules."""
    if game.is_over:
        raise InputError("The game was already over.")
    if hand.dealer != game.dealer:
        raise InputError(f"The dealer should be seat {game.dealer}, not {hand.dealer}. Is a hand missing?")
    set_up(game._tables, game.rules, hand.deal)
    before = len(game.history)
    for action in hand.actions[:steps]:
        if len(game.history) > before:
            raise InputError("There are more actions after the last trick.")
        game.step(action)
    scores = game.scores if len(game.history) > before else None
    if steps is None and scores != hand.scores:
        if scores is None:
            raise InputError("It has scores, but stops before its last trick.")
        raise InputError(f"Its play leaves the scores at {list(scores)}, not {list(hand.scores or ())}.")
