"""Chooses a sweep's winner. The least of many noisy costs is mostly luck, so leaders must prove
themselves on further seeds."""

import heapq
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rlcli.search.minimise import Trial

TOGETHER = 2
"""Trials that get more seeds at a time."""

Extend = Callable[[Sequence[tuple[Trial, range]]], Sequence[float]]
"""Runs each trial on more seeds, and gives its cost on all the seeds it has had."""


class _Place(NamedTuple):
    """A trial's standing. The least leads."""

    cost: float
    number: int
    seeds: int
    """How many of the further seeds it has had."""


def race(
    trials: Sequence[Trial], further: range, first: int, budget: int, extend: Extend
) -> Trial | None:
    """Double the further seeds of whichever trials lead, from `first`, until a leader has all.

    No trial is ever struck off: when a bold setting meets the seed that breaks it, the next one
    comes forward. After `budget` runs, the best of those with the most seeds is taken to the end.
    """
    field = [_Place(trial.cost, trial.number, 0) for trial in trials if trial.status == "complete"]
    numbered = {trial.number: trial for trial in trials}
    heapq.heapify(field)
    full = len(further)
    while len(field) > 1 and field[0].seeds < full:
        if budget > 0:
            leaders = [heapq.heappop(field) for _ in range(TOGETHER)]
        else:
            most = max(place.seeds for place in field)
            leaders = sorted(place for place in field if place.seeds == most)[:TOGETHER]
            if most == full:
                return numbered[leaders[0].number]
            field = [place for place in field if place not in leaders]
            heapq.heapify(field)
        runners = []
        for leader in leaders:
            if leader.seeds == full:
                heapq.heappush(field, leader)
            else:
                more = further[leader.seeds : max(2 * leader.seeds, first)]
                runners.append((numbered[leader.number], more))
                budget -= len(more)
        for (trial, more), cost in zip(runners, extend(runners), strict=True):
            seeds = more.stop - further.start
            trial.figures |= {"race_seeds": seeds, "race_cost": cost if cost < math.inf else None}
            if cost < math.inf:
                heapq.heappush(field, _Place(cost, trial.number, seeds))
    return numbered[field[0].number] if field else None
