"""Many tables, stepped together."""

import copy
import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spades_env.agent import Agent, check_agent, describe_agent
from spades_env.driver import Driver
from spades_env.encodings.base import checked_indices
from spades_env.encodings.builtin import Flat
from spades_env.engine import waiting
from spades_env.engine.direct import direct
from spades_env.engine.table import TABLE, Ints, Tables, copy_tables, new_tables
from spades_env.envs import _kernels, _stagger, _streaming
from spades_env.envs._episodes import Episodes, Options, check_settings
from spades_env.envs._workers import MAX_THREADS, Workers
from spades_env.errors import IllegalAction, InputError, choose, whole_number
from spades_env.game import Game
from spades_env.player import UnfitPlayer, accuse, culprit_of
from spades_env.rules import RulesLike
from spades_env.seating import Seating, Seats

_NO_ROWS = np.zeros(0, np.int64)
_NO_TABLES = new_tables(0)
_TABLE_BYTES = np.dtype(f"V{TABLE.itemsize}")
_WORTH_SHARING = 32_768  # with fewer tables, checking the actions takes less time than waking a thread
_DEALS_WORTH_SHARING = 2048
_BLOCK = 2048  # few enough tables to stay in the cache between playing and observing


class Timestep(NamedTuple):
    """What a batch of N tables shows after a reset or a step."""

    observation: NDArray[Any]
    """(N, D), for the seat to act."""
    action_mask: NDArray[Any]
    """(N, A) int8, for the seat to act."""
    seat: Ints
    """(N,): the seat to act."""
    rewards: NDArray[np.float32]
    """(N, seats): what each seat got during the step. See `credit_rewards`."""
    terminated: NDArray[np.bool_]
    """(N,): the step ended an episode."""
    truncated: NDArray[np.bool_]
    """(N,): the step cut one off."""
    illegal_action: NDArray[np.bool_]
    """(N,): the action was illegal, and a random one was played."""


