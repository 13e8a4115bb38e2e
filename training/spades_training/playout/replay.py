"""The recent decisions that the learner draws its batches from."""

from collections.abc import Iterator

import numpy as np
import torch

from spades_agents.network.fields import mark_limits
from spades_env.rules import Rules
from spades_training.playout.config import PlayoutConfig
from spades_training.playout.gather import Decisions

_WINDOW_SHARE = 0.3
"""Of all decisions so far, the latest share to draw from. With all, the first would be drawn too often."""


def empty_decisions(rules: Rules, n: int, candidates: int) -> Decisions:
    position, action = mark_limits(rules)
    return Decisions(
        np.zeros((n, position + 1), np.int16),
        np.zeros((n, candidates, action + 1), np.int16),
        np.zeros((n, candidates), np.float32),
    )


class Replay:
    def __init__(self, rules: Rules, config: PlayoutConfig) -> None:
        self._kept = empty_decisions(rules, config.buffer, config.candidates)
        self._capacity, self._added, self._latest = config.buffer, 0, 0

    def __len__(self) -> int:
        return min(self._capacity, max(self._latest, int(_WINDOW_SHARE * self._added)))

    def add(self, decisions: Decisions) -> None:
        self._latest = len(decisions.results)
        rows = np.arange(self._added, self._added + self._latest) % self._capacity
        self._kept.positions[rows], self._kept.actions[rows], self._kept.results[rows] = decisions
        self._added += self._latest

    def batches(self, size: int, reuse: int, rng: np.random.Generator) -> Iterator[list[torch.Tensor]]:
        """The latest round's decisions once each, mixed with `reuse - 1` times as many recent ones.

        A batch is (B, marks) positions, (K, B, marks) actions and (K, B) results.
        """
        if not self._latest:
            return
        ages = np.append(np.arange(self._latest), rng.integers(len(self), size=(reuse - 1) * self._latest))
        for some in np.array_split(rng.permutation(ages), max(1, len(ages) // size)):
            rows = (self._added - 1 - some) % self._capacity
            positions, actions, results = (torch.from_numpy(kept.take(rows, axis=0)) for kept in self._kept)
            yield [positions, actions.transpose(0, 1).contiguous(), results.T.contiguous()]
