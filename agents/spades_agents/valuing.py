"""A base for agents that give every action a value, and take the best."""

import itertools

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import MAX_CHOICES
from spades_env.agent import BatchedAgent, deciding_table
from spades_env.cards import NIL
from spades_env.engine.table import Ints, Tables
from spades_env.rules import Rules
from spades_env.view import View


class ValuingAgent(BatchedAgent):
    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        actions, values = self._valued(rules, tables, rows)
        return actions[np.arange(len(rows)), values.argmax(axis=1)]

    def values(self, view: View) -> dict[int, float]:
        """For each legal action, how many points worse than the best it seems: 0 or negative."""
        actions, values = self._valued(view.rules, deciding_table(view), np.zeros(1, np.int64))
        found = dict(zip(actions[0].tolist(), (values[0] - values.max()).tolist(), strict=True))
        # An equivalent card takes the value of the lowest in its run, which is the one listed.
        cards = view.rules.pack.high_to_low(action for action in view.legal_actions if action < NIL)
        for lower, card in itertools.pairwise(reversed(cards)):
            found.setdefault(card, found[lower])
        return {action: found[action] for action in view.legal_actions}

    def _valued(self, rules: Rules, tables: Tables, rows: Ints) -> tuple[Ints, NDArray[np.float32]]:
        actions = np.full((len(rows), MAX_CHOICES), rules.num_actions, np.int64)
        values = np.full((len(rows), MAX_CHOICES), -np.inf, np.float32)
        self._value(rules, tables, rows, actions, values)
        return actions, values

    def _value(
        self, rules: Rules, tables: Tables, rows: Ints, actions: Ints, values: NDArray[np.float32]
    ) -> None:
        """For each row, list the `distinct_choices` in order, with their values."""
        raise NotImplementedError
