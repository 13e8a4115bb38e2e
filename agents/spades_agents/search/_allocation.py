"""The expert's use of its budget: rollouts go on while their value of information is worth their cost.

A choice's lead over the best has a normal prior around the network's estimate. The network errs in proportion
to the spread of the returns, so its estimate counts as a number of deals that depends only on the stage.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from spades_agents.network.packing import Floats
from spades_agents.search._deals import Deals
from spades_agents.search._rollouts import Returns, Rollouts
from spades_env.engine.table import Ints
from spades_env.game.state import View

# Fitted to the rollouts of self-play positions, and checked against the returns of their true deals.
_PRIOR_DEALS, _PRIOR_POWER, _LEAST_PRIOR_DEALS = 400.0, 3.2, 2.0
"""The network's estimate counts as this many deals, times a power of the share of the tricks left."""
_PRIOR_DEALS_FOR_BIDS = 250.0
_SPREAD, _SPREAD_POWER, _SPREAD_WITH_NIL = 48.0, 0.4, 1.7
"""In points: the usual standard deviation of the difference between two choices' returns."""
_SPREAD_DEALS = 4.0
"""That usual spread counts as this many deals."""

_PRICE = 0.007
"""The points that one simulated play must be expected to gain, when `samples` is 1."""
_LOOK_AHEAD = (4, 16, 64, 256, 1024, 4096)
"""The numbers of further deals that are considered."""
_FIRST_ROUND = 6


def allocate(
    view: View,
    actions: Ints,
    priors: Floats,
    make_deals: Callable[[int], Deals],
    rollouts: Rollouts,
    samples: int,
) -> NDArray[np.float64]:
    """Each action's value in points, less the best one's.

    Args:
        view: The decision.
        actions: Its distinct choices.
        priors: The network's values for them.
        make_deals: Given the most deals that will be drawn, their source. It is called only if any are.
        rollouts: Who plays them out.
        samples: The budget. The time that a move takes on average is about proportional to it.
    """
    posterior, most, played = _Posterior(view, priors), min(9 * samples, 5 * samples + 40), 0
    running, deals = np.arange(len(actions)), None
    while len(running := posterior.worth_playing(running, _PRICE / samples)) > 1 and played < most:
        deals, count = deals or make_deals(most), min(max(played // 2, _FIRST_ROUND), most - played)
        drawn, weights = deals.draw(count)
        if len(drawn):
            posterior.add(running, rollouts.returns(view, drawn, actions[running]), weights)
        played += count
    return np.where(np.arange(len(actions)) == posterior.best, 0, np.minimum(posterior.leads, -1e-3))


class _Posterior:
    """Each choice's lead over the best, from the network's values and the deals that both were played in."""

    def __init__(self, view: View, priors: Floats) -> None:
        rules, choices = view.rules, len(priors)
        self._past = len(view.plays)
        self._future = max(rules.players * (rules.hand_size - 1) - self._past, 1)
        to_come = 1 - self._past / (rules.players * rules.hand_size)
        self._prior_deals = max(_PRIOR_DEALS * to_come**_PRIOR_POWER, _LEAST_PRIOR_DEALS)
        has_nil = rules.nil and (0, 0) in zip(view.bids, view.tricks, strict=True)
        if view.phase != "play":
            self._prior_deals, has_nil = _PRIOR_DEALS_FOR_BIDS, True
        self._usual_variance = (_SPREAD * to_come**_SPREAD_POWER * (_SPREAD_WITH_NIL if has_nil else 1)) ** 2
        self._priors = priors.astype(np.float64)
        self._weights, self._squared_weights = np.zeros(choices), np.zeros(choices)
        self._sums, self._squares = np.zeros((2, choices, choices))
        """Of the weighted differences between two choices' returns."""
        self.best = int(priors.argmax())
        self.leads = self._priors - self._priors[self.best]
        self._deals, self._variances = np.zeros(choices), np.full(choices, self._usual_variance)

    def add(self, running: Ints, returns: Returns, weights: NDArray[np.float64]) -> None:
        """Take in the (deals, running) returns of one round."""
        differences, pairs = returns[:, :, None] - returns[:, None, :], (running[:, None], running)
        weighted = weights[:, None, None] * differences
        self._sums[pairs] += weighted.sum(axis=0)
        self._squares[pairs] += (weighted * differences).sum(axis=0)
        self._weights[running] += weights.sum()
        self._squared_weights[running] += np.square(weights).sum()
        self._deals[running] = self._weights[running] ** 2 / self._squared_weights[running]
        self._update()
        if (best := running[self.leads[running].argmax()]) != self.best:
            self.best = int(best)
            self._update()

    def _update(self) -> None:
        deals, weights = self._deals, self._weights + 1e-300
        means = self._sums[:, self.best] / weights
        variances = self._squares[:, self.best] / weights - means**2
        priors = self._priors - self._priors[self.best]
        self.leads = (deals * means + self._prior_deals * priors) / (deals + self._prior_deals)
        self._variances = (deals * variances + _SPREAD_DEALS * self._usual_variance) / (deals + _SPREAD_DEALS)

    def worth_playing(self, running: Ints, price: float) -> Ints:
        """The best choice, and those others that further deals may put ahead, at `price` points a play."""
        rivals = [(self._gain(choice), choice) for choice in running.tolist() if choice != self.best]
        rivals = [(gain, choice) for gain, choice in rivals if gain > price * self._future]
        # Together they must also pay for weighing each deal, and for the best choice's own rollout.
        if sum(gain for gain, _ in rivals) < price * (self._past + self._future * (len(rivals) + 1)):
            rivals = []
        return np.array(sorted([self.best, *(choice for _, choice in rivals)]))

    def _gain(self, choice: int) -> float:
        """The most points a deal that more deals are expected to gain, by putting this choice ahead."""
        known, behind = self._deals.item(choice) + self._prior_deals, -self.leads.item(choice)
        best = 0.0
        for more in _LOOK_AHEAD:
            change = math.sqrt(self._variances.item(choice) * more / (known * (known + more)))
            z = behind / change
            gain = change * (
                math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2
            )
            best = max(best, gain / more)
        return best
