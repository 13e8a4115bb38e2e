"""A team's chance to win a game, estimated from the scores and bags.

`win_chance` is an input of frozen networks, and the `chance` reward follows it, so its values never change.
"""

import math

from spades_env.engine.jit import inner
from spades_env.engine.score import TRICK_POINTS, pays_for_bags
from spades_env.engine.table import NOBODY, OVER, Ints, Rulebook, Table

BID_SHARE = 0.8
"""Of the tricks, about this share are scored as contracts made."""
BAGS_A_HAND = 0.9
LEAD_SCALE = 58.0
"""With one hand to go, a lead of this many points gives odds of e to 1. It grows as the root of the hands."""
MOST_HANDS = 25.0
CHANCE_GRAIN = 2**20
"""`chance` rewards are multiples of its inverse, so that their sums in float32 are exact."""


@inner
def win_chance(table: Table, rules: Rulebook, team: int, bonus: int) -> float:
    """A team's chance to win from the scores and bags as they stand, with `bonus` points more."""
    if table.phase == OVER:
        return 1 / rules.teams if table.winner == NOBODY else 1.0 * (table.winner == team)
    return chance_from(table.scores, table.bags, table.hands, rules, team, bonus)


@inner
def chance_from(scores: Ints, bags: Ints, played: int, rules: Rulebook, team: int, bonus: int) -> float:
    """`win_chance` in a game that goes on, from each team's score and bags after `played` hands."""
    top = scores[team] + bonus
    for other in range(rules.teams):
        top = max(top, scores[other] if other != team else top)
    pace = TRICK_POINTS * BID_SHARE * rules.hand_size / rules.teams
    hands = min(max(rules.target - top, 0) / pace + 0.5, MOST_HANDS, rules.max_hands - played)
    own = scores[team] - _bag_penalties(bags, rules, team, hands) + bonus
    total = 1.0
    for other in range(rules.teams):
        if other != team:
            behind = scores[other] - _bag_penalties(bags, rules, other, hands) - own
            total += math.exp(min(behind / (LEAD_SCALE * math.sqrt(hands)), 50.0))
    return 1 / total


@inner
def _bag_penalties(bags: Ints, rules: Rulebook, team: int, hands: float) -> float:
    """The points that a team can expect to pay for bags in the `hands` to come."""
    penalties = 0.0
    for collector in range(rules.teams if rules.bag_penalty else 0):
        if pays_for_bags(rules, team, collector):
            expected = bags[collector] + BAGS_A_HAND * hands + 0.5
            spread = 0.7 * math.sqrt(hands)
            passed = expected // rules.bag_limit
            for limit in (passed, passed + 1):
                if limit > 0:
                    penalties += 1 / (1 + math.exp(min((limit * rules.bag_limit - expected) / spread, 50.0)))
            penalties += max(passed - 1, 0)
    return rules.bag_penalty * penalties
