"""Describing a decision to the value network, from what the seat to act knows. See `fields.py`."""

import spades_agents.network.fields as f
from spades_agents.network.fields import Marks, mark, mark_if
from spades_agents.network.notes import NOT_PLAYED, take_notes
from spades_agents.network.outlook import mark_bid, mark_game, mark_seat, mark_teams
from spades_env.cards import NIL, RANKS, SPADES, SUITS
from spades_env.engine.bits import bit, count, has, lowest, without_lowest
from spades_env.engine.jit import inline, inner
from spades_env.engine.knowledge import known_with_partner, offered_card, run_of, tricks_left
from spades_env.engine.score import team_progress
from spades_env.engine.suits import above, beaters, below, strongest, suit_cards, suit_of, weakest
from spades_env.engine.table import BID, DRAW, PASS, PLAY, Rulebook, Table, is_nil, seat_after

_SIDE_HONOURS = sum(3 << RANKS * suit + RANKS - 2 for suit in range(SPADES))
"""The aces and kings of the side suits."""


@inner
def describe_position(table: Table, rules: Rulebook, version: int, notes: Table, marks: Marks) -> None:
    """Fill the `marks` of a position in this version of the fields, and the `notes`."""
    take_notes(table, rules, notes)
    marks[0] = 0
    mark(marks, 0, f.PHASE, table.phase)
    left = tricks_left(table, rules) if table.phase != DRAW else rules.hand_size - table.draws // 2
    mark(marks, 0, f.TRICKS_LEFT, left)
    mark(marks, 0, f.TRICK_SIZE, table.trick_size)
    mark_if(marks, 0, f.UNBROKEN, 0, not table.broken)
    if table.trick_size:
        mark(marks, 0, f.TRICK_KIND, (suit_of(rules, table.best_card) == SPADES) + (table.led == SPADES))
        mark(marks, 0, f.ABOVE_BEST, count(notes.out & above(rules, table.best_card)))
    mark_game(table, rules, marks)
    if version == 1:
        _mark_in_one_part(table, rules, notes, marks)
    else:
        _mark_by_suit(table, rules, notes, marks)


@inline
def _mark_in_one_part(table: Table, rules: Rulebook, notes: Table, marks: Marks) -> None:
    passed = known_with_partner(table, rules, table.turn)[0]
    for suit in range(SUITS):
        _mark_suit(rules, notes, suit, passed, marks, f.TABLE_SIZE + notes.place[suit] * f.SUIT_SIZE)
    block = mark_teams(table, rules, marks, f.TABLE_SIZE + SUITS * f.SUIT_SIZE)
    for steps in range(rules.players):
        seat = seat_after(rules, table.turn, steps)
        mark_seat(table, rules, seat, marks, block)
        mark_if(marks, block, f.DECLINED_RUFF, 0, has(notes.declined_ruff, seat))
        block += f.SEAT_SIZE
        if steps:
            for suit in range(SUITS):
                _mark_shown(table, rules, notes, seat, suit, marks, block + notes.place[suit] * f.SHOWN_SIZE)
            block += SUITS * f.SHOWN_SIZE


@inline
def _mark_by_suit(table: Table, rules: Rulebook, notes: Table, marks: Marks) -> None:
    spades = suit_cards(rules, SPADES)
    honours = _SIDE_HONOURS & ~spades | bit(rules.trump_order[0]) | bit(rules.trump_order[1])
    mark(marks, 0, f.OWN_SPADES, count(notes.hand & spades))
    mark(marks, 0, f.SPADES_OUT, count(notes.out & spades))
    mark(marks, 0, f.AIM, _aim(table, rules))
    block = mark_teams(table, rules, marks, f.TABLE_SIZE_2)
    for steps in range(rules.players):
        seat = seat_after(rules, table.turn, steps)
        mark_seat(table, rules, seat, marks, block)
        mark_if(marks, block, f.DECLINED_RUFF, 0, has(notes.declined_ruff, seat))
        mark_if(marks, block, f.DEALER, 0, seat == table.dealer)
        if steps and table.plays:
            mark(marks, block, f.SPADES_PLAYED, count(table.played[seat] & spades))
            mark(marks, block, f.HONOURS_TO_COME, table.bids[seat] - count(table.played[seat] & honours))
            mark_if(marks, block, f.NO_SPADES, 0, has(table.voids[seat], SPADES))
        block += f.SEAT_SIZE_2

    passed = known_with_partner(table, rules, table.turn)[0]
    for suit in range(SUITS):
        block = f.suit_block(suit, f.SUIT_SIZE_2 + (rules.players - 1) * f.SHOWN_SIZE_2)
        _mark_suit(rules, notes, suit, passed, marks, block)
        cards, out = notes.hand & suit_cards(rules, suit), notes.out & suit_cards(rules, suit)
        mark_if(marks, block, f.IS_LED, 0, (table.trick_size > 0) & (table.led == suit))
        mark(marks, block, f.TOPS_BY_LENGTH, 7 * _top_pattern(rules, cards, out) + min(count(cards), 6))
        mark(marks, block, f.OUT_BY_LENGTH, 5 * min(count(out), 10) + min(count(cards), 4))
        block += f.SUIT_SIZE_2
        for steps in range(1, rules.players):
            seat = seat_after(rules, table.turn, steps)
            _mark_shown(table, rules, notes, seat, suit, marks, block)
            if not has(table.voids[seat], suit):
                _mark_hints(notes, seat, out, suit_cards(rules, suit), marks, block)
            block += f.SHOWN_SIZE_2


