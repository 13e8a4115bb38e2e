"""A base for built-in agents that can say how likely each action is."""

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.bits import lowest, without_lowest
from spades_env.engine.jit import kernel
from spades_env.engine.legal import legal
from spades_env.engine.table import Ints, Rulebooks, Tables, rulebook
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


def legal_masks(rules: Rules, tables: Tables, rows: Ints) -> NDArray[np.bool_]:
    """(n, actions): whether each action is legal at each of `tables[rows]`."""
    masks = np.zeros((len(rows), rules.num_actions), bool)
    _mark_legal(tables, rulebook(rules), rows, masks)
    return masks


@kernel
def _mark_legal(tables: Tables, rules: Rulebooks, rows: Ints, masks: NDArray[np.bool_]) -> None:
    for index in range(len(rows)):
        first, choices = legal(tables[rows[index]], rules[0])
        while choices:
            masks[index, first + lowest(choices)] = True
            choices = without_lowest(choices)
