"""The environment as the PPO learner uses it."""

import time
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from spades_agents.scripted.tuning import tuning_for
from spades_env.engine.table import new_tables, rulebook
from spades_env.seats.agent import Agent
from spades_training.ppo.forecast import CHANCE_SCALE, MARGIN_SCALE, write_forecasts
from spades_training.vec_env import SpadesVecEnv


class TrainingEnv(SpadesVecEnv):
    """Skips forced moves, and shows observations followed by `teacher`'s action and the forecast.

    They are int8, unless the encoding is the user's own.
    """

    def __init__(self, num_envs: int, teacher: Agent | None, **settings: Any) -> None:
        self._dtype = np.dtype(np.int8 if isinstance(settings["encoding"], str) else np.float32)
        super().__init__(num_envs, dtype=self._dtype, skip_forced=True, **settings)
        self.returns: list[float] = []
        """Of the episodes that have ended since this was last emptied."""
        self._earned = np.zeros(num_envs)
        self._teacher = teacher
        reward = settings.get("reward", "margin")
        self._by_chance = reward == "chance" and settings["episode"] == "game"
        self.forecasts_reward = self._by_chance or reward == "margin"
        self.scale = [*self.encoding.scale.tolist(), 0, *(CHANCE_SCALE if self._by_chance else MARGIN_SCALE)]
        """For each column of an observation."""
        self._width = len(self.scale)
        self.observation_space = spaces.Box(-128, 127, (self._width,), self._dtype.type)
        self.seconds = 0.0
        """Time spent stepping the tables, the opponents' decisions included."""
        self._ends = new_tables(num_envs)
        # A game that is cut off counts as ended, so SB3 has nothing to read in these.
        self._infos: list[dict[str, Any]] = [{}] * num_envs

    def step_wait(self) -> VecEnvStepReturn:
        """Play the actions. The observations have the columns that only training reads."""
        observations, rewards, dones = self.play(self._actions)
        return self.annotated(observations), rewards, dones, self._infos

    def play(self, actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """A step without those columns: observations as `reset` gives them, rewards and dones."""
        began = time.perf_counter()
        step = self.core.step(actions)
        self.seconds += time.perf_counter() - began
        done = step.terminated | step.truncated
        self._earned += step.reward
        self.returns += self._earned[done].tolist()
        self._earned[done] = 0
        return step.observation, step.reward, done

    def annotated(self, latest: NDArray[Any]) -> NDArray[Any]:
        """The latest observations, with the columns that only training reads."""
        observations = np.empty((self.num_envs, self._width), self._dtype)
        observations[:, : self.encoding.size] = latest
        observations[:, self.encoding.size] = (
            0 if self._teacher is None else self.batch.actions_of(self._teacher)
        )
        book, tuning = rulebook(self.rules), tuning_for(self.rules)
        write_forecasts(self.batch.tables, book, tuning, self._by_chance, self._ends, observations)
        return observations

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> Any:
        """Call a method once, and return its result as that of a single table."""
        # SB3 stacks the masks row by row, which is quick with one row.
        return [getattr(self, method_name)()]
