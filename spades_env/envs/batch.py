"""Many tables, stepped together."""

import functools
import itertools
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spades_env.encodings.base import Encoding, checked_indices
from spades_env.engine import waiting
from spades_env.engine.direct import direct
from spades_env.engine.table import Ints, Tables, copy_tables, new_tables
from spades_env.envs import _kernels
from spades_env.envs.episodes import NO_ROWS, Episodes, Options, check_settings
from spades_env.errors import IllegalAction, InputError, choose, whole_number
from spades_env.game.state import Game
from spades_env.rules import RulesLike
from spades_env.seats.agent import Agent, check_agent, describe_agent
from spades_env.seats.answers import UnfitPlayer, accuse, culprit_of
from spades_env.seats.driver import Driver
from spades_env.seats.seating import Seating, Seats, new_loader, weighted

__all__ = ["BatchEnv", "Timestep"]

_NO_TABLES = new_tables(0)


class Timestep(NamedTuple):
    """What `BatchEnv.reset` and `BatchEnv.step` return, for N tables with D features and A actions."""

    observation: NDArray[Any]
    """(N, D) observations of the seats to act, in the environment's `dtype`."""
    action_mask: NDArray[Any]
    """(N, A) int8, with 1 for each legal action of the seat to act."""
    seat: Ints
    """(N,) int64, the seat to act at each table."""
    rewards: NDArray[np.float32]
    """(N, seats) float32, what each seat got during the step. `credit_rewards` assigns it to actions."""
    terminated: NDArray[np.bool_]
    """(N,) bool, true where the step ended an episode."""
    truncated: NDArray[np.bool_]
    """(N,) bool, true where the step cut a game off. It is also `terminated` if its result was paid."""
    illegal_action: NDArray[np.bool_]
    """(N,) bool, true where the action was illegal and a random one was played instead."""


