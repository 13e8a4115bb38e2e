"""The recent examples that the learner draws its batches from."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.network.fields import mark_limits
from spades_env.rules import Rules
from spades_training.playout.gather import Decisions, Tricks
from spades_training.playout.open_hands import mark_limit

_WINDOW_SHARE = 0.3
"""Of all examples so far, the latest share to draw from. With all, the first would be drawn too often."""


def empty_decisions(rules: Rules, version: int, n: int, candidates: int) -> Decisions:
    position, action = mark_limits(rules, version)
    return Decisions(
        np.zeros((n, position + 1), np.int16),
        np.zeros((n, candidates, action + 1), np.int16),
        np.zeros((n, candidates, 1 + rules.players), np.float32),
    )


def empty_tricks(rules: Rules, n: int) -> Tricks:
    return Tricks(
        np.zeros((n, mark_limit(rules) + 1), np.int16), np.zeros((n, rules.teams + rules.players), np.float32)
    )


class Replay:
    """A ring of examples, each a row of several arrays. It is as long as the empty arrays of `room`."""

    def __init__(self, room: Sequence[NDArray[Any]]) -> None:
        self._kept, self._capacity, self._added, self._latest = room, len(room[0]), 0, 0

    def __len__(self) -> int:
        return min(self._capacity, max(self._latest, int(_WINDOW_SHARE * self._added)))

    def add(self, examples: Sequence[NDArray[Any]]) -> None:
        self._latest = len(examples[0])
        rows = np.arange(self._added, self._added + self._latest) % self._capacity
        for kept, new in zip(self._kept, examples, strict=True):
            kept[rows] = new
        self._added += self._latest

    def batches(self, size: int, reuse: int, rng: np.random.Generator) -> Iterator[list[NDArray[Any]]]:
        """The latest round's examples once each, mixed with `reuse - 1` times as many recent ones."""
        if not self._latest:
            return
        ages = np.append(np.arange(self._latest), rng.integers(len(self), size=(reuse - 1) * self._latest))
        for some in np.array_split(rng.permutation(ages), max(1, len(ages) // size)):
            yield [kept.take((self._added - 1 - some) % self._capacity, axis=0) for kept in self._kept]
