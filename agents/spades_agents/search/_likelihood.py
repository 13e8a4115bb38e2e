"""How well a deal explains the bids, and the cards that the other seats have played."""

import math

import numpy as np

from spades_agents.compiled.choices import MAX_CHOICES, representative
from spades_agents.compiled.rewind import rewind
from spades_agents.network.forward import Packed, best_of, value_choices
from spades_agents.scripted.bidding import expected_tricks, nil_chance
from spades_agents.scripted.counting import ACES_AND_KINGS, Tuning
from spades_env.engine.bits import count, has, lowest
from spades_env.engine.jit import inner, stack
from spades_env.engine.legal import legal_bids
from spades_env.engine.rng import Stream, draw, uniform
from spades_env.engine.sample import STOCK, Places, may_swap, swap
from spades_env.engine.step import step
from spades_env.engine.table import (
    DRAW,
    MAX_SEATS,
    NO_BID,
    TABLE,
    WHIZ,
    Rulebook,
    Table,
    partner_of,
    seat_after,
)

_HOLDERS = STOCK + 1
_BID_SPREAD = 0.6
"""In tricks: how far a player's bid usually is from the heuristic's count."""
_PLAY_SPREAD = 1.0
"""In points: a play that much worse than the network's best is about e times less likely."""
_ODD_PLAY = 0.04
"""Strangers play in ways of their own, so no play counts against a deal by more than this factor."""


@inner
def stir(
    start: Table, rules: Rulebook, tuning: Tuning, places: Places, n: int, tries: int, stream: Stream
) -> None:
    """Exchange unseen cards in a rewound table, favouring hands that explain the bids (Metropolis)."""
    fits = stack(_HOLDERS, np.float64)
    for holder in range(_HOLDERS):
        fits[holder] = bid_log_likelihood(start, rules, tuning, holder)
    for _ in range(tries):
        one, other = places[draw(stream, n)], places[draw(stream, n)]
        if one.holder == other.holder or not may_swap(one, other):
            continue
        swap(start, one, other)
        first = bid_log_likelihood(start, rules, tuning, one.holder)
        second = bid_log_likelihood(start, rules, tuning, other.holder)
        if uniform(stream) < math.exp(first + second - fits[one.holder] - fits[other.holder]):
            fits[one.holder], fits[other.holder] = first, second
        else:
            swap(start, one, other)


@inner
def bid_log_likelihood(start: Table, rules: Rulebook, tuning: Tuning, seat: int) -> float:
    """The log likelihood, up to a constant, of a seat's draft and bid given its hand."""
    if seat >= rules.players:
        return 0.0
    drafted = 0.0
    if rules.has_draw:
        drafted = (1.0 if start.phase == DRAW else 2.0) * count(
            start.hand[seat] & (rules.trumps | ACES_AND_KINGS)
        )
    bid = start.bids[seat]
    # After an exchange the cards that were bid on are not known.
    if bid == NO_BID or has(start.blind, seat) or start.passes[seat]:
        return drafted
    bids, turn = stack(MAX_SEATS, np.int8), start.turn
    is_later = False
    for steps in range(rules.players):
        bidder = seat_after(rules, start.dealer, steps + 1)
        is_later |= bidder == seat
        bids[bidder] = start.bids[bidder]
        start.bids[bidder] = NO_BID if is_later else bids[bidder]
    start.turn = seat
    fit = _bid_fit(start, rules, tuning, bid)
    start.turn = turn
    for bidder in range(rules.players):
        start.bids[bidder] = bids[bidder]
    return drafted + fit


@inner
def _bid_fit(table: Table, rules: Rulebook, tuning: Tuning, bid: int) -> float:
    allowed = legal_bids(table, rules)
    if count(allowed) == 1:
        return 0.0
    tricks, safety = expected_tricks(table, rules, tuning), nil_chance(table, rules, tuning)
    if bid == 0 and rules.nil:
        # The count of tricks gives the search a slope to follow among the many hopeless hands.
        return 1.5 * math.log(safety + 0.003) - 0.5 * tricks
    had_nil = rules.nil and has(allowed, 0) and table.bids[partner_of(rules, table.turn)] != 0
    fit = math.log(1 - 0.9 * safety) if had_nil else 0.0
    if rules.bidding == WHIZ:
        return fit
    miss = (bid - max(tricks - 0.5, lowest(allowed & ~rules.nil))) / _BID_SPREAD
    return fit - 3.5 * math.log(1 + miss * miss / 6)


@inner
def play_likelihood(now: Table, rules: Rulebook, nets: Packed, seats: int, least: float) -> float:
    """How likely the network would be to play as a set of `seats` have, with the cards they hold `now`.

    It gives up, with 0, once that is below `least`.
    """
    table = stack(1, TABLE)
    actions, values = stack(MAX_CHOICES, np.int64), stack(MAX_CHOICES, np.float32)
    table[0] = now
    rewind(table[0], rules)
    likelihood = 1.0
    for play in range(now.plays):
        card = now.play_cards[play]
        if has(seats, now.play_seats[play]):
            n = value_choices(table[0], rules, nets, 0, actions, values)
            taken, top = representative(table[0], rules, card), values[best_of(values, n)]
            own = total = 0.0
            for index in range(n):
                weight = math.exp((values[index] - top) / _PLAY_SPREAD)
                own, total = weight if actions[index] == taken else own, total + weight
            likelihood *= _ODD_PLAY + (1 - _ODD_PLAY) * own / total
            if likelihood < least:
                return 0.0
        step(table[0], rules, card)
    return likelihood
