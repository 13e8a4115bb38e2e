"""PettingZoo's parallel form, for tools that accept no other."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from spades_env.envs._episodes import Options
from spades_env.envs.aec import SpadesAECEnv, masked_space
from spades_env.errors import IllegalAction, InputError
from spades_env.game import Game
from spades_env.rules import RulesLike


class SpadesParallelEnv(ParallelEnv):  # type: ignore[misc]
    """Every seat observes at every step, and only the action of the seat on turn counts.

    There is one more action than in the AEC form, `wait`, which is all that the other seats' masks offer.
    """

    metadata = SpadesAECEnv.metadata | {"is_parallelizable": True}

    def __init__(self, rules: RulesLike = "standard", **settings: Any) -> None:
        self._aec = aec = SpadesAECEnv(rules, **settings)
        self.rules, self.encoding, self.render_mode = aec.rules, aec.encoding, aec.render_mode
        self.possible_agents, self.state_space = aec.possible_agents, aec.state_space
        self.state_layout = aec.state_layout
        self.agents: list[str] = []
        self.wait = self.encoding.num_actions
        self.observation_spaces = {
            agent: masked_space(self.encoding.space(aec.state_space.dtype), self.wait + 1)
            for agent in self.possible_agents
        }
        self.action_spaces: dict[str, Any] = {
            agent: spaces.Discrete(self.wait + 1) for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.Discrete[Any]":
        return self.action_spaces[agent]

    @property
    def game(self) -> Game:
        return self._aec.game

    def reset(
        self, seed: int | None = None, options: Options = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        self._aec.reset(seed, options)
        self.agents = list(self.possible_agents)
        return self._observations(), {agent: {"illegal_action": False} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        aec = self._aec
        if not (self.agents and aec.agents):
            raise InputError("Call reset() first: no episode is running.")
        actor = aec.agent_selection
        if not isinstance(actions, Mapping) or actor not in actions:
            raise IllegalAction(f"It is {actor}'s turn, so actions must be a dict with an action for it.")
        action = actions[actor]
        waits = np.shape(action) == () and action == self.wait
        if waits and not aec._episodes.replaces:
            raise IllegalAction(f"It is {actor}'s turn, so it can't wait (action {self.wait}).")
        # Waiting on turn is illegal like any masked action, and is replaced in the same way.
        aec.step(aec.observe(actor)["action_mask"].argmin() if waits else action)
        infos = {agent: {"illegal_action": False} for agent in self.agents} | {actor: dict(aec.infos[actor])}
        self.agents = [] if aec.terminations[actor] or aec.truncations[actor] else self.agents
        return self._observations(), dict(aec.rewards), dict(aec.terminations), dict(aec.truncations), infos

    def _observations(self) -> dict[str, Any]:
        seen = {agent: self._aec.observe(agent) for agent in self.possible_agents}
        for each in seen.values():
            each["action_mask"] = np.append(each["action_mask"], not each["action_mask"].any())
        return seen

    def state(self) -> NDArray[Any]:
        return self._aec.state()

    def render(self) -> Any:
        return self._aec.render()

    def close(self) -> None:
        self._aec.close()


def parallel_env(rules: RulesLike = "standard", **settings: Any) -> SpadesParallelEnv:
    """The PettingZoo parallel environment."""
    return SpadesParallelEnv(rules, **settings)
