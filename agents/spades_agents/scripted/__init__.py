"""Compiled rule-based players, for every table and rule set."""

import numpy as np
from numpy.typing import NDArray

from spades_agents.bases import MixedAgent
from spades_agents.compiled.choices import legal_masks
from spades_agents.scripted import kernels
from spades_agents.scripted.tuning import tuning_for
from spades_env.engine.table import Ints, Tables, rulebook
from spades_env.rules import Rules
from spades_env.seats.agent import BatchedAgent

__all__ = ["Greedy", "Heuristic", "Random"]


class Random(MixedAgent):
    """Takes any legal action, uniformly."""

    thread_safe = True

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """An action for the seat to act at each of `tables[rows]`."""
        actions = np.empty(len(rows), np.int64)
        kernels.act_randomly(tables, rulebook(rules), rows, actions)
        return actions

    def probabilities_batch(self, rules: Rules, tables: Tables, rows: Ints) -> NDArray[np.float64]:
        """(N, A): the chance of each action at each of `tables[rows]`."""
        masks = legal_masks(rules, tables, rows)
        return masks / masks.sum(axis=1, keepdims=True)


class Greedy(BatchedAgent):
    """Bids its high cards and long spades, and takes every trick it can."""

    thread_safe = True

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """An action for the seat to act at each of `tables[rows]`."""
        actions = np.empty(len(rows), np.int64)
        kernels.act_greedily(tables, rulebook(rules), rows, actions)
        return actions


class Heuristic(BatchedAgent):
    """Counts cards; bids, plays, covers and attacks nil; manages bags; goes for sets; knows the score."""

    thread_safe = True

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """An action for the seat to act at each of `tables[rows]`."""
        actions = np.empty(len(rows), np.int64)
        kernels.act_by_heuristic(tables, rulebook(rules), tuning_for(rules), rows, actions)
        return actions
