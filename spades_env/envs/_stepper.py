"""How a `BatchEnv` resets and steps: the caller's actions, the agents' replies, autoreset, observations."""

import copy
import functools
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spades_env.encodings.builtin import Flat
from spades_env.engine import waiting
from spades_env.engine.direct import direct
from spades_env.engine.table import TABLE, Ints, Tables, new_tables
from spades_env.envs import _kernels, _stagger, _streaming
from spades_env.envs._episodes import Episodes, Options
from spades_env.envs._workers import Workers
from spades_env.envs.timestep import Timestep
from spades_env.errors import IllegalAction, InputError
from spades_env.seats.agent import Agent, describe_agent
from spades_env.seats.driver import Driver
from spades_env.seats.player import UnfitPlayer, accuse, culprit_of
from spades_env.seats.seating import Seating, Seats

_NO_ROWS = np.zeros(0, np.int64)
_NO_TABLES = new_tables(0)
_TABLE_BYTES = np.dtype(f"V{TABLE.itemsize}")
_MIN_TABLES_FOR_THREADED_CHECKS = 32_768  # with fewer, checking actions takes less time than waking a thread
_MIN_DEALS_FOR_THREADS = 2048
_BLOCK = 2048  # few enough tables to stay in the cache between playing and observing


class Stepper:
    """The tables of a `BatchEnv`, the agents seated at them, and the threads that step them."""

    def __init__(
        self, episodes: Episodes, agents: Seats | None, threads: int, same_step: bool, skip_forced: bool
    ) -> None:
        self.episodes, self._encoding, self._size = episodes, episodes.encoding, len(episodes.rows)
        self.driver = Driver(episodes.rules, self._size)
        self.seating = Seating(self.driver, agents)
        self._same_step = same_step
        skip = waiting.SKIP_ONE_RUN if self._encoding.merges_runs else waiting.SKIP_ONE_CARD
        self._skip = skip if skip_forced else waiting.ASK_ALWAYS
        # Playing and observing in one pass is 10 to 40% faster, if no one else moves in between.
        alone = same_step and not (self.driver.players or self._skip)
        self._in_one_pass = alone and isinstance(self._encoding, Flat)
        # A user's functions needn't be thread-safe, and would hold the GIL for most of a step anyway.
        threads = 1 if episodes.calls_user else threads
        self.workers = Workers(threads, self._size, self._size if self._in_one_pass else _BLOCK)
        self._checks_on_threads = self._size >= _MIN_TABLES_FOR_THREADED_CHECKS and not self._in_one_pass

    def renewed(self, seed: int | None, options: Options, stagger: bool, out: Timestep) -> Self:
        """Return a copy with a new episode at every table, observed in `out`. An error changes nothing."""
        fresh = copy.copy(self)
        fresh.episodes, fresh.driver = self.episodes.renewed(seed, options), self.driver.renewed()
        fresh.seating = self.seating.renewed(fresh.driver)
        fresh._seat_agents(fresh.episodes.rows, out.rewards)
        if stagger and all((options or {}).get(name) is None for name in ("game", "deal")):
            fresh._stagger(out.rewards)
        if fresh.episodes.statuses["outcome"].any():
            raise InputError("From this position the episode ends before the caller has a decision to make.")
        _kernels.clear(0, self._size, *out[3:])
        fresh._observe(slice(None), out)
        return fresh

    def legal_moves(self, actions: ArrayLike) -> tuple[Ints, list[int]]:
        """Check the caller's (N,) actions, and change no table.

        Returns:
            (N,) legal actions in the game's numbering, and the rows at which they replace illegal ones.
        """
        episodes = self.episodes
        given = episodes.numbers(actions)
        moves = self._encoding.to_game_batch(
            episodes.tables, episodes.rows, np.ascontiguousarray(given, np.int64)
        )
        replaced: list[int] = []
        row = -1
        if self._checks_on_threads:
            faults = self.workers.run(
                lambda part: _kernels.next_illegal(episodes.statuses, episodes.rows[part], moves[part], 0)
            )
            if max(faults) < 0:
                return moves, replaced
        while (row := direct(_kernels.next_illegal)(episodes.statuses, episodes.rows, moves, row + 1)) >= 0:
            if episodes.statuses["outcome"][row] == _kernels.RUNNING:
                moves = moves if replaced else moves.copy()  # it may be the caller's own array
                moves[row] = episodes.replacement(row, given.item(row))
                replaced.append(row)
        return moves, replaced

    def step(self, moves: Ints, out: Timestep) -> list[Tables]:
        """Play (N,) `legal_moves` and fill `out`. Return copies of the tables whose episodes ended."""
        if self._in_one_pass and self.workers.count > 1:
            return self._step_on_threads(moves, out)
        return self.workers.run(lambda part: self._step_part(part, moves, out))

    def random_moves(self, call: int) -> Ints:
        """Return (N,) random legal actions in the game's numbering. `call` counts the calls so far."""
        episodes, moves = self.episodes, np.empty(self._size, np.int64)
        arguments = episodes.statuses, episodes.plans, call
        if self._checks_on_threads:
            self.workers.run(lambda part: _kernels.random_actions(*arguments, episodes.rows[part], moves))
        else:
            direct(_kernels.random_actions)(*arguments, episodes.rows, moves)
        return moves

    def ask(self, agent: Agent, rows: Ints) -> Ints:
        """Return an agent's actions at `rows` in the game's numbering, without playing them."""
        try:
            return self.driver.ask(agent, self.episodes.tables, rows)
        except (Exception, SystemExit) as error:
            _name_culprit(error, self.episodes.tables)
            raise

    def _step_part(self, part: slice, moves: Ints, out: Timestep) -> Tables:
        episodes = self.episodes
        rows, moves, idle = episodes.rows[part], moves[part], _NO_ROWS
        direct(_kernels.clear)(part.start, part.stop, *out[3:])
        if not self._same_step:
            running = episodes.statuses["outcome"][part] == _kernels.RUNNING
            rows, moves, idle = rows[running], moves[running], rows[~running]
        ended = episodes.play(rows, moves, *self._one_pass_outputs(out))
        return self._finish_step(part, rows, ended, idle, out)

    def _step_on_threads(self, moves: Ints, out: Timestep) -> list[Tables]:
        """`_step_part` for all the tables, with the one pass shared among the threads."""
        _kernels.clear(0, self._size, *out[3:])
        ended = self.workers.play_and_observe(self.episodes, moves, *self._one_pass_outputs(out))

        def finish(part: slice) -> Tables:
            own = ended[slice(*ended.searchsorted([part.start, part.stop]))]
            return self._finish_step(part, self.episodes.rows[part], own, _NO_ROWS, out)

        if len(ended) >= _MIN_DEALS_FOR_THREADS:
            return self.workers.run(finish)
        return [finish(slice(0, self._size))] if len(ended) else []

    def _one_pass_outputs(self, out: Timestep) -> tuple[NDArray[Any], ...]:
        return (out.seat, out.observation, out.action_mask.view(np.int8)) if self._in_one_pass else ()

    def _finish_step(self, part: slice, rows: Ints, ended: Ints, idle: Ints, out: Timestep) -> Tables:
        """The rest of a step, once the caller's moves at `rows` are played and some hands have `ended`.

        `idle` has the rows whose episodes ended in the previous step, under next-step autoreset.
        """
        episodes, outputs = self.episodes, self._one_pass_outputs(out) if len(ended) else ()
        if self._in_one_pass and not len(ended):
            return _NO_TABLES
        hands_ended = self._let_agents_play(rows, ended, out.rewards)
        done, finished = _NO_ROWS, _NO_TABLES
        if hands_ended:
            done = np.empty(len(candidates := ended if outputs else rows), np.int64)
            found = _kernels.list_done(episodes.statuses, candidates, out.terminated, out.truncated, done)
            done = done[:found]
            # As plain bytes: numpy would copy records field by field.
            finished = episodes.tables.view(_TABLE_BYTES)[done].view(TABLE)
        starting, idle = (done, _NO_ROWS) if self._same_step else (idle, done)
        if len(starting):
            episodes.start(starting)
            self._seat_agents(starting, out.rewards)
        if outputs and len(ended) < len(rows):
            episodes.play(ended, _NO_ROWS, *outputs)  # the one pass has observed all the others
            return finished
        if len(idle):
            episodes.statuses["seat"][idle] = self.seating.free[0]
        self._observe(part, out)
        if len(idle):
            # The next action is ignored, but a policy can't sample from an empty mask.
            out.action_mask[idle] = np.arange(self._encoding.num_actions) == 0
        return finished

    def _seat_agents(self, rows: Ints, rewards: NDArray[Any]) -> None:
        """At episodes just begun: draw their agents, who play until the caller's first turn."""
        self.seating.draw(self.episodes.tables, rows)
        self._let_agents_play(rows, _NO_ROWS, rewards)

    def _stagger(self, rewards: NDArray[Any]) -> None:
        def advance(rows: Ints, actions: Ints) -> None:
            self._let_agents_play(rows, self.episodes.play(rows, actions), rewards)

        def restart(rows: Ints) -> None:
            self.episodes.start(rows)
            self._seat_agents(rows, rewards)

        _stagger.stagger(self.episodes, advance, restart)

    def _let_agents_play(self, rows: Ints, ended: Ints, rewards: NDArray[Any]) -> bool:
        """Reward the hands that have `ended`, and play on until the caller's turn. True if any hand ended."""
        episodes, driver, lock = self.episodes, self.driver, self.workers.agent_lock
        settle, hands_ended = functools.partial(episodes.end_hands, rewards=rewards), len(ended) > 0
        try:
            if hands_ended:
                driver.end_hands(episodes.tables, ended, settle, lock)
            if driver.players or self._skip:
                hands_ended |= driver.play(episodes.tables, rows, settle, self._skip, lock)
                episodes.note_turns(rows)
        except (Exception, SystemExit) as error:
            _name_culprit(error, episodes.tables)
            raise
        return hands_ended

    def _observe(self, part: slice, out: Timestep) -> None:
        episodes, seats = self.episodes, out.seat[part]
        seats[:] = episodes.statuses["seat"][part]
        arrays = episodes.rows[part], seats, out.observation[part], out.action_mask[part].view(np.int8)
        if out.observation.nbytes < _streaming.MIN_BYTES:
            self._encoding._write(episodes.tables, *arrays)
        else:
            _streaming.write_streamed(self._encoding, episodes.tables, *arrays)


def _name_culprit(error: BaseException, tables: Tables) -> None:
    """Raise a message that names the agent and the position, or add them to the agent's own error."""
    if (culprit := culprit_of(error)) is None:
        return
    agent = f"The agent {describe_agent(culprit.agent)}"
    where = f"Where: table {culprit.row}, hand {tables['hands'][culprit.row] + 1}, seat {culprit.seat}."
    if isinstance(error, IllegalAction):
        raise accuse(IllegalAction(f"{agent} broke the rules. {error} {where}"), culprit) from error
    if isinstance(error, SystemExit):
        raise accuse(InputError(f"{agent} called exit({error.code!r}). {where}"), culprit) from error
    if isinstance(error, UnfitPlayer):
        raise accuse(InputError(f"{agent} {error} {where}"), culprit) from error
    error.add_note(f"{agent} raised this. {where}")