@inline
def _mark_hints(notes: Table, seat: int, out: int, suit: int, marks: Marks, block: int) -> None:
    """What a seat's choices hint at, among the cards of a `suit` that are `out`."""
    mark_if(marks, block, f.PASSED_UP, count(out & notes.passed_up[seat]), out & notes.passed_up[seat])
    mark_if(marks, block, f.LOWER, count(out & notes.lower[seat]), out & notes.lower[seat])
    mark_if(marks, block, f.CLOSER, count(out & notes.closer[seat]), out & notes.closer[seat])
    mark_if(marks, block, f.TIMES_LED, count(suit & notes.led[seat]), suit & notes.led[seat])
    mark_if(marks, block, f.TIMES_SHED, count(suit & notes.shed[seat]), suit & notes.shed[seat])


@inner
def _aim(table: Table, rules: Rulebook) -> int:
    """A value of AIM."""
    if table.phase != PLAY:
        return 0
    contract, counted, _ = team_progress(table, rules, rules.team[table.turn])
    aim = 1 + (counted >= contract)
    for steps in range(rules.players - 1, -1, -1):
        seat = seat_after(rules, table.turn, steps)
        if is_nil(table, rules, seat) and not table.tricks[seat]:
            if rules.team[seat] == rules.team[table.turn]:
                aim = 5 + (steps == 0)
            elif aim < 5:
                aim = 3 + (steps == 1)
    return aim


@inline
def _top_pattern(rules: Rulebook, cards: int, out: int) -> int:
    """Which of a suit's four highest live cards are among `cards`, as bits."""
    live, pattern = cards | out, 0
    for _ in range(4):
        top = bit(strongest(rules, live) if live else 0)
        pattern = 2 * pattern + (cards & live & top != 0)
        live &= ~top
    return pattern


@inner
def describe_action(
    table: Table, rules: Rulebook, version: int, notes: Table, choices: int, action: int, marks: Marks
) -> None:
    """One of the `choices`, after `describe_position` has filled the `notes`."""
    marks[0] = 0
    if action < NIL:
        _mark_card(table, rules, version, notes, choices, action, marks)
    elif table.phase == BID:
        mark_bid(table, rules, action - NIL, marks)
    else:
        second = action - NIL - rules.hand_size - 1
        mark(marks, 0, f.OTHER, second)
        if table.phase == DRAW and not second:
            offered = offered_card(table, table.turn)
            _mark_card(table, rules, version, notes, offered, lowest(offered), marks)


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
    mark_if(marks, block, f.LAST_PLAY, last, (1 - void) & (last != NOT_PLAYED))
    mark_if(
        marks,
        block,
        f.DUCKED,
        0,
        (1 - void) & has(notes.passed_up[seat], strongest(rules, out) if out else 0),
    )


@inner
def _mark_card(
    table: Table, rules: Rulebook, version: int, notes: Table, choices: int, card: int, marks: Marks
) -> None:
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
    role = 4 * role + 2 * (suit == SPADES) + wins
    mark(marks, 0, f.ROLE, role)
    if version == 1:
        mark(marks, 0, f.SUIT_PLACE, notes.place[suit])
    mark(marks, 0, f.OUT_ABOVE, count(out & above(rules, card)))
    mark(marks, 0, f.OUT_BELOW, count(out & below(rules, card)))
    mark_if(marks, 0, f.RUN, count(run), without_lowest(run))
    mark(marks, 0, f.OWN_ABOVE, count(cards & above(rules, card) & ~run))
    mark(marks, 0, f.OWN_BELOW, count(cards & below(rules, card)))
    mark(marks, 0, f.SUIT_LENGTH, count(cards) + count(notes.twins & cards))
    mark(marks, 0, f.SUIT_OUT, count(out))
    mark(marks, 0, f.TOP_PATTERN, _top_pattern(rules, cards, out))
    rest = cards & ~bit(card) | notes.twins & cards
    mark_if(marks, 0, f.LOWEST_AFTER, count(out & below(rules, weakest(rules, rest))), rest)
    mark_if(marks, 0, f.HIGHEST_AFTER, count(out & above(rules, strongest(rules, rest))), rest)
    for steps in range(1, rules.players):
        block = f.ACTION_SIZE + (steps - 1) * f.SHOWN_SIZE
        _mark_shown(table, rules, notes, seat_after(rules, table.turn, steps), suit, marks, block)
    if version > 1 and table.phase == PLAY:
        block, aim = f.ACTION_SIZE + (rules.players - 1) * f.SHOWN_SIZE, _aim(table, rules) - 1
        is_ours = (table.trick_size > 0) & (rules.team[table.best_seat] == rules.team[table.turn])
        is_last = table.trick_size == rules.players - 1
        mark(marks, block, f.ROLE_BY_AIM, (role * 6 + aim) * 4 + 2 * is_last + is_ours)
        top, bottom = min(count(out & above(rules, card)), 3), min(count(out & below(rules, card)), 3)
        mark(marks, block, f.RANK_BY_ROLE, (role * 4 + top) * 4 + bottom)
