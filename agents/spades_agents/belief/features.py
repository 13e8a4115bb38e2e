"""The belief network's inputs, from what one seat knows. Any change here is a new `VERSION`.

Each suit has a list of binary features, and the table has a fifth. Seats count from the one whose view it is.
For each other seat there are also sets of cards, such as those that would have won a trick which it let go.
The network gives each set a weight in each suit, and a card's logit is the sum over the sets that it is in.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from spades_env.cards import RANKS, SPADES, SUITS
from spades_env.engine.bits import bit, count, has, lowest, without_lowest
from spades_env.engine.jit import inline, inner, stack
from spades_env.engine.knowledge import outstanding
from spades_env.engine.past import rewind
from spades_env.engine.score import team_progress
from spades_env.engine.step import step
from spades_env.engine.suits import above, beaters, below, strongest, suit_cards, suit_of, weakest
from spades_env.engine.table import MAX_SEATS, TABLE, Ints, Rulebook, Table, is_nil, seat_after

NAME = "holders"
VERSION = 1

LISTS, LIST_LENGTH = SUITS + 1, 160
_TABLE_LIST = SUITS
Features: TypeAlias = NDArray[np.int16]
"""(LISTS, LIST_LENGTH): in each list, how many features are on, and then their numbers."""

_LED, _BEAT_OPPONENT, _BEAT_PARTNER, _UNDER_OPPONENT, _UNDER_PARTNER, _RUFFED, _DISCARDED = range(7)
_ROLES = 7
_ON_NIL, _COVERING, _AGAINST_NIL, _NEEDS_TRICKS, _HAS_CONTRACT = range(5)
_GOALS = 5
_SEAT_SUITS = MAX_SEATS * SUITS


def _offsets(*sizes: int) -> list[int]:
    """Where each field starts, and then where the last one ends."""
    return np.cumsum([0, *sizes]).tolist()


# A card's depth is the number of higher cards in its suit. Its height, from 0 to 3, is among the cards
# that were still unplayed: the highest, the second, one of the rest, or one of the lowest three.
_IS_SPADES, _HELD, _UNSEEN, _LENGTH, _UNSEEN_COUNT, _IS_LED, _TRICK, _BID_TOTAL, _LEAD, _COMMON = _offsets(
    2, RANKS, RANKS, 9, RANKS + 1, 1, RANKS + 1, 16, 11
)
# One block of these follows for each seat. The first six describe a card that it played.
(
    _ROLE_DEPTH,
    _ORDER_DEPTH,  # its first, second or a later card in the suit
    _ROLE_ORDER_PLACE,  # early in the trick, next to last, or last
    _ROLE_GOAL_HEIGHT,
    _ROLE_TARGET,  # the unplayed cards above the one that was winning
    _ROLE_TIME,
    _VOID,
    _PLAYED,
    _OTHER_LEADS,
    _OTHER_DISCARDS,
    _DECLINED_RUFF,  # by goal, and by whether partner was winning
    _BID,
    _BID_PLACE,
    _OVER_BID,
    _GOAL,
    _BAGS,
    _TO_GO,
    _PER_SEAT,
) = _offsets(
    *(_ROLES * RANKS, 3 * RANKS, _ROLES * 9, _ROLES * _GOALS * 4, _ROLES * 5, _ROLES * 4),
    *(1, 7, 5, 4, 2 * _GOALS, 11, 4 * 7, 9, _GOALS, 5, 6),
)

# The sets of cards. The first RANKS are by depth. The rest compare a card with those that the seat played.
_HIGHEST, _LOWEST = RANKS, RANKS + 3
"""Three sets with each suit's highest unseen cards, and two with its lowest."""
(
    _NEXT_BELOW,
    _SECOND_BELOW,
    _NEXT_BELOW_LATEST,
    _NEXT_ABOVE_LEAD,
    _NEXT_ABOVE,
    _BELOW_LATEST,
    _BELOW_LEAD,
    _ABOVE_LEAD,
    _TOP_NOT_LED,
    _CHEAPER_WINNER,
    _DEARER_WINNER,
    _COULD_DUCK,
    _LOWER_LOSER,
    _HIGHER_LOSER,
    _BELOW_DISCARD,
    _ABOVE_DISCARD,
    _COULD_BEAT_PARTNER,
    _COULD_WIN,
    _COULD_WIN_LAST,
    _COULD_WIN_WITH_TOP,
    _COULD_RUFF,
    _LOW_NOT_DISCARDED,
    SETS,
) = range(RANKS + 5, RANKS + 28)


