"""Agents' play, cut into one episode for each seat."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_env import Agent, BatchEnv, credit_rewards
from spades_env.engine.table import Ints


class SeatEpisode(NamedTuple):
    """One seat's T decisions. The last observation is its view of the end, and the last mask is empty."""

    seat: int
    observations: NDArray[Any]
    """(T + 1, D)"""
    masks: NDArray[np.int8]
    """(T + 1, A)"""
    actions: Ints
    """(T,), in the encoding's numbering."""
    rewards: NDArray[np.float32]
    """(T,): all that the seat got from each action until its next."""
    truncated: bool


def seat_episodes(batch: BatchEnv, teams: Sequence[Agent]) -> Iterator[SeatEpisode]:
    """Play one episode at every table of a new batch. They come table by table, and seat by seat."""
    step, done = batch.reset(), np.zeros(batch.num_envs, bool)
    steps = []
    endings: dict[int, tuple[int, NDArray[Any], bool]] = {}  # length, last observations, truncated
    while not done.all():
        # Tables that are done are played at random, so that they cost no thought.
        actions = batch.random_actions()
        for team, agent in enumerate(teams):
            if len(rows := np.flatnonzero((step.seat % len(teams) == team) & ~done)):
                actions[rows] = batch.actions_of(agent, rows)[rows]
        after = batch.step(actions)
        ended = after.terminated | after.truncated
        steps.append((step.observation, step.action_mask, step.seat, actions, after.rewards, ended))
        if (ended & ~done).any():
            for row, final in zip(np.flatnonzero(ended).tolist(), batch.final_observations(), strict=True):
                endings.setdefault(row, (len(steps), final, after.truncated.item(row)))
        done |= ended
        step = after
    observations, masks, seats, actions, paid, ended = map(np.stack, zip(*steps, strict=True))
    rewards = credit_rewards(seats, paid, ended).reward
    for row, (length, final, truncated) in sorted(endings.items()):
        for seat in range(batch.rules.players):
            turns = np.flatnonzero(seats[:length, row] == seat), row
            seen = np.vstack([observations[turns], final[seat]])
            legal = np.vstack([masks[turns], np.zeros_like(masks[0, 0])])
            yield SeatEpisode(seat, seen, legal, actions[turns], rewards[turns], truncated)
