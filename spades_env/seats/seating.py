"""Which agent sits where. A *mix* is a weighted set of agents, one of which is drawn for each episode."""

import copy
import math
import numbers
import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.direct import OwnsArrays
from spades_env.engine.table import Ints, Tables
from spades_env.engine.waiting import seating_uniforms
from spades_env.errors import InputError, whole_number
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, check_agent
from spades_env.seats.driver import Driver

Mix: TypeAlias = Any
"""An agent; a list of agents, equally likely; or `{agent: weight}`, or a list of such pairs."""
Seats: TypeAlias = Mapping[Any, Mix]
"""A mix for each seat, or for each tuple of seats that share one draw."""
_SeatsAndMix: TypeAlias = tuple[list[int], list[tuple[Agent, float]]]


def new_loader() -> Any:
    """Return what turns names into agents. It is all that this package takes from those built on it."""
    return pkgutil.resolve_name("spades_agents.loading.loader:Loader")()


def weighted(mix: Mix) -> list[tuple[Any, float]]:
    """Return any form of mix as (agent, weight) pairs, without those of weight 0."""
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
    """Draw an index into `weights` for each of `tables[rows]`, seeded by the game's own key and `label`."""
    uniforms = np.empty(len(rows))
    seating_uniforms(tables, rows, label, uniforms)
    return (np.cumsum(weights)[:-1] / sum(weights)).searchsorted(uniforms, "right")


class _Group(NamedTuple):
    """Seats that share one draw from a mix of K agents."""

    seats: list[int]
    weights: tuple[float, ...]
    agents: Ints
    """(K,): each agent's index in `Seating.roster`."""
    players: Ints
    """(K, len(seats)): what each agent puts in `Driver.seated`."""


class Seating(OwnsArrays):
    """Fills some of a driver's seats from mixes of agents, and remembers who was drawn at each table.

    Args:
        driver: Whose seats to fill.
        seats: A mix for each seat or group of seats. The caller plays the rest.
        has_caller: Whether a seat must be left for the caller.
    """

    def __init__(self, driver: Driver, seats: Seats | None, has_caller: bool = True) -> None:
        self._driver = driver
        free, mixes = _checked(driver.rules, seats)
        if has_caller and not free:
            raise InputError("Every seat has an agent. Leave at least one for the caller.")
        self.free = free
        """The seats that the caller plays."""
        self.roster: NDArray[Any] = np.array([None])
        """The agents by number, with 0 for the caller. One that can no longer play is replaced by None."""
        self.drawn = np.zeros(driver.seated.shape[::-1], np.int64)
        """(seats, N): the number of the agent or team that was drawn for each seat at each table."""
        self._use(mixes)

    def change(self, seats: Seats) -> None:
        """Fill the same seats from other mixes. The agents of episodes in progress finish them."""
        free, mixes = _checked(self._driver.rules, seats)
        if free != self.free:
            raise InputError(f"The caller plays seats {self.free}, which can't change to {free}.")
        self._use(mixes)

    def renewed(self, driver: Driver) -> Self:
        """Return a copy with the same mixes and nobody drawn yet, for the result of `Driver.renewed`."""
        fresh = copy.copy(self)
        fresh._driver, fresh.drawn = driver, np.zeros(self.drawn.shape, np.int64)
        return fresh

    def draw(self, tables: Tables, rows: Ints) -> None:
        """Seat agents for the episodes just begun at `tables[rows]`."""
        self._driver.begin(rows)
        for seats, weights, agents, players in self._groups:
            chosen = draw_from(weights, tables, rows, min(seats)) if len(weights) > 1 else 0
            self._driver.seated[rows[:, None], seats] = players[chosen]
            self.drawn.T[rows[:, None], seats] = agents[chosen, None]

    def _use(self, mixes: list[_SeatsAndMix]) -> None:
        wanted = {id(agent): agent for _, pairs in mixes for agent, _ in pairs}
        self._driver.keep_only(list(wanted.values()))
        playing = set(np.unique(self.drawn).tolist()) if len(self.roster) > 1 else ()
        roster = [each if id(each) in wanted or n in playing else None for n, each in enumerate(self.roster)]
        known = set(map(id, roster))
        roster += [agent for key, agent in wanted.items() if key not in known]
        self.roster, number_of = np.fromiter(roster, object), {id(each): n for n, each in enumerate(roster)}
        self._groups = [
            _Group(
                seats,
                tuple(weight for _, weight in pairs),
                np.array([number_of[id(agent)] for agent, _ in pairs]),
                np.array([self._driver.enrol(agent)[seats] for agent, _ in pairs]),
            )
            for seats, pairs in mixes
        ]


def _checked(rules: Rules, seats: Seats | None) -> tuple[list[int], list[_SeatsAndMix]]:
    """The seats that are left for the caller, and each group of other seats with its mix."""
    if not isinstance(seats, Mapping | None):
        raise InputError(f"agents must be a dict of seats and their agents, not {seats!r:.80}.")
    free, mixes = list(range(rules.players)), []
    for key, mix in (seats or {}).items():
        group = [whole_number("A seat", seat, 0, rules.players - 1) for seat in _tuple(key)]
        for seat in group:
            if seat not in free:
                raise InputError(f"Seat {seat} is given more than one agent.")
            free.remove(seat)
        mixes.append((group, pairs := weighted(mix)))
        for agent, _ in pairs:
            check_agent(agent, rules)
    return free, mixes


def _tuple(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) and key else (key,)
