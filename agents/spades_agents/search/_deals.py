"""Drawing the deals that a search plays out: whole positions that agree with one seat's view."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from spades_agents.belief.dealing import draw_deals
from spades_agents.belief.models import BeliefModel, ask
from spades_agents.compiled.rewind import rewind
from spades_agents.network.packing import Packed, pack
from spades_agents.scripted.counting import Tuning, Tunings
from spades_agents.scripted.tuning import tuning_for
from spades_agents.search._likelihood import play_likelihood, stir
from spades_env.engine import single
from spades_env.engine.bits import bit
from spades_env.engine.jit import inner, kernel
from spades_env.engine.past import invent_past
from spades_env.engine.rng import uniform
from spades_env.engine.sample import PLACE, Places, deal_unseen
from spades_env.engine.table import (
    MAX_CARDS,
    MAX_SEATS,
    TABLE,
    Rulebook,
    Rulebooks,
    Table,
    Tables,
    rulebook,
    take,
)
from spades_env.game.state import View

Weights = NDArray[np.float64]
NO_NETWORKS = pack([])[0]

_CHAIN = np.dtype(
    [
        ("start", TABLE),  # the latest deal, before its first card
        ("stream", "i8", (1,)),
        ("drawn", "i8"),
        ("unseen", "i8"),
        ("likelihood", "f8"),  # summed over the deals drawn
    ],
    align=True,
)
_CHAIN_LENGTH = 64
"""Deals taken from one chain of exchanges, before starting afresh."""
_BURN_IN, _THINNING = 6.0, 0.5
"""Exchanges tried for each unseen card, before a chain's first deal and before each later one."""
_WORTH_PLAYING = 2.0
"""Of the mean likelihood. Lighter deals are dropped at random, and those that stay weigh this much."""
_MOST_DRAWN = 4
"""For each sample of the budget, when many deals are dropped as unlikely."""


class Deals(Protocol):
    """A source of deals for one decision. Its randomness comes from the view."""

    def draw(self, count: int) -> tuple[Tables, Weights]:
        """Up to `count` more deals, and their weights."""
        ...


class BeliefDeals:
    """Independent deals, in which each card goes to each seat as often as a belief model says."""

    def __init__(self, view: View, model: BeliefModel) -> None:
        self._view, self._unseen = view, ask(model, view)
        self._stream = np.array([view.seed])

    def draw(self, count: int) -> tuple[Tables, Weights]:
        deals = np.empty(count, TABLE)
        draw_deals(self._unseen.layouts, self._view.book, self._view.seat, self._stream, deals)
        return deals, np.ones(count)


class BidDeals:
    """Deals that explain the bids, from a Markov chain.

    With a `network`, they are also weighted by how likely it would be to play as the other seats have.
    """

    def __init__(self, view: View, samples: int, network: Packed = NO_NETWORKS) -> None:
        self._chain, self._places = np.zeros(1, _CHAIN), np.empty(MAX_CARDS, PLACE)
        book = rulebook(view.rules)
        self._chain["stream"] = single.agent_bits(view.tables)
        self._setting = view.tables, book, tuning_for(view.rules), network, _MOST_DRAWN * samples

    def draw(self, count: int) -> tuple[Tables, Weights]:
        deals, weights = np.empty(count, TABLE), np.empty(count)
        found = _draw_weighted(*self._setting, self._chain, self._places, deals, weights)
        return deals[:found], weights[:found]


@kernel
def _draw_weighted(
    known: Tables,
    books: Rulebooks,
    tunings: Tunings,
    network: Packed,
    most_drawn: int,
    chains: Tables,
    places: Places,
    deals: Tables,
    weights: Weights,
) -> int:
    found, chain = 0, chains[0]
    while found < len(deals) and chain.drawn < most_drawn:
        deals[found] = known[0]
        _next_deal(deals[found], books[0], tunings[0], chain, places)
        weights[found] = _weight(deals[found], books[0], network, chain) if len(network.layers) else 1.0
        found += weights[found] > 0
    return found


@inner
def _next_deal(deal: Table, rules: Rulebook, tuning: Tuning, chain: Table, places: Places) -> None:
    """Give a redacted table the hands that come next in the chain."""
    start, tries = chain.start, _THINNING
    if chain.drawn % _CHAIN_LENGTH == 0:
        chain.start = deal
        chain.unseen, tries = deal_unseen(start, rules, deal.turn, chain.stream, places), _BURN_IN
        rewind(start, rules)
    stir(start, rules, tuning, places, chain.unseen, math.ceil(tries * chain.unseen), chain.stream)
    chain.drawn += 1
    for seat in range(MAX_SEATS):
        deal.hand[seat], deal.twins[seat] = start.hand[seat], start.twins[seat]
    for play in range(deal.plays):
        take(deal, deal.play_seats[play], deal.play_cards[play])
    if rules.has_draw or deal.blind or rules.nil_pass:
        invent_past(deal, rules, deal.turn, chain.stream)


@inner
def _weight(deal: Table, rules: Rulebook, network: Packed, chain: Table) -> float:
    """A deal's weight by how well it explains the plays so far: 0 if it is not to be played out."""
    # Drawing the threshold first lets most poor deals be dropped after a few plays.
    unit = _WORTH_PLAYING * chain.likelihood / max(chain.drawn - 1, 1)
    likelihood = play_likelihood(deal, rules, network, ~bit(deal.turn), uniform(chain.stream) * unit)
    weight = max(likelihood, unit) if likelihood else 0.0
    chain.likelihood += weight
    return weight
