"""What a hand's result is worth to a team that wants to win the game, not only to score."""

from spades_env.engine.jit import inner
from spades_env.engine.odds import win_chance
from spades_env.engine.score import charged_margin
from spades_env.engine.table import Rulebook, Table

_WINDOW = 100
_FLATTEST = 1 / 1000


@inner
def points_for_a_win(table: Table, rules: Rulebook, team: int) -> float:
    """The rate that turns winning chances into points in this hand, so that values keep one scale."""
    slope = (win_chance(table, rules, team, _WINDOW) - win_chance(table, rules, team, -_WINDOW)) / (
        2 * _WINDOW
    )
    return 1 / max(slope, _FLATTEST)


@inner
def worth(scored: Table, rules: Rulebook, team: int, rate: float, winning: float) -> float:
    """The result of a hand just scored: `winning` parts its chances at `rate`, the rest its margin.

    Some weight on the margin keeps a team trying when the game is all but decided.
    """
    chances = rate * win_chance(scored, rules, team, 0)
    return winning * chances + (1 - winning) * charged_margin(scored, rules, team)
