"""Many tables at which the caller plays for one team: the core of the Gymnasium and SB3 environments."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from spades_env.engine.table import Ints
from spades_env.envs.batch import BatchEnv, Timestep
from spades_env.envs.episodes import Options, check_settings
from spades_env.errors import InputError, whole_number
from spades_env.rules import RulesLike, as_rules
from spades_env.seats.seating import Mix, Seats, weighted

USE_SYNC_MODE = 'For separate environments, pass vectorization_mode="sync" to make_vec.'


class SeatStep(NamedTuple):
    """A `Timestep` with (N,) rewards for the learner alone. Its arrays are new at every step."""

    observation: NDArray[Any]
    action_mask: NDArray[np.int8]
    seat: Ints
    reward: NDArray[np.float32]
    """(N,)"""
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    illegal_action: NDArray[np.bool_]


class OneSeatBatch:
    """A `BatchEnv` in which the learner plays `seat`, and with `partner="self"` its partners' seats too.

    Args:
        num_envs: The number of tables, N.
        opponents: A mix of agents, drawn from for each opposing team in every episode.
        partner: A mix of agents, or `"self"`.
        rules: The rules.
        seat: The learner's seat.
        **settings: Passed to the `BatchEnv`, which is the attribute `batch`.
    """

    def __init__(
        self,
        num_envs: int,
        *,
        opponents: Mix,
        partner: Mix = "self",
        rules: RulesLike = "standard",
        seat: int = 0,
        **settings: Any,
    ) -> None:
        check_settings(settings, BatchEnv, OneSeatBatch, but=["agents"])
        self.rules = as_rules(rules)
        self.seat = whole_number("seat", seat, 0, self.rules.players - 1)
        team = range(self.seat % self.rules.teams, self.rules.players, self.rules.teams)
        self._partners = tuple(seat for seat in team if seat != self.seat)
        self.batch = BatchEnv(num_envs, self.rules, agents=self._seats(opponents, partner), **settings)
        self.num_envs, self.encoding = self.batch.num_envs, self.batch.encoding
        self.observation_space = self.encoding.space(self.batch.episodes.dtype)
        """Of one table, as is `action_space`."""
        self.action_space: spaces.Discrete[Any] = spaces.Discrete(self.encoding.num_actions)
        self._masks = np.zeros((self.num_envs, self.encoding.num_actions), bool)
        self.agent_names = ["self"]
        self._name_index = np.zeros(1, np.int64)  # from numbers in `Seating.roster` to `agent_names`
        self._roles = [
            (role, (self.seat + steps) % self.rules.players)
            for role, steps in (("opponent", 1), ("partner", self.rules.teams))
        ]
        self.first_seat = self.batch._seating.free[0]
        """The lowest of the learner's seats. An episode's final observation is this seat's."""
        self._name_agents()
        self.company: dict[str, Ints] = {}
        """For `opponent` and `partner`, (N,) indices into `agent_names` of those now seated."""
        self.earlier_company = self.company
        """The same before the latest step, and so for the episodes that it ended."""

    def _seats(self, opponents: Mix, partner: Mix) -> Seats:
        teams = [tuple(range(team, self.rules.players, self.rules.teams)) for team in range(self.rules.teams)]
        seats = {team: opponents for team in teams if self.seat not in team}
        if self._partners and not _is_self(partner):
            seats[self._partners] = partner
        if any(_is_self(agent) for mix in seats.values() for agent, _ in weighted(mix)):
            raise InputError(
                "'self' can only be the partner, and not in a mix. For self-play, use BatchEnv or "
                "spades_env.env(), or pass your policy as an agent."
            )
        return seats

    def _name_agents(self) -> None:
        """Add the agents that have joined the roster to `agent_names`."""
        for agent in self.batch._seating.roster[len(self._name_index) :]:
            name = self.batch._name_of(agent)
            self.agent_names += [name] * (name not in self.agent_names)
            self._name_index = np.append(self._name_index, self.agent_names.index(name))

    def set_opponents(self, opponents: Mix, partner: Mix = None, trust: bool = False) -> None:
        """Change the opponents, and the partner if one is given, from each table's next episode on."""
        partner = self.batch.agents.get(self._partners, "self") if partner is None else partner
        self.batch.set_agents(self._seats(opponents, partner), trust)
        self._name_agents()

    def reset(self, seed: int | None = None, options: Options = None) -> SeatStep:
        """Start an episode at every table, as `BatchEnv.reset` does."""
        if isinstance(seed, list | tuple) or (isinstance(options, Mapping) and "reset_mask" in options):
            raise InputError(f"These tables share one seed, and are reset together. {USE_SYNC_MODE}")
        return self._for_learner(self.batch.reset(seed, options))

    def step(self, actions: ArrayLike) -> SeatStep:
        """Take the learner's (N,) actions, as `BatchEnv.step` does."""
        step, self.earlier_company = self.batch.step(actions), self.company
        return self._for_learner(step)

    def action_masks(self) -> NDArray[np.bool_]:
        """Return the (N, A) bool masks of the latest observations."""
        self.batch._running()
        return self._masks.copy()

    def final_observations(self) -> NDArray[Any]:
        """Return the (K, D) last observations of the K episodes that the latest step ended."""
        return self.batch.final_observations(self.first_seat)

    def close(self) -> None:
        """Close the batch."""
        self.batch.close()

    def _for_learner(self, step: Timestep) -> SeatStep:
        self._masks, drawn = step.action_mask.astype(bool), self.batch._seating.drawn
        self.company = {role: self._name_index[drawn[seat]] for role, seat in self._roles}
        return SeatStep(*step[:3], step.rewards[:, self.seat].copy(), *step[4:])


def _is_self(partner: Mix) -> bool:
    """Whether a `partner` setting says that the learner plays its partners' seats too."""
    return isinstance(partner, str) and partner.strip().lower() == "self"
