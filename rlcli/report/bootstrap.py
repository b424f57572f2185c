"""Figures over several tasks, with the stratified bootstrap of Agarwal et al. (2021).

Scores are indexed [seed, task]. Seeds are resampled within each task. With few seeds that cannot
show an outcome which none of them had, so these intervals are never called 95% ones.
"""

from typing import NamedTuple

import numpy as np

from rlcli.kernels import Array
from rlcli.runner.intervals import RISK

MOST_SAMPLES, FEWEST_SAMPLES, MOST_DRAWS = 2000, 200, 4_000_000


class Figure(NamedTuple):
    """A value or an array of them, with the ends of its interval. One seed gives NaN for those."""

    value: Array
    low: Array
    high: Array


class Resampled:
    def __init__(self, scores: Array, generator: np.random.Generator) -> None:
        # The same rewards in another order can sum to a different last digit.
        self.scores = np.sort(scores.round(11), axis=0)
        self.seeds, self.tasks = scores.shape
        count = min(MOST_SAMPLES, max(FEWEST_SAMPLES, MOST_DRAWS // scores.size))
        chances = np.full(self.seeds, 1 / self.seeds)
        drawn = generator.multinomial(self.seeds, chances, (count, self.tasks))
        self.counts = np.concatenate([np.ones_like(drawn[:1]), drawn])
        """How often each score is drawn, by [sample, task, seed]. The first sample is the data."""
        self._totals = np.pad(self.counts.cumsum(2), ((0, 0), (0, 0), (1, 0))) / self.seeds

    def share_below(self, task: int, values: Array, *, or_equal: bool) -> Array:
        """By [sample, value]."""
        places = np.searchsorted(self.scores[:, task], values, "right" if or_equal else "left")
        return np.asarray(self._totals[:, task, places])

    def interquartile_mean(self) -> Figure:
        flat, quarter = self.scores.T.ravel(), self.scores.size // 4
        order = np.argsort(flat)
        ranks = self.counts.reshape(len(self.counts), -1)[:, order].cumsum(1)
        kept = np.diff(ranks.clip(quarter, len(flat) - quarter), prepend=quarter)
        return _figure(kept @ flat[order] / (len(flat) - 2 * quarter), self.seeds)

    def profile(self, thresholds: Array) -> Figure:
        """The share of all runs that score above each threshold."""
        below = sum(self.share_below(at, thresholds, or_equal=True) for at in range(self.tasks))
        return _figure(1 - np.asarray(below) / self.tasks, self.seeds)

    def improvement_on(self, other: "Resampled") -> Figure:
        """The chance that a run beats one of the other's on a random task. A tie counts half."""
        samples = min(len(self.counts), len(other.counts))
        wins = np.zeros(samples)
        for task, own in enumerate(self.scores.T):
            below, at_most = (other.share_below(task, own, or_equal=each) for each in (False, True))
            wins += (self.counts[:samples, task] * (below + at_most)[:samples]).sum(1) / 2
        return _figure(wins / self.scores.size, min(self.seeds, other.seeds))


def _figure(samples: Array, seeds: int) -> Figure:
    ends = np.quantile(samples[1:], [RISK / 2, 1 - RISK / 2], axis=0)
    return Figure(samples[0], *(ends if seeds > 1 else ends * np.nan))
