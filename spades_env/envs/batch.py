"""Many tables, stepped together."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spades_env.encodings.base import checked_indices
from spades_env.engine.table import Ints, Tables, copy_tables, join_tables
from spades_env.envs._episodes import Episodes, Options, check_settings
from spades_env.envs._kernels import RUNNING
from spades_env.envs._stepper import Stepper
from spades_env.envs._workers import MAX_THREADS
from spades_env.envs.timestep import Timestep, TimestepBuffers
from spades_env.errors import InputError, choose, whole_number
from spades_env.game.state import Game
from spades_env.rules import RulesLike
from spades_env.seats.agent import Agent, check_agent
from spades_env.seats.seating import Seats

__all__ = ["BatchEnv", "Timestep"]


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
        agents: The seats that the caller doesn't play, as `{seat: mix}`. A mix is an agent object, a list of
            them, or `{agent: weight}`, and is drawn from for each episode. A tuple of seats shares one draw.
        skip_forced: Whether to play the caller's card for it when there is no choice.
        autoreset: With `"same_step"`, a table whose episode ends returns the next one's first observation.
            With `"next_step"` it returns the last observation, and ignores the next action.
        stagger: Whether `reset` plays each table on to a different point of the hand and the game. Use it for
            training, or all the tables bid and finish at the same steps.
        **settings: `episode`, `reward`, `encoding`, `dtype`, `illegal_action`, `truncate_after`, `scores` and
            `bags`, as for `spades_env.env`.

    Attributes:
        num_envs: The number of tables.
        rules: The `Rules`.
        encoding: The `Encoding` of the observations and actions.
        state_layout: The `Layout` of `state()`.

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
        skip_forced: bool = False,
        autoreset: str = "same_step",
        stagger: bool = False,
        **settings: Any,
    ) -> None:
        check_settings(settings, BatchEnv)
        for name, flag in ("skip_forced", skip_forced), ("stagger", stagger):
            if not isinstance(flag, bool):
                raise InputError(f"{name} must be True or False, not {flag!r:.80}.")
        threads = whole_number("threads", threads, 1, MAX_THREADS)
        same_step = choose("autoreset", autoreset, ("same_step", "next_step")) == "same_step"
        episodes = Episodes(num_envs, rules, seed, first_table, **settings)
        self.num_envs, self.rules, self.encoding = len(episodes.rows), episodes.rules, episodes.encoding
        self.state_layout = episodes.state_encoding.layout
        self._stepper = Stepper(episodes, agents, threads, same_step, skip_forced)
        self._buffers = TimestepBuffers(self.num_envs, self.encoding, episodes.dtype)
        self._staggers = stagger
        self._finished: list[Tables] = []
        self._random_calls = 0
        self._ready = False

    def reset(
        self, seed: int | None = None, options: Options = None, out: Timestep | None = None
    ) -> Timestep:
        """Start a new episode at every table. After an error, the batch is as it was.

        Args:
            seed: Start again from episode 0 of this seed. By default, each table goes on to its next episode.
            options: How these episodes start. The keys `deal`, `dealer`, `scores` and `bags` are as for
                `Game`. Or else `game` is an unfinished `Game` to start from, or a list with one for each
                table.
            out: A `Timestep` whose arrays are overwritten with the result. By default, new ones are
                allocated.

        Returns:
            The first observations, with zero rewards.
        """
        out = self._buffers.get(out)
        self._stepper, self._finished = self._stepper.renewed(seed, options, self._staggers, out), []
        self._random_calls = self._random_calls if seed is None else 0
        self._ready = True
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
        self._running()
        out = self._buffers.get(out)
        moves, replaced = self._stepper.legal_moves(actions)
        self._ready = False  # stays so if an agent or a user's function raises midway
        self._finished = self._stepper.step(moves, out)
        self._ready = True
        if replaced:
            out.illegal_action[replaced] = True
        return out

    def random_actions(self) -> Ints:
        """Return (N,) random legal actions, in the encoding's numbering.

        They depend only on the seed, the table, and the number of calls since the seed was given.
        """
        episodes = self._running()
        actions = self._stepper.random_moves(self._random_calls)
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
        rows = rows[episodes.statuses["outcome"][rows] == RUNNING]
        actions[rows] = self.encoding.from_game_batch(episodes.tables, rows, self._stepper.ask(agent, rows))
        return actions

    def set_agents(self, agents: Seats) -> None:
        """Change the seated agents, from each table's next episode on.

        Args:
            agents: As for the constructor. It must fill the same seats as before.
        """
        self._stepper.seating.change(agents)

    def agents_at(self, seat: int) -> NDArray[Any]:
        """Return (N,) objects, the agent or team drawn for `seat` at each table, or None for the caller."""
        self._running()
        seating = self._stepper.seating
        return seating.roster[seating.drawn[whole_number("seat", seat, 0, self.rules.players - 1)]]

    def state(self, seats: ArrayLike | None = None) -> NDArray[Any]:
        """Encode the full state of every table, hidden cards included, for a centralised critic.

        Args:
            seats: (N,) seats from whose point of view to encode, such as `Timestep.seat`. By default, seat 0.

        Returns:
            (N, S) states, whose fields `state_layout` names.
        """
        return self._running().state(seats)

    def game(self, row: int) -> Game:
        """Return a copy of the `Game` at table `row`. Its `history` is empty."""
        row = whole_number("row", row, 0, self.num_envs - 1)
        return Game._at(self.rules, copy_tables(self._running().tables[row : row + 1]))

    def final_observations(self, seat: int | None = None) -> NDArray[Any]:
        """Encode the last positions of the K episodes that the latest step ended, in table order.

        Args:
            seat: Whose observations to give. By default, every seat's.

        Returns:
            (K, D) observations for one seat, or (K, seats, D) for all.
        """
        if seat is None:
            return np.stack([self.final_observations(each) for each in range(self.rules.players)], axis=1)
        tables = join_tables(self._finished)
        seats = np.full(len(tables), whole_number("seat", seat, 0, self.rules.players - 1))
        return self.encoding.encode_batch(tables, np.arange(len(tables)), seats, self._episodes.dtype)[0]

    def final_games(self) -> list[Game]:
        """Return the last position of each episode that the latest step ended, in table order."""
        tables = join_tables(self._finished)
        return [Game._at(self.rules, tables[row : row + 1]) for row in range(len(tables))]

    def close(self) -> None:
        """Stop the batch's threads. The agents are left open, as they belong to the caller."""
        self._stepper.workers.close()

    @property
    def _episodes(self) -> Episodes:
        return self._stepper.episodes

    def _running(self) -> Episodes:
        if not self._ready:
            raise InputError(
                "Call reset() first: no episode is running, or an error cut the last step short."
            )
        return self._stepper.episodes
