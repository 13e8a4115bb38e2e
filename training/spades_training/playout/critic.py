"""The critic: a network that sees every hand, and says at the start of a trick how the hand will end.

It stands in for the rest of a playout during training. No agent ever consults it.
"""

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.odds import points_for_a_win, win_chance, worth
from spades_agents.network.fields import MOST_POSITION_MARKS
from spades_agents.network.forward import POINTS, run_trunk
from spades_agents.network.packing import MAX_JOINED, Floats, Packed
from spades_env.engine.jit import inline, inner, stack
from spades_env.engine.table import MAX_SEATS, Ints, Rulebook, Table, seat_after
from spades_training.playout.open_hands import describe_open

PREFIX = "critic."
"""Of its tensors' names, where they are stored beside those of the network that plays."""
OUTCOME = 2 * MAX_SEATS
"""The length of an outcome: each team's result in points, and from TRICKS on, each seat's tricks."""
TRICKS = MAX_SEATS

STAKES = np.dtype([("winning", "f8"), ("rate", "f8", MAX_SEATS), ("par", "f8", MAX_SEATS)])
"""How one hand's results are measured. `par` is each team's result if nothing were scored."""


@inner
def set_stakes(table: Table, rules: Rulebook, winning: float, stakes: Table) -> None:
    stakes.winning = winning
    for team in range(rules.teams):
        stakes.rate[team] = points_for_a_win(table, rules, team)
        stakes.par[team] = winning * stakes.rate[team] * win_chance(table, rules, team, 0)


@inner
def outcome_of(scored: Table, rules: Rulebook, stakes: Table, outcome: Floats) -> None:
    """Fill in the outcome of a hand that is over."""
    for team in range(rules.teams):
        outcome[team] = worth(scored, rules, team, stakes.rate[team], stakes.winning) - stakes.par[team]
    for seat in range(rules.players):
        outcome[TRICKS + seat] = scored.tricks[seat]


@inner
def predict_outcome(table: Table, rules: Rulebook, critic: Packed, members: Ints, outcome: Floats) -> None:
    """Fill in the outcome that the critic expects, with these `members` of the pool in the seats."""
    marks, outputs = stack(MOST_POSITION_MARKS, np.int16), stack(MAX_JOINED, np.float32)
    describe_open(table, rules, members, marks)
    run_trunk(critic, 0, marks, outputs)
    for steps in range(rules.players):
        seat = seat_after(rules, table.turn, steps)
        outcome[TRICKS + seat] = table.tricks[seat] + outputs[rules.teams + steps]
        if steps < rules.teams:
            outcome[rules.team[seat]] = 2 * POINTS * outputs[steps]
    if rules.teams == 2:  # one's gain is the other's loss, so each estimate improves the other
        outcome[0] = (outcome[0] - outcome[1]) / 2
        outcome[1] = -outcome[0]


@inline
def as_target(table: Table, rules: Rulebook, outcome: Floats, target: NDArray[np.float32]) -> None:
    """Write an outcome as the outputs from which `predict_outcome` would give it."""
    for steps in range(rules.players):
        seat = seat_after(rules, table.turn, steps)
        target[rules.teams + steps] = outcome[TRICKS + seat] - table.tricks[seat]
        if steps < rules.teams:
            target[steps] = outcome[rules.team[seat]] / (2 * POINTS)
