"""Describing the public side of a position to a network: the scores, the contracts and the tricks won."""

import math

import spades_agents.network.fields as f
from spades_agents.network.fields import Marks, mark, mark_if
from spades_env.engine.bits import has
from spades_env.engine.jit import inline, inner
from spades_env.engine.knowledge import tricks_left
from spades_env.engine.legal import team_bids
from spades_env.engine.odds import win_chance
from spades_env.engine.score import contract_value, nil_score, team_progress
from spades_env.engine.table import BID, NO_BID, PLAY, Rulebook, Table, is_nil, seat_after


@inner
def mark_game(table: Table, rules: Rulebook, marks: Marks) -> None:
    """Who leads the game, and how this hand could end it."""
    mark_if(marks, 0, f.LAST_HANDS, rules.max_hands - table.hands, rules.max_hands - table.hands <= 3)
    mark(marks, 0, f.WIN_ODDS, _lead_step(table, rules))
    _mark_outlook(table, rules, marks, f.PROJECTED_LEAD, f.ENDINGS, 0, 0)


@inner
def mark_teams(table: Table, rules: Rulebook, marks: Marks, block: int) -> int:
    """Each team's progress, in blocks from `block` on. Returns where the next block starts."""
    spare = left = tricks_left(table, rules)
    for steps in range(rules.teams):
        team = rules.team[seat_after(rules, table.turn, steps)]
        contract, counted, stray = team_progress(table, rules, team)
        need = contract - counted
        spare -= need if 0 < need <= left else 0
        mark(marks, block, f.NEED, need)
        mark_if(marks, block, f.SLACK, left - need, need > 0)
        bags = table.bags[team] + stray + max(0, -need)
        mark_if(marks, block, f.BAGS_TO_PENALTY, rules.bag_limit - bags, rules.bag_penalty)
        mark(marks, block, f.PROJECTED_TO_GO, _to_go(rules, _projected(table, rules, team, 0)[0]))
        block += f.TEAM_SIZE
    mark(marks, 0, f.SPARE_TRICKS, spare)
    return block


@inline
def mark_seat(table: Table, rules: Rulebook, seat: int, marks: Marks, block: int) -> None:
    """A seat's bid, and how it stands."""
    bid, tricks = table.bids[seat], table.tricks[seat]
    mark(marks, block, f.BID, bid)
    if is_nil(table, rules, seat):
        mark(marks, block, f.NIL_STATE, 1 if tricks else 2 * has(table.blind, seat))
    elif table.phase == PLAY:
        mark(marks, block, f.OVER_BID, tricks - bid)
    mark_if(marks, block, f.WINNING, 0, (table.trick_size > 0) & (table.best_seat == seat))


@inner
def mark_bid(table: Table, rules: Rulebook, bid: int, marks: Marks) -> None:
    """A bid that the seat to act could make, and what it would mean for the game."""
    team = rules.team[table.turn]
    spare = rules.hand_size - bid
    for seat in range(rules.players):
        if seat != table.turn:
            spare -= _fair_bid(rules) if table.bids[seat] == NO_BID else table.bids[seat]
    nil_points = 0 if bid or not rules.nil else rules.nil_points
    mark(marks, 0, f.OWN_BID, bid)
    mark(marks, 0, f.TEAM_BID, team_bids(table, rules, team)[0] + bid)
    mark(marks, 0, f.TABLE_SPARE, spare)
    mark(marks, 0, f.BID_TO_GO, _to_go(rules, _projected(table, rules, team, bid)[0] + nil_points))
    _mark_outlook(table, rules, marks, f.BID_LEAD, f.BID_ENDINGS, bid, nil_points)


@inner
def _mark_outlook(
    table: Table, rules: Rulebook, marks: Marks, lead: f.Field, endings: f.Field, bid: int, bonus: int
) -> None:
    """How the game would stand after this hand, if the seat to act adds `bid` and `bonus` points."""
    team = rules.team[table.turn]
    ours = _projected(table, rules, team, bid)
    theirs = _projected(table, rules, rules.team[seat_after(rules, table.turn, 1)], 0)
    for steps in range(2, rules.teams):
        other = _projected(table, rules, rules.team[seat_after(rules, table.turn, steps)], 0)
        theirs = (
            (other[0], max(other[1], theirs[0]))
            if other[0] > theirs[0]
            else (theirs[0], max(other[0], theirs[1]))
        )
    gap = ours[0] + bonus - theirs[0]
    size = (abs(gap) > 0) + (abs(gap) > 3) + (abs(gap) >= 10) + (abs(gap) >= 30) + (abs(gap) >= 60)
    size += (abs(gap) >= 110) + (abs(gap) >= 200)
    mark(marks, 0, lead, size if gap > 0 else -size)
    last_hand = table.hands + 1 >= rules.max_hands
    for case in range(4):
        us, them = ours[case >> 1] + bonus, theirs[case & 1]
        ends = last_hand | (max(us, them) >= rules.target) | (min(us, them) <= rules.floor)
        mark_if(marks, 0, endings, 2 * case + (us < them), ends)


@inner
def _projected(table: Table, rules: Rulebook, team: int, bid: int) -> tuple[int, int]:
    """A team's score if it makes its contract and if it is set, with its nils and bags as they stand."""
    contract, counted, stray = team_progress(table, rules, team)
    if table.phase <= BID:
        waiting = team_bids(table, rules, team)[1] - (team == rules.team[table.turn])
        contract += bid + waiting * _fair_bid(rules)
    overtricks = stray + max(0, counted - contract)
    score = table.scores[team] + nil_score(table, rules, team) + overtricks * rules.overtrick_points
    if table.bags[team] + overtricks >= rules.bag_limit and not rules.opponents_pay_bags:
        score -= rules.bag_penalty
    value = contract_value(rules, contract)
    made, set_back = score + value, score - value * rules.set_penalty
    is_lost = contract - counted > tricks_left(table, rules)
    return set_back if is_lost else made, made if counted >= contract else set_back


@inline
def _fair_bid(rules: Rulebook) -> int:
    return (rules.hand_size - 1 + rules.players // 2) // rules.players


@inline
def _to_go(rules: Rulebook, score: int) -> int:
    """Steps from a score to the target: fine near it, and coarse far from it."""
    gap = rules.target - score
    if gap <= 0:
        return -1
    return (gap > 3) + (gap > 10) + (gap > 25) + min(gap // 45, 3) + min(gap // 90, 6)


@inline
def _lead_step(table: Table, rules: Rulebook) -> int:
    """The log odds of winning when the hand began, in halves."""
    chance = win_chance(table, rules, rules.team[table.turn], 0)
    return round(2 * math.log((chance + 1e-6) * (rules.teams - 1) / (1 - chance + 1e-6)))
