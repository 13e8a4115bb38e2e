"""One saved game, and replaying it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from spades_env.cards import NIL
from spades_env.engine.table import NOBODY, OVER, PLAY, Tables, join_tables
from spades_env.errors import InputError, whole_number
from spades_env.game.position import Position, actions_so_far
from spades_env.game.setup import Deal, action_list, set_up
from spades_env.game.state import Game
from spades_env.rules import Rules, RulesLike


@dataclass(frozen=True)
class RecordedHand:
    """One hand of a `Record`, as far as it was played."""

    dealer: int
    """The dealer's seat."""
    deal: Deal
    """Each seat's cards, or the stock of a two-player draw, as `Game(deal=...)` takes it."""
    actions: tuple[int, ...]
    """The hand's actions in order, in the game's numbering."""
    scores: tuple[int, ...] | None
    """Each team's score after the hand, or None if it isn't finished."""


@dataclass(frozen=True)
class Record:
    """A game, finished or not, with every deal and action, so that it replays exactly.

    Make one with `Record.of` or `Record.from_hands`, or get one from `read_records`.
    """

    rules: Rules
    """The `Rules` of the game."""
    agents: tuple[str, ...]
    """The name of each seat's player. They are only labels, and reading a record loads no agent."""
    hands: tuple[RecordedHand, ...]
    """The hands in order. Only the last may be unfinished."""
    is_over: bool
    """Whether the game has ended."""
    winner: int | None
    """The team that won, or None before the end and after a draw."""
    notes: Mapping[str, Any]
    """Any JSON values that the writer added, such as the seed."""
    start: tuple[int, Sequence[int], Sequence[int]] = field(repr=False)
    """Hands played, scores and bags before the first hand here."""
    random_keys: tuple[int, int] = field(repr=False)
    """The table's `deal_key` and `agent_key`, with which the game goes on as it would have."""

    @classmethod
    def of(
        cls, game: Game, agents: Sequence[str] | None = None, notes: Mapping[str, Any] | None = None
    ) -> Self:
        """Record a game as far as it has been played.

        Args:
            game: The game.
            agents: A name for each seat. By default, `seat 0`, `seat 1` and so on.
            notes: A dict of JSON values to keep with it.

        Returns:
            The record.
        """
        rules = game.rules
        names = tuple(map(str, agents or (f"seat {seat}" for seat in range(rules.players))))
        if isinstance(agents, str) or len(names) != rules.players:
            raise InputError(f"agents needs {rules.players} names, one for each seat, not {agents!r:.80}.")
        try:
            notes = json.loads(json.dumps(dict(notes or {}), allow_nan=False))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"notes must be a dict of JSON values: {error}.") from None
        hands = [*game.history, *([] if game.turn is None else [game])]
        tables = join_tables(hand.tables for hand in hands)
        return cls.from_tables(rules, tables, game.tables, names, notes)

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
        """Record a game that was played elsewhere. Its actions are checked and its scores are worked out.

        Args:
            hands: A `(deal, actions)` pair for each hand, of which only the last may be unfinished. The deal
                is as `Game` takes it. The actions are numbers or names, or one text such as
                `"3, nil, 4, 2, 2c kc"`.
            rules: A `Rules`, a dict of its fields, a preset name or the path of a TOML file.
            agents: A name for each seat.
            notes: A dict of JSON values to keep with it.
            dealer: The first dealer. By default the last seat, so that seat 0 bids first.
            scores: Each team's score at the start.
            bags: Each team's bags at the start.

        Returns:
            The record.

        Raises:
            InputError: A deal or an action is impossible. The message names the hand.
        """
        game = Game(rules, 0, scores=scores, bags=bags)
        set_up(game.tables, game.rules, dealer=game.rules.players - 1 if dealer is None else dealer)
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
    def from_tables(
        cls, rules: Rules, hands: Tables, now: Tables, agents: tuple[str, ...], notes: Mapping[str, Any]
    ) -> Self:
        """Record a game from the engine's table as each hand left it, and the game's (1,) table now.

        :meta private:
        """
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
        """Replay the record up to some point. With no arguments, that is its end.

        Args:
            hand: An index into `hands`. By default, the last.
            step: How many of that hand's actions to play. By default none if `hand` is given, and otherwise
                all.

        Returns:
            A new `Game` in that position, ready to play on.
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
        hands_played, scores, bags = self.start
        game = Game(self.rules, 0, dealer=self.hands[0].dealer, scores=scores, bags=bags)
        game.tables["hands"] = hands_played
        game.tables["deal_key"], game.tables["agent_key"] = self.random_keys
        return game


def _recorded_hands(rules: Rules, tables: Tables) -> tuple[RecordedHand, ...]:
    """Read the hands off their tables, one field at a time for all of them, to keep recording cheap."""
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
        set_up(game.tables, game.rules, hand[0])
    elif game.turn is None:
        game.next_hand(hand[0])
    else:
        raise InputError("The hand before it stops before its last trick.")
    for action in action_list(game.rules, "actions", hand[1]):
        if game.turn is None:
            raise InputError("There are more actions after the last trick.")
        game.step_in_hand(action)


def _replay(game: Game, hand: RecordedHand, steps: int | None) -> None:
    """Play a recorded hand's first `steps` actions, or all of them, checking it against the rules."""
    if game.is_over:
        raise InputError("The game was already over.")
    if hand.dealer != game.dealer:
        raise InputError(f"The dealer should be seat {game.dealer}, not {hand.dealer}. Is a hand missing?")
    set_up(game.tables, game.rules, hand.deal)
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
