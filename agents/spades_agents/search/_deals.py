"""The deals that a search plays out: whole games that agree with one seat's view, and with the bids."""

import math
from typing import Protocol

import numpy as np

from spades_agents.belief.dealing import draw_deals
from spades_agents.belief.unseen import Unseen
from spades_agents.scripted.bidding import expected_tricks, nil_chance
from spades_agents.scripted.counting import ACES_AND_KINGS, Tuning, Tunings
from spades_agents.scripted.tuning import tuning_for
from spades_env.engine.bits import count, has, lowest
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.legal import legal_bids
from spades_env.engine.past import invent_past, rewind
from spades_env.engine.rng import Stream, derive, draw, uniform
from spades_env.engine.sample import PLACE, STOCK, Places, deal_unseen, may_swap, swap
from spades_env.engine.table import (
    DRAW,
    MAX_CARDS,
    MAX_SEATS,
    NO_BID,
    TABLE,
    WHIZ,
    Rulebook,
    Rulebooks,
    Table,
    Tables,
    partner_of,
    seat_after,
    take,
)
from spades_env.game.state import View

_CHAIN = np.dtype(
    [
        ("start", TABLE),  # the latest deal, before its first card
        ("stream", "i8", (1,)),
        ("drawn", "i8"),
        ("unseen", "i8"),
    ],
    align=True,
)
_CHAIN_LENGTH = 64
"""Deals taken from one chain of exchanges, before starting afresh."""
_BURN_IN, _THINNING = 6.0, 0.5
"""Exchanges tried for each unseen card, before a chain's first deal and before each later one."""
_HOLDERS = STOCK + 1
_BID_SPREAD = 0.6
"""In tricks: how far a player's bid usually is from the heuristic's count."""


class Deals(Protocol):
    """A source of deals for one decision. Its randomness comes from the view."""

    def draw(self, count: int) -> Tables:
        """`count` more deals."""
        ...


class BeliefDeals:
    """Independent deals, in which each card goes to each seat as often as a belief model says."""

    def __init__(self, view: View, unseen: Unseen) -> None:
        self._view, self._unseen, self._stream = view, unseen, np.array([view.seed])

    def draw(self, count: int) -> Tables:
        deals = np.empty(count, TABLE)
        draw_deals(self._unseen.layouts, self._view.book, self._view.seat, self._stream, deals)
        return deals


class BidDeals:
    """Deals that explain the bids, from a Markov chain."""

    def __init__(self, view: View) -> None:
        self._view, self._chain, self._places = view, np.zeros(1, _CHAIN), np.empty(MAX_CARDS, PLACE)
        self._chain["stream"] = view.seed

    def draw(self, count: int) -> Tables:
        view, deals = self._view, np.empty(count, TABLE)
        _follow_chain(view.tables, view.book, tuning_for(view.rules), self._chain, self._places, deals)
        return deals


@kernel
def _follow_chain(
    known: Tables, books: Rulebooks, tunings: Tunings, chains: Tables, places: Places, deals: Tables
) -> None:
    rules, chain = books[0], chains[0]
    for index in range(len(deals)):
        deals[index] = known[0]
        deal, start, tries = deals[index], chain.start, _THINNING
        if chain.drawn % _CHAIN_LENGTH == 0:
            chain.start = deal
            chain.unseen, tries = deal_unseen(start, rules, deal.turn, chain.stream, places), _BURN_IN
            rewind(start, rules)
        _stir(start, rules, tunings[0], places, chain.unseen, math.ceil(tries * chain.unseen), chain.stream)
        chain.drawn += 1
        for seat in range(MAX_SEATS):
            deal.hand[seat], deal.twins[seat] = start.hand[seat], start.twins[seat]
        for play in range(deal.plays):
            take(deal, deal.play_seats[play], deal.play_cards[play])
        invent_past(deal, rules, deal.turn, chain.stream)
        deal.agent_key = derive(chain.stream[0], 2)


@inner
def _stir(
    start: Table, rules: Rulebook, tuning: Tuning, places: Places, n: int, tries: int, stream: Stream
) -> None:
    """Exchange unseen cards in a rewound table, favouring hands that explain the bids (Metropolis)."""
    fits = stack(_HOLDERS, np.float64)
    for holder in range(_HOLDERS):
        fits[holder] = _bid_log_likelihood(start, rules, tuning, holder)
    for _ in range(tries):
        one, other = places[draw(stream, n)], places[draw(stream, n)]
        if one.holder == other.holder or not may_swap(one, other):
            continue
        swap(start, one, other)
        first = _bid_log_likelihood(start, rules, tuning, one.holder)
        second = _bid_log_likelihood(start, rules, tuning, other.holder)
        if uniform(stream) < math.exp(first + second - fits[one.holder] - fits[other.holder]):
            fits[one.holder], fits[other.holder] = first, second
        else:
            swap(start, one, other)


@inner
def _bid_log_likelihood(start: Table, rules: Rulebook, tuning: Tuning, seat: int) -> float:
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
