"""The report's figures over several tasks beside rliable's, and how often their intervals cover.

pip install rliable 'arch<8'
python benchmarks/against_rliable.py
"""

import numpy as np
from rliable import library, metrics

from rlcli.report.bootstrap import Resampled

TASKS, TRIALS = 4, 300
GENERATOR = np.random.default_rng(0)
SHAPES = {
    "skewed": lambda size: 1 - GENERATOR.lognormal(-2, 1, size),
    "two peaks, 30% fail": lambda size: GENERATOR.normal(GENERATOR.random(size) > 0.3, 0.03),
}


def agreement() -> None:
    first, second = (GENERATOR.random((2, 10, TASKS)) * np.arange(1, TASKS + 1) / TASKS).round(1)
    one, two = Resampled(first, GENERATOR), Resampled(second, GENERATOR)
    thresholds = np.array([0.15, 0.35, 0.55])
    pair, estimates = {"": (first, second)}, library.get_interval_estimates
    theirs = {
        "IQM": estimates({"": first}, metrics.aggregate_iqm, reps=2000),
        "profile": library.create_performance_profile({"": first}, thresholds, reps=2000),
        "improvement": estimates(pair, metrics.probability_of_improvement, reps=1000),
    }
    ours = one.interquartile_mean(), one.profile(thresholds), one.improvement_on(two)
    for (name, (values, ends)), found in zip(theirs.items(), ours, strict=True):
        value_gap = np.abs(values[""] - found.value).max()
        end_gap = np.abs(np.ravel(ends[""]) - np.ravel(found[1:])).max()
        print(f"{name}: values differ by {value_gap:.1e}, and intervals' ends by {end_gap:.3f}")


def coverage() -> None:
    for name, draw in SHAPES.items():
        truth = metrics.aggregate_iqm(draw((250_000, TASKS)))
        for seeds in (3, 5, 10, 30):
            runs = (Resampled(draw((seeds, TASKS)), GENERATOR) for _ in range(TRIALS))
            found = [run.interquartile_mean() for run in runs]
            share = np.mean([low <= truth <= high for _, low, high in found])
            print(f"{name}, {seeds} seeds: the IQM's interval covers {share:.0%}")


if __name__ == "__main__":
    agreement()
    coverage()
