"""The agents that a learner plays with and against, its own past selves among them."""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from spades_agents.loading.loader import Loader
from spades_agents.loading.specs import Spec
from spades_agents.loading.weights import marks
from spades_env.errors import InputError
from spades_env.seats.agent import Agent, describe_agent
from spades_training.learner import Network, State
from spades_training.module_agent import ModuleAgent
from spades_training.recipe import PAST, SELF, Recipe


class Pool:
    """`opponents` and `partners` map names to shares that add up to 1; `agent` seats them."""

    def __init__(self, recipe: Recipe, loader: Loader | None = None) -> None:
        self._loader, self._rules = loader or Loader(), recipe.rules
        self.met: tuple[str, ...] = ()
        """For the weights' `trained_with`: every agent loaded here, and those that `inherit` adds."""
        config = recipe.resolved().pool
        self.opponents = _shares(config.opponents or {})
        self.partners = _shares(config.partners or {})
        self._stages = {0.0: self.opponents} | {
            stage.after: _shares(stage.opponents) for stage in config.stages
        }
        self.past: deque[Any] = deque(maxlen=config.snapshots)
        """The latest snapshots, oldest first."""
        self.agents: dict[str, Agent] = {}
        """Every member but `self` and `past`, by name."""
        for name in dict.fromkeys(name for mix in (*self._stages.values(), self.partners) for name in mix):
            if name not in (SELF, PAST):
                try:
                    self.agents[name] = self.load("pool", name)
                except InputError as error:
                    raise InputError(f"{error} A pool also takes {SELF} and {PAST}.") from None

    def load(self, setting: str, name: str) -> Agent:
        """The agent that this setting of the recipe names, which the learner then counts as met."""
        try:
            agent = self._loader.get(name, self._rules)
        except InputError as error:
            raise InputError(f"{setting}: {error}") from None
        self.inherit(marks(Spec.parse(name)) or Spec.parse(describe_agent(agent)).names)
        return agent

    def inherit(self, names: Iterable[str]) -> None:
        """Count these as met, such as all whom the learner's `init` or teacher trained with."""
        self.met = tuple(sorted({*self.met, *names}))

    def move_on(self, progress: float) -> None:
        """Take the opponents of the curriculum's stage at this share of the run."""
        self.opponents = self._stages[max(after for after in self._stages if after <= progress)]

    def remember(self, agent: Network) -> None:
        """Keep a copy of the learner as it is now."""
        tensors = {name: np.array(tensor) for name, tensor in agent.tensors.items()}
        self.past.append(_like(agent, tensors))

    def agent(self, name: str, rng: np.random.Generator, current: Agent) -> Agent:
        """The member of this name. `self` is `current`, and so is `past` until there is a snapshot."""
        if name == PAST and self.past:
            return self.past[rng.integers(len(self.past))]
        return current if name in (SELF, PAST) else self.agents[name]

    def state(self) -> State:
        """The snapshots' tensors, for a checkpoint."""
        return {
            f"{age}/{name}": torch.from_numpy(tensor)
            for age, agent in enumerate(self.past)
            for name, tensor in agent.tensors.items()
        }

    def restore(self, state: State, current: Network) -> None:
        """Bring back the snapshots, which are networks of the same kind as `current`."""
        self.past.clear()
        for age in range(len(state) // len(current.tensors)):
            tensors = {name: state[f"{age}/{name}"].numpy() for name in current.tensors}
            self.past.append(_like(current, tensors))


def _like(agent: Any, tensors: dict[str, NDArray[Any]]) -> Network:
    return (
        agent.with_tensors(tensors) if isinstance(agent, ModuleAgent) else type(agent)(tensors, agent.header)
    )


def _shares(weights: Mapping[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items() if weight}
