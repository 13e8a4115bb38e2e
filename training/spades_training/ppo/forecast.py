"""How a hand would end, on the true deal, if `heuristic` took over every seat.

The critic starts from that. Two forecasts in a row share the luck of the deal, so their difference is what
the action between them changed, which a network would need far more hands to learn.
"""

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import representative
from spades_agents.scripted.counting import Tuning, Tunings
from spades_agents.scripted.kernels import heuristic_action
from spades_env.engine.jit import inner, kernel
from spades_env.engine.odds import win_chance
from spades_env.engine.score import charged_margin
from spades_env.engine.step import step
from spades_env.engine.table import PLAY, Rulebook, Rulebooks, Table, Tables

MARGIN_SCALE, CHANCE_SCALE = (0.1, 0.01), (0.02, 0.002)
"""The forecast is two bytes, tens and ones. Times these, they add up to the `margin` or `chance` reward."""
_MOST = 1270


@kernel
def write_forecasts(
    tables: Tables,
    rules: Rulebooks,
    tunings: Tunings,
    by_chance: bool,
    ends: Tables,
    observations: NDArray[np.int8],
) -> None:
    """Fill the last two columns, for the team to act. `ends` keeps each table's playout for the next call."""
    book = rules[0]
    for row in range(len(tables)):
        team = book.team[tables[row].turn]
        if not _leads_to(tables[row], book, ends[row]):
            ends[row] = tables[row]
            _play_out(ends[row], book, tunings[0], team)
        ones = charged_margin(ends[row], book, team)
        if by_chance:
            before = win_chance(tables[row], book, team, 0) if tables[row].hands else 1 / book.teams
            gain = win_chance(ends[row], book, team, 0) - before
            ones = gain * book.teams / (book.teams - 1) / CHANCE_SCALE[1]
        observations[row, -2], observations[row, -1] = divmod(round(min(max(ones, -_MOST), _MOST)), 10)


@inner
def _play_out(table: Table, rules: Rulebook, tuning: Tuning, team: int) -> None:
    while True:
        action = heuristic_action(table, rules, tuning)
        if rules.team[table.turn] == team:
            # Of equivalent cards, the one that the learner would play: agreeing then changes nothing at all.
            action = representative(table, rules, action)
        if step(table, rules, action):
            return


@inner
def _leads_to(table: Table, rules: Rulebook, end: Table) -> bool:
    """Whether the hand has so far gone as in the playout that ended at `end`."""
    same = table.phase == PLAY and table.deal_key == end.deal_key and table.hands + 1 == end.hands
    same &= table.blind == end.blind
    for seat in range(rules.players):
        same &= table.bids[seat] == end.bids[seat]
        same &= table.hand[seat] | table.played[seat] == end.played[seat]
    for play in range(table.plays):
        same &= table.play_cards[play] == end.play_cards[play]
    return same
