"""Estimates with 95% intervals. The unit is the deal: its games share their cards, and so their luck."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Interval: TypeAlias = tuple[float, float]

Z = 1.959963984540054
ELO_PER_LOGIT = 400 / math.log(10)
_UNSEEN_SWING = 200
"""Points: a nil made rather than lost."""
_SKEW = 2
"""An exponential distribution's. Most seeds get on with the others, and a few are far worse."""
_UNSEEN_CONVENTION = 10
"""Points a hand that a team may lose to a convention which none of the seeds has. No data can bound it."""


def win_rate_interval(shares: Floats) -> Interval:
    """For the mean of (deals,) shares in 0..1.

    Agresti and Coull's interval, on the deals' own variance: about two imagined deals won outright and two
    lost keep it honest when the real ones are few or all alike, as does Student's t. Both fade with more.
    """
    imagined = Z**2 / 2
    deals = len(shares) + 2 * imagined
    centre = (shares.sum() + imagined) / deals
    variance = (np.square(shares).sum() + imagined) / deals - centre**2
    reach = _student(deals) * math.sqrt(variance / deals)
    return max(0.0, float(centre - reach)), min(1.0, float(centre + reach))


def margin_interval(margins: Floats, hands: Floats) -> Interval:
    """For total points over total hands, both (deals,): Student's t on the ratio's residuals.

    An imagined swing each way stands for differences that are too rare to have shown up yet. For
    (matches, deals), it is the interval of their `mean_margin`.
    """
    return _around(mean_margin(margins, hands), _residuals(margins, hands), float(hands.sum()) ** 2)


def mean_margin(margins: Floats, hands: Floats) -> float:
    """Points a hand from (deals,) totals. From (matches, deals), each match counts alike, however long."""
    return float(np.mean(margins.sum(axis=-1) / hands.sum(axis=-1)))


def _residuals(margins: Floats, hands: Floats) -> Floats:
    """(deals,): how far each deal moves the `mean_margin`."""
    points, counts = (np.atleast_2d(each).sum(axis=1, keepdims=True) for each in (margins, hands))
    return ((margins - points / counts * hands) / counts).mean(axis=0)


def _around(mean: float, residuals: Floats, hands_squared: float) -> Interval:
    if (deals := len(residuals)) < 2:
        return -math.inf, math.inf
    squares = np.square(residuals).sum() + 2 * _UNSEEN_SWING**2 / hands_squared
    reach = _student(deals - 1) * math.sqrt(squares * deals / (deals - 1))
    return mean - reach, mean + reach


def win_rate_gap_interval(a: Floats, b: Floats) -> Interval:
    """For the mean of `a - b`, two sides' (deals,) shares of the same deals."""
    low, high = win_rate_interval((a - b + 1) / 2)
    return 2 * low - 1, 2 * high - 1


