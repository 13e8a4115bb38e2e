"""How episodes start, end and are rewarded. Every environment keeps its tables in an `Episodes`."""

import copy
import inspect
import itertools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from spades_env.actions import action_number
from spades_env.encodings import as_encoding
from spades_env.encodings.base import as_dtype
from spades_env.encodings.builtin import Flat, State
from spades_env.encodings.custom import Custom, as_numbers
from spades_env.engine.direct import OwnsArrays, direct
from spades_env.engine.rng import as_seed
from spades_env.engine.table import NEVER, TABLE, Ints, Tables, copy_tables, new_tables, rulebook
from spades_env.engine.waiting import stand_in
from spades_env.envs import _kernels
from spades_env.envs._threads import MAX_THREADS, Threads
from spades_env.errors import IllegalAction, InputError, choose, unknown, whole_number
from spades_env.game.position import FinishedHand
from spades_env.game.setup import set_up
from spades_env.game.state import Game, View
from spades_env.rules import Rules, RulesLike, as_rules

MAX_TABLES = 2**22
Reward: TypeAlias = str | Callable[[FinishedHand], Sequence[float]] | None
Standing: TypeAlias = Sequence[int] | str | None
Options: TypeAlias = Mapping[str, Any] | None

NO_ROWS = np.zeros(0, np.int64)

_REWARDS = ("chance", "win", "margin", "points")
_OPTIONS = ("deal", "dealer", "scores", "bags", "game")
_POINTS_PER_TRICK = 8  # about what a team makes, with its sets and bags; half that if bids are forced
_GOLDEN = (5**0.5 - 1) / 2  # its multiples, modulo 1, are evenly spread however many are taken
_TABLE_BYTES = np.dtype(f"V{TABLE.itemsize}")


def hand_limit(rules: Rules, truncate_after: int | str | None = "auto") -> int:
    """Return the number of hands after which a game is cut off.

    `"auto"` allows twice the hands that a team usually needs to reach the target, and ten more. Rules with
    `max_hands` end by themselves, and are left to. None gives a number that no game reaches.
    """
    if truncate_after is None:
        return NEVER
    if not isinstance(truncate_after, str):
        return whole_number("truncate_after", truncate_after, 1, NEVER)
    choose("truncate_after", truncate_after, ("auto",))
    pace = _POINTS_PER_TRICK * rules.hand_size / (1 if rules.bidding == "free" else 2)
    usual = math.ceil(rules.target * rules.teams / pace)
    return rules.max_hands or 2 * usual + 10


def check_settings(given: Mapping[str, Any], *consumers: type, but: Sequence[str] = ()) -> None:
    """Raise `InputError` for a setting that neither `Episodes` nor any of the `consumers` takes.

    The names in `but` are refused too.
    """
    known = {
        name: None
        for consumer in (Episodes, *consumers)
        for name, parameter in inspect.signature(consumer).parameters.items()
        if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.VAR_KEYWORD) and name not in but
    }
    for name in given.keys() - known:
        if name in Rules.model_fields:
            raise InputError(f"{name} is one of the rules: write rules=Rules({name}={given[name]!r:.40}).")
        raise unknown("environment setting", name, known)


