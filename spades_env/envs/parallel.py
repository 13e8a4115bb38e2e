"""PettingZoo's parallel form, for tools that accept no other."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from spades_env.envs.aec import SpadesAECEnv, masked_space
from spades_env.envs.episodes import Options
from spades_env.errors import IllegalAction, InputError
from spades_env.game.state import Game
from spades_env.rules import RulesLike


class SpadesParallelEnv(ParallelEnv):  # type: ignore[misc]
    """The PettingZoo parallel environment. Every seat observes at every step, but only the seat on turn acts.

    There is one more action than in the AEC form, numbered `wait`, which is all that the other seats' masks
    allow. See `spades_env.env` for the arguments.
    """

    metadata = SpadesAECEnv.metadata | {"is_parallelizable": True}
    """PettingZoo's metadata, with the environment's name and render modes."""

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
        """Return an agent's `Dict` space, which has `observation` and `action_mask`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.Discrete[Any]":
        """Return an agent's `Discrete` space of the encoding's actions and `wait`."""
        return self.action_spaces[agent]

    @property
    def game(self) -> Game:
        """The live `Game`, hidden cards included. Step a `copy()` of it, never the game itself."""
        return self._aec.game

    def reset(
        self, seed: int | None = None, options: Options = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Start an episode as `SpadesAECEnv.reset` does, and return observations and infos by agent."""
        self._aec.reset(seed, options)
        self.agents = list(self.possible_agents)
        return self._observations(), {agent: {"illegal_action": False} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Take the action of the seat on turn.

        Args:
            actions: Actions by agent. Those of the other seats are ignored, and may be left out.

        Returns:
            Observations, rewards, terminations, truncations and infos, each by agent.

        Raises:
            IllegalAction: The seat on turn has no action, or an illegal one while `illegal_action` is
                `"raise"`.
        """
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
        """Return the (S,) full state for a critic, hidden cards included, from seat 0's point of view."""
        return self._aec.state()

    def render(self) -> Any:
        """Return text for the mode `"ansi"` or an image for `"rgb_array"`. `"human"` prints the table."""
        return self._aec.render()

    def close(self) -> None:
        """Do nothing, as there is nothing to release."""
        self._aec.close()


def parallel_env(rules: RulesLike = "standard", **settings: Any) -> SpadesParallelEnv:
    """Return a `SpadesParallelEnv`, PettingZoo's parallel form. The arguments are those of `env`."""
    return SpadesParallelEnv(rules, **settings)
