"""Stops hopeless trials early: those that do worse on the way than any good trial ever did."""

import bisect
import math
from collections.abc import Sequence

from rlcli.runner.entries import HURDLES, Outcome

GOOD_SHARE = 0.25
FEWEST_TRIALS = 8
"""Nothing is stopped until this many trials have run to their end."""
MOST_GOOD_TRIALS = 16


class Stopping:
    """It learns only from earlier batches, so the number of workers cannot change what it stops."""

    def __init__(self) -> None:
        self._best: list[tuple[float, tuple[float, ...]]] = []
        self._finished = 0

    def record(self, cost: float, outcomes: Sequence[Outcome]) -> None:
        """Learn from a trial that ran to its end."""
        returns = [outcome.at_hurdles for outcome in outcomes]
        if all(len(each) == len(HURDLES) for each in returns):
            self._finished += 1
            bisect.insort(self._best, (cost, tuple(map(min, zip(*returns, strict=True)))))
            del self._best[MOST_GOOD_TRIALS:]

    def bars(self) -> tuple[float, ...]:
        """At each hurdle, the lowest return of any seed of the best trials."""
        if self._finished < FEWEST_TRIALS:
            return (-math.inf,) * len(HURDLES)
        good = self._best[: math.ceil(GOOD_SHARE * self._finished)]
        return tuple(map(min, zip(*(lowest for _, lowest in good), strict=True)))
