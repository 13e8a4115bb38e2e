"""Bases for the built-in agents that give each action a probability or a value."""

import itertools

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import MAX_CHOICES, legal_masks
from spades_env.cards import NIL
from spades_env.engine.table import Ints, Tables
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import BatchedAgent, deciding_table


class MixedAgent(BatchedAgent):
    """Subclasses define `act_batch` and `probabilities_batch`, and get `act` and `probabilities`."""

    def probabilities(self, view: View) -> dict[int, float]:
        """The probability of each legal action, by action."""
        row = self.probabilities_batch(view.rules, deciding_table(view), np.zeros(1, np.int64))[0]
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
        actions, values = self.valued(view.rules, deciding_table(view), np.zeros(1, np.int64))
        found = dict(zip(actions[0].tolist(), (values[0] - values.max()).tolist(), strict=True))
        # An equivalent card takes the value of the lowest in its run, which is the one listed.
        cards = view.rules.pack.high_to_low(action for action in view.legal_actions if action < NIL)
        for lower, card in itertools.pairwise(reversed(cards)):
            found.setdefault(card, found[lower])
        return {action: found[action] for action in view.legal_actions}

    def scores_batch(self, rules: Rules, tables: Tables, rows: Ints) -> NDArray[np.float64]:
        """(n, actions): `values` at each of `tables[rows]`, with minus infinity for illegal actions."""
        actions, values = self.valued(rules, tables, rows)
        # By action and then by table, so that the loop copies whole rows. The last row takes unused choices.
        scores = np.full((rules.num_actions + 1, len(rows)), np.nan, np.float32)
        scores[actions, np.arange(len(rows))[:, None]] = values - values.max(axis=1, keepdims=True)
        for lower, card in itertools.pairwise(reversed(rules.pack.high_to_low(rules.pack.cards))):
            scores[card] = np.where(np.isnan(scores[card]), scores[lower], scores[card])
        return np.where(legal_masks(rules, tables, rows), scores[:-1].T, -np.inf).astype(np.float64, "C")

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
