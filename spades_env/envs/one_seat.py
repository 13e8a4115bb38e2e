"""Many tables at which the caller plays for one team: the core of the Gymnasium and SB3 environments."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from spades_env.engine.table import Ints
from spades_env.envs._episodes import Options, check_settings
from spades_env.envs.batch import BatchEnv, Timestep
from spades_env.errors import whole_number
from spades_env.rules import RulesLike, as_rules
from spades_env.seating import Mix, Seats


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

    def _seats(self, opponents: Mix, partner: Mix) -> Seats:
        teams = [tuple(range(team, self.rules.players, self.rules.teams)) for team in range(self.rules.teams)]
        seats = {team: opponents for team in teams if self.seat not in team}
        partners = tuple(seat for seat in teams[self.seat % self.rules.teams] if seat != self.seat)
        if partners and not is_self(partner):
            seats[partners] = partner
        return seats

    def set_opponents(self, opponents: Mix, partner: Mix = None) -> None:
        """Change the mix, and the partner if one is given, from each table's next episode on."""
        partner = self._partner if partner is None else partner
        self.batch.set_agents(self._seats(opponents, partner))
        self._partner = partner

    def reset(self, seed: int | None = None, options: Options = None) -> SeatStep:
        return self._narrow(self.batch.reset(seed, options))

    def step(self, actions: ArrayLike) -> SeatStep:
        return self._narrow(self.batch.step(actions))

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
