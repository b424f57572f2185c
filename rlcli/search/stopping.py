"""Stops hopeless trials early: those that do worse on the way than any good trial ever did."""

import bisect
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from rlcli.kernels import Array
from rlcli.runner.entries import HURDLES, Outcome

GOOD_SHARE = 0.25
FEWEST_TRIALS = 8
"""Nothing is stopped until this many trials have run to their end."""
MOST_GOOD_TRIALS = 16
SPARED_EVERY = 4
LEAST_FORESIGHT, REMEMBERED = 0.6, 128
"""The rank correlation, over the latest finished trials, at which a hurdle foretells the cost."""
_OPEN = (-math.inf,) * len(HURDLES)


class Stopping:
    """It learns only from earlier batches, so the number of workers cannot change what it stops.

    Bars alone favour fast starters, as a slow one that is stopped never shows what it would have
    become. So a `wary` one spares every fourth trial, and stops none at a hurdle unless returns
    there have foretold the final order.
    """

    def __init__(self, wary: bool) -> None:
        self._wary = wary
        self._best: list[tuple[float, tuple[float, ...]]] = []
        self._latest: deque[tuple[float, ...]] = deque(maxlen=REMEMBERED)
        self._finished, self._bars = 0, _OPEN

    def record(self, cost: float, outcomes: Sequence[Outcome]) -> None:
        """Learn from a trial that ran to its end."""
        returns = [outcome.at_hurdles for outcome in outcomes]
        if any(len(each) != len(HURDLES) for each in returns):
            return
        lowest = tuple(map(min, zip(*returns, strict=True)))
        self._finished += 1
        self._latest.append((-cost, *lowest))
        bisect.insort(self._best, (cost, lowest))
        del self._best[MOST_GOOD_TRIALS:]
        if self._finished >= FEWEST_TRIALS:
            good = self._best[: math.ceil(GOOD_SHARE * self._finished)]
            bars = map(min, zip(*(lowest for _, lowest in good), strict=True))
            pairs = zip(bars, self._foretells(), strict=True)
            self._bars = tuple(bar if is_telling else -math.inf for bar, is_telling in pairs)

    def bars(self, trial: int) -> tuple[float, ...]:
        """At each hurdle, the lowest return of any seed of the best trials."""
        return _OPEN if self._wary and trial % SPARED_EVERY == 0 else self._bars

    def _foretells(self) -> list[bool]:
        if not self._wary:
            return [True] * len(HURDLES)
        final, *hurdles = map(_standard_ranks, np.array(self._latest).T)
        return [bool(final @ each >= LEAST_FORESIGHT) for each in hurdles]


def _standard_ranks(values: Array) -> Array:
    """Of mean 0 and length 1, so that a product of two is Spearman's correlation."""
    ranks = np.sign(values[:, None] - values).sum(1)
    return np.asarray(ranks / (np.linalg.norm(ranks) or 1))
