"""Many whole games as one array, for searches."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spades_env.engine import waiting
from spades_env.engine.deal import next_hand
from spades_env.engine.jit import kernel
from spades_env.engine.memory import fetch_ahead
from spades_env.engine.odds import win_chance
from spades_env.engine.rng import as_seed, derive
from spades_env.engine.score import charged_margin
from spades_env.engine.table import PLAY, SCORED, TABLE, Ints, Rulebooks, Tables, join_tables, rulebook
from spades_env.errors import IllegalAction, InputError, whole_number
from spades_env.game.position import FinishedHand
from spades_env.game.state import Game
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, adapt, check_agent, is_agent
from spades_env.seats.answers import NO_ACTION
from spades_env.seats.driver import Driver
from spades_env.seats.seating import new_loader
from spades_env.seats.sitting import new_games
from spades_env.seats.turns import Turns

Floats = NDArray[np.float64]


class Games:
    """N whole games under the same rules, to copy, step and play out together.

    A game waits at the end of its hand, until `next_hand`. Like a `Game`, this holds every card, so an agent
    gets its own from `spades_agents.sample_games`. A call that raises changes no game.

    `games[rows]` is a copy of some of them, and `games[rows] = others` overwrites some. `rows` is a number
    from 0, a list of them with any repeats, a slice or a boolean mask.

    Example:
        >>> game = Game(seed=1)
        >>> tried = Games.of([game])[[0, 0, 0]]
        >>> tried.step(game.legal_actions[1:4])
        >>> tried.play_out("heuristic")
        >>> tried.margins.shape
        (3, 2)
    """

    __slots__ = {"rules": "The `Rules` of all the games.", "tables": None}

    def __init__(self, rules: Rules, tables: Tables) -> None:
        """Wrap contiguous tables of the engine without copying them. Users call `Games.of`."""
        if not (isinstance(rules, Rules) and isinstance(tables, np.ndarray) and tables.dtype == TABLE):
            raise InputError("Make Games with Games.of([game, ...]), or with spades_agents.sample_games.")
        self.rules, self.tables = rules, tables

    @classmethod
    def of(cls, games: "Iterable[Game | Games] | Game | Games") -> Self:
        """Copy games into one array, in order. Each may be a `Game`, or `Games` to concatenate."""
        given: Any = [games] if isinstance(games, Game | Games) or not isinstance(games, Iterable) else games
        parts = list(given)
        if not parts:
            raise InputError("Games.of needs at least one game, to take the rules from.")
        for part in parts:
            if not isinstance(part, Game | Games):
                raise InputError(
                    f"Games.of takes whole games, not {part!r:.80}. For a view, use sample_games."
                )
            _check_same_rules(parts[0].rules, part.rules)
        return cls(parts[0].rules, join_tables(part.tables for part in parts))

    def __len__(self) -> int:
        return len(self.tables)

    def __getitem__(self, rows: Any) -> Self:
        rows = self._rows(rows)
        tables = np.empty(len(rows), TABLE)
        _gather(self.tables, rows, tables)
        return type(self)(self.rules, tables)

    def __setitem__(self, rows: Any, others: "Games | Game | Sequence[Game]") -> None:
        rows = self._rows(rows)
        source = others if isinstance(others, Games) and others is not self else Games.of(others)
        _check_same_rules(self.rules, source.rules)
        if len(source) not in (1, len(rows)):
            raise InputError(f"{len(rows):,} rows need as many games, or one for all, not {len(source):,}.")
        _scatter(source.tables, rows, self.tables)

    def __iter__(self) -> Iterator[Game]:
        return map(self.game, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.rules, self.tables.tobytes())

    def __repr__(self) -> str:
        return f"<Games: {len(self):,} of {self.rules}, {self.hand_over.sum():,} at the end of a hand>"

    def game(self, row: int) -> Game:
        """Return a copy of one, as a `Game`.

        If its hand is over, that hand is the game's whole `history`, and the next is dealt as usual.
        """
        row = whole_number("The row", row, 0, len(self) - 1)
        one = self[row]
        history = (FinishedHand(self.rules, self[row].tables),) if one.hand_over.item() else ()
        one.next_hand()
        return Game.from_tables(self.rules, one.tables, history)

    @property
    def seats(self) -> Ints:
        """(N,) the seat to act in each game, or -1 where the hand is over."""
        return np.where(self.hand_over, -1, self.tables["turn"].astype(np.int64))

    @property
    def hand_over(self) -> NDArray[np.bool_]:
        """(N,) whether each game's hand has been scored."""
        return self.tables["phase"] > PLAY

    @property
    def margins(self) -> Floats:
        """(N, teams) each team's points in the hand, less the mean of the others'. NaN until `hand_over`.

        Each bag is charged its share of a penalty, as in an episode of one hand.
        """
        margins = np.empty((len(self), self.rules.teams))
        _margins(self.tables, rulebook(self.rules), margins)
        return margins

    @property
    def win_chances(self) -> Floats:
        """(N, teams) each team's chance to win, estimated from the scores and bags, and exact at the end."""
        chances = np.empty((len(self), self.rules.teams))
        _win_chances(self.tables, rulebook(self.rules), chances)
        return chances

    def turns(self) -> Turns:
        """Return the N `Turns` of the seats to act. A game whose hand is over has no legal action."""
        everyone = np.arange(len(self))
        return Turns(self.rules, self.tables, everyone, new_games(len(self)), np.ones(len(self), bool))

    def step(self, actions: ArrayLike, where: Any = None) -> None:
        """Take an action in each game. One whose hand is over waits, whatever its action.

        Args:
            actions: In the game's numbering: one for each game, or one for each that `where` selects.
            where: The games to step, as a boolean mask or as rows. By default, all.

        Raises:
            IllegalAction: An action isn't legal. The message gives its row and the rule.
        """
        rows, given = self._rows(slice(None) if where is None else where), np.asarray(actions)
        if where is not None and len(rows) == len(self) and (np.diff(rows) < 0).any():
            raise InputError("where names every game out of order, so the actions could be meant either way.")
        if given.shape == (len(self),) != rows.shape:
            given = given[rows]
        if given.shape != rows.shape or (len(rows) and given.dtype.kind not in "iu"):
            raise IllegalAction(
                f"Give a whole number for each of the {len(rows):,} games, not {given.dtype} {given.shape}."
            )
        if where is not None and len(rows) and np.bincount(rows).max() > 1:
            raise InputError("where names a game twice. To try several actions, copy it with games[rows].")
        given = np.ascontiguousarray(given, np.int64)
        if not (is_playing := self.tables["phase"] <= PLAY).all():
            rows, given = rows[is_playing[rows]], given[is_playing[rows]]
        self._check_legal(rows, given)
        waiting.play_legal(self.tables, rulebook(self.rules), rows, given, np.empty_like(rows))

    def ask(self, agent: Agent | str) -> Ints:
        """Return the (N,) actions that any agent, or its name, would take. They are -1 where `hand_over`."""
        actions, rows = np.full(len(self), NO_ACTION), np.flatnonzero(~self.hand_over)
        with self._loaded([agent]) as (found,):
            if len(rows):
                actions[rows] = adapt(found).decide(self.rules, self.tables, rows)
        self._check_legal(rows, actions[rows])
        return actions

    def scores(self, agent: Agent | str) -> Floats:
        """Return an agent's (N, actions) log-probabilities or values, with -inf for illegal actions."""
        scores, rows = np.full((len(self), self.rules.num_actions), -np.inf), np.flatnonzero(~self.hand_over)
        with self._loaded([agent]) as (found,):
            if len(rows):
                scores[rows] = adapt(found).scores(self.rules, self.tables, rows)
        return scores

    def play_out(self, agent: "Agent | str | Sequence[Agent | str]", seed: int | None = None) -> None:
        """Play every game to the end of its hand.

        Args:
            agent: An agent or its name, for every seat; or a list, with one for each team or each seat.
                One with a memory starts with none.
            seed: Gives each game new randomness for agents. Without it, copies of a game are played alike.
        """
        lineup, rules = list(agent) if isinstance(agent, list | tuple) else [agent], self.rules
        if len(lineup) not in (1, rules.teams, rules.players):
            raise InputError(
                f"Give one agent, or one for each of {rules.teams} teams or {rules.players} seats, "
                f"not {len(lineup)}."
            )
        rows = np.flatnonzero(~self.hand_over)
        playing, driver, places = self[rows], Driver(rules, len(rows)), np.arange(len(rows))
        if seed is not None:
            _reseed(playing.tables, as_seed(seed))
        with self._loaded(lineup) as agents:
            for place, each in enumerate(agents):
                driver.seated[:, place :: len(agents)] = driver.enrol(each)[place :: len(agents)]
            driver.begin(places)
            driver.play(playing.tables, places, lambda scored: False)
        self[rows] = playing

    def next_hand(self) -> None:
        """Deal the next hand of each game whose hand is over, unless the game is too."""
        _next_hands(self.tables, rulebook(self.rules))

    def _rows(self, rows: Any) -> Ints:
        """Any way to select games, as checked row numbers."""
        if isinstance(rows, slice):
            return np.arange(*rows.indices(len(self)))
        try:
            given = np.atleast_1d(rows)
        except ValueError:
            given = np.zeros((0, 0))
        if given.dtype == bool and given.shape == (len(self),):
            return np.flatnonzero(given)
        if given.ndim != 1 or (len(given) and given.dtype.kind not in "iu"):
            raise InputError(
                f"Select games by their rows, a slice or a mask of {len(self):,} booleans, not {rows!r:.80}."
            )
        given = np.ascontiguousarray(given, np.int64)
        if len(given) and given.view(np.uint64).max() >= len(self):  # unsigned, a negative number is huge
            wrong = given[(given < 0) | (given >= len(self))][0]
            raise InputError(f"Row {wrong} is out of range: there are {len(self):,} games, from row 0.")
        return given

    def _check_legal(self, rows: Ints, actions: Ints) -> None:
        if (index := waiting.first_illegal(self.tables, rulebook(self.rules), rows, actions)) >= 0:
            try:
                self.game(rows.item(index)).step(actions.item(index))
            except IllegalAction as error:
                raise IllegalAction(f"In the game at row {rows[index]}: {error}") from None

    @contextmanager
    def _loaded(self, given: Sequence[Any]) -> Iterator[list[Agent]]:
        with ExitStack() as stack:
            agents = list(given)
            if not all(map(is_agent, agents)):
                agents = list(map(stack.enter_context(new_loader()).get, agents))
            for agent in agents:
                check_agent(agent, self.rules)
            yield agents


