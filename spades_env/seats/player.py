"""One agent at a batch of tables: calling it, keeping its memory for each seat, and blaming it for errors."""

import copy
import inspect
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

from spades_env.actions import action_number, refusal
from spades_env.engine import waiting
from spades_env.engine.jit import CompileError
from spades_env.engine.table import MAX_SEATS, Ints, Tables, rulebook
from spades_env.errors import WRONG_ANSWERS, IllegalAction, InputError
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats import awaiting
from spades_env.seats.agent import (
    Agent,
    first_defined,
    has_method,
    is_agent,
    is_async,
    unguarded_act_batch,
    way_to_ask,
)
from spades_env.seats.turns import Turns

NO_ACTION = -1
"""A placeholder for an answer that is no number, until a random action replaces it."""


class Conduct(NamedTuple):
    """How slow or unreliable agents are treated."""

    concurrency: int = 256
    """How many calls of an `async def act` are awaited at once."""
    time_limit: float | None = None
    """The most seconds that a move may take."""
    forgives: bool = False
    """Whether an illegal answer is replaced by a random action."""


class UnfitPlayer(InputError):
    """`fresh` returned something unusable. The message is a predicate, to follow the agent's name."""


class Culprit(NamedTuple):
    """Which agent an exception came from, and where."""

    agent: Agent
    row: int
    seat: int
    among: int = 1
    """How many decisions the failed call was asked for. `row` is the first of them."""


def culprit_of(error: BaseException) -> Culprit | None:
    """Return the agent and the table that `accuse` recorded on an exception, if any."""
    return getattr(error, "_spades_culprit", lambda: None)()


class _CulpritHolder:
    """Holds a culprit on an exception. It pickles as empty, because agents may not pickle."""

    def __init__(self, culprit: Culprit | None = None) -> None:
        self._culprit = culprit

    def __call__(self) -> Culprit | None:
        return self._culprit

    def __reduce__(self) -> tuple[Any, ...]:
        return _CulpritHolder, ()


def accuse(error: BaseException, culprit: Culprit) -> BaseException:
    """Record `culprit` on `error`, and return it unwrapped, so that callers can still catch its type."""
    vars(error)["_spades_culprit"] = _CulpritHolder(culprit)
    return error


