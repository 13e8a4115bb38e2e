"""Describing a decision to the value network, from what the seat to act knows. See `fields.py`."""

import math

import numpy as np

from spades_agents.compiled.odds import win_chance
from spades_agents.network import fields as f
from spades_agents.network.fields import Marks, mark, mark_if
from spades_env.cards import CLUBS, NIL, SPADES, SUITS
from spades_env.engine.bits import bit, count, has, highest, lowest, without_lowest
from spades_env.engine.jit import inline, inner, stack
from spades_env.engine.knowledge import (
    known_with_partner,
    offered_card,
    outstanding,
    own_cards,
    run_of,
    tricks_left,
)
from spades_env.engine.legal import team_bids
from spades_env.engine.score import contract_value, nil_score, team_progress
from spades_env.engine.suits import above, beaters, below, strongest, suit_cards, suit_of, weakest
from spades_env.engine.table import (
    BID,
    DRAW,
    MAX_SEATS,
    NO_BID,
    PASS,
    PLAY,
    Rulebook,
    Table,
    is_nil,
    seat_after,
)

_LED, _OVERTOOK, _UNDER_PARTNER, _UNDER_OPPONENT, _DISCARDED = range(5)
_NOT_PLAYED = -1

NOTES = np.dtype(
    [
        ("hand", "i8"),
        ("twins", "i8"),
        ("out", "i8"),
        ("place", "i8", SUITS),  # of each suit, in the canonical order
        ("last_play", "i1", (MAX_SEATS, SUITS)),  # a value of LAST_PLAY
        ("passed_up", "i8", MAX_SEATS),  # cards that would have won a trick that the seat let go
        ("declined_ruff", "i8"),  # a set of seats
    ]
)
"""What the position's description works out, and the actions' descriptions need again."""