class Episodes(OwnsArrays):
    """N tables, and the settings that all environments share, which `spades_env.env` describes."""

    def __init__(
        self,
        size: int,
        threads: int,
        /,
        rules: RulesLike,
        seed: int | None = None,
        first_table: int = 0,
        *,
        episode: str = "game",
        reward: Reward = None,
        encoding: Any = "flat",
        dtype: DTypeLike = "float32",
        illegal_action: str = "raise",
        truncate_after: int | str | None = "auto",
        scores: Standing = None,
        bags: Standing = None,
    ) -> None:
        self.rules = as_rules(rules)
        self.book = rulebook(self.rules)
        self.encoding = as_encoding(encoding, self.rules)
        self.state_encoding = State(self.rules)
        self.dtype = as_dtype(dtype)
        self.rows = np.arange(whole_number("num_envs", size, 1, MAX_TABLES))
        self.tables = new_tables(0)
        self.statuses = np.zeros(len(self.rows), _kernels.STATUS)
        self.statuses["episode"] = -1
        self.game: Game | None = None
        """With a single table, a `Game` that shares its memory."""
        self.replaces = choose("illegal_action", illegal_action, ("raise", "random")) == "random"
        self._warned = False

        self.plans = np.zeros(1, _kernels.PLAN)
        plan = self.plans[0]
        plan["seed"] = as_seed(seed)
        plan["first_table"] = whole_number("first_table", first_table, 0, 2**61)
        plan["one_hand"] = choose("episode", episode, ("game", "hand")) == "hand"
        plan["truncate_after"] = hand_limit(self.rules, truncate_after)
        self._reward_function = reward if callable(reward) else None
        self.calls_user = callable(reward) or isinstance(self.encoding, Custom)
        """Whether the reward or the encoding is a user's Python code."""
        # A user's functions needn't be thread-safe, and would hold the GIL for most of a step anyway.
        threads = whole_number("threads", threads, 1, MAX_THREADS)
        self.threads = Threads(1 if self.calls_user else threads, len(self.rows))
        self.plays_and_observes = isinstance(self.encoding, Flat)
        """Whether `play_and_observe` can write this encoding."""
        if reward is None:
            reward = "margin" if plan["one_hand"] else "chance"
        plan["reward"] = (
            _kernels.CUSTOM if callable(reward) else _REWARDS.index(choose("reward", reward, _REWARDS))
        )
        for name, standing in (("scores", scores), ("bags", bags)):
            if isinstance(standing, str):
                plan[f"random_{name}"] = choose(name, standing, ("random",)) == "random"
            elif standing is not None:
                given: dict[str, Any] = {name: standing}
                plan[name][: self.rules.teams] = getattr(Game(self.rules, 0, **given), name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.game is not None:
            self.game.tables = self.tables

    @property
    def running(self) -> NDArray[np.bool_]:
        """(N,) flags for the tables whose episodes go on."""
        return self.statuses["outcome"] == _kernels.RUNNING

    def renewed(self, seed: int | None, options: Options) -> Self:
        """Return a copy with a new episode at every table, so that a failed reset changes nothing."""
        chosen = self._checked(options)
        fresh = copy.copy(self)
        fresh.tables, fresh.game = new_tables(len(self.rows)), None
        fresh.statuses, fresh.plans = self.statuses.copy(), self.plans.copy()
        if seed is not None:
            fresh.plans["seed"], fresh.statuses["episode"] = as_seed(seed), -1
        fresh.statuses["skips"] = 0
        fresh.start(self.rows)
        games = chosen.pop("game", [])
        for row, game in enumerate(games):
            place = slice(None) if len(games) == 1 else slice(row, row + 1)
            fresh.tables[place], fresh.statuses["first_hand"][place] = game.tables, game.hands_played
        for row in range(len(self.rows) if chosen else 0):
            set_up(fresh.tables[row : row + 1], self.rules, **chosen)
        if options:
            fresh.note_turns(self.rows)
        if len(self.rows) == 1:
            fresh.game = Game.from_tables(self.rules, fresh.tables, games[0].history if games else ())
        return fresh

    def start_next(self) -> None:
        """A faster `renewed(None, None)` for a single table, in place. The last `game` stays as it is."""
        self.tables = new_tables(1)
        direct(_kernels.start)(self.tables, self.book, self.statuses, self.plans, self.rows)
        self.game = Game.from_tables(self.rules, self.tables)

    def _checked(self, options: Options) -> dict[str, Any]:
        if not isinstance(options, Mapping | None):
            raise InputError(
                f"options must be a dict with any of {', '.join(_OPTIONS)}, not {options!r:.80}."
            )
        # PettingZoo's checkers reset with {"options": 1}, and expect it to be ignored.
        chosen = {key: value for key, value in (options or {}).items() if key != "options"}
        for key in chosen.keys() - _OPTIONS:
            raise unknown("reset option", key, _OPTIONS)
        chosen = {key: value for key, value in chosen.items() if value is not None}
        if "game" in chosen:
            if len(chosen) > 1:
                raise InputError(
                    "The option 'game' sets the whole position, so it can't be given with others."
                )
            chosen["game"] = self._games(chosen["game"])
        return chosen

    def _games(self, given: Any) -> list[Game]:
        """One game for all the tables, or one for each."""
        if isinstance(given, list | tuple) and len(given) != len(self.rows):
            raise InputError(
                f"Give one Game, or one for each of the {len(self.rows)} tables, not {len(given)}."
            )
        games = list(given) if isinstance(given, list | tuple) else [given]
        for row, game in enumerate(games):
            where = f"Table {row}: " if len(games) > 1 else ""
            if not isinstance(game, Game):
                raise InputError(f"{where}The option 'game' must be a Game, not {game!r:.80}.")
            if game.rules is not self.rules and game.rules != self.rules:
                raise InputError(
                    f"{where}The game's rules ({game.rules}) are not the environment's ({self.rules})."
                )
            if game.turn is None:
                raise InputError(f"{where}The game is finished, so no episode can start from it.")
        return games

    def stagger(self, seats: int) -> None:
        """Give each table a different number of forced cards for `skip_forced` to play.

        The numbers are spread over the decisions that a caller with this many `seats` has in a hand.
        """
        length = seats * (self.rules.hand_size * (1 + self.rules.has_draw) + 1)
        # A whole stride repeats exactly from table to table, so the processor can predict the branches.
        stride = next(each for each in itertools.count(int(_GOLDEN * length)) if math.gcd(each, length) == 1)
        self.statuses["skips"] = (self.rows + self.plans["first_table"]) % length * stride % length

    def start(self, rows: Ints) -> None:
        """Begin the next episode at `rows`, in place."""
        state = self.tables, self.book, self.statuses, self.plans
        self.threads.share(len(rows), lambda part: _kernels.start(*state, rows[part]))
        if self.game is not None:
            self.game.history = ()

    def legal_moves(self, actions: ArrayLike) -> tuple[Ints, list[int]]:
        """Check a caller's (N,) actions, and change no table.

        Returns:
            (N,) legal actions in the game's numbering, and the rows at which they replace illegal ones.
        """
        given = self._numbers(actions)
        moves = self.encoding.to_game_batch(self.tables, self.rows, np.ascontiguousarray(given, np.int64))
        replaced: list[int] = []
        row = -1
        while (row := direct(_kernels.next_illegal)(self.statuses, self.rows, moves, row + 1)) >= 0:
            if self.statuses["outcome"][row] == _kernels.RUNNING:
                moves = moves if replaced else moves.copy()  # it may be the caller's own array
                moves[row] = self.replacement(row, given.item(row))
                replaced.append(row)
        return moves, replaced

    def play(self, rows: Ints, moves: Ints) -> Ints:
        """Take legal actions of the game, and return the rows whose hands they end, for `end_hands`."""

        def play(part: slice) -> Ints:
            state, ended = (self.tables, self.book, self.statuses), np.empty_like(rows[part])
            return ended[: _kernels.play(*state, rows[part], moves[part], ended)]

        first, *others = self.threads.share(len(rows), play)
        return np.concatenate([first, *others]) if others else first

    def play_and_observe(self, rows: Ints, moves: Ints, *outputs: NDArray[Any]) -> Ints:
        """`play`, and in the same pass write the seats, observations and masks of hands that go on.

        `rows` must be all the tables. Or with no `moves`, any of them are only observed.
        """
        layout = self.encoding.layout.starts, self.encoding.scale
        inputs = self.tables, self.book, self.statuses, *layout, rows, moves
        if self.threads.count > 1 and len(moves):
            return self.threads.play_and_observe(inputs, outputs)
        ended = np.empty(len(rows), np.int64)
        return ended[: direct(_kernels.play_and_observe, self.dtype)(*inputs, ended, *outputs)]

    def skip_forced(self, rows: Ints, seats: Sequence[int]) -> tuple[Ints, Ints]:
        """Play the forced cards that `stagger` allows. Returns the rows that moved, and whose hands ended."""
        moved, ended = np.empty((2, len(rows)), np.int64)
        whose = sum(1 << seat for seat in seats), self.encoding.merges_runs
        counts = _kernels.skip_forced(self.tables, self.book, self.statuses, *whose, rows, moved, ended)
        return moved[: counts[0]], ended[: counts[1]]

    def note_turns(self, rows: Ints) -> None:
        """Update `statuses` after something else has changed `tables[rows]`."""
        _kernels.note_turns(self.tables, self.book, self.statuses, rows)

    def end_hands(self, rows: Ints, rewards: NDArray[Any]) -> NDArray[np.bool_]:
        """Add to (N, seats) `rewards`, and deal again. Returns whether each episode goes on."""
        if self.game is not None:
            self.game.history += (FinishedHand(self.rules, copy_tables(self.tables)),)
        for row in rows.tolist() if self._reward_function else ():
            rewards[row] += np.tile(self._own_reward(self.tables[row : row + 1]), self.rules.team_size)
        state = self.tables, self.book, self.statuses, self.plans
        self.threads.share(len(rows), lambda part: _kernels.end_hands(*state, rows[part], rewards))
        return self.statuses["outcome"][rows] == _kernels.RUNNING

    def _own_reward(self, table: Tables) -> NDArray[Any]:
        assert self._reward_function is not None
        answer = self._reward_function(FinishedHand(self.rules, copy_tables(table)))
        values = as_numbers(answer)
        if len(values) != self.rules.teams or not np.isfinite(values).all():
            raise InputError(
                f"A reward function must give {self.rules.teams} finite numbers, one for each team, "
                f"not {answer!r:.80}."
            )
        return values

    def finished(self, rows: Ints, *flags: NDArray[np.bool_]) -> tuple[Ints, Tables]:
        """Return the `rows` whose episodes are over, and copies of their tables.

        They are also marked in (N,) `flags` for terminated and truncated.
        """
        done = np.empty(len(rows), np.int64)
        done = done[: _kernels.list_done(self.statuses, rows, flags[0], flags[1], done)]
        return done, self.tables.view(_TABLE_BYTES)[done].view(TABLE)  # numpy copies records field by field

    def observe(self, seats: Ints, observations: NDArray[Any], masks: NDArray[np.int8]) -> None:
        """Write every table's seat to act, and that seat's observation and mask."""
        seats[:] = self.statuses["seat"]
        write = self.encoding.write
        self.threads.share(
            len(seats),
            lambda part: write(self.tables, self.rows[part], seats[part], observations[part], masks[part]),
        )

    def view(self, row: int) -> View:
        """Return the view of the seat to act."""
        return View(self.rules, self.tables[row : row + 1], self.tables["turn"].item(row))

    def refusal(self, row: int, action: Any) -> IllegalAction:
        """Build the error for an illegal action, given in the encoding's numbering."""
        error = self.encoding.refusal(self.view(row), action)
        return IllegalAction(f"Table {row}: {error}") if len(self.rows) > 1 else error

    def number(self, row: int, action: Any) -> int:
        """Return an action as an int, or raise `IllegalAction` if it is outside the action space."""
        try:
            number = action_number(action)
        except IllegalAction:
            number = -1
        if not 0 <= number < self.encoding.num_actions:
            raise self.refusal(row, action)
        return number

    def _numbers(self, actions: ArrayLike) -> NDArray[np.integer[Any]]:
        """Return (N,) actions as an integer array, or raise `IllegalAction` if they aren't integers."""
        try:
            given = np.asarray(actions)
        except ValueError:
            given = np.asarray(actions, object)
        if given.shape != self.rows.shape:
            raise IllegalAction(
                f"Give one action for each table: shape {self.rows.shape}, not {given.shape}."
            )
        if given.dtype.kind in "iu":
            return given
        # One bad action turns a whole array into floats, or text: blame that one.
        if given.dtype.kind == "f":
            fraction = int(np.argmax(given != np.floor(given)))
            self.number(fraction, given.item(fraction))
        return np.array([self.number(*each) for each in enumerate(np.asarray(actions, object))])

    def replacement(self, row: int, action: Any) -> int:
        """Return a random action of the game for an illegal one, or raise if the settings say so."""
        self.number(row, action)
        if not self.replaces:
            raise self.refusal(row, action)
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"{self.refusal(row, action)} A random legal action is played instead, now and from now on: "
                "use the action mask, or illegal_action='raise' to stop here.",
                stacklevel=2,
            )
        return stand_in(self.tables, self.book, row)

    def state(self, seats: ArrayLike) -> NDArray[Any]:
        """Return (N, S) full states, from the point of view of (N,) `seats`."""
        return self.state_encoding.encode_batch(self.tables, self.rows, seats, self.dtype)[0]