class Player:
    """Calls one agent by whichever of `act`, `act_many` and `act_batch` it has, and keeps its memory.

    In every method, `games` is (N,) numbers that identify the game now at each table. See `new_games`.

    Attributes:
        listens: Whether the agent must be shown each scored hand.
        remembers: Whether its answers may depend on what it was asked earlier in the game.
    """

    def __init__(self, agent: Agent, rules: Rules, conduct: Conduct) -> None:
        self.agent: Any = agent
        self.rules, self.conduct = rules, conduct
        self._method = way_to_ask(agent)
        self.is_async = is_async(agent)
        self._has_fresh = has_method(agent, "fresh")
        self.listens = self._has_fresh or has_method(agent, "hand_ended")
        self.remembers = self.listens or self._method == "act_many"
        self._skips = _skips_forced(agent)
        self._asked = np.zeros((0, rules.players), np.int64)  # the game in which each seat was last asked
        self._instances: dict[
            tuple[int, int], tuple[int, Any]
        ] = {}  # by row and seat: a game, and its player

    def without_memory(self) -> Self:
        """Return a player for the same agent that has seen no game."""
        blank = copy.copy(self)
        blank._asked, blank._instances = self._asked[:0], {}
        return blank

    def has_played(self, games: Ints, rows: Ints) -> Any:
        """Return (n, seats) flags: whether it has acted for that seat in the game at each of `rows`."""
        return self._asked[rows] == games[rows, None]

    def answer(self, tables: Tables, rows: Ints, games: Ints) -> Ints:
        """Return the agent's (n,) actions at `tables[rows]`. They are not checked for legality."""
        if self.remembers and not len(self._asked):
            self._asked = np.full((len(games), self.rules.players), -1)
        if not self._skips:
            return self._answer(tables, rows, games)
        actions = np.empty(len(rows), np.int64)
        waiting.forced_actions(tables, rulebook(self.rules), rows, actions)
        if len(free := np.flatnonzero(actions < 0)):
            actions[free] = self._answer(tables, rows[free], games)
        return actions

    def tell(self, tables: Tables, row: int, seat: int, games: Ints) -> None:
        """Call `hand_ended` with a seat's view of the hand just scored."""
        with self._blaming(row, seat):
            if has_method(player := self._instance(row, seat, games), "hand_ended"):
                awaiting.resolved(player.hand_ended(self._view(tables, row, seat, games)))

    def _answer(self, tables: Tables, rows: Ints, games: Ints) -> Ints:
        if self._method == "act_batch" and not self.remembers:
            return self._call_act_batch(self.agent, tables, rows)
        seats = tables["turn"][rows]
        if self._method == "act_many" and not self._has_fresh:
            return self._call_act_many(self.agent, tables, rows, games)
        answers: list[Any] = []
        together: dict[int, tuple[Any, list[int]]] = {}  # `fresh` may give one object many seats
        try:
            for index, (row, seat) in enumerate(zip(rows.tolist(), seats.tolist(), strict=True)):
                try:
                    player = self._instance(row, seat, games)
                    if (way_to_ask(player) if self._has_fresh else self._method) == "act":
                        answers.append(self._call_act(player, self._view(tables, row, seat, games)))
                    else:
                        together.setdefault(id(player), (player, []))[1].append(index)
                        answers.append(NO_ACTION)
                except (Exception, SystemExit) as error:
                    accuse(error, Culprit(self.agent, row, seat))
                    raise
            for player, indexes in together.values():
                if way_to_ask(player) == "act_many":
                    theirs = self._call_act_many(player, tables, rows[indexes], games)
                else:
                    theirs = self._call_act_batch(player, tables, rows[indexes])
                for index, action in zip(indexes, theirs.tolist(), strict=True):
                    answers[index] = action
        except BaseException:
            awaiting.abandon(answers)
            raise
        if self.remembers:
            self._asked[rows, seats] = games[rows]
        return self._as_actions(self._awaited(answers, tables, rows), tables, rows)

    def _instance(self, row: int, seat: int, games: Ints) -> Any:
        """The object that plays a seat: the agent itself, or what its `fresh()` gave for this game."""
        if not self._has_fresh:
            return self.agent
        game, player = self._instances.get((row, seat), (None, None))
        if game != games.item(row):
            player = awaiting.resolved(self.agent.fresh())
            if not (is_agent(player) and hasattr(player, way_to_ask(player))):
                raise UnfitPlayer(
                    f"gave {player!r:.80} from fresh(), which must return a player with act(view)."
                )
            kind, method = type(player), self._method
            if isinstance(self.agent, kind) and getattr(kind, method, None) is not getattr(
                type(self.agent), method, None
            ):
                raise UnfitPlayer(
                    f"gave a {kind.__name__} from fresh(), so its own {method}() would never be asked. "
                    "Return type(self)() there."
                )
            self._instances[row, seat] = games.item(row), player
        return player

    def _view(self, tables: Tables, row: int, seat: int, games: Ints) -> View:
        return View(self.rules, tables[row : row + 1], seat, games.item(row) * MAX_SEATS + seat)

    def _call_act(self, player: Any, view: View) -> Any:
        if self._has_fresh and _skips_forced(player) and len(view.legal_actions) == 1:
            return view.legal_actions[0]
        try:
            return awaiting.within(self.conduct.time_limit, player.act, view)
        except WRONG_ANSWERS:
            if self.conduct.forgives:
                return NO_ACTION
            raise

    def _awaited(self, answers: list[Any], tables: Tables, rows: Ints) -> list[Any]:
        later = [i for i, each in enumerate(answers) if type(each) is not int and inspect.isawaitable(each)]
        if not later:
            return answers
        forgives = self.conduct.forgives
        for place, outcome in awaiting.outcomes([answers[i] for i in later], *self.conduct).items():
            if isinstance(outcome, BaseException) and not (forgives and isinstance(outcome, WRONG_ANSWERS)):
                raise accuse(outcome, self.culprit(tables, rows[later[place] :][:1]))
            answers[later[place]] = outcome
        return answers

    def _call_act_many(self, player: Any, tables: Tables, rows: Ints, games: Ints) -> Ints:
        seats, now = tables["turn"][rows], games[rows]
        turns = Turns(self.rules, tables, rows, now * MAX_SEATS + seats, self._asked[rows, seats] != now)
        self._asked[rows, seats] = now
        seconds = self.conduct.time_limit and self.conduct.time_limit * len(rows)
        with self._blaming(rows.item(0), seats.item(0), len(rows)):
            given = awaiting.resolved(awaiting.within(seconds, player.act_many, turns), seconds)
            answers = _one_for_each("act_many", given, len(rows))
        return self._as_actions(answers, tables, rows)

    def _call_act_batch(self, player: Any, tables: Tables, rows: Ints) -> Ints:
        try:
            given = unguarded_act_batch(player, self.rules, tables, rows)
            if type(given) is np.ndarray and given.dtype == np.int64 and given.shape == rows.shape:
                return np.ascontiguousarray(given)
            answers = _one_for_each("act_batch", given, len(rows))
        except (Exception, SystemExit) as error:
            # Find the table at fault, unless the agent didn't compile: that is slow, and no table's doing.
            if len(rows) > 1 and not isinstance(error, CompileError):
                for row in rows[:, None]:
                    self._call_act_batch(player, tables, row)
            accuse(error, self.culprit(tables, rows))
            raise
        whole = [int(each) if isinstance(each, float) and each.is_integer() else each for each in answers]
        return self._as_actions(whole, tables, rows)

    def _as_actions(self, answers: Any, tables: Tables, rows: Ints) -> Ints:
        if isinstance(answers, np.ndarray):
            return answers.astype(np.int64)
        actions = np.empty(len(rows), np.int64)
        for index, answer in enumerate(answers):
            try:
                actions[index] = action_number(answer)
            except (IllegalAction, OverflowError):
                if not self.conduct.forgives:
                    raise self.refusal(tables, rows.item(index), answer) from None
                actions[index] = NO_ACTION
        return actions

    def refusal(self, tables: Tables, row: int, answer: Any) -> BaseException:
        """Build the `IllegalAction` for this agent's `answer` at a table."""
        seat = tables["turn"].item(row)
        error = refusal(View(self.rules, tables[row : row + 1], seat), answer)
        return accuse(error, Culprit(self.agent, row, seat))

    def culprit(self, tables: Tables, rows: Ints) -> Culprit:
        """Return the `Culprit` for a failed call about `tables[rows]`."""
        return Culprit(self.agent, rows.item(0), tables["turn"].item(rows.item(0)), len(rows))

    @contextmanager
    def _blaming(self, row: int, seat: int, among: int = 1) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            accuse(error, Culprit(self.agent, row, seat, among))
            raise


def _skips_forced(agent: Any) -> bool:
    return first_defined(agent, "skip_forced") is not None and bool(agent.skip_forced)


def _one_for_each(method: str, given: Any, wanted: int) -> Any:
    """Check that `method` gave `wanted` answers. Returns an integer array, or else a list of them."""
    answers = given if isinstance(given, list | tuple) else np.asarray(given)
    if (shape := getattr(answers, "shape", None)) not in (None, (wanted,)) or len(answers) != wanted:
        found = f"{len(answers)}" if shape is None else f"shape {shape}" if shape else f"{given!r:.60}"
        raise IllegalAction(f"{method} must give {wanted} actions, one for each decision, not {found}.")
    return answers.tolist() if isinstance(answers, np.ndarray) and answers.dtype.kind not in "iu" else answers


def new_games(size: int) -> Ints:
    """Return (size,) ids for games. They start at random, so that no other batch or process has them."""
    return secrets.randbits(59) + np.arange(size)


def ask_afresh(agent: Agent, rules: Rules, tables: Tables, rows: Ints) -> Ints:
    """Return an agent's unchecked actions at `tables[rows]`, with no memory of their earlier turns."""
    return Player(agent, rules, Conduct()).answer(tables, rows, new_games(len(tables)))
