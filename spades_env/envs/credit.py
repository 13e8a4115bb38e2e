"""Giving each reward of a `BatchEnv` rollout to the action that earned it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spades_env.errors import InputError


class Credit(NamedTuple):
    """A rollout of T steps at N tables, with rewards assigned to actions. See `credit_rewards`."""

    reward: NDArray[np.float32]
    """(T, N) sums of what the acting seat got from this action until its next, or the episode's end."""
    next_step: NDArray[np.int64]
    """(T, N) steps at which that seat next acted in the same episode, or -1 if it didn't."""
    complete: NDArray[np.bool_]
    """(T, N) bool, false where the rollout stopped before the seat's next turn or the episode's end."""

    def advantages(self, values: ArrayLike, gamma: float = 1.0, lam: float = 0.95) -> NDArray[np.float32]:
        """Compute generalised advantage estimates (GAE) along each seat's own decisions.

        Args:
            values: (T, N) value estimates, each for the seat that acted at that step.
            gamma: The discount from one of a seat's decisions to its next.
            lam: GAE's λ.

        Returns:
            (T, N) float32 advantages. An action that isn't `complete` gets 0 and should be left out of the
            loss. Its value only bootstraps the same seat's earlier actions.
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
    """Assign each reward of a `BatchEnv` rollout to the latest action of the seat that got it.

    Rewards arrive when a hand ends, which for most seats is during another seat's action. Nothing is carried
    across the end of an episode, and a truncation counts as an end.

    Args:
        seats: (T, N), the `Timestep.seat` from before each step.
        rewards: (T, N, seats), the `Timestep.rewards` that each step returned.
        done: (T, N), the `terminated | truncated` that each step returned.

    Returns:
        The reward for each action, and the links between each seat's decisions.

    Raises:
        InputError: The shapes differ, or the rows are one buffer that `out=` wrote over at each step.
    """
    acting, paid, ended = np.asarray(seats), np.asarray(rewards, np.float32), np.asarray(done, bool)
    if paid.ndim != 3 or not acting.shape == ended.shape == paid.shape[:2]:
        raise InputError(
            "seats, rewards and done must have shapes (T, N), (T, N, seats) and (T, N), "
            f"not {acting.shape}, {paid.shape} and {ended.shape}."
        )
    if acting.dtype.kind not in "iu" or ((acting < 0) | (acting >= paid.shape[2])).any():
        raise InputError(f"seats must be whole numbers from 0 to {paid.shape[2] - 1}.")
    # Once stacked, such rows show only as tables at which the turn never passes.
    frozen = (
        len(acting) > 8 and (acting == acting[0]).all() and (paid == paid[0]).all() and np.ptp(acting) > 0
    )
    if frozen or any(map(_repeats_a_buffer, (seats, rewards, done))):
        raise InputError(
            "The steps of this rollout are one array, which out= wrote over each time. Keep a copy() of each "
            "step's seat, rewards and flags, or give each step rows of its own as out=."
        )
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


def _repeats_a_buffer(steps: Any) -> bool:
    """Whether a list of arrays has the same memory at two steps."""
    arrays = [np.asarray(step) for step in steps] if isinstance(steps, Sequence) else []
    return len({array.ctypes.data for array in arrays if array.size}) < sum(
        array.size > 0 for array in arrays
    )
