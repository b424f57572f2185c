"""What only reports ask of seeds: the interval of a rate, and how two runs differ."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlcli.runner.intervals import RISK, Bounds, estimate, mean_interval

_POISSON_BOUNDS = (0.0, 0.0513, 0.3554)
"""The rates at which 0, 1 and 2 events, or more, come one time in 20."""


class Contrast(NamedTuple):
    """One run against another."""

    difference: float
    """Of the means, as the next two are."""
    standard_error: float | None
    interval: Bounds | None
    win_rate: float
    """The share of pairs of seeds in which the first run's is higher. A tie counts half."""
    p_value: float | None
    """Of the hypothesis that both runs draw their returns from one distribution."""


def interquartile_mean(values: Sequence[float]) -> float | None:
    """The mean of the middle half (Agarwal et al. 2021)."""
    quarter = len(values) // 4
    return statistics.fmean(sorted(values)[quarter : len(values) - quarter]) if values else None


def rate_interval(successes: int, count: int) -> Bounds | None:
    """Wilson's 95% interval. Alone it covers rates near 0 and 1 as seldom as 84% of the time, so it
    has the correction of Brown, Cai and DasGupta (2001) there."""
    if count < 2:
        return None
    square = statistics.NormalDist().inv_cdf(RISK / 2) ** 2

    def least(hits: int) -> float:
        if hits < len(_POISSON_BOUNDS):
            return _POISSON_BOUNDS[hits] / count
        half = math.sqrt(square * (hits * (count - hits) / count + square / 4))
        return (hits + square / 2 - half) / (count + square)

    return least(successes), 1 - least(count - successes)


def contrast(
    first: Sequence[float],
    second: Sequence[float],
    comparisons: int,
    limits: Bounds | None = None,
    optimal: float | None = None,
) -> Contrast:
    """The interval and the p-value have Bonferroni's correction for so many comparisons."""
    difference = statistics.fmean(first) - statistics.fmean(second)
    win_rate, chance = _rank_test(first, second)
    if min(len(first), len(second)) < 2:
        return Contrast(difference, None, None, win_rate, None)
    error = math.hypot(*(estimate(each).standard_error or 0 for each in (first, second)))
    risk = RISK / 2 / comparisons
    one, two = (mean_interval(each, limits, optimal, risk) for each in (first, second))
    bounds = (one[0] - two[1], one[1] - two[0]) if one and two else None
    return Contrast(difference, error, bounds, win_rate, min(1.0, chance * comparisons))


def _rank_test(first: Sequence[float], second: Sequence[float]) -> tuple[float, float]:
    """Mann and Whitney's U as a share of the pairs, and its two-sided p-value."""
    values = np.array([*first, *second])
    # The same rewards in another order can sum to a different last digit.
    rounded = (values / (np.abs(values).max() or 1)).round(11)
    _, places, counts = np.unique(rounded, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        return 0.5, 1.0
    levels = counts.cumsum() - counts / 2
    ranks, pairs = levels[places] - len(values) / 2, len(first) * len(second)
    excess = float(ranks[: len(first)].sum())
    # With ties the sum moves in large steps, and the correction for continuity must be as large.
    beyond = max(0.0, abs(excess) - np.diff(levels).max() / 2)
    variance = pairs * ranks.var() / (len(values) - 1)
    return 0.5 + excess / pairs, math.erfc(beyond / math.sqrt(2 * variance))
