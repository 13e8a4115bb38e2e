"""Asking an agent what it does in each information state."""

import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.exact._kernels import BySequence
from spades_agents.exact._tree import SmallGame
from spades_env import Agent, InputError, View
from spades_env.engine.table import Ints
from spades_env.seats import awaiting
from spades_env.seats.agent import check_agent, first_defined, gives_probabilities
from spades_env.seats.driver import Driver
from spades_env.seats.player import Conduct, Player
from spades_env.seats.team import member_at

_STATES_PER_CALL = 4096
_SUM_TOLERANCE = 1e-4


def policy_of(agent: Agent, game: SmallGame, as_played: bool, seeds: range) -> tuple[BySequence, str]:
    """Return the agent's policy in every seat, and whether it came from `probabilities` or `actions`.

    States that its own actions never lead to can't affect the result, and are left uniform.
    """
    check_agent(agent, game.rules)
    weights, methods = np.zeros(len(game.tree.actions)), set()
    for seat in range(game.rules.players):
        member = member_at(agent, game.rules, seat)
        gives = gives_probabilities(member) and not as_played
        methods.add("probabilities" if gives else "actions")
        for seed in seeds:  # probabilities can depend on it too, as a weakened search's do
            weights += _seat_reach(member, game, seat, seed, gives)
    return game.normalised(weights), " and ".join(sorted(methods, reverse=True))


def _seat_reach(agent: Any, game: SmallGame, seat: int, seed: int, is_mixed: bool) -> BySequence:
    """For each of a seat's sequences, the chance that the agent takes all its actions."""
    states, actions = game.tree.states, game.tree.actions
    reach, waiting = np.zeros(len(actions)), game.states_of[seat]
    reach[0] = 1
    while (ready := reach[states["parent"][waiting]] > 0).any():
        for some in _batches(waiting[ready]):
            answers = (_probabilities if is_mixed else _choices)(agent, game, some, seed)
            counts = states["actions"][some].astype(np.int64)
            rows = np.repeat(np.arange(len(some)), counts)
            sequences = np.arange(len(rows)) + (states["first"][some] - (counts.cumsum() - counts))[rows]
            reach[sequences] = reach[states["parent"][some]][rows] * answers[rows, actions[sequences]]
        waiting = waiting[~ready]
    return reach


def _batches(states: Ints) -> Iterator[Ints]:
    return (states[start : start + _STATES_PER_CALL] for start in range(0, len(states), _STATES_PER_CALL))


def _choices(agent: Agent, game: SmallGame, states: Ints, seed: int) -> NDArray[Any]:
    """(n, actions), one-hot: the action in each state. An agent with memory first sees its earlier turns."""
    steps, seats = (game.tree.states[field][states] for field in ("steps", "seat"))
    rows, driver = np.arange(len(states)), Driver(game.rules, len(states))
    driver.begin(rows)
    for step in range(steps.max() if Player(agent, game.rules, Conduct()).remembers else 0):
        tables = game.tables(states, np.minimum(step, steps), seed)
        driver.ask(agent, tables, rows[(step < steps) & (tables["turn"] == seats)])
    return np.eye(game.rules.num_actions)[driver.ask(agent, game.tables(states, steps, seed), rows)]


def _probabilities(agent: Any, game: SmallGame, states: Ints, seed: int) -> NDArray[Any]:
    """(n, actions): the agent's probabilities in each state, checked."""
    rules, tables = game.rules, game.tables(states, game.tree.states["steps"][states], seed)
    if first_defined(agent, "probabilities_batch", "probabilities") == "probabilities_batch":
        return agent.probabilities_batch(rules, tables, np.arange(len(states)))
    found = np.zeros((len(states), rules.num_actions))
    for row, seat in enumerate(tables["turn"].tolist()):
        view = View(rules, tables[row : row + 1], seat)
        given = awaiting.resolved(agent.probabilities(view))
        if fault := _fault(given, view.legal_actions):
            raise InputError(f"probabilities(view) {fault}. It gave {given!r:.200} for this view:\n{view}")
        for action in view.legal_actions:
            found[row, action] = given.get(action, 0)
    return found / found.sum(axis=1, keepdims=True)


def _fault(given: Any, legal: tuple[int, ...]) -> str:
    if not isinstance(given, Mapping):
        return "must give a dict of actions and their chances"
    if not all(isinstance(chance, numbers.Real) and float(chance) >= 0 for chance in given.values()):
        return "must give numbers from 0 to 1"
    if any(chance and action not in legal for action, chance in given.items()):
        return "gave a chance to an illegal action"
    if not math.isclose(sum(given.values()), 1, abs_tol=_SUM_TOLERANCE):
        return "must give chances that add up to 1"
    return ""
