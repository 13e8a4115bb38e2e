"""Scoring a hand, and ending the game."""

from spades_env.engine.bits import has
from spades_env.engine.jit import inline, inner
from spades_env.engine.table import NOBODY, OVER, SCORED, Rulebook, Table, is_nil

TRICK_POINTS = 10
BIG_CONTRACT = 10
BIG_CONTRACT_POINTS = 200
POINTS_PER_REWARD = 100
"""How many points make a reward of 1, in every environment."""


@inner
def contract_value(rules: Rulebook, contract: int) -> int:
    """The points that a contract wins if it is made, and loses if it is set."""
    return BIG_CONTRACT_POINTS if rules.ten_for_200 and contract >= BIG_CONTRACT else TRICK_POINTS * contract


@inner
def team_progress(table: Table, rules: Rulebook, team: int) -> tuple[int, int, int]:
    """A team's contract, the tricks it has that count toward it, and those that are only bags."""
    return progress_at(table, rules, rules, team)


@inline
def progress_at(table: Table, shape: Rulebook, rules: Rulebook, team: int) -> tuple[int, int, int]:
    """`team_progress`, with the seats taken from `shape`, which a caller may know as a constant."""
    contract = counted = stray = 0
    for member in range(shape.team_size):
        seat = team + member * shape.teams
        apart = is_nil(table, rules, seat) & (rules.failed_nil_helps_partner == 0)
        contract += max(table.bids[seat], 0)
        counted += table.tricks[seat] * (1 - apart)
        stray += table.tricks[seat] * apart
    return contract, counted, stray * rules.failed_nil_bags


@inner
def nil_score(table: Table, rules: Rulebook, team: int) -> int:
    """What a team's nils score if they take no more tricks."""
    points = open_nils = kept = 0
    for member in range(rules.team_size):
        seat = team + member * rules.teams
        if is_nil(table, rules, seat):
            stake = rules.nil_points * (1 + has(table.blind, seat))
            points += -stake if table.tricks[seat] else stake
            open_nils += 1 - has(table.blind, seat)
            kept += table.tricks[seat] == 0
    if open_nils == 2 and rules.double_nil_bonus >= 0:
        return rules.double_nil_bonus if kept == 2 else 0
    return points


@inner
def team_result(table: Table, rules: Rulebook, team: int) -> tuple[int, int, int]:
    """Points for the contract, the number of overtricks (a bag each), and points for nils."""
    if rules.boston >= 0 and _tricks_taken(table, rules, team) == rules.hand_size:
        return rules.boston, 0, nil_score(table, rules, team)
    contract, counted, stray = team_progress(table, rules, team)
    value = contract_value(rules, contract)
    if counted >= contract:
        return value, counted - contract + stray, nil_score(table, rules, team)
    return -value if rules.set_penalty else 0, stray, nil_score(table, rules, team)


@inner
def _tricks_taken(table: Table, rules: Rulebook, team: int) -> int:
    tricks = 0
    for member in range(rules.team_size):
        tricks += table.tricks[team + member * rules.teams]
    return tricks


@inner
def settle(table: Table, rules: Rulebook) -> None:
    """Score a hand whose last trick is played, leaving it SCORED or the game OVER."""
    for team in range(rules.teams):
        table.points[team] = 0
    for team in range(rules.teams):
        contract, overtricks, nils = team_result(table, rules, team)
        table.points[team] += contract + overtricks * rules.overtrick_points + nils
        table.bags_before[team] = table.bags[team]
        if rules.bag_penalty:
            penalties, table.bags[team] = divmod(table.bags[team] + overtricks, rules.bag_limit)
            for payer in range(rules.teams):
                if pays_for_bags(rules, payer, team):
                    table.points[payer] -= penalties * rules.bag_penalty
    for team in range(rules.teams):
        table.scores[team] += table.points[team]
    table.hands += 1
    if winner_by_score(table, rules) != NOBODY or table.hands >= rules.max_hands:
        table.phase, table.winner = OVER, leader(table, rules)
    else:
        table.phase = SCORED


@inner
def winner_by_score(table: Table, rules: Rulebook) -> int:
    """The `leader`, if any team has reached the target or the floor; otherwise NOBODY."""
    for team in range(rules.teams):
        if not rules.floor < table.scores[team] < rules.target:
            return leader(table, rules)
    return NOBODY


@inner
def pays_for_bags(rules: Rulebook, payer: int, collector: int) -> bool:
    """Whether team `payer` pays the penalty for the bags of team `collector`."""
    return (payer != collector) == (rules.opponents_pay_bags != 0)


@inner
def leader(table: Table, rules: Rulebook) -> int:
    """The team with the highest score; NOBODY if that is tied."""
    ahead, best = 0, table.scores[0]
    for team in range(1, rules.teams):
        if table.scores[team] >= best:
            ahead = team if table.scores[team] > best else NOBODY
            best = table.scores[team]
    return ahead


@inner
def charged_points(table: Table, rules: Rulebook, team: int) -> float:
    """A team's points in the hand just scored, with each bag charged its share of a penalty when taken."""
    bags = 0
    for collector in range(rules.teams):
        if pays_for_bags(rules, team, collector):
            bags += table.bags[collector] - table.bags_before[collector]
    return table.points[team] - bags * rules.bag_penalty / rules.bag_limit


@inner
def charged_margin(table: Table, rules: Rulebook, team: int) -> float:
    """`charged_points`, less the mean of the other teams'."""
    total = 0.0
    for other in range(rules.teams):
        total += charged_points(table, rules, other)
    own = charged_points(table, rules, team)
    return own - (total - own) / (rules.teams - 1)
