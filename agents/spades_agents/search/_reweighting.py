"""Importance weights for deals that were drawn from beliefs.

Beliefs speak of each card alone. They miss how cards go together: a seat that bid 4 has one ace or another.
The likelihood of the bids and plays has that. A deal's full weight would be its likelihood over its
probability under the beliefs. Each factor is tempered, as others don't play just as the network does.
"""

import math

import numpy as np

from spades_agents.belief.models import BeliefModel
from spades_agents.belief.unseen import Matrix
from spades_agents.compiled.rewind import rewind
from spades_agents.network.packing import Packed
from spades_agents.scripted.counting import Tuning, Tunings
from spades_agents.scripted.tuning import tuning_for
from spades_agents.search._deals import BeliefDeals, Weights
from spades_agents.search._likelihood import bid_log_likelihood, play_likelihood
from spades_env.engine.bits import bit, lowest, without_lowest
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.rng import Stream, derive, uniform
from spades_env.engine.table import TABLE, Rulebook, Rulebooks, Table, Tables
from spades_env.game.state import View

_PLAY_POWER, _BID_POWER, _BELIEF_POWER = 0.5, 0.45, 0.25
_REMEMBERED = 1024
_STATE = np.dtype(
    [
        ("drawn", "i8"),
        ("total", "f8"),  # of the weights
        ("hands", "i8", _REMEMBERED),  # hashed with their seats. Late in a hand the same ones keep coming up
        ("likelihoods", "f8", _REMEMBERED),  # of the plays of those hands
    ]
)


class ReweightedDeals(BeliefDeals):
    """Deals from beliefs, weighted by how well they explain the bids, and how a network would play."""

    def __init__(self, view: View, model: BeliefModel, network: Packed) -> None:
        super().__init__(view, model)
        log_beliefs = np.log(self._unseen.probabilities().clip(1e-6))
        self._setting = view.book, tuning_for(view.rules), network, log_beliefs, np.zeros(1, _STATE)

    def draw(self, count: int) -> tuple[Tables, Weights]:
        deals, weights = super().draw(count)
        kept = _weigh(deals, *self._setting, self._stream, weights)
        return deals[:kept], weights[:kept]


@kernel
def _weigh(
    deals: Tables,
    books: Rulebooks,
    tunings: Tunings,
    network: Packed,
    log_beliefs: Matrix,
    states: Tables,
    stream: Stream,
    weights: Weights,
) -> int:
    """Move the deals that are kept to the front, and say how many they are.

    One under the mean weight is dropped at random, or else raised to the mean (rejection control).
    """
    rules, state, kept = books[0], states[0], 0
    for index in range(len(deals)):
        deal, mean = deals[index], state.total / max(state.drawn, 1)
        weight, least = _weight_before_play(deal, rules, tunings[0], log_beliefs), uniform(stream) * mean
        for seat in range(rules.players):
            if seat != deal.turn and weight >= least:
                weight *= _seat_likelihood(deal, rules, network, seat, state) ** _PLAY_POWER
        state.drawn += 1
        if weight >= least:
            deals[kept], weights[kept] = deal, max(weight, mean)
            state.total += weights[kept]
            kept += 1
    return kept


@inner
def _weight_before_play(deal: Table, rules: Rulebook, tuning: Tuning, log_beliefs: Matrix) -> float:
    start, log_weight = stack(1, TABLE), 0.0
    start[0] = deal
    rewind(start[0], rules)
    for seat in range(rules.players):
        if seat != deal.turn:
            log_weight += _BID_POWER * bid_log_likelihood(start[0], rules, tuning, seat)
            cards = deal.hand[seat]
            while cards:
                log_weight -= _BELIEF_POWER * log_beliefs[seat, lowest(cards)]
                cards = without_lowest(cards)
    return math.exp(log_weight)


@inner
def _seat_likelihood(deal: Table, rules: Rulebook, network: Packed, seat: int, state: Table) -> float:
    key = derive(derive(deal.hand[seat], seat), deal.twins[seat])
    place = key & _REMEMBERED - 1
    if state.hands[place] != key:
        state.hands[place], state.likelihoods[place] = (
            key,
            play_likelihood(deal, rules, network, bit(seat), 0.0),
        )
    return state.likelihoods[place]
