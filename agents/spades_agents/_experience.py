"""Agents' play, cut into the episodes that each seat lived."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spades_agents.faults import blaming
from spades_agents.loading import load
from spades_env import Agent, BatchEnv, Rules, credit_rewards
from spades_env.agent import BatchedAgent, ask
from spades_env.engine.table import Ints, Tables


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


class _Lineup(BatchedAgent):
    """An agent for each team. Tables that are done are played at random, so that they cost no thought."""

    def __init__(self, teams: Sequence[Agent], names: Sequence[str], tables: int) -> None:
        self._teams, self._names, self._filler = teams, names, load("random")
        self.done = np.zeros(tables, bool)

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        actions = np.empty(len(rows), np.int64)
        done, teams = self.done[rows], tables["turn"][rows] % rules.teams
        actions[done] = ask(self._filler, rules, tables, rows[done])
        for team, agent in enumerate(self._teams):
            theirs = (teams == team) & ~done
            with blaming(f"The agent {self._names[team]!r}"):
                actions[theirs] = ask(agent, rules, tables, rows[theirs])
        return actions

    def __repr__(self) -> str:
        return " or ".join(map(repr, dict.fromkeys(self._names)))


def seat_episodes(batch: BatchEnv, teams: Sequence[Agent], names: Sequence[str]) -> Iterator[SeatEpisode]:
    """Play one episode at every table of a new batch. They come table by table, and seat by seat."""
    lineup, step = _Lineup(teams, names, batch.num_envs), batch.reset()
    steps = []
    endings: dict[int, tuple[int, NDArray[Any], bool]] = {}  # length, last observations, truncated
    while not lineup.done.all():
        actions = batch.actions_of(lineup)
        after = batch.step(actions)
        ended = after.terminated | after.truncated
        steps.append((step.observation, step.action_mask, step.seat, actions, after.rewards, ended))
        if (ended & ~lineup.done).any():
            for row, final in zip(np.flatnonzero(ended).tolist(), batch.final_observations(), strict=True):
                endings.setdefault(row, (len(steps), final, after.truncated.item(row)))
        lineup.done |= ended
        step = after
    observations, masks, seats, actions, paid, ended = map(np.stack, zip(*steps, strict=True))
    rewards = credit_rewards(seats, paid, ended).reward
    for row, (length, final, truncated) in sorted(endings.items()):
        for seat in range(batch.rules.players):
            turns = np.flatnonzero(seats[:length, row] == seat), row
            seen = np.vstack([observations[turns], final[seat]])
            legal = np.vstack([masks[turns], np.zeros_like(masks[0, 0])])
            yield SeatEpisode(seat, seen, legal, actions[turns], rewards[turns], truncated)
