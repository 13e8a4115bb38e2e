"""Giving each reward of a `BatchEnv` rollout to the action that earned it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spades_env.errors import InputError


class Credit(NamedTuple):
    """A rollout of T steps at N tables, as each seat lived it. Every array is (T, N)."""

    reward: NDArray[np.float32]
    """All that the acting seat got from this action until its next, or until the episode ended."""
    next_step: NDArray[np.int64]
    """When that seat next acted in the same episode; -1 if it didn't within the rollout."""
    complete: NDArray[np.bool_]
    """False if the rollout stopped before the seat's next turn and the episode's end. Leave those out."""

    def advantages(self, values: ArrayLike, gamma: float = 1.0, lam: float = 0.95) -> NDArray[np.float32]:
        """GAE along each seat's own decisions, from (T, N) values for the seat that acted.

        An action that isn't `complete` gets 0: its value only bootstraps the same seat's earlier ones.
        """
        value = np.asarray(values, np.float32)
        if value.shape != self.reward.shape:
            raise InputError(f"values must have shape {self.reward.shape}, not {value.shape}.")
        advantage = np.zeros_like(value)
        tables = np.arange(value.shape[1])
        for step in reversed(range(len(value))):
            later = self.next_step[step], tables
            ahead = np.where(self.next_step[step] >= 0, value[later] + lam * advantage[later], 0)
            advantage[step] = np.where(
                self.complete[step], self.reward[step] + gamma * ahead - value[step], 0
            )
        return advantage


def credit_rewards(seats: ArrayLike, rewards: ArrayLike, done: ArrayLike) -> Credit:
    """Credit every reward to the last action of the seat that got it, within the same episode.

    `seats[t]` (T, N) is `seat` from before step t. `rewards[t]` (T, N, seats) and `done[t]` (T, N), which is
    `terminated | truncated`, are what that step returned.
    """
    acting, paid, ended = np.asarray(seats), np.asarray(rewards, np.float32), np.asarray(done, bool)
    if paid.ndim != 3 or not acting.shape == ended.shape == paid.shape[:2]:
        raise InputError(
            "seats, rewards and done must have shapes (T, N), (T, N, seats) and (T, N), "
            f"not {acting.shape}, {paid.shape} and {ended.shape}."
        )
    if acting.dtype.kind not in "iu" or ((acting < 0) | (acting >= paid.shape[2])).any():
        raise InputError(f"seats must be whole numbers from 0 to {paid.shape[2] - 1}.")
    credit = Credit(np.empty(ended.shape, np.float32), np.empty(ended.shape, np.int64), np.empty_like(ended))
    # Going backwards, these hold for each table and seat what lies ahead of the step at hand.
    owed: NDArray[Any] = np.zeros(paid.shape[1:], np.float32)
    next_step, complete = np.full(owed.shape, -1), np.zeros(owed.shape, bool)
    for step in reversed(range(len(acting))):
        owed[ended[step]], next_step[ended[step]], complete[ended[step]] = 0, -1, True
        owed += paid[step]
        actors = np.arange(len(owed)), acting[step]
        credit.reward[step], credit.next_step[step] = owed[actors], next_step[actors]
        credit.complete[step] = complete[actors]
        owed[actors], next_step[actors], complete[actors] = 0, step, True
    return credit
