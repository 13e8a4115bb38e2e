"""Bases for the built-in agents that give each action a probability or a value."""

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import MAX_CHOICES, representative
from spades_env.engine.bits import lowest, without_lowest
from spades_env.engine.jit import kernel
from spades_env.engine.legal import legal
from spades_env.engine.table import ONLY_ROW, Ints, Rulebooks, Tables, rulebook
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import BatchedAgent, deciding_table


class MixedAgent(BatchedAgent):
    """Subclasses define `act_batch` and `probabilities_batch`, and get `act` and `probabilities`."""

    def probabilities(self, view: View) -> dict[int, float]:
        """The probability of each legal action, by action."""
        row = self.probabilities_batch(view.rules, deciding_table(view), ONLY_ROW)[0]
        return {action: float(row[action]) for action in view.legal_actions}

    def probabilities_batch(self, rules: Rules, tables: Tables, rows: Ints) -> NDArray[np.float64]:
        """(n, actions): `probabilities` at each of `tables[rows]`."""
        raise NotImplementedError


class ValuingAgent(BatchedAgent):
    """Subclasses define `_value`, and get `act`, `act_batch`, `values` and `scores_batch` from it."""

    thread_safe = True

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """(n,): the best action at each of `tables[rows]`."""
        actions, values = self.valued(rules, tables, rows)
        return actions[np.arange(len(rows)), values.argmax(axis=1)]

    def values(self, view: View) -> dict[int, float]:
        """For each legal action, how many points worse than the best it seems: 0 or negative."""
        row = self.scores_batch(view.rules, deciding_table(view), ONLY_ROW)[0]
        return {action: row.item(action) for action in view.legal_actions}

    def scores_batch(self, rules: Rules, tables: Tables, rows: Ints) -> NDArray[np.float64]:
        """(n, actions): `values` at each of `tables[rows]`, with minus infinity for illegal actions."""
        actions, values = self.valued(rules, tables, rows)
        scores = np.full((len(rows), rules.num_actions + 1), -np.inf)  # the last column takes unused choices
        np.put_along_axis(scores, actions, values - values.max(axis=1, keepdims=True), axis=1)
        _share_within_runs(tables, rulebook(rules), rows, scores)
        return np.ascontiguousarray(scores[:, :-1])

    def valued(self, rules: Rules, tables: Tables, rows: Ints) -> tuple[Ints, NDArray[np.float32]]:
        """(n, MAX_CHOICES) distinct choices and their values. Unused places hold `num_actions` and -inf."""
        actions = np.full((len(rows), MAX_CHOICES), rules.num_actions, np.int64)
        values = np.full((len(rows), MAX_CHOICES), -np.inf, np.float32)
        self._value(rules, tables, rows, actions, values)
        return actions, values

    def _value(
        self, rules: Rules, tables: Tables, rows: Ints, actions: Ints, values: NDArray[np.float32]
    ) -> None:
        """Fill (n, MAX_CHOICES) `actions` with each row's `distinct_choices`, and `values` to match."""
        raise NotImplementedError


@kernel
def _share_within_runs(tables: Tables, books: Rulebooks, rows: Ints, scores: NDArray[np.float64]) -> None:
    """Give each legal card the score of the lowest in its run, which is the one that was valued."""
    for index in range(len(rows)):
        table = tables[rows[index]]
        first, left = legal(table, books[0])
        while left:
            action, left = first + lowest(left), without_lowest(left)
            scores[index, action] = scores[index, representative(table, books[0], action)]
