"""95% intervals over seeds that hold whatever the shape of the returns.

Student's does not: where one seed in fifty fails, ten seeds seldom show a failure, and it is then
narrow around the wrong value. Without limits to the returns, no interval of a mean can allow for
that (Bahadur and Savage 1956), and only the median has one.
"""

import itertools
import math
import statistics
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.kernels import Array

Bounds = tuple[float, float]

RISK = 0.05
FEWEST_FOR_MEDIAN = 6
"""Five seeds all fall on one side of the median one time in 16."""


class Estimate(NamedTuple):
    """What `size` seeds say of a figure."""

    size: int
    mean: float | None
    standard_error: float | None = None
    interval: Bounds | None = None
    median: float | None = None
    median_interval: Bounds | None = None
    extremes: Bounds | None = None

    def as_returns(self) -> dict[str, Any]:
        """The fields that `--json` prints."""
        return {
            "return_mean": self.mean,
            "return_se": self.standard_error,
            "return_ci": self.interval and list(self.interval),
            "return_median": self.median,
            "return_median_ci": self.median_interval and list(self.median_interval),
        }


def measured(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]


def estimate(
    values: Iterable[float | None], limits: Bounds | None = None, optimal: float | None = None
) -> Estimate:
    given = np.array(values if isinstance(values, np.ndarray) else list(values), float)
    known = (ordered := np.sort(given[np.isfinite(given)])).tolist()
    if not (size := len(known)):
        return Estimate(0, None)
    mean = known[0] + statistics.fmean((ordered - known[0]).tolist())  # exact if all agree
    if size == 1:
        return Estimate(1, mean, median=mean)
    error = math.hypot(*(ordered - mean).tolist()) / math.sqrt(size * (size - 1))
    rank = _median_rank(size)
    return Estimate(
        size,
        mean,
        error,
        mean_interval(known, limits, optimal),
        statistics.median(known),
        (known[rank - 1], known[-rank]) if rank else None,
        (known[0], known[-1]),
    )


@cache
def _median_rank(size: int) -> int:
    """The values of this rank from each end enclose the median, by the binomial distribution."""
    whole = math.lgamma(size + 1) - size * math.log(2)
    chances = (
        math.exp(whole - math.lgamma(below + 1) - math.lgamma(size - below + 1))
        for below in range(size + 1)
    )
    return sum(tail <= RISK / 2 for tail in itertools.accumulate(chances))


def mean_interval(
    values: Sequence[float], limits: Bounds | None, optimal: float | None, risk: float = RISK
) -> Bounds | None:
    """Gaffke's (2005) bounds for values that cannot leave `limits`.

    A seed's return can pass the optimum by luck, so that is no limit. The true mean cannot.
    """
    if limits is None or len(values) < 2:
        return None
    (least, most), seen = limits, np.array(values)
    if not np.allclose(seen, inside := seen.clip(least, most), 1e-6, 1e-9):
        return None
    low, high = -_upper_bound(-inside, -least, risk / 2), _upper_bound(inside, most, risk / 2)
    mean = float(seen.mean())
    high = high if optimal is None else min(high, optimal)
    return min(low, mean), max(high, mean)


def _upper_bound(values: Array, most: float, risk: float) -> float:
    """The value that a mean of `values` and `most`, under uniform Dirichlet weights, passes with
    chance `risk`.

    That chance is one of a sum of exponentials, for which Barndorff-Nielsen's saddlepoint formula
    is close even with two values. It needs no random numbers, and its time is linear.
    """
    if not (width := most - float(values.min())):
        return most
    gaps, wanted = np.append(most - values, 0) / width, -statistics.NormalDist().inv_cdf(risk)
    near, far = -60.0, 5.0 + math.log(len(gaps))
    for _ in range(40):  # bisects the logarithm of the distance from `most` to the saddle's pole
        distances = gaps + math.exp(middle := (near + far) / 2)
        weights = 1 / distances / (1 / distances).mean()
        root, spread = (
            math.sqrt(-2 * np.log(weights).sum()),
            math.sqrt(np.square(weights - 1).sum()),
        )
        is_beyond = root + math.log(spread / root) / root > wanted
        near, far = (middle, far) if is_beyond else (near, middle)
    return most - width * float((weights * gaps).mean())