class BatchEnv:
    """N tables stepped together in compiled code: the fastest environment, and the one for self-play.

    At each step the caller gives one action for each table, for whichever seat is to act there. Seats in
    `agents` play by themselves in between.

    Args:
        num_envs: The number of tables, N, up to 4,194,304.
        rules: A `Rules`, a dict of its fields, a preset name or the path of a TOML file.
        seed: Decides every deal. None draws a seed from the system.
        threads: How many threads share the tables. Results don't depend on it. With a reward function or an
            encoding of the user's own, one is used.
        first_table: The number of the first table, for sharding one seed's tables over processes.
        agents: The seats that the caller doesn't play, as `{seat: mix}`. A mix is an agent or its name, a
            list of them, or `{agent: weight}`, and is drawn from for each episode. A tuple of seats shares
            one draw.
        trust: Allow agent files that run code when they are loaded, as for `spades_agents.load`.
        skip_forced: Whether to play the caller's card for it when there is no choice.
        autoreset: With `"same_step"`, a table whose episode ends returns the next one's first observation.
            With `"next_step"` it returns the last observation, and ignores the next action.
        stagger: Whether the tables drift apart, so that they don't all bid and finish at the same steps.
            After `reset`, each plays a different number of the caller's first forced cards for it.
        **settings: `episode`, `reward`, `encoding`, `dtype`, `illegal_action`, `truncate_after`, `scores` and
            `bags`, as for `spades_env.env`.

    Attributes:
        num_envs: The number of tables.
        rules: The `Rules`.
        encoding: The `Encoding` of the observations and actions.
        state_layout: The `Layout` of `state()`.
        agents: The seated mixes, each as (agent, weight) pairs.

    Example:
        >>> batch = BatchEnv(8, seed=0, episode="hand")
        >>> step = batch.reset()
        >>> step = batch.step(batch.random_actions())
        >>> step.action_mask.shape
        (8, 66)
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
        trust: bool = False,
        skip_forced: bool = False,
        autoreset: str = "same_step",
        stagger: bool = True,
        **settings: Any,
    ) -> None:
        check_settings(settings, BatchEnv)
        for name, flag in ("trust", trust), ("skip_forced", skip_forced), ("stagger", stagger):
            if not isinstance(flag, bool):
                raise InputError(f"{name} must be True or False, not {flag!r:.80}.")
        self._same_step = choose("autoreset", autoreset, ("same_step", "next_step")) == "same_step"
        self.episodes = episodes = Episodes(num_envs, threads, rules, seed, first_table, **settings)
        self.num_envs, self.rules, self.encoding = len(episodes.rows), episodes.rules, episodes.encoding
        self.state_layout = episodes.state_encoding.layout
        self._driver = Driver(self.rules, self.num_envs)
        self._loader: Any = new_loader() if agents else None
        with self._loader.unless_failed() if self._loader else nullcontext():
            self.agents = self._loaded(agents, trust)
            self._seating = Seating(self._driver, self.agents)
        skip = waiting.SKIP_ONE_RUN if self.encoding.merges_runs else waiting.SKIP_ONE_CARD
        self._skip = skip if skip_forced else waiting.ASK_ALWAYS
        self._others_move = bool(self._driver.players or skip_forced)
        # Playing and observing in one pass is over 10% faster in int8, if no one else moves in between.
        self._in_one_pass = episodes.plays_and_observes and self._same_step and not self._others_move
        self._staggers = stagger and not skip_forced  # tables that skip every forced card drift anyway
        self._drifting = self._ready = False
        self._buffers = _Buffers(self.num_envs, self.encoding, episodes.dtype)
        self._finished, self._random_calls = _NO_TABLES, 0

    def reset(
        self, seed: int | None = None, options: Options = None, out: Timestep | None = None
    ) -> Timestep:
        """Start a new episode at every table. After an error, the batch is as it was.

        Args:
            seed: Start again from episode 0 of this seed. By default, each table goes on to its next episode.
            options: How these episodes start. The keys `deal`, `dealer`, `scores` and `bags` are as for
                `Game`. Or else `game` is an unfinished `Game` to start from, or a list with one for each
                table. Tables that start from a chosen `deal` or `game` stay in step.
            out: A `Timestep` whose arrays are overwritten with the result. By default, new ones are
                allocated.

        Returns:
            The first observations, with zero rewards.
        """
        out, before = self._buffers.get(out), (self.episodes, self._driver, self._seating)
        try:
            self.episodes, self._driver = self.episodes.renewed(seed, options), self._driver.renewed()
            self._seating = self._seating.renewed(self._driver)
            self._seat_agents(self.episodes.rows, out.rewards)
            if not self.episodes.running.all():
                raise InputError(
                    "From this position the episode ends before the caller has a decision to make."
                )
            _kernels.clear(*out[3:])
            self.episodes.observe(out.seat, out.observation, out.action_mask.view(np.int8))
        except BaseException:
            self.episodes, self._driver, self._seating = before
            raise
        self._drifting = self._staggers and all((options or {}).get(key) is None for key in ("deal", "game"))
        if self._drifting:
            self.episodes.stagger(len(self._seating.free))
        self._finished, self._ready = _NO_TABLES, True
        self._random_calls = self._random_calls if seed is None else 0
        return out

    def step(self, actions: ArrayLike, out: Timestep | None = None) -> Timestep:
        """Take one action at every table, and let any agents play until it is the caller's turn again.

        If an agent, a reward function or a user's encoding raises, call `reset` to go on.

        Args:
            actions: (N,) integers, in the encoding's numbering.
            out: A `Timestep` whose arrays are overwritten with the result. By default, new ones are
                allocated.

        Returns:
            The next observations, and the rewards of every seat.

        Raises:
            IllegalAction: An action is out of range, or is masked and `illegal_action` is `"raise"`. No table
                has changed.
        """
        episodes, out = self._running(), self._buffers.get(out)
        moves, replaced = episodes.legal_moves(actions)
        self._ready = False  # stays so if an agent or a user's function raises midway
        direct(_kernels.clear)(*out[3:])
        if replaced:
            out.illegal_action[replaced] = True
        shown = out.seat, out.observation, out.action_mask.view(np.int8)

        # The caller moves, except at tables that wait for their next-step reset.
        rows, restarting = episodes.rows, NO_ROWS
        if not self._same_step:
            running = episodes.running
            rows, moves, restarting = rows[running], moves[running], rows[~running]
        if in_one_pass := self._in_one_pass and not self._drifting:
            rows = ended = episodes.play_and_observe(rows, moves, *shown)  # the others need nothing more
        else:
            ended = episodes.play(rows, moves)

        # Hands are scored and paid, and play goes on until the caller has a decision again.
        hands_ended = self._play_on(rows, ended, out.rewards)
        if self._drifting:
            hands_ended |= self._drift(rows, out.rewards)

        # Episodes end, and the next ones begin.
        done, self._finished = NO_ROWS, _NO_TABLES
        if hands_ended:
            done, self._finished = episodes.finished(rows, out.terminated, out.truncated)
        restarting, resting = (done, NO_ROWS) if self._same_step else (restarting, done)
        if len(restarting):
            episodes.start(restarting)
            self._seat_agents(restarting, out.rewards)

        # The seats to act observe. A resting table ignores its action, but a policy needs one to sample.
        if len(resting):
            episodes.statuses["seat"][resting] = self._seating.free[0]
        if not in_one_pass:
            episodes.observe(*shown)
        elif hands_ended:
            episodes.play_and_observe(rows, NO_ROWS, *shown)
        if len(resting):
            out.action_mask[resting] = np.arange(self.encoding.num_actions) == 0
        self._ready = True
        return out

    def _play_on(self, rows: Ints, ended: Ints, rewards: NDArray[Any]) -> bool:
        """Pay for the hands that have `ended`, and let the agents move at `rows`. True if any hand ended."""
        episodes, hands_ended = self.episodes, len(ended) > 0
        settle = functools.partial(episodes.end_hands, rewards=rewards)
        try:
            if hands_ended:
                self._driver.end_hands(episodes.tables, ended, settle)
            if self._others_move:
                hands_ended |= self._driver.play(episodes.tables, rows, settle, self._skip)
                episodes.note_turns(rows)
        except (Exception, SystemExit) as error:
            _name_culprit(error, episodes.tables)
            raise
        return hands_ended

    def _drift(self, rows: Ints, rewards: NDArray[Any]) -> bool:
        """Play the caller's forced cards at tables that are still drifting. True if a hand ended."""
        hands_ended = False
        while len(rows):
            rows, ended = self.episodes.skip_forced(rows, self._seating.free)
            hands_ended |= self._play_on(rows, ended, rewards)
            rows = rows if self._others_move else NO_ROWS
        self._drifting = bool(self.episodes.statuses["skips"].any())
        return hands_ended

    def _seat_agents(self, rows: Ints, rewards: NDArray[Any]) -> None:
        """At episodes just begun: draw their agents, who play until the caller's first turn."""
        self._seating.draw(self.episodes.tables, rows)
        self._play_on(rows, NO_ROWS, rewards)

    def random_actions(self) -> Ints:
        """Return (N,) random legal actions, in the encoding's numbering.

        They depend only on the seed, the table, and the number of calls since the seed was given.
        """
        episodes, actions = self._running(), np.empty(self.num_envs, np.int64)
        direct(_kernels.random_actions)(episodes.statuses, episodes.plans, self._random_calls, actions)
        self._random_calls += 1
        if self.encoding.merges_runs:
            return np.maximum(self.encoding.from_game_batch(episodes.tables, episodes.rows, actions), 0)
        return actions

    def actions_of(self, agent: Agent, rows: ArrayLike | None = None) -> Ints:
        """Ask an agent what it would do in the caller's place, as for imitation. Nothing is played.

        Args:
            agent: An agent object. One with a memory follows the seats that it is asked about.
            rows: The tables to ask about. By default, all.

        Returns:
            (N,) actions in the encoding's numbering, with 0 for a table that isn't asked about or has
            finished.
        """
        episodes, actions = self._running(), np.zeros(self.num_envs, np.int64)
        check_agent(agent, self.rules)
        rows = episodes.rows if rows is None else np.unique(checked_indices("rows", rows, self.num_envs))
        rows = rows[episodes.running[rows]]
        try:
            moves = self._driver.ask(agent, episodes.tables, rows)
        except (Exception, SystemExit) as error:
            _name_culprit(error, episodes.tables)
            raise
        actions[rows] = self.encoding.from_game_batch(episodes.tables, rows, moves)
        return actions

    def set_agents(self, agents: Seats, trust: bool = False) -> None:
        """Change the seated agents, from each table's next episode on.

        Args:
            agents: As for the constructor. It must fill the same seats as before.
            trust: As for the constructor.
        """
        loaded = self._loaded(agents, trust)
        self._seating.change(loaded)
        self.agents = loaded

    def _loaded(self, agents: Any, trust: bool) -> Any:
        """The same seats and mixes, with each name in them loaded, once."""
        if not (self._loader and isinstance(agents, Mapping) and agents):
            return {} if agents is None else agents
        mixes, self._loader.trust = {seats: weighted(mix) for seats, mix in agents.items()}, trust
        pairs = iter(self._loader.mix(list(itertools.chain(*mixes.values()))))
        return {seats: list(itertools.islice(pairs, len(mix))) for seats, mix in mixes.items()}

    def _name_of(self, agent: Agent) -> str:
        return self._loader.name_of(agent) or describe_agent(agent)

    def agents_at(self, seat: int) -> NDArray[Any]:
        """Return (N,) objects, the agent or team drawn for `seat` at each table, or None for the caller."""
        self._running()
        seating = self._seating
        return seating.roster[seating.drawn[whole_number("seat", seat, 0, self.rules.players - 1)]]

    def state(self, seats: ArrayLike | None = None) -> NDArray[Any]:
        """Encode the full state of every table, hidden cards included, for a centralised critic.

        Args:
            seats: (N,) seats from whose point of view to encode. By default the seats to act, which
                `Timestep.observation` is for.

        Returns:
            (N, S) states, whose fields `state_layout` names.
        """
        episodes = self._running()
        return episodes.state(episodes.statuses["seat"] if seats is None else seats)

    def hidden_cards(self) -> NDArray[np.int8]:
        """Return labels of who holds each card that the seats to act can't see, to train beliefs on.

        Returns:
            (N, seats - 1, ...) int8: the other seats' hands, clockwise from the seat to act, in the
            encoding's own order of cards. See `Encoding.hidden_cards`.
        """
        episodes = self._running()
        return self.encoding.hidden_cards_batch(episodes.tables, episodes.rows, episodes.statuses["seat"])

    @property
    def tables(self) -> Tables:
        """The (N,) live tables, hidden cards included, as `Encoding.encode_batch` takes them. Read only."""
        return self._running().tables

    def game(self, row: int) -> Game:
        """Return a copy of the `Game` at table `row`. Its `history` is empty."""
        row = whole_number("row", row, 0, self.num_envs - 1)
        return Game.from_tables(self.rules, copy_tables(self.tables[row : row + 1]))

    def final_observations(self, seat: int | None = None) -> NDArray[Any]:
        """Encode the last positions of the K episodes that the latest step ended, in table order.

        Args:
            seat: Whose observations to give. By default, every seat's.

        Returns:
            (K, D) observations for one seat, or (K, seats, D) for all.
        """
        if seat is None:
            return np.stack([self.final_observations(each) for each in range(self.rules.players)], axis=1)
        tables = self._finished
        seats = np.full(len(tables), whole_number("seat", seat, 0, self.rules.players - 1))
        return self.encoding.encode_batch(tables, np.arange(len(tables)), seats, self.episodes.dtype)[0]

    def final_games(self) -> list[Game]:
        """Return the last position of each episode that the latest step ended, in table order."""
        tables = copy_tables(self._finished)
        return [Game.from_tables(self.rules, tables[row : row + 1]) for row in range(len(tables))]

    def close(self) -> None:
        """Stop the batch's threads, and close the agents that it loaded by name."""
        self.episodes.threads.close()
        if self._loader:
            self._loader.close()

    def _running(self) -> Episodes:
        if not self._ready:
            raise InputError(
                "Call reset() first: no episode is running, or an error cut the last step short."
            )
        return self.episodes


class _Buffers:
    """Allocates a batch's `Timestep`, or checks one that the caller supplies."""

    def __init__(self, size: int, encoding: Encoding, dtype: np.dtype[Any]) -> None:
        self._arrays: list[tuple[tuple[int, ...], np.dtype[Any]]] = [
            ((size, encoding.size), dtype),
            ((size, encoding.num_actions), np.dtype(np.int8)),
            ((size,), np.dtype(np.int64)),
            ((size, encoding.rules.players), np.dtype(np.float32)),
            *[((size,), np.dtype(bool))] * 3,
        ]
        self._checked: Timestep | None = None

    def get(self, out: Timestep | None) -> Timestep:
        """Return `out` if kernels can safely write to it, or new, uninitialised arrays if it is None."""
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