def feature_count(players: int) -> int:
    """How many features there are at a table of this size."""
    return _COMMON + players * _PER_SEAT


@inner
def describe(table: Table, rules: Rulebook, viewer: int, features: Features, sets: Ints) -> None:
    """Fill `features`, and the (players, SETS) `sets` by steps to the left of `viewer`."""
    for row in range(LISTS):
        features[row, 0] = 0
    unseen = outstanding(table, rules, viewer)[0]
    for suit in range(SUITS):
        _describe_suit(table, rules, table.hand[viewer], unseen, suit, features)
    _start_sets(rules, unseen, sets)
    _describe_plays(table, rules, viewer, features, sets)
    total = 0
    for steps in range(rules.players):
        seat = seat_after(rules, viewer, steps)
        _describe_seat(table, rules, seat, _COMMON + steps * _PER_SEAT, features)
        total += max(table.bids[seat], 0)
        for kind in range(SETS):
            sets[steps, kind] &= unseen
    lead = table.scores[rules.team[viewer]] - table.scores[rules.team[seat_after(rules, viewer, 1)]]
    _add(features, _TABLE_LIST, _TRICK + min(table.plays // rules.players, RANKS))
    _add(features, _TABLE_LIST, _BID_TOTAL + min(total, 15))
    _add(features, _TABLE_LIST, _LEAD + min(max(math.floor(lead / 60 + 0.5), -5), 5) + 5)


@inline
def _add(features: Features, row: int, feature: int) -> None:
    features[row, 0] += 1
    features[row, features[row, 0]] = feature


@inline
def _depth(rules: Rulebook, card: int) -> int:
    return min(count(above(rules, card) & rules.cards), RANKS - 1)


@inline
def _only(card: int) -> int:
    """The set of what `strongest` or `weakest` found: empty if it found nothing."""
    return bit(card) if 0 <= card < 64 else 0


@inner
def _describe_suit(
    table: Table, rules: Rulebook, hand: int, unseen: int, suit: int, features: Features
) -> None:
    cards = suit_cards(rules, suit)
    _add(features, suit, _IS_SPADES + (suit == SPADES))
    _add(features, suit, _LENGTH + min(count(hand & cards), 8))
    _add(features, suit, _UNSEEN_COUNT + min(count(unseen & cards), RANKS))
    if table.trick_size and table.led == suit:
        _add(features, suit, _IS_LED)
    cards &= hand | unseen
    while cards:
        card, cards = lowest(cards), without_lowest(cards)
        _add(features, suit, (_HELD if has(hand, card) else _UNSEEN) + _depth(rules, card))


@inner
def _describe_seat(table: Table, rules: Rulebook, seat: int, block: int, features: Features) -> None:
    bid, team = table.bids[seat], rules.team[seat]
    place = (seat - table.dealer - 1 + rules.players) % rules.players
    _add(features, _TABLE_LIST, block + _BID + min(bid, 9) + 1)
    _add(features, _TABLE_LIST, block + _BID_PLACE + 7 * min(place, 3) + min(bid, 5) + 1)
    _add(features, _TABLE_LIST, block + _OVER_BID + min(max(table.tricks[seat] - bid, -5), 3) + 5)
    _add(features, _TABLE_LIST, block + _GOAL + _goal(table, rules, seat))
    _add(features, _TABLE_LIST, block + _BAGS + min(table.bags[team] // 2, 4))
    _add(features, _TABLE_LIST, block + _TO_GO + min(max(rules.target - table.scores[team], 0) // 40, 5))
    for suit in range(SUITS):
        _add(features, suit, block + _PLAYED + min(count(table.played[seat] & suit_cards(rules, suit)), 6))
        if has(table.voids[seat], suit):
            _add(features, suit, block + _VOID)


@inner
def _goal(table: Table, rules: Rulebook, seat: int) -> int:
    contract, counted, _ = team_progress(table, rules, rules.team[seat])
    goal = _NEEDS_TRICKS if counted < contract else _HAS_CONTRACT
    for other in range(rules.players):
        if is_nil(table, rules, other) and not table.tricks[other]:
            is_partner = rules.team[other] == rules.team[seat]
            goal = min(goal, _ON_NIL if other == seat else _COVERING if is_partner else _AGAINST_NIL)
    return goal


@inner
def _start_sets(rules: Rulebook, unseen: int, sets: Ints) -> None:
    for kind in range(SETS):
        sets[0, kind] = 0
    cards = unseen
    while cards:
        card, cards = lowest(cards), without_lowest(cards)
        higher, lower = count(unseen & above(rules, card)), count(unseen & below(rules, card))
        sets[0, _depth(rules, card)] |= bit(card)
        sets[0, _HIGHEST + min(higher, 2)] |= bit(card) * (higher <= 2)
        sets[0, _LOWEST + min(lower, 1)] |= bit(card) * (lower <= 1)
    for steps in range(1, rules.players):
        for kind in range(SETS):
            sets[steps, kind] = sets[0, kind]


@inner
def _describe_plays(now: Table, rules: Rulebook, viewer: int, features: Features, sets: Ints) -> None:
    tables = stack(1, TABLE)
    tables[0] = now
    table = tables[0]
    rewind(table, rules)
    other_leads, other_discards = stack(_SEAT_SUITS, np.int64), stack(_SEAT_SUITS, np.int64)
    for index in range(SUITS * rules.players):
        other_leads[index] = other_discards[index] = 0
    for play in range(now.plays):
        card, steps = now.play_cards[play], (table.turn - viewer + rules.players) % rules.players
        role = _role(table, rules, card)
        _describe_play(table, rules, card, role, _COMMON + steps * _PER_SEAT, features)
        _compare_with_play(table, rules, card, role, sets[steps])
        for suit in range(SUITS):
            if suit != suit_of(rules, card):
                other_leads[SUITS * steps + suit] += role == _LED and (suit != SPADES or table.broken)
                other_discards[SUITS * steps + suit] += role == _DISCARDED
        step(table, rules, card)
    for index in range(SUITS * rules.players):
        block = _COMMON + index // SUITS * _PER_SEAT
        if other_leads[index]:
            _add(features, index % SUITS, block + _OTHER_LEADS + min(other_leads[index], 5) - 1)
        if other_discards[index]:
            _add(features, index % SUITS, block + _OTHER_DISCARDS + min(other_discards[index], 4) - 1)


@inline
def _partner_wins(table: Table, rules: Rulebook) -> bool:
    return rules.team[table.best_seat] == rules.team[table.turn]


@inner
def _role(table: Table, rules: Rulebook, card: int) -> int:
    if not table.trick_size:
        return _LED
    wins = has(beaters(rules, table.led, table.best_card), card)
    if suit_of(rules, card) != table.led:
        return _RUFFED if wins else _DISCARDED
    return (_BEAT_OPPONENT if wins else _UNDER_OPPONENT) + _partner_wins(table, rules)


@inner
def _describe_play(
    table: Table, rules: Rulebook, card: int, role: int, block: int, features: Features
) -> None:
    suit, live, goal = suit_of(rules, card), rules.cards & ~table.gone, _goal(table, rules, table.turn)
    order = min(count(table.played[table.turn] & suit_cards(rules, suit)), 2)
    place = max(table.trick_size + 3 - rules.players, 0)
    height = count(live & above(rules, card))
    height = height if height < 2 else 2 + (count(live & below(rules, card)) < 3)
    _add(features, suit, block + _ROLE_DEPTH + role * RANKS + _depth(rules, card))
    _add(features, suit, block + _ORDER_DEPTH + order * RANKS + _depth(rules, card))
    _add(features, suit, block + _ROLE_ORDER_PLACE + (role * 3 + order) * 3 + place)
    _add(features, suit, block + _ROLE_GOAL_HEIGHT + (role * _GOALS + goal) * 4 + height)
    _add(features, suit, block + _ROLE_TIME + role * 4 + min(table.plays // (2 * rules.players), 3))
    if role != _LED:
        target = min(count(live & above(rules, table.best_card)), 4)
        _add(features, suit, block + _ROLE_TARGET + role * 5 + target)
    if role == _DISCARDED and table.led != SPADES and features[_TABLE_LIST, 0] < RANKS:
        _add(features, _TABLE_LIST, block + _DECLINED_RUFF + 2 * goal + _partner_wins(table, rules))


@inner
def _compare_with_play(table: Table, rules: Rulebook, card: int, role: int, sets: Ints) -> None:
    """Add to the sets of the seat on turn, which is about to play `card`."""
    live = rules.cards & ~table.gone | (bit(table.best_card) if role != _LED else 0)
    lower, higher = live & below(rules, card), live & above(rules, card)
    own_suit, next_below = suit_cards(rules, suit_of(rules, card)), _only(strongest(rules, lower))
    sets[_NEXT_BELOW] |= next_below
    sets[_SECOND_BELOW] |= _only(strongest(rules, lower & ~next_below))
    sets[_NEXT_BELOW_LATEST] = sets[_NEXT_BELOW_LATEST] & ~own_suit | next_below
    sets[_BELOW_LATEST] = sets[_BELOW_LATEST] & ~own_suit | lower
    sets[_NEXT_ABOVE_LEAD if role == _LED else _NEXT_ABOVE] |= _only(weakest(rules, higher))
    if role == _LED:
        sets[_BELOW_LEAD] |= lower
        sets[_ABOVE_LEAD] |= higher
        for suit in range(SUITS if table.broken else SPADES):
            sets[_TOP_NOT_LED] |= _only(strongest(rules, live & suit_cards(rules, suit) & ~own_suit))
        return
    winners = beaters(rules, table.led, table.best_card) & live
    if has(winners, card):
        sets[_CHEAPER_WINNER] |= lower & winners
        sets[_DEARER_WINNER] |= higher
        sets[_COULD_DUCK] |= lower & ~winners
        return
    if role == _DISCARDED:
        sets[_BELOW_DISCARD] |= lower
        sets[_ABOVE_DISCARD] |= higher
        for suit in range(SPADES):
            sets[_LOW_NOT_DISCARDED] |= _only(weakest(rules, live & suit_cards(rules, suit) & ~own_suit))
    else:
        winners &= own_suit
        sets[_LOWER_LOSER] |= lower
        sets[_HIGHER_LOSER] |= higher & ~winners
    if _partner_wins(table, rules):
        sets[_COULD_BEAT_PARTNER] |= winners
    elif role == _DISCARDED:
        sets[_COULD_RUFF] |= winners
    else:
        sets[_COULD_WIN_LAST if table.trick_size == rules.players - 1 else _COULD_WIN] |= winners
        sets[_COULD_WIN_WITH_TOP] |= _only(strongest(rules, winners))


@inner
def add_logits(
    rules: Rulebook, sets: Ints, outputs: NDArray[np.float32], steps: int, logits: NDArray[np.float64]
) -> None:
    """Add to one other seat's (52,) `logits`, from the network's (SUITS, (players - 1) * SETS) `outputs`."""
    for kind in range(SETS):
        cards = sets[steps, kind]
        while cards:
            card, cards = lowest(cards), without_lowest(cards)
            logits[card] += outputs[suit_of(rules, card), (steps - 1) * SETS + kind]
