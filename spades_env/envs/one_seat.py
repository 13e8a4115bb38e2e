"""Many tables at which the caller plays for one team: the core of the Gymnasium and SB3 environments."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from spades_env.agent import Agent, describe_agent
from spades_env.engine.table import Ints
from spades_env.envs._episodes import Options, check_settings
from spades_env.envs.batch import BatchEnv, Timestep
from spades_env.errors import InputError, whole_number
from spades_env.rules import RulesLike, as_rules
from spades_env.seating import Mix, Seats, weighted

ONE_BY_ONE = 'For separate environments, pass vectorization_mode="sync" to make_vec.'


class SeatStep(NamedTuple):
    """A `Timestep` with the learner's reward alone. The arrays are new every time."""

    observation: NDArray[Any]
    action_mask: NDArray[np.int8]
    seat: Ints
    reward: NDArray[np.float32]
    """(N,)"""
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    illegal_action: NDArray[np.bool_]


class OneSeatBatch:
    """The learner sits at `seat` of N tables, and with `partner="self"` in its partners' seats too.

    `opponents` and `partner` are each an agent, a list of agents, or weights as `{agent: weight}` or pairs.
    Each opposing team and the partner are drawn afresh for every episode. `settings` go to `BatchEnv`.
    That is `batch`, which has `actions_of(teacher)`, `final_games()` and `game(row)`.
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
        self._partner = partner
        self.batch = BatchEnv(num_envs, self.rules, agents=self._seats(opponents, partner), **settings)
        self.num_envs, self.encoding = self.batch.num_envs, self.batch.encoding
        self.observation_space = self.encoding.space(self.batch._episodes.dtype)
        """Of one table, as is `action_space`."""
        self.action_space: spaces.Discrete[Any] = spaces.Discrete(self.encoding.num_actions)
        self._masks = np.zeros((self.num_envs, self.encoding.num_actions), bool)
        self.agent_names = ["self"]
        self._numbers: list[tuple[Agent | None, int]] = []  # the agents in the mixes, and their names' places
        self._opponents = opponents
        self.company: dict[str, Ints] = {}
        """Under `opponent` and `partner`, (N,) places in `agent_names` of those drawn for these episodes."""
        self.earlier_company = self.company
        """The same before the latest step, and so for the episodes that it ended."""
        self._resting = np.zeros(0, np.int64)

    def _seats(self, opponents: Mix, partner: Mix) -> Seats:
        teams = [tuple(range(team, self.rules.players, self.rules.teams)) for team in range(self.rules.teams)]
        seats = {team: opponents for team in teams if self.seat not in team}
        partners = tuple(seat for seat in teams[self.seat % self.rules.teams] if seat != self.seat)
        if partners and not is_self(partner):
            seats[partners] = partner
        return seats

    def set_opponents(
        self, opponents: Mix, partner: Mix = None, name_of: Callable[[Agent], str | None] | None = None
    ) -> None:
        """Change the mix, and the partner if one is given, from each table's next episode on."""
        partner = self._partner if partner is None else partner
        self.batch.set_agents(self._seats(opponents, partner))
        self._opponents, self._partner = opponents, partner
        self.name_agents(name_of or (lambda _: None))

    def reset(self, seed: int | None = None, options: Options = None) -> SeatStep:
        if isinstance(seed, list | tuple) or "reset_mask" in (
            options if isinstance(options, Mapping) else ()
        ):
            raise InputError(f"These tables share one seed, and are reset together. {ONE_BY_ONE}")
        step = self.batch.reset(seed, options)
        self.company = {name: np.zeros(self.num_envs, np.int64) for name in ("opponent", "partner")}
        self._resting = self._resting[:0]
        self.name_agents(lambda _: None)
        self._name_company(np.arange(self.num_envs))
        return self._narrow(step)

    def step(self, actions: ArrayLike) -> SeatStep:
        step, self.earlier_company = self.batch.step(actions), self.company
        started = (step.terminated | step.truncated).nonzero()[0]
        if not self.batch._same_step:
            started, self._resting = self._resting, started
        if len(started):
            self._name_company(started)
        return self._narrow(step)

    def name_agents(self, name_of: Callable[[Agent], str | None]) -> None:
        """Give the agents of the mixes the names that this function has for them."""
        known, self._numbers = self._numbers, [(None, 0)]
        for agent, _ in weighted(self._opponents) + (
            [] if is_self(self._partner) else weighted(self._partner)
        ):
            earlier = (self.agent_names[number] for each, number in known if each is agent)
            name = name_of(agent) or next(earlier, None) or describe_agent(agent)
            self.agent_names += [name] * (name not in self.agent_names)
            self._numbers.append((agent, self.agent_names.index(name)))

    def _name_company(self, rows: Ints) -> None:
        numbers = {id(agent): number for agent, number in self._numbers}
        self.company = {role: places.copy() for role, places in self.company.items()}
        for role, steps in ("opponent", 1), ("partner", self.rules.teams):
            drawn = self.batch._driver.drawn[rows, (self.seat + steps) % self.rules.players]
            self.company[role][rows] = [numbers[id(agent)] for agent in drawn]

    def action_masks(self) -> NDArray[np.bool_]:
        """(N, A), for the latest observations."""
        self.batch._running()
        return self._masks.copy()

    def final_observations(self) -> NDArray[Any]:
        """(K, D): what the learner's first seat saw last, in the K episodes that the latest step ended."""
        return self.batch.final_observations(self.batch._seating.free[0])

    def state(self) -> NDArray[Any]:
        """(N, S): everything, hidden cards too, counting seats from `seat`."""
        return self.batch.state(np.full(self.num_envs, self.seat))

    def close(self) -> None:
        self.batch.close()

    def _narrow(self, step: Timestep) -> SeatStep:
        self._masks = step.action_mask.astype(bool)
        return SeatStep(*step[:3], step.rewards[:, self.seat].copy(), *step[4:])


def is_self(partner: Mix) -> bool:
    return isinstance(partner, str) and partner.strip().lower() == "self"