def margin_gap_interval(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> Interval:
    """For one side's `mean_margin` less another's, from their `(margins, hands)` on the same deals.

    The two play different numbers of hands, so each ratio is linearised, and the residuals are paired.
    """
    gap, residuals = mean_margin(*a) - mean_margin(*b), _residuals(*a) - _residuals(*b)
    return _around(gap, residuals, a[1].sum() * b[1].sum())


def _student(freedom: float) -> float:
    from scipy.special import stdtrit  # slow to import, and workers never need it

    return float(stdtrit(freedom, 0.975))


def rating_interval(weights: Floats, ratings: Floats, covariance: Floats) -> Interval:
    """For a weighted sum of ratings, such as one of them or the gap between two."""
    centre, reach = weights @ ratings, Z * math.sqrt(weights @ covariance @ weights)
    return settled(centre - reach), settled(centre + reach)


def lead_interval(win_rates: Interval, teams: int) -> Interval:
    """A match's interval of win rates as a lead in Elo points, which is infinite at 0 and at 1."""
    with np.errstate(divide="ignore"):
        rates = np.array(win_rates)
        low, high = ELO_PER_LOGIT * np.log((teams - 1) * rates / (1 - rates))
    return settled(low), settled(high)


def settled(value: Any) -> float:
    """Without the last digits, in which one machine's linear algebra differs from another's."""
    return round(float(value), 6) + 0.0


def bradley_terry(pairs: list[tuple[int, int]], shares: Floats, teams: int) -> tuple[Floats, Floats]:
    """Ratings in Elo points around 0, and their covariance, from (matches, deals) shares.

    In match `(a, b)`, a's chance is its strength over the sum of all the teams'. Each agent also gets one
    imagined deal, half won and half lost, which keeps ratings finite. The variance is a sandwich estimate
    over deals, since every match is played on the same ones.
    """
    identity = np.eye(np.max(pairs) + 1)
    design = np.array([identity[a] - identity[b] for a, b in pairs])  # (matches, agents)
    imagined = len(identity) / (2 * len(pairs))
    deals = shares.shape[1] + imagined
    wins = shares.sum(axis=1) + imagined / teams
    strengths = np.zeros(len(identity))
    for _ in range(500):
        chances = 1 / (1 + (teams - 1) * np.exp(-design @ strengths))
        spread = chances * (1 - chances)
        # Adding ones pins the mean, which the games leave open.
        inverse = np.linalg.inv(design.T * (deals * spread) @ design + 1)
        change = inverse @ design.T @ (wins - deals * chances)
        strengths += change / max(1.0, abs(change).max())
        if abs(change).max() < 1e-10:
            break
    by_deal = design.T @ (shares - chances[:, None])
    unseen = Z**2 * spread + imagined * ((1 - chances) ** 2 + (teams - 1) * chances**2) / teams
    covariance = inverse @ (by_deal @ by_deal.T + design.T * unseen @ design) @ inverse
    return ELO_PER_LOGIT * strengths, ELO_PER_LOGIT**2 * covariance


class CrossPlay(NamedTuple):
    """The figures of `CrossplayResults`."""

    self_play: float
    self_play_ci: Interval
    cross_play: float
    cross_play_ci: Interval
    gap: float
    gap_ci: Interval
    gap_over_deals_ci: Interval


def cross_play(margins: Floats, hands: Floats) -> CrossPlay:
    """Self-play, cross-play and their gap, from every team's (seeds, seeds, deals) points and hands.

    Each figure is a mean over pairs of seeds. Pairs that share a seed aren't independent, so the variance is
    the jackknife's, which leaves out a seed at a time. A few seeds seldom include one that gets on badly, so
    the interval reaches further on that side, by Johnson's correction for skew. It also reaches as high as
    the gap would be if one seed had a convention of its own, since a few seeds may all happen to share one.
    The deals' luck is shared by all the cells and so hidden from the jackknife, and is added.
    """
    seeds, deals = hands.shape[1:]
    cells = margins.sum(axis=2) / hands.sum(axis=2)
    residuals = (margins - cells[..., None] * hands) / hands.sum(axis=2, keepdims=True)
    itself, others = np.eye(seeds), 1 - np.eye(seeds)
    unseen = 2 * (_UNSEEN_SWING / hands.sum(axis=2).mean()) ** 2

    def over_deals(own: int, cross: int) -> float:
        by_deal = np.tensordot(own * itself / seeds + cross * others / others.sum(), residuals)
        squares = np.square(by_deal).sum() + unseen
        return _student(deals - 1) * math.sqrt(squares * deals / (deals - 1)) if deals > 1 else math.inf

    def over_seeds(own: int, cross: int) -> tuple[float, float]:
        """A figure, and its standard error."""
        halves = own * cells.diagonal() + cross * cells
        pairs = (halves + halves.T) / 2 * others
        mean = settled(pairs.sum() / others.sum())
        if seeds < 3:
            return mean, math.inf
        without_each = (pairs.sum() - 2 * pairs.sum(axis=1)) / ((seeds - 1) * (seeds - 2))
        # Seeds in two equal camps all look alike to the jackknife, though their pairs don't.
        between_pairs = pairs[np.triu_indices(seeds, 1)].var(ddof=1) / math.comb(seeds, 2)
        return mean, math.sqrt(max((seeds - 1) * without_each.var(), between_pairs))

    (gap, gap_error), t = over_seeds(1, -1), _student(seeds - 1)
    wider = gap_error * _SKEW * (2 * t**2 + 1) / (6 * math.sqrt(seeds))
    # Even if no two of these seeds share a convention, a few pairs in all might, and those lose nothing.
    narrower = abs(gap) * (1 - 0.025 ** (1 / math.comb(seeds, 2)))

    def figure(own: int, cross: int) -> tuple[float, Interval]:
        mean, error = over_seeds(own, cross)
        reaches = [t * error] * 2
        if cross:
            down, up = [max(t * error, narrower), t * error + wider][:: 1 if gap >= 0 else -1]
            up = max(up, 2 * _UNSEEN_CONVENTION / seeds)
            reaches = [down if gap else up, up][::-cross]  # copies of one agent lean neither way
        below, above = (math.hypot(reach, over_deals(own, cross)) for reach in reaches)
        return mean, (settled(mean - below), settled(mean + above))

    luck = over_deals(1, -1)
    return CrossPlay(*figure(1, 0), *figure(0, 1), *figure(1, -1), (settled(gap - luck), settled(gap + luck)))
