"""Successive elimination: play the choices out in the same deals, and drop each once it is clearly behind."""

import math

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import MAX_CHOICES
from spades_agents.network.packing import Floats
from spades_agents.search._deals import Deals, Weights
from spades_agents.search._rollouts import Returns, Rollouts
from spades_env.engine.jit import inner, kernel
from spades_env.engine.table import Ints, Tables
from spades_env.game.state import View

_CLEAR = 2.5
"""Standard errors."""
_LEAST_SPREAD = 12.0
"""In points. Two choices that have ended alike so far may still differ in rare deals."""
_DEALS_A_ROUND = 12
_ENDGAME = 0.25
"""The share of the tricks below which the prior loses no more weight."""

_TALLY = np.dtype(
    [
        ("prior", "f8"),
        ("weight", "f8"),  # of the deals that this choice was played in
        ("weight_squared", "f8"),
        ("lead", "f8", MAX_CHOICES),  # its weighted lead over each other choice
        ("lead_squared", "f8", MAX_CHOICES),
    ]
)


def eliminate(
    view: View,
    actions: Ints,
    priors: Floats,
    deals: Deals,
    rollouts: Rollouts,
    *,
    samples: int,
    prior_deals: float,
    reach: float,
) -> NDArray[np.float64]:
    """Each action's value in points, less the best one's.

    Args:
        view: The decision.
        actions: Its distinct choices.
        priors: A first estimate of their values.
        deals: Where the deals come from.
        rollouts: Who plays them out.
        samples: The most deals to play.
        prior_deals: At the first trick, the priors count as this many deals.
        reach: At the first trick, choices whose prior is more points behind than this are not tried.
    """
    # Early rollouts are long and noisy, and a good prior is hard to better. Late ones see what it misses.
    rules = view.rules
    to_come = max((rules.hand_size - len(view.plays) // rules.players) / rules.hand_size, _ENDGAME)
    prior_deals *= to_come**2
    tallies, best = np.zeros(len(actions), _TALLY), int(priors.argmax())
    tallies["prior"] = priors
    running = np.flatnonzero((priors[best] - priors).astype(np.float64) <= reach / to_come)
    leads, errors = priors - np.float64(priors[best]), np.zeros(len(actions))
    for played in range(0, samples, _DEALS_A_ROUND):
        if len(running) < 2:
            break
        drawn, weights = deals.draw(min(_DEALS_A_ROUND, samples - played))
        returns = rollouts.returns(view, drawn, actions[running])
        best = _record(tallies, running, returns, weights, best, prior_deals, leads, errors)
        running = running[leads[running] >= -_CLEAR * errors[running]]
    return np.where(np.arange(len(actions)) == best, 0, np.minimum(leads, -1e-3))


@kernel
def _record(
    tallies: Tables,
    running: Ints,
    returns: Returns,
    weights: Weights,
    best: int,
    prior_deals: float,
    leads: Returns,
    errors: Returns,
) -> int:
    """Add a round's returns. Gives the best choice, and writes each one's lead over it, with its error."""
    for deal in range(len(weights)):
        for place in range(len(running)):
            tally, weight = tallies[running[place]], weights[deal]
            tally.weight += weight
            tally.weight_squared += weight * weight
            for other in range(len(running)):
                lead = returns[deal, place] - returns[deal, other]
                tally.lead[running[other]] += weight * lead
                tally.lead_squared[running[other]] += weight * lead * lead
        for choice in running:
            if _lead(tallies, choice, best, prior_deals)[0] > 0:
                best = choice
    for choice in range(len(tallies)):
        leads[choice], errors[choice] = _lead(tallies, choice, best, prior_deals)
    return best


@inner
def _lead(tallies: Tables, choice: int, best: int, prior_deals: float) -> tuple[float, float]:
    """A choice's lead over one that is still running, shrunk toward the priors; and its standard error."""
    tally = tallies[choice]
    prior = tally.prior - tallies[best].prior
    if tally.weight == 0:
        return prior, 0.0
    deals = tally.weight * tally.weight / tally.weight_squared
    mean = tally.lead[best] / tally.weight
    variance = tally.lead_squared[best] / tally.weight - mean * mean + _LEAST_SPREAD * _LEAST_SPREAD
    total = deals + prior_deals
    return (deals * mean + prior_deals * prior) / total, math.sqrt(variance / total)
