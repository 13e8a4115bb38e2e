"""Which agent sits where: mixes that are drawn episode by episode."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from spades_env.agent import Agent, check_agent
from spades_env.driver import Driver
from spades_env.engine.table import Ints, Tables
from spades_env.engine.waiting import seating_luck
from spades_env.errors import InputError, whole_number
from spades_env.rules import Rules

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


def draw_from(weights: Sequence[float], tables: Tables, rows: Ints, label: int) -> Ints:
    """An index into `weights` for each game just begun, from the game's own key and the `label`."""
    luck = np.empty(len(rows))
    seating_luck(tables, rows, label, luck)
    return (np.cumsum(weights)[:-1] / sum(weights)).searchsorted(luck, "right")


class Seating:
    """The mixes that fill some of an environment's seats. The caller plays those that are `free`."""

    def __init__(self, rules: Rules, seats: Seats | None) -> None:
        if not isinstance(seats, Mapping | None):
            raise InputError(f"agents must be a dict of seats and their agents, not {seats!r:.80}.")
        self.free = list(range(rules.players))
        self._mixes: list[tuple[list[int], tuple[Agent, ...], tuple[float, ...]]] = []
        self._numbers: list[Ints] = []  # for each mix, (agents, seats in its group)
        for key, mix in (seats or {}).items():
            group = [whole_number("A seat", seat, 0, rules.players - 1) for seat in _tuple(key)]
            for seat in group:
                if seat not in self.free:
                    raise InputError(f"Seat {seat} is given more than one agent.")
                self.free.remove(seat)
            agents, weights = zip(*weighted(mix), strict=True)
            for agent in agents:
                check_agent(agent, rules)
            self._mixes.append((group, agents, weights))
        if not self.free:
            raise InputError("Every seat has an agent. Leave at least one for the caller.")

    def join(self, driver: Driver) -> None:
        """Take over a driver's seats. The agents of episodes in progress finish them."""
        driver.keep_only([agent for _, agents, _ in self._mixes for agent in agents])
        self._numbers = [
            np.array([driver.enrol(agent)[group] for agent in agents]) for group, agents, _ in self._mixes
        ]

    def draw(self, driver: Driver, tables: Tables, rows: Ints) -> None:
        """Seat agents for the episodes just begun at `tables[rows]`."""
        driver.begin(rows)
        for (group, agents, weights), lineups in zip(self._mixes, self._numbers, strict=True):
            drawn = draw_from(weights, tables, rows, min(group)) if len(weights) > 1 else 0
            driver.seated[rows[:, None], group] = lineups[drawn]
            driver.drawn[rows[:, None], group] = np.fromiter(agents, object)[np.reshape(drawn, (-1, 1))]


def _tuple(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) and key else (key,)
