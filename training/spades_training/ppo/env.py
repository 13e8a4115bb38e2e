"""The environment as the PPO learner uses it."""

import time
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from spades_env.agent import Agent
from spades_env.engine.table import Ints, rulebook
from spades_training.ppo.hidden import hidden_size, write_hidden
from spades_training.vec_env import SpadesVecEnv


class TrainingEnv(SpadesVecEnv):
    """Skips forced moves, and shows int8 observations with the hidden cards after them, for the critic."""

    def __init__(self, num_envs: int, **settings: Any) -> None:
        super().__init__(num_envs, dtype="int8", skip_forced=True, truncate_after=None, **settings)
        size = self.encoding.size + hidden_size(self.rules)
        self.observation_space = spaces.Box(-128, 127, (size,), np.int8)
        self.acted = np.zeros(num_envs, np.int64)
        """(N,): the seats that took the latest actions."""
        self.seconds = 0.0
        """Time spent in `step`, the opponents' included."""
        # No episode is truncated, so SB3 has nothing to read in these.
        self._infos: list[dict[str, Any]] = [{}] * num_envs

    def reset(self) -> NDArray[Any]:
        return self._with_hidden(super().reset())

    def step_wait(self) -> VecEnvStepReturn:
        began = time.perf_counter()
        self.acted = self._core.batch._running().tables["turn"].astype(np.int64)
        step = self._core.step(self._actions)
        observations = self._with_hidden(step.observation)
        self.seconds += time.perf_counter() - began
        return observations, step.reward, step.terminated, self._infos

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> Any:
        # SB3 stacks the masks row by row, which is quick with one row.
        return [getattr(self, method_name)()]

    def actions_of(self, teacher: Agent) -> Ints:
        return self._core.batch.actions_of(teacher)

    def random_actions(self) -> Ints:
        return self._core.batch.random_actions()

    def _with_hidden(self, seen: NDArray[Any]) -> NDArray[Any]:
        observations = np.zeros((self.num_envs, self.encoding.size + hidden_size(self.rules)), np.int8)
        observations[:, : self.encoding.size] = seen
        write_hidden(self._core.batch._running().tables, rulebook(self.rules), self.encoding.size, observations)
        return observations
