"""Which agent sits where, episode by episode."""

import math
import numbers
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.agent import Agent, check_agent
from spades_env.engine.jit import kernel
from spades_env.engine.rng import derive, pick
from spades_env.engine.table import Ints, Tables
from spades_env.errors import InputError, whole_number
from spades_env.rules import Rules

CALLER = -1
_SEATING = -2  # a label that no hand has

Mix: TypeAlias = Any
"""An agent; a list of agents, equally likely; or `{agent: weight}`, or a list of such pairs."""
Seats: TypeAlias = Mapping[Any, Mix]
"""By seat, or by a tuple of seats that share one draw."""


def weighted(mix: Mix) -> list[tuple[Any, float]]:
    """Any form of mix as (agent, weight) pairs."""
    entries = mix.items() if isinstance(mix, Mapping) else mix if isinstance(mix, list | tuple) else [mix]
    pairs = [
        entry if isinstance(entry, list | tuple) and len(entry) == 2 else (entry, 1) for entry in entries
    ]
    for agent, weight in pairs:
        if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < math.inf:
            raise InputError(f"The weight of {agent!r:.80} must be a number from 0 up, not {weight!r:.40}.")
    if not any(weight for _, weight in pairs):
        raise InputError("A mix of agents needs at least one with a weight above 0.")
    return [(agent, float(weight)) for agent, weight in pairs if weight]


class Seating:
    """Draws agents for each episode, from the episode's own key."""

    def __init__(self, rules: Rules, size: int, seats: Seats | None) -> None:
        self.agents: list[Agent] = []
        self.seated = np.full((size, rules.players), CALLER, np.int32)
        """(N, seats): an index into `agents`, or CALLER."""
        self._draws = []
        if not isinstance(seats, Mapping | None):
            raise InputError(f"agents must be a dict of seats and their agents, not {seats!r:.80}.")
        self.free = list(range(rules.players))
        for key, mix in (seats or {}).items():
            group = [whole_number("A seat", seat, 0, rules.players - 1) for seat in _tuple(key)]
            for seat in group:
                if seat not in self.free:
                    raise InputError(f"Seat {seat} is given more than one agent.")
                self.free.remove(seat)
            agents, weights = zip(*weighted(mix), strict=True)
            for agent in agents:
                check_agent(agent, rules)
            thresholds = np.cumsum(weights)[:-1] / sum(weights)
            self._draws.append((group, np.array([self._number(agent) for agent in agents]), thresholds))
        if not self.free:
            raise InputError("Every seat has an agent. Leave at least one for the caller.")

    def _number(self, agent: Agent) -> int:
        for number, known in enumerate(self.agents):
            if known is agent:
                return number
        self.agents.append(agent)
        return len(self.agents) - 1

    def draw(self, tables: Tables, rows: Ints) -> None:
        """Seat agents for the episodes just begun at `tables[rows]`."""
        luck = np.empty(len(rows))
        for group, agents, thresholds in self._draws:
            seating_luck(tables, rows, min(group), luck)
            self.seated[rows[:, None], group] = agents[thresholds.searchsorted(luck, "right"), None]

    def take_over(self, old: "Seating") -> None:
        """Let the agents of episodes in progress finish them."""
        if old.free != self.free:
            raise InputError(f"The caller plays seats {old.free}, which can't change to {self.free}.")
        for number in np.unique(old.seated[old.seated != CALLER]).tolist():
            self.seated[old.seated == number] = self._number(old.agents[number])


def _tuple(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) and key else (key,)


@kernel
def seating_luck(tables: Tables, rows: Ints, seat: int, luck: NDArray[np.float64]) -> None:
    """For each episode, a number in [0, 1) that decides who takes `seat`."""
    for index in range(len(rows)):
        luck[index] = pick(derive(derive(tables[rows[index]].deal_key, _SEATING), seat), 1 << 30) / (1 << 30)
