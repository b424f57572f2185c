"""Measures changes of cost against their mean size, so that annealing ignores the cost's units."""

import numpy as np

from rlcli.kernels import Array

FAILURE = 1e6
"""The change on moving to a point that failed: never accepted, yet finite, so sums stay numbers."""


class CostScale:
    def __init__(self) -> None:
        self._total, self._count = 0.0, 0

    def changes(self, before: Array, after: Array) -> Array:
        """ΔE / mean |ΔE|, where the mean is over every change seen so far that was not zero."""
        sound = np.isfinite(before) & np.isfinite(after)
        changes = np.subtract(after, before, out=np.zeros(len(after)), where=sound)
        self._total += float(np.abs(changes).sum())
        self._count += int(np.count_nonzero(changes))
        if self._count:
            changes *= self._count / self._total
        failures = np.isinf(after).astype(float) - np.isinf(before)
        return np.asarray(changes + FAILURE * failures)
