"""Statistics whose unit is the training seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

Interval = tuple[float, float]
SEEDS_FOR_A_BOOTSTRAP = 8
"""With fewer, its interval is far too narrow: it can't reach past the best and the worst seed."""


@dataclass(frozen=True)
class Estimate:
    """One figure over a setting's seeds, with 95% intervals."""

    values: list[float]
    """By seed."""
    mean: float
    mean_ci: Interval | None
    """By Student's t. One seed gives none, nor do seeds that all tie."""
    iqm: float
    """The interquartile mean: that of the middle half of the seeds."""
    iqm_ci: Interval | None
    """By the percentile bootstrap, from 8 seeds on."""


def estimate(values: Sequence[float], low: float = -math.inf, high: float = math.inf) -> Estimate:
    """The mean and IQM of a figure's values by seed. The mean's interval is kept within `low..high`."""
    mean, mean_ci, iqm_ci = float(np.mean(values)), None, None
    if len(set(values)) > 1:
        reach = float(stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / math.sqrt(len(values)))
        mean_ci = max(mean - reach, low), min(mean + reach, high)
    if mean_ci and len(values) >= SEEDS_FOR_A_BOOTSTRAP:
        found = stats.bootstrap((values,), _iqm, method="percentile", random_state=0).confidence_interval
        iqm_ci = float(found.low), float(found.high)
    return Estimate(list(values), mean, mean_ci, float(_iqm(values)), iqm_ci)


def chance_of_improvement(a: Sequence[float], b: Sequence[float]) -> float:
    """The probability that a seed of `a` beats one of `b`, with ties as halves."""
    return float(stats.mannwhitneyu(a, b).statistic / (len(a) * len(b)))


def _iqm(values: Any, axis: int = -1) -> Any:
    return stats.trim_mean(values, 0.25, axis=axis)
