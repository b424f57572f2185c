"""Simulates how often each 95% interval covers the truth, and how often the test cries wolf.

    python benchmarks/coverage_of_intervals.py

It prints the table in docs/reports.md.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats

from rlcli.kernels import Array
from rlcli.report.inference import contrast, rate_interval
from rlcli.runner.intervals import Bounds, estimate

SEEDS, REPEATS, LIMITS = (3, 5, 10, 30), 1000, (0.0, 1.0)

Shape = Callable[[Array], Array]
"""A quantile function."""


def two_peaks(failure_rate: float, shares: Array) -> Array:
    """Each peak is at a limit, which is the hardest case."""
    return np.where(shares < failure_rate, 0.02 * shares, 0.98 + 0.02 * shares)


SHAPES: dict[str, Shape] = {
    "normal": lambda shares: stats.norm.ppf(shares, 0.5, 0.08).clip(*LIMITS),
    "skewed": lambda shares: 1 - stats.lognorm.isf(shares, 1.5, scale=0.02).clip(*LIMITS),
    **{f"two peaks, {rate:.0%} fail": partial(two_peaks, rate) for rate in (0.02, 0.1, 0.5)},
}


def covered(intervals: list[Bounds | None], truth: float) -> float | None:
    found = [bounds[0] <= truth <= bounds[1] for bounds in intervals if bounds]
    return float(np.mean(found)) if found else None


def simulate(shape: Shape, seeds: int) -> list[float | None]:
    population = shape((np.arange(100_000) + 0.5) / 100_000)
    mean, median = population.mean(), float(shape(np.array(0.5)))
    samples = shape(np.random.default_rng(seeds).random((REPEATS, seeds)))
    estimates = [estimate(each, LIMITS) for each in samples.tolist()]
    pairs = zip(samples.tolist(), np.roll(samples, 1, 0).tolist(), strict=True)
    contrasts = [contrast(*pair, 1, LIMITS) for pair in pairs]
    half = stats.t.ppf(0.975, seeds - 1) * stats.sem(samples, axis=1)
    solved = (samples >= 0.5).sum(1).tolist()
    return [
        covered([each.interval for each in estimates], mean),
        covered([each.median_interval for each in estimates], median),
        covered([rate_interval(each, seeds) for each in solved], (population >= 0.5).mean()),
        covered([each.interval for each in contrasts], 0),
        float(np.mean([(each.p_value or 0) > 0.05 for each in contrasts])),
        float(np.mean(abs(samples.mean(1) - mean) <= half)),
    ]


def main() -> None:
    print("| returns | mean | median | solve rate | difference | p above 0.05 | Student's |")
    print("|---" * 7 + "|")
    for name, shape in SHAPES.items():
        columns = zip(*(simulate(shape, seeds) for seeds in SEEDS), strict=True)
        cells = (f"{min(each for each in column if each is not None):.1%}" for column in columns)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
