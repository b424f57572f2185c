"""The default range of a table's bins, from what random play has shown."""

import math

import numpy as np

from rlcli.kernels import Array

OUTLIERS = 0.01
"""The share of the data at each end that does not stretch the range."""
MARGIN = 0.5
"""Added at each end, as a share of the data's range: a good policy goes where chance does not."""
TIGHT = 3
"""Bounds that are at most so many times as wide as the data are taken at their word."""
WIDEST_UNSEEN = 1e4
"""And so are bounds up to this wide, for a part that random play never moves."""


def bin_range(values: Array, low: float, high: float) -> tuple[float, float]:
    """For one part of an observation, with these bounds."""
    values = values[np.isfinite(values)]
    values = values if len(values) else np.clip([0.0], low, high)
    first, last = np.quantile(values, [OUTLIERS, 1 - OUTLIERS]).tolist()
    if first == last:
        first, last = float(values.min()), float(values.max())
    if not 0 < high - low <= (TIGHT * (last - first) or WIDEST_UNSEEN):
        margin = MARGIN * (last - first) or max(1.0, 1e-6 * abs(first))
        is_bounded = low <= first and last <= high and low < high
        least, most = (low, high) if is_bounded else (-math.inf, math.inf)
        low, high = max(least, first - margin), min(most, last + margin)
    places = 3 - math.floor(math.log10(high - low))
    return round(low, places), round(high, places)