class BatchEnv:
    """N tables at which the caller acts for every seat that `agents` doesn't fill.

    A table whose episode ends starts the next in the same step; with `autoreset="next_step"`, in the step
    after, whose action it ignores. `skip_forced` plays the caller's card when there is no choice.
    `stagger` makes `reset` spread the tables over the hand and the game, as learners need.
    `settings` are those of every environment: episode, reward, encoding, dtype, illegal_action,
    truncate_after, scores and bags.
    """

    def __init__(
        self,
        num_envs: int,
        rules: RulesLike = "standard",
        seed: int | None = None,
        *,
        threads: int = 1,
        first_table: int = 0,
        agents: Seats | None = None,
        skip_forced: bool = False,
        autoreset: str = "same_step",
        stagger: bool = False,
        **settings: Any,
    ) -> None:
        check_settings(settings, BatchEnv)
        for name, flag in ("skip_forced", skip_forced), ("stagger", stagger):
            if not isinstance(flag, bool):
                raise InputError(f"{name} must be True or False, not {flag!r:.80}.")
        self._staggers = stagger
        self._episodes = episodes = Episodes(num_envs, rules, seed, first_table, **settings)
        self.num_envs, self.rules, self.encoding = len(episodes.rows), episodes.rules, episodes.encoding
        self.state_layout = episodes.state_encoding.layout
        self._seating = Seating(self.rules, agents)
        self._driver = Driver(self.rules, self.num_envs)
        self._seating.join(self._driver)
        threads = whole_number("threads", threads, 1, MAX_THREADS)
        self._same_step = choose("autoreset", autoreset, ("same_step", "next_step")) == "same_step"
        skip = waiting.SKIP_ONE_RUN if self.encoding.merges_runs else waiting.SKIP_ONE_CARD
        self._skip = skip if skip_forced else waiting.ASK_ALWAYS
        # Playing and observing in one pass is 10 to 40% faster, if no one else moves in between.
        alone = self._same_step and not (self._driver.players or self._skip)
        self._in_one_pass = alone and isinstance(self.encoding, Flat)
        # A user's functions needn't be thread-safe, and would hold the GIL for most of a step anyway.
        threads = 1 if episodes.calls_user else threads
        self._workers = Workers(threads, self.num_envs, self.num_envs if self._in_one_pass else _BLOCK)
        n = self.num_envs
        self._shares_checks = n >= _WORTH_SHARING and not self._in_one_pass
        self._arrays: list[tuple[tuple[int, ...], np.dtype[Any]]] = [
            ((n, self.encoding.size), episodes.dtype),
            ((n, self.encoding.num_actions), np.dtype(np.int8)),
            ((n,), np.dtype(np.int64)),
            ((n, self.rules.players), np.dtype(np.float32)),
            *[((n,), np.dtype(bool))] * 3,
        ]
        self._checked: Timestep | None = None
        self._finished: list[Tables] = []
        self._draws = 0
        self._ready = False

    def reset(
        self, seed: int | None = None, options: Options = None, out: Timestep | None = None
    ) -> Timestep:
        """Start an episode at every table: the first of `seed`, or else each table's next."""
        out = self._buffers(out)
        # Worked out on a copy, so that an error leaves this batch as it was.
        fresh = copy.copy(self)
        fresh._episodes, fresh._driver = self._episodes.renewed(seed, options), self._driver.renewed()
        fresh._seat_agents(fresh._episodes.rows, out.rewards)
        if self._staggers and all((options or {}).get(name) is None for name in ("game", "deal")):
            fresh._stagger(out.rewards)
        if fresh._episodes.statuses["outcome"].any():
            raise InputError("From this position the episode ends before the caller has a decision to make.")
        _kernels.clear(0, self.num_envs, *out[3:])
        fresh._show(slice(None), out)
        self._episodes, self._driver, self._finished = fresh._episodes, fresh._driver, []
        self._draws = self._draws if seed is None else 0
        self._ready = True
        return out

    def step(self, actions: ArrayLike, out: Timestep | None = None) -> Timestep:
        """Take (N,) actions. The result is in new arrays, or in those of `out`."""
        episodes = self._running()
        out = self._buffers(out)
        moves, replaced = self._accept(episodes, actions)
        self._ready = False  # stays so if an agent or a user's function raises midway
        if self._in_one_pass and self._workers.count > 1:
            self._finished = self._step_together(moves, out)
        else:
            self._finished = self._workers.run(lambda part: self._step_part(part, moves, out))
        self._ready = True
        if replaced:
            out.illegal_action[replaced] = True
        return out

    def random_actions(self) -> Ints:
        """(N,) legal actions at random, which depend only on the seed, the table and the calls so far."""
        episodes, actions = self._running(), np.empty(self.num_envs, np.int64)
        arguments = episodes.statuses, episodes.plans, self._draws
        if self._shares_checks:
            self._workers.run(lambda part: _kernels.random_actions(*arguments, episodes.rows[part], actions))
        else:
            direct(_kernels.random_actions)(*arguments, episodes.rows, actions)
        self._draws += 1
        if self.encoding.merges_runs:
            return np.maximum(self.encoding.from_game_batch(episodes.tables, episodes.rows, actions), 0)
        return actions

    def actions_of(self, agent: Agent, rows: ArrayLike | None = None) -> Ints:
        """(N,): what an agent would do in the caller's place, in the encoding's numbering.

        With `rows`, only those tables are asked about, and the others get 0.
        """
        episodes, actions = self._running(), np.zeros(self.num_envs, np.int64)
        check_agent(agent, self.rules)
        rows = episodes.rows if rows is None else np.unique(checked_indices("rows", rows, self.num_envs))
        rows = rows[episodes.statuses["outcome"][rows] == _kernels.RUNNING]
        try:
            answers = self._driver.ask(agent, episodes.tables, rows)
        except (Exception, SystemExit) as error:
            self._name_culprit(error)
            raise
        actions[rows] = self.encoding.from_game_batch(episodes.tables, rows, answers)
        return actions

    def set_agents(self, agents: Seats) -> None:
        """Fill the same seats with other agents, from each table's next episode on."""
        seating = Seating(self.rules, agents)
        if seating.free != self._seating.free:
            raise InputError(
                f"The caller plays seats {self._seating.free}, which can't change to {seating.free}."
            )
        seating.join(self._driver)
        self._seating = seating

    def agents_at(self, seat: int) -> NDArray[Any]:
        """(N,) objects: the agent or team that was drawn for a seat at each table. None for the caller."""
        self._running()
        return self._driver.drawn[:, whole_number("seat", seat, 0, self.rules.players - 1)].copy()

    def state(self, seats: ArrayLike | None = None) -> NDArray[Any]:
        """(N, S): everything, hidden cards too, counting seats from seat 0 or from (N,) `seats`."""
        return self._running().state(seats)

    def game(self, row: int) -> Game:
        """A copy of one table's game, without its earlier hands."""
        row = whole_number("row", row, 0, self.num_envs - 1)
        return Game._at(self.rules, copy_tables(self._running().tables[row : row + 1]))

    def final_observations(self, seat: int | None = None) -> NDArray[Any]:
        """For the K episodes that the last step ended, in order: (K, seats, D), or (K, D) for one seat."""
        if seat is None:
            return np.stack([self.final_observations(each) for each in range(self.rules.players)], axis=1)
        tables = self._final_tables()
        seats = np.full(len(tables), whole_number("seat", seat, 0, self.rules.players - 1))
        return self.encoding.encode_batch(tables, np.arange(len(tables)), seats, self._episodes.dtype)[0]

    def final_games(self) -> list[Game]:
        """The last positions of those K episodes."""
        tables = self._final_tables()
        return [Game._at(self.rules, tables[row : row + 1]) for row in range(len(tables))]

    def close(self) -> None:
        self._workers.close()

    def _final_tables(self) -> Tables:
        return np.frombuffer(bytearray().join(part.view(np.uint8).data for part in self._finished), TABLE)

    def _running(self) -> Episodes:
        if not self._ready:
            raise InputError(
                "Call reset() first: no episode is running, or an error cut the last step short."
            )
        return self._episodes

    def _buffers(self, out: Timestep | None) -> Timestep:
        if out is None:
            return Timestep(*[np.empty(shape, dtype) for shape, dtype in self._arrays])
        if out is self._checked:
            return out
        if not isinstance(out, Timestep):
            raise InputError(f"out must be a Timestep, such as reset() returns, not {type(out).__name__}.")
        for name, array, (shape, dtype) in zip(out._fields, out, self._arrays, strict=True):
            dtypes = (dtype, np.dtype(bool)) if name == "action_mask" else (dtype,)
            fits = isinstance(array, np.ndarray) and array.shape == shape and array.dtype in dtypes
            if not (fits and np.asarray(array).flags.carray):
                raise InputError(f"out.{name} must be a writable, contiguous {dtype} array of shape {shape}.")
        self._checked = out
        return out

    def _accept(self, episodes: Episodes, actions: ArrayLike) -> tuple[Ints, list[int]]:
        """(N,) legal actions of the game, and the rows at which they stand in for illegal ones."""
        given = episodes.numbers(actions)
        moves = self.encoding.to_game_batch(
            episodes.tables, episodes.rows, np.ascontiguousarray(given, np.int64)
        )
        replaced: list[int] = []
        row = -1
        if self._shares_checks:
            faults = self._workers.run(
                lambda part: _kernels.next_illegal(episodes.statuses, episodes.rows[part], moves[part], 0)
            )
            if max(faults) < 0:
                return moves, replaced
        while (row := direct(_kernels.next_illegal)(episodes.statuses, episodes.rows, moves, row + 1)) >= 0:
            if episodes.statuses["outcome"][row] == _kernels.RUNNING:
                moves = moves if replaced else moves.copy()  # it may be the caller's own array
                moves[row] = episodes.stand_in(row, given.item(row))
                replaced.append(row)
        return moves, replaced

    def _step_part(self, part: slice, moves: Ints, out: Timestep) -> Tables:
        """Step a slice of the tables. Returns copies of those whose episode ended."""
        episodes = self._episodes
        rows, moves, resting = episodes.rows[part], moves[part], _NO_ROWS
        direct(_kernels.clear)(part.start, part.stop, *out[3:])
        if not self._same_step:
            running = episodes.statuses["outcome"][part] == _kernels.RUNNING
            rows, moves, resting = rows[running], moves[running], rows[~running]
        return self._go_on(part, rows, episodes.play(rows, moves, *self._shown(out)), resting, out)

    def _step_together(self, moves: Ints, out: Timestep) -> list[Tables]:
        """`_step_part` for all the tables, with the one pass shared among the threads."""
        _kernels.clear(0, self.num_envs, *out[3:])
        ended = self._workers.play_and_show(self._episodes, moves, *self._shown(out))

        def go_on(part: slice) -> Tables:
            own = ended[slice(*ended.searchsorted([part.start, part.stop]))]
            return self._go_on(part, self._episodes.rows[part], own, _NO_ROWS, out)

        if len(ended) >= _DEALS_WORTH_SHARING:
            return self._workers.run(go_on)
        return [go_on(slice(0, self.num_envs))] if len(ended) else []

    def _shown(self, out: Timestep) -> tuple[NDArray[Any], ...]:
        return (out.seat, out.observation, out.action_mask.view(np.int8)) if self._in_one_pass else ()

    def _go_on(self, part: slice, rows: Ints, ended: Ints, resting: Ints, out: Timestep) -> Tables:
        """The rest of a step, once the caller's moves at `rows` are played and some hands have `ended`."""
        episodes, shown = self._episodes, self._shown(out) if len(ended) else ()
        if self._in_one_pass and not len(ended):
            return _NO_TABLES
        hands_ended = self._let_agents_play(rows, ended, out.rewards)
        done, finished = _NO_ROWS, _NO_TABLES
        if hands_ended:
            done = np.empty(len(suspects := ended if shown else rows), np.int64)
            done = done[
                : _kernels.list_done(episodes.statuses, suspects, out.terminated, out.truncated, done)
            ]
            # As plain bytes: numpy would copy records field by field.
            finished = episodes.tables.view(_TABLE_BYTES)[done].view(TABLE)
        starting, resting = (done, _NO_ROWS) if self._same_step else (resting, done)
        if len(starting):
            episodes.start(starting)
            self._seat_agents(starting, out.rewards)
        if shown and len(ended) < len(rows):
            episodes.play(ended, _NO_ROWS, *shown)
            return finished
        if len(resting):
            episodes.statuses["seat"][resting] = self._seating.free[0]
        self._show(part, out)
        if len(resting):
            # The next action is ignored, but a policy can't sample from an empty mask.
            out.action_mask[resting] = np.arange(self.encoding.num_actions) == 0
        return finished

    def _seat_agents(self, rows: Ints, rewards: NDArray[Any]) -> None:
        """At episodes just begun: draw their agents, who play until the caller's first turn."""
        self._seating.draw(self._driver, self._episodes.tables, rows)
        self._let_agents_play(rows, _NO_ROWS, rewards)

    def _stagger(self, rewards: NDArray[Any]) -> None:
        def advance(rows: Ints, actions: Ints) -> None:
            self._let_agents_play(rows, self._episodes.play(rows, actions), rewards)

        def restart(rows: Ints) -> None:
            self._episodes.start(rows)
            self._seat_agents(rows, rewards)

        _stagger.stagger(self._episodes, advance, restart)

    def _let_agents_play(self, rows: Ints, ended: Ints, rewards: NDArray[Any]) -> bool:
        """Settle the hands that have `ended`, and play on until the caller's turn. True if any hand ended."""
        episodes, driver, lock = self._episodes, self._driver, self._workers.one_at_a_time
        settle, hands_ended = functools.partial(episodes.end_hands, rewards=rewards), len(ended) > 0
        try:
            if hands_ended:
                driver.end_hands(episodes.tables, ended, settle, lock)
            if driver.players or self._skip:
                hands_ended |= driver.play(episodes.tables, rows, settle, self._skip, lock)
                episodes.note_turns(rows)
        except (Exception, SystemExit) as error:
            self._name_culprit(error)
            raise
        return hands_ended

    def _name_culprit(self, error: BaseException) -> None:
        """Raise a message that names the agent and the position, or add them to the agent's own error."""
        if (culprit := culprit_of(error)) is None:
            return
        agent, hand = (
            f"The agent {describe_agent(culprit.agent)}",
            self._episodes.tables["hands"][culprit.row],
        )
        where = f"Where: table {culprit.row}, hand {hand + 1}, seat {culprit.seat}."
        if isinstance(error, IllegalAction):
            raise accuse(IllegalAction(f"{agent} broke the rules. {error} {where}"), culprit) from error
        if isinstance(error, SystemExit):
            raise accuse(InputError(f"{agent} called exit({error.code!r}). {where}"), culprit) from error
        if isinstance(error, UnfitPlayer):
            raise accuse(InputError(f"{agent} {error} {where}"), culprit) from error
        error.add_note(f"{agent} raised this. {where}")

    def _show(self, part: slice, out: Timestep) -> None:
        episodes, seats = self._episodes, out.seat[part]
        seats[:] = episodes.statuses["seat"][part]
        arrays = episodes.rows[part], seats, out.observation[part], out.action_mask[part].view(np.int8)
        if out.observation.nbytes < _streaming.WORTH_STREAMING:
            self.encoding._write(episodes.tables, *arrays)
        else:
            _streaming.write_streamed(self.encoding, episodes.tables, *arrays)
