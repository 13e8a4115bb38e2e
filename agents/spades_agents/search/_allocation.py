"""How a search spends its budget: deals are drawn while their value of information is worth their cost.

A choice's lead over the best has a normal prior around a first estimate. A network's estimate errs in
proportion to the spread of the returns, so it counts as a number of deals that depends only on the stage.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.table import Ints
from spades_env.game.state import View

Floats = NDArray[np.float64]
Amount = TypeVar("Amount", float, Floats)


class _Curve(NamedTuple):
    """A figure at the first trick, and the power of the share of the tricks left that scales it."""

    first: float
    power: float

    def at(self, to_come: float) -> float:
        return float(self.first * to_come**self.power)


# For rollouts, and for the critic. Fitted to sampled deals, and checked against the returns of the true ones.
_PRIOR_DEALS = _Curve(400, 3.2), _Curve(26, 1.1)
"""A strong network's estimate counts as this many deals."""
_SPREAD = _Curve(48, 0.4), _Curve(13, 0)
"""In points: the usual standard deviation of the difference between two choices' returns."""
_PRIOR_DEALS_FOR_BIDS, _LEAST_PRIOR_DEALS = 250.0, 2.0
_SPREAD_WITH_NIL = 1.7
_SPREAD_DEALS = 4.0
"""The usual spread counts as this many deals."""
_CRITIC_COST = 16
"""A call of the critic takes as long as this many simulated plays."""

_LOOK_AHEAD = (4, 16, 64, 256, 1024, 4096)
"""The numbers of further deals that are considered."""
_FIRST_ROUND, _LARGEST_ROUND = 8, 256


class Budget(NamedTuple):
    """What a search may spend on one decision, and how far it believes what it finds."""

    most: int
    """Deals."""
    price: float
    """The points that one simulated play must be expected to gain."""
    prior_weight: float = 0.0
    """How much the first estimates count, where 1 is right for a strong network."""
    reliance: float = math.inf
    """All the deals together count at most this many times the first estimates.

    Against players that a search can only guess at, its returns are off by an amount that no number of deals
    averages away. Without this limit, more of them would make it worse.
    """


class Posterior:
    """Each choice's lead over the best, from the priors and the deals that both were played in.

    Args:
        view: The decision.
        priors: A first estimate of each choice's value, in points.
        budget: What it may spend.
        by_critic: The critic's share in a return. The rest is a rollout's.
    """

    def __init__(self, view: View, priors: Floats, budget: Budget, by_critic: float = 0.0) -> None:
        rules, choices, self._budget = view.rules, len(priors), budget
        self._past = view.tables["plays"].item()
        future = max(rules.players * (rules.hand_size - 1) - self._past, 1)
        self._cost = future * (by_critic < 1) + _CRITIC_COST * (by_critic > 0)
        to_come, kind = 1 - self._past / (rules.players * rules.hand_size), by_critic > 0
        prior_deals, has_nil = _PRIOR_DEALS_FOR_BIDS, True
        if view.phase == "play":
            prior_deals = _PRIOR_DEALS[kind].at(to_come)
            has_nil = rules.nil and (0, 0) in zip(view.bids, view.tricks, strict=True)
        self._prior_deals = max(budget.prior_weight * prior_deals, _LEAST_PRIOR_DEALS)
        self._usual_variance = (_SPREAD[kind].at(to_come) * (_SPREAD_WITH_NIL if has_nil else 1)) ** 2
        self._priors, self._drawn = priors, 0
        self._weights, self._squared_weights = np.zeros(choices), np.zeros(choices)
        self._sums, self._squares = np.zeros((2, choices, choices))
        """Of the weighted differences between two choices' returns."""
        self._best = int(priors.argmax())
        self._leads = priors - priors[self._best]
        self._deals, self._variances = np.zeros(choices), np.full(choices, self._usual_variance)
        self.running: Ints = np.arange(choices)
        """The choices that are still played out."""

    @property
    def values(self) -> Floats:
        """Each choice's value in points, less the best one's."""
        return np.where(np.arange(len(self._leads)) == self._best, 0, np.minimum(self._leads, -1e-3))

    def wanted(self) -> int:
        """Drop the choices that no more deals would pay for, and say how many to draw for the rest."""
        price, left = self._budget.price, self._budget.most - self._drawn
        gains = {choice: self._gain(choice) for choice in self.running.tolist() if choice != self._best}
        gains = {choice: gain for choice, gain in gains.items() if gain > price * self._cost}
        # Together they must also pay for weighing each deal, and for the best choice's own return.
        if sum(gains.values()) < price * (self._past + self._cost * (len(gains) + 1)):
            gains = {}
        self.running = np.array(sorted([self._best, *gains]))
        count = min(max(self._drawn, _FIRST_ROUND), _LARGEST_ROUND, left) if gains else 0
        self._drawn += count
        return count

    def add(self, returns: Floats, weights: Floats) -> None:
        """Take in the (deals, running) returns of one round."""
        running = self.running
        differences, pairs = returns[:, :, None] - returns[:, None, :], (running[:, None], running)
        weighted = weights[:, None, None] * differences
        self._sums[pairs] += weighted.sum(axis=0)
        self._squares[pairs] += (weighted * differences).sum(axis=0)
        self._weights[running] += weights.sum()
        self._squared_weights[running] += np.square(weights).sum()
        self._deals[running] = self._weights[running] ** 2 / self._squared_weights[running]
        self._update()
        if (best := running[self._leads[running].argmax()]) != self._best:
            self._best = int(best)
            self._update()

    def _update(self) -> None:
        deals, weights = self._deals, self._weights + 1e-300
        means = self._sums[:, self._best] / weights
        variances = self._squares[:, self._best] / weights - means**2
        priors = self._priors - self._priors[self._best]
        self._leads = priors + self._belief_in(deals) * (means - priors)
        self._variances = (deals * variances + _SPREAD_DEALS * self._usual_variance) / (deals + _SPREAD_DEALS)

    def _belief_in(self, deals: Amount) -> Amount:
        """The weight of the mean of this many deals, beside the prior."""
        return deals / (deals * (1 + 1 / self._budget.reliance) + self._prior_deals)

    def _gain(self, choice: int) -> float:
        """The most points a deal that more deals are expected to gain, by putting this choice ahead."""
        deals, behind, best = self._deals.item(choice), -self._leads.item(choice), 0.0
        doubt, believed = self._variances.item(choice) / self._prior_deals, self._belief_in(deals)
        for more in _LOOK_AHEAD:
            change = math.sqrt(doubt * (self._belief_in(deals + more) - believed))
            z = behind / change
            gain = change * (
                math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2
            )
            best = max(best, gain / more)
        return best
