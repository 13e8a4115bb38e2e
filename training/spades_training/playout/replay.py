"""The recent decisions that the learner draws its batches from."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from spades_agents.network.fields import Marks, input_sizes, mark_limits
from spades_env.engine.jit import kernel
from spades_env.rules import Rules
from spades_training.playout.config import PlayoutConfig
from spades_training.playout.gather import Decisions

_WINDOW_SHARE = 0.3
"""Of all decisions so far, the latest share to draw from. With all, the first would be drawn far too often."""


def empty_decisions(rules: Rules, n: int, candidates: int) -> Decisions:
    position, action = mark_limits(rules)
    return Decisions(
        np.zeros((n, position + 1), np.int16),
        np.zeros((n, candidates, action + 1), np.int16),
        np.zeros((n, candidates), np.float32),
    )


class Replay:
    def __init__(self, rules: Rules, config: PlayoutConfig, dtype: torch.dtype) -> None:
        self._kept = empty_decisions(rules, config.buffer, config.candidates)
        self._capacity, self._added, self._latest = config.buffer, 0, 0
        # Filled again for each batch: fresh memory of this size costs more than the filling.
        position_inputs, action_inputs = input_sizes(rules)
        self._positions = torch.empty(config.batch_size, position_inputs, dtype=dtype)
        self._actions = torch.empty(config.candidates, config.batch_size, action_inputs, dtype=dtype)

    def __len__(self) -> int:
        return min(self._capacity, max(self._latest, int(_WINDOW_SHARE * self._added)))

    def add(self, decisions: Decisions) -> None:
        self._latest = len(decisions.results)
        rows = np.arange(self._added, self._added + self._latest) % self._capacity
        for kept, new in zip(self._kept, decisions, strict=True):
            kept[rows] = new
        self._added += self._latest

    def batch(self, rng: np.random.Generator) -> tuple[torch.Tensor, ...]:
        """(B, inputs) positions, (K, B, inputs) actions, (K, B) results and (K, B) flags for those present.

        The first two are overwritten by the next call.
        """
        rows = (self._added - 1 - rng.integers(len(self), size=len(self._positions))) % self._capacity
        positions, actions, results = (kept.take(rows, axis=0) for kept in self._kept)
        _fill(self._positions, positions)
        _fill(self._actions.flatten(0, 1), actions.swapaxes(0, 1).reshape(-1, actions.shape[2]))
        return self._positions, self._actions, torch.tensor(results.T), torch.from_numpy(actions[:, :, 0].T > 0)


def _fill(dense: torch.Tensor, marks: Marks) -> None:
    # Numpy has no bfloat16, so the ones are written as integers with the same bits.
    bits = torch.int16 if dense.dtype == torch.bfloat16 else torch.int32
    _spread(marks, dense.view(bits).numpy(), int(dense.new_ones(()).view(bits)))


@kernel
def _spread(marks: Marks, dense: NDArray[Any], one: int) -> None:
    for row in range(len(marks)):
        for column in range(dense.shape[1]):
            dense[row, column] = 0
        for place in range(1, marks[row, 0] + 1):
            dense[row, marks[row, place]] = one
