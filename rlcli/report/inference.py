"""What a sample of seeds can say: intervals for means and rates, and differences of means."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scipy import special  # scipy.stats would take a second to import

from rlcli.runner.summary import interval

Bounds = tuple[float, float]


class Estimate(NamedTuple):
    """A mean over `size` seeds. One seed has no interval, and nor have seeds that all agree: a
    rarer outcome may just not have come up."""

    size: int
    mean: float | None
    interval: Bounds | None


class Contrast(NamedTuple):
    """One mean minus another."""

    difference: float
    interval: Bounds | None
    p_value: float | None


def measured(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]


def estimate(values: Iterable[float | None]) -> Estimate:
    known = measured(values)
    if not known:
        return Estimate(0, None, None)
    bounds = None if _agree(known) else interval(known)
    return Estimate(len(known), statistics.fmean(known), (bounds[0], bounds[1]) if bounds else None)


def interquartile_mean(values: Sequence[float]) -> float | None:
    """The mean of the middle half (Agarwal et al. 2021)."""
    quarter = len(values) // 4
    return statistics.fmean(sorted(values)[quarter : len(values) - quarter]) if values else None


def rate_interval(successes: int, count: int) -> Bounds | None:
    """Wilson's 95% interval, which keeps its width when every seed agrees."""
    if count < 2:
        return None
    square = float(special.ndtri(0.975)) ** 2

    def least(hits: int) -> float:
        half = math.sqrt(square * (hits * (count - hits) / count + square / 4))
        return (hits + square / 2 - half) / (count + square) if hits else 0.0

    return least(successes), 1 - least(count - successes)


def contrast(first: Sequence[float], second: Sequence[float], comparisons: int) -> Contrast:
    """Welch's test, with Bonferroni's correction of both the p-value and the 95% interval."""
    difference = statistics.fmean(first) - statistics.fmean(second)
    if min(len(first), len(second)) < 2:
        return Contrast(difference, None, None)
    if _agree(first) and _agree(second):
        # Welch's t would be 0/0 or infinite. The permutation test has an exact answer.
        orders = math.comb(len(first) + len(second), len(first))
        chance = 1.0 if _agree([*first, *second]) else 2 / orders
        return Contrast(difference, None, min(1.0, chance * comparisons))
    shares = [(statistics.variance(each) / len(each), len(each) - 1) for each in (first, second)]
    variance = sum(share for share, _ in shares)
    freedom = 1 / sum((share / variance) ** 2 / degrees for share, degrees in shares)
    half = -float(special.stdtrit(freedom, 0.025 / comparisons)) * math.sqrt(variance)
    chance = 2 * float(special.stdtr(freedom, -abs(difference) / math.sqrt(variance)))
    bounds = difference - half, difference + half
    return Contrast(difference, bounds, min(1.0, chance * comparisons))


def _agree(values: Sequence[float]) -> bool:
    """The same rewards in another order can sum to a different last digit."""
    return math.isclose(min(values), max(values), rel_tol=1e-12, abs_tol=1e-12)
