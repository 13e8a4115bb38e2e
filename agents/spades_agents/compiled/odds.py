"""What a hand's result is worth to a team that wants to win the game, not only to score.

`win_chance` is also an input of the value network, so a change to it is a new version of its fields.
"""

import math

from spades_env.engine.jit import inner
from spades_env.engine.score import TRICK_POINTS, charged_margin, pays_for_bags
from spades_env.engine.table import NOBODY, OVER, Rulebook, Table

_BID_SHARE = 0.8
"""Of the tricks, about this share are scored as contracts made."""
_BAGS_A_HAND = 0.9
_LEAD_SCALE = 58.0
"""With one hand to go, a lead of this many points gives odds of e to 1. It grows as the root of the hands."""
_MOST_HANDS = 25.0
_WINDOW = 100
_FLATTEST = 1 / 1000


@inner
def win_chance(table: Table, rules: Rulebook, team: int, bonus: int) -> float:
    """A team's chance to win from the scores and bags as they stand, with `bonus` points more."""
    if table.phase == OVER:
        return 1 / rules.teams if table.winner == NOBODY else 1.0 * (table.winner == team)
    top = table.scores[team] + bonus
    for other in range(rules.teams):
        top = max(top, table.scores[other] if other != team else top)
    pace = TRICK_POINTS * _BID_SHARE * rules.hand_size / rules.teams
    hands = min(max(rules.target - top, 0) / pace + 0.5, _MOST_HANDS, rules.max_hands - table.hands)
    own = _prospects(table, rules, team, hands) + bonus
    total = 1.0
    for other in range(rules.teams):
        if other != team:
            behind = _prospects(table, rules, other, hands) - own
            total += math.exp(min(behind / (_LEAD_SCALE * math.sqrt(hands)), 50.0))
    return 1 / total


@inner
def _prospects(table: Table, rules: Rulebook, team: int, hands: float) -> float:
    """A team's score, less the bag penalties that it can expect in the `hands` to come."""
    penalties = 0.0
    for collector in range(rules.teams if rules.bag_penalty else 0):
        if pays_for_bags(rules, team, collector):
            bags = table.bags[collector] + _BAGS_A_HAND * hands + 0.5
            spread = 0.7 * math.sqrt(hands)
            passed = bags // rules.bag_limit
            for limit in (passed, passed + 1):
                if limit > 0:
                    penalties += 1 / (1 + math.exp(min((limit * rules.bag_limit - bags) / spread, 50.0)))
            penalties += max(passed - 1, 0)
    return table.scores[team] - rules.bag_penalty * penalties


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
