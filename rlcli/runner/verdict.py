"""Whether a run has plainly been too short."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlcli.runner.experiment import Experiment
from rlcli.runs.records import Curves

NOT_LEARNING, IMPROVING = "no better than random", "still improving"
STEEP = 0.25
"""The share of a run's whole gain on random play that makes its last stretch steep."""


def verdict(experiment: Experiment, figures: Mapping[str, Any], curves: Curves) -> str | None:
    """From a run's summary. Rivals that learn together get none: they lose as much as they win."""
    mean, noise = figures["return_mean"], figures["evaluation_noise"]
    if mean is None or experiment.test_game.fixed_opponent:
        return None
    limits = figures["return_limits"] or (None, None)
    bars = figures["optimal_return"], figures["reward_threshold"], limits[1]
    if any(bar is not None and mean + 2 * noise >= bar - 1e-9 for bar in bars):
        return None
    gain = mean - figures["random_return"]
    if gain <= 2 * math.hypot(noise, figures["random_return_noise"] or 0):
        return NOT_LEARNING
    earlier = [
        value
        for curve in curves.values()
        for step, value in zip(curve["step"], curve["eval_return"], strict=True)
        if 0.65 <= step / curve["step"][-1] <= 0.85 and not math.isnan(value)
    ]
    if len(earlier) < 2:
        return None
    rise, doubt = mean - np.mean(earlier), np.std(earlier, ddof=1) / math.sqrt(len(earlier))
    return IMPROVING if rise > max(STEEP * gain, 2 * math.hypot(doubt, noise)) else None