@inner
def describe_position(table: Table, rules: Rulebook, notes: Table, marks: Marks) -> None:
    me = table.turn
    notes.hand, notes.twins = own_cards(table, rules, me)
    notes.out = outstanding(table, rules, me)[0]
    _order_suits(table, rules, notes)
    _review_plays(table, rules, notes)

    marks[0] = 0
    left = tricks_left(table, rules)
    mark(marks, 0, f.PHASE, table.phase)
    mark(marks, 0, f.TRICKS_LEFT, left if table.phase != DRAW else rules.hand_size - table.draws // 2)
    mark(marks, 0, f.TRICK_SIZE, table.trick_size)
    mark_if(marks, 0, f.UNBROKEN, 0, not table.broken)
    if table.trick_size:
        mark(marks, 0, f.TRICK_KIND, (suit_of(rules, table.best_card) == SPADES) + (table.led == SPADES))
        mark(marks, 0, f.ABOVE_BEST, count(notes.out & above(rules, table.best_card)))
    mark_if(marks, 0, f.LAST_HANDS, rules.max_hands - table.hands, rules.max_hands - table.hands <= 3)
    mark(marks, 0, f.WIN_ODDS, _lead_step(table, rules))
    _mark_outlook(table, rules, marks, f.PROJECTED_LEAD, f.ENDINGS, 0, 0)

    block = f.TABLE_SIZE
    passed = known_with_partner(table, rules, me)[0]
    for suit in range(SUITS):
        _mark_suit(rules, notes, suit, passed, marks, block + notes.place[suit] * f.SUIT_SIZE)
    block += SUITS * f.SUIT_SIZE

    spare = left
    for steps in range(rules.teams):
        team = rules.team[seat_after(rules, me, steps)]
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

    for steps in range(rules.players):
        seat = seat_after(rules, me, steps)
        bid, tricks = table.bids[seat], table.tricks[seat]
        mark(marks, block, f.BID, bid)
        if is_nil(table, rules, seat):
            mark(marks, block, f.NIL_STATE, 1 if tricks else 2 * has(table.blind, seat))
        elif table.phase == PLAY:
            mark(marks, block, f.OVER_BID, tricks - bid)
        mark_if(marks, block, f.WINNING, 0, (table.trick_size > 0) & (table.best_seat == seat))
        mark_if(marks, block, f.DECLINED_RUFF, 0, has(notes.declined_ruff, seat))
        block += f.SEAT_SIZE
        if steps:
            for suit in range(SUITS):
                _mark_shown(table, rules, notes, seat, suit, marks, block + notes.place[suit] * f.SHOWN_SIZE)
            block += SUITS * f.SHOWN_SIZE


@inner
def describe_action(
    table: Table, rules: Rulebook, notes: Table, choices: int, action: int, marks: Marks
) -> None:
    """One of the `choices`, after `describe_position` has filled the `notes`."""
    marks[0] = 0
    if action < NIL:
        _mark_card(table, rules, notes, choices, action, marks)
    elif table.phase == BID:
        _mark_bid(table, rules, action - NIL, marks)
    else:
        second = action - NIL - rules.hand_size - 1
        mark(marks, 0, f.OTHER, second)
        if table.phase == DRAW and not second:
            offered = offered_card(table, table.turn)
            _mark_card(table, rules, notes, offered, lowest(offered), marks)


@inline
def _order_suits(table: Table, rules: Rulebook, notes: Table) -> None:
    keys = stack(SUITS, np.int64)
    for suit in range(SPADES):
        cards = notes.hand & suit_cards(rules, suit)
        led = (table.trick_size > 0) & (table.led == suit)
        strength = 15 - count(notes.out & suit_cards(rules, suit) & -bit(highest(cards) + 1))
        keys[suit] = (
            ((led * 16 + count(cards)) * 16 + strength) * 16 + count(notes.out & suit_cards(rules, suit))
        ) * 4
        keys[suit] += suit
    for suit in range(SPADES):
        notes.place[suit] = (keys[0] > keys[suit]) + (keys[1] > keys[suit]) + (keys[2] > keys[suit])
    notes.place[SPADES] = SPADES


@inline
def _review_plays(table: Table, rules: Rulebook, notes: Table) -> None:
    """Go over the hand's plays for what each says about the cards that its seat has left."""
    notes.declined_ruff = 0
    for seat in range(MAX_SEATS):
        notes.passed_up[seat] = 0
        for suit in range(SUITS):
            notes.last_play[seat, suit] = _NOT_PLAYED
    for start in range(0, table.plays, rules.players):
        card, best_seat = table.play_cards[start], table.play_seats[start]
        is_forced = (rules.lowest_club != 0) & (start == 0)
        led = CLUBS if is_forced else suit_of(rules, card)
        winners = beaters(rules, led, card)
        notes.last_play[best_seat, suit_of(rules, card)] = 4 * _LED + min(
            count(notes.out & below(rules, card)), 3
        )
        for play in range(start + 1, min(start + rules.players, table.plays)):
            card, seat = table.play_cards[play], table.play_seats[play]
            wins, follows = has(winners, card), suit_of(rules, card) == led
            lets_go = (1 - wins) & (rules.team[seat] != rules.team[best_seat]) & (not is_forced)
            how = wins * _OVERTOOK + (1 - wins) * (_UNDER_PARTNER + lets_go if follows else _DISCARDED)
            notes.last_play[seat, suit_of(rules, card)] = 4 * how + min(
                count(notes.out & below(rules, card)), 3
            )
            notes.passed_up[seat] |= winners & suit_cards(rules, led) & -(lets_go & follows)
            notes.declined_ruff |= (lets_go & (not follows) & (led != SPADES)) << seat
            winners = beaters(rules, led, card) if wins else winners
            best_seat = seat if wins else best_seat


@inline
def _mark_suit(rules: Rulebook, notes: Table, suit: int, passed: int, marks: Marks, block: int) -> None:
    cards, out = notes.hand & suit_cards(rules, suit), notes.out & suit_cards(rules, suit)
    mark(marks, block, f.LENGTH, count(cards) + count(notes.twins & cards))
    mark(marks, block, f.OUT, count(out))
    mark_if(marks, block, f.TWINS, count(notes.twins & cards), notes.twins & cards)
    mark_if(marks, block, f.BELOW_LOWEST, count(out & below(rules, weakest(rules, cards))), cards)
    rest = cards & above(rules, weakest(rules, cards))
    mark_if(marks, block, f.BELOW_SECOND, count(out & below(rules, weakest(rules, rest))), rest)
    if passed & out:
        mark(marks, block, f.WITH_PARTNER, count(out & above(rules, strongest(rules, passed & out))))
    live = cards | out
    while cards:
        mark(marks, block, f.HELD, count(live & above(rules, lowest(cards))))
        cards = without_lowest(cards)


@inline
def _mark_shown(
    table: Table, rules: Rulebook, notes: Table, seat: int, suit: int, marks: Marks, block: int
) -> None:
    out = notes.out & suit_cards(rules, suit)
    void = has(table.voids[seat], suit) | (out == 0)
    last = notes.last_play[seat, suit]
    mark_if(marks, block, f.VOID, 0, void)
    mark_if(marks, block, f.LAST_PLAY, last, (1 - void) & (last != _NOT_PLAYED))
    mark_if(
        marks,
        block,
        f.DUCKED,
        0,
        (1 - void) & has(notes.passed_up[seat], strongest(rules, out) if out else 0),
    )


@inline
def _mark_card(table: Table, rules: Rulebook, notes: Table, choices: int, card: int, marks: Marks) -> None:
    suit = suit_of(rules, card)
    cards, out = (notes.hand | bit(card)) & suit_cards(rules, suit), notes.out & suit_cards(rules, suit)
    run = run_of(rules, cards, choices, card) if table.phase != DRAW else bit(card)
    wins = 0
    if table.phase == PLAY and table.trick_size:
        winners = beaters(rules, table.led, table.best_card)
        wins = has(winners, card)
        role = 1 + (suit != table.led)
        edge = (
            weakest(rules, cards & winners) == card
            if wins
            else cards & ~winners & ~run & above(rules, card) == 0
        )
        mark_if(marks, 0, f.JUST_ENOUGH, wins, edge)
    else:
        role = 3 if table.phase == PASS else 0
    mark(marks, 0, f.ROLE, 4 * role + 2 * (suit == SPADES) + wins)
    mark(marks, 0, f.SUIT_PLACE, notes.place[suit])
    mark(marks, 0, f.OUT_ABOVE, count(out & above(rules, card)))
    mark(marks, 0, f.OUT_BELOW, count(out & below(rules, card)))
    mark_if(marks, 0, f.RUN, count(run), without_lowest(run))
    mark(marks, 0, f.OWN_ABOVE, count(cards & above(rules, card) & ~run))
    mark(marks, 0, f.OWN_BELOW, count(cards & below(rules, card)))
    mark(marks, 0, f.SUIT_LENGTH, count(cards) + count(notes.twins & cards))
    mark(marks, 0, f.SUIT_OUT, count(out))
    live, pattern = cards | out, 0
    for _ in range(4):
        top = bit(strongest(rules, live) if live else 0)
        pattern = 2 * pattern + (cards & live & top != 0)
        live &= ~top
    mark(marks, 0, f.TOP_PATTERN, pattern)
    rest = cards & ~bit(card) | notes.twins & cards
    mark_if(marks, 0, f.LOWEST_AFTER, count(out & below(rules, weakest(rules, rest))), rest)
    mark_if(marks, 0, f.HIGHEST_AFTER, count(out & above(rules, strongest(rules, rest))), rest)
    for steps in range(1, rules.players):
        block = f.ACTION_SIZE + (steps - 1) * f.SHOWN_SIZE
        _mark_shown(table, rules, notes, seat_after(rules, table.turn, steps), suit, marks, block)


@inner
def _mark_bid(table: Table, rules: Rulebook, bid: int, marks: Marks) -> None:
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
