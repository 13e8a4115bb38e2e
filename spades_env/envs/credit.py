"""A `BatchEnv` rollout from each seat's side: the rewards that its actions earned, and its own sequence."""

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


class SeatSequences(NamedTuple):
    """A rollout as S sequences of up to L decisions, padded at the end. See `seat_sequences`.

    Sequence `table * seats + seat` is that seat's, so an (N, seats, ...) array reshapes to (S, ...).
    """

    step: NDArray[np.int64]
    """(L, S) steps of the rollout at which the seat acted, in order, and then -1."""
    table: NDArray[np.int64]
    """(S,) each sequence's table."""
    valid: NDArray[np.bool_]
    """(L, S) bool, false for padding. Leave that out of every loss."""
    first: NDArray[np.bool_]
    """(L, S) bool: clear the memory before this decision, since an episode has ended in this rollout."""
    reward: NDArray[np.float32]
    """(L, S) sums of what the seat got until its next decision, the episode's end or the rollout's."""
    done: NDArray[np.bool_]
    """(L, S) bool, true for the seat's last decision of an episode that ended in this rollout."""

    def gather(self, steps: Any) -> Any:
        """Rearrange a (T, N, ...) NumPy, PyTorch or JAX array as (L, S, ...).

        Padding repeats the table's last step, so that its action masks are never empty.
        """
        if (shape := tuple(getattr(steps, "shape", ())))[:2] != (self.step.max() + 1, self.table[-1] + 1):
            found = shape or type(steps).__name__
            raise InputError(f"gather takes this rollout's (T, N, ...) arrays, not {found}.")
        return steps[self.step, self.table]

    def advantages(
        self, values: ArrayLike, last_values: ArrayLike, gamma: float = 1.0, lam: float = 0.95
    ) -> NDArray[np.float32]:
        """Compute generalised advantage estimates (GAE) for every decision.

        Args:
            values: (L, S) value estimates for the seats that acted, as `gather` arranges them.
            last_values: (N, seats) estimates of what each seat, on turn or not, will get after the rollout's
                last step. They bootstrap the episodes that go on.
            gamma: The discount from one of a seat's decisions to its next.
            lam: GAE's λ.

        Returns:
            (L, S) float32 advantages, with 0 for padding.
        """
        value, last = np.asarray(values, np.float32), np.asarray(last_values, np.float32)
        tables = self.table.item(-1) + 1
        shapes = self.step.shape, (tables, len(self.table) // tables)
        if (value.shape, last.shape) != shapes:
            raise InputError(
                f"values and last_values must have shapes {shapes[0]} and {shapes[1]}, "
                f"not {value.shape} and {last.shape}."
            )
        advantage, ahead = np.zeros_like(value), last.reshape(-1)
        for place in reversed(range(len(value))):
            target = self.reward[place] + gamma * np.where(self.done[place], 0, ahead)
            advantage[place] = np.where(self.valid[place], target - value[place], 0)
            ahead = np.where(self.valid[place], value[place] + lam * advantage[place], ahead)
        return advantage


def seat_sequences(seats: ArrayLike, rewards: ArrayLike, done: ArrayLike) -> SeatSequences:
    """Cut a `BatchEnv` rollout into each seat's own sequence of decisions, for a recurrent policy.

    Keep an (N, seats, ...) memory while playing, and clear a table's whenever it is `done`. To learn, start
    each sequence from a copy of the memory as it was before the rollout, and clear it at `first`.

    Args:
        seats: (T, N), the `Timestep.seat` from before each step.
        rewards: (T, N, seats), the `Timestep.rewards` that each step returned.
        done: (T, N), the `terminated | truncated` that each step returned.

    Returns:
        N × seats sequences, which hold every step once. That of a seat that never acted is all padding.

    Raises:
        InputError: As for `credit_rewards`.

    Example:
        >>> sequences = seat_sequences([[0], [1], [0]], [[[0, 0]], [[0, 0]], [[1, -1]]], [[0], [0], [1]])
        >>> sequences.step.T.tolist(), sequences.reward.T.tolist()
        ([[0, 2], [1, -1]], [[0.0, 1.0], [-1.0, 0.0]])
    """
    credit = credit_rewards(seats, rewards, done)
    (steps, tables), players = credit.reward.shape, np.shape(rewards)[2]
    if not credit.reward.size:
        raise InputError("A rollout needs at least one step at one table.")
    acts = (np.asarray(seats)[..., None] == np.arange(players)).reshape(steps, -1)  # (T, S)
    counts, table = acts.sum(axis=0), np.arange(tables).repeat(players)
    valid = np.arange(counts.max())[:, None] < counts
    step = np.where(valid, np.argsort(~acts, axis=0, kind="stable")[: len(valid)], -1)
    ended = np.asarray(done, bool)
    episode = (ended.cumsum(axis=0) - ended)[step, table]
    first = valid & (np.diff(episode, axis=0, prepend=0) > 0)
    last = valid & (credit.complete & (credit.next_step < 0))[step, table]
    return SeatSequences(step, table, valid, first, np.where(valid, credit.reward[step, table], 0), last)


def _repeats_a_buffer(steps: Any) -> bool:
    """Whether a list of arrays has the same memory at two steps."""
    arrays = [np.asarray(step) for step in steps] if isinstance(steps, Sequence) else []
    return len({array.ctypes.data for array in arrays if array.size}) < sum(
        array.size > 0 for array in arrays
    )