def _check_same_rules(first: Rules, other: Rules) -> None:
    if first is not other and first != other:
        raise InputError(f"All the games must have the same rules, and these have ({first}) and ({other}).")


def _unpickled(rules: Rules, tables: bytes) -> Games:
    return Games(rules, np.frombuffer(bytearray(tables), TABLE))


@kernel
def _gather(tables: Tables, rows: Ints, copies: Tables) -> None:
    for index in range(len(rows)):
        fetch_ahead(tables, rows, index)
        copies[index] = tables[rows[index]]


@kernel
def _scatter(source: Tables, rows: Ints, tables: Tables) -> None:
    for index in range(len(rows)):
        tables[rows[index]] = source[min(index, len(source) - 1)]


@kernel
def _margins(tables: Tables, books: Rulebooks, margins: Floats) -> None:
    for row in range(len(tables)):
        for team in range(books[0].teams):
            is_over = tables[row].phase > PLAY
            margins[row, team] = charged_margin(tables[row], books[0], team) if is_over else np.nan


@kernel
def _win_chances(tables: Tables, books: Rulebooks, chances: Floats) -> None:
    for row in range(len(tables)):
        for team in range(books[0].teams):
            chances[row, team] = win_chance(tables[row], books[0], team, 0)


@kernel
def _reseed(tables: Tables, seed: int) -> None:
    for row in range(len(tables)):
        tables[row].agent_key = derive(derive(seed, 0), row)


@kernel
def _next_hands(tables: Tables, books: Rulebooks) -> None:
    for row in range(len(tables)):
        if tables[row].phase == SCORED:
            next_hand(tables[row], books[0])
