"""The actions worth telling apart: of each run of equivalent cards, only the lowest."""

from spades_env.cards import CARDS
from spades_env.engine.jit import inline, inner
from spades_env.engine.knowledge import lowest_in_run, lowest_of_runs, run_breakers
from spades_env.engine.legal import legal
from spades_env.engine.table import PASS, PLAY, Rulebook, Table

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
