"""What counts as solving a task, and from which step a learning curve does."""

import math
from collections.abc import Sequence
from typing import NamedTuple

SHORTFALL = 0.01
"""The regret that still solves a task, as a share of `regret_scale`."""
_ROUNDING = 1e-9
_SLACK, _EVIDENCE = 0.5, 4
"""CUSUM's usual allowance and threshold, in standard errors of one point."""


def regret_scale(optimal: float, random: float) -> float:
    """Random play's regret, but at most ten times the size of the optimum: where random play is
    ruinous, a small share of its regret is still a useless policy."""
    return min(abs(optimal - random), 10 * abs(optimal))


class Bar(NamedTuple):
    """A return that counts as solved, and why."""

    value: float
    reason: str


class Standard(NamedTuple):
    """The user's choice, if any: a score from 0 for random to 1 for optimal, or a return."""

    score: float | None
    target: float | None

    def bar(
        self, optimal: float | None, random: float | None, threshold: float | None, noise: float
    ) -> Bar | None:
        """`noise` is the standard error of a good policy's final return."""
        if self.target is not None:
            return Bar(self.target, "the target")
        # Taxi registers 8, which is more than its best policy earns.
        if self.score is None and threshold is not None:  # noqa: SIM102
            if optimal is None or threshold <= optimal + _ROUNDING:
                return Bar(threshold, "the registered reward_threshold")
        if optimal is None or random is None:
            return None
        gap, score = optimal - random, 1 - SHORTFALL if self.score is None else self.score
        # Beside an optimum near 0, noise alone would fail the best policy.
        near = max(SHORTFALL * regret_scale(optimal, random), 2 * noise)
        if self.score is None and near < SHORTFALL * gap:
            return Bar(optimal - near, "near the optimum, as random play is so far below it")
        return Bar(random + score * gap, f"{score * 100:g}% of the way from random to optimal")


def reaches(value: float, bar: float) -> bool:
    return value >= bar - _ROUNDING


def solved_from(curve: Sequence[float], bar: float, noise: float) -> int:
    """The first point from which a curve that ends solved stays so. Its last point is not read.

    Each point has the standard error `noise`, so one below the bar may only be unlucky. This is
    Page's CUSUM from the end backwards: without noise it stops at the last point below the bar.
    """
    first, shortfall = len(curve) - 1, 0.0
    for point in reversed(range(first)):
        shortfall = max(0.0, shortfall + bar - _SLACK * noise - _ROUNDING - curve[point])
        if shortfall > _EVIDENCE * noise:
            break
        first = first if shortfall else point
    return first


def curve_noise(final_noise: float, final_episodes: int, curve_episodes: int) -> float:
    """The standard error of a point of the curve, from that of the final return."""
    return final_noise * math.sqrt(final_episodes / max(1, curve_episodes))
