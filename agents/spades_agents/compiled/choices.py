"""The legal actions, and those worth telling apart: of each run of equivalent cards, only the lowest."""

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import CARDS
from spades_env.engine.bits import lowest, without_lowest
from spades_env.engine.jit import inline, inner, kernel
from spades_env.engine.knowledge import lowest_in_run, lowest_of_runs, run_breakers
from spades_env.engine.legal import legal
from spades_env.engine.table import PASS, PLAY, Ints, Rulebook, Rulebooks, Table, Tables, rulebook
from spades_env.rules import Rules

MAX_CHOICES = 32


@inline
def distinct_choices(table: Table, rules: Rulebook) -> tuple[int, int]:
    """Like `legal`, with one card for each run."""
    first, choices = legal(table, rules)
    if table.phase == PLAY or table.phase == PASS:
        choices = lowest_of_runs(rules, choices, run_breakers(table, rules))
    return first, choices


@inner
def representative(table: Table, rules: Rulebook, action: int) -> int:
    """The one of `distinct_choices` that is equivalent to a legal action."""
    return lowest_in_run(rules, distinct_choices(table, rules)[1], action) if action < CARDS else action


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
