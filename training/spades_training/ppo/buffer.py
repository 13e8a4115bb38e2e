"""A rollout buffer for tables at which the learner plays several seats."""

import os
from collections.abc import Generator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples

from spades_env.engine.table import MAX_SEATS
from spades_training.ppo.env import TrainingEnv


class SeatBuffer(MaskableRolloutBuffer):
    """Judges an action by the same seat's later positions, and never copies the rollout whole.

    The partner's next position would be a biased judge: from there, a bid looks as good as its word.
    """

    def __init__(self, *args: Any, env: TrainingEnv, **kwargs: Any) -> None:
        self._env = env
        super().__init__(*args, **kwargs)
        super().reset()
        self.action_masks = np.zeros(self.action_masks.shape, bool)
        self._seats = np.zeros((self.buffer_size, self.n_envs), np.int64)

    def reset(self) -> None:
        self.pos, self.full = 0, False

    def add(self, *args: Any, **kwargs: Any) -> None:
        self._seats[self.pos] = 0 if os.environ.get("XSEAT") else self._env.acted
        super().add(*args, **kwargs)

    def compute_returns_and_advantage(self, last_values: torch.Tensor, dones: NDArray[Any]) -> None:
        rows = np.arange(self.n_envs)
        # (N, seats): the lambda-return after each seat's latest action. Past the rollout's end, only the
        # seat to act has a value, which stands in for its partners'.
        ahead = self.gamma * last_values.cpu().numpy().reshape(-1, 1).repeat(MAX_SEATS, axis=1)
        for step in reversed(range(self.buffer_size)):
            ahead[dones] = 0
            ahead += self.rewards[step, :, None]
            self.returns[step] = returns = ahead[rows, self._seats[step]]
            blend = self.gae_lambda * returns + (1 - self.gae_lambda) * self.values[step]
            ahead[rows, self._seats[step]] = self.gamma * blend
            dones = self.episode_starts[step] > 0
        self.advantages = self.returns - self.values

    def get(  # type: ignore[override]
        self, batch_size: int | None = None
    ) -> Generator[MaskableRolloutBufferSamples, None, None]:
        size = self.buffer_size * self.n_envs
        arrays = (self.observations, self.actions, self.values, self.log_probs, self.advantages, self.returns)
        columns = [torch.from_numpy(array).flatten(0, 1) for array in (*arrays, self.action_masks)]
        # Even batches: a last one of a single decision would have no spread to normalise by.
        for rows in torch.randperm(size).tensor_split(max(1, size // (batch_size or size))):
            yield MaskableRolloutBufferSamples(*(each.index_select(0, rows).to(self.device) for each in columns))
