"""Chooses a sweep's winner. The least of many noisy costs is mostly luck, so leaders must prove
themselves on further seeds."""

import heapq
import math
from collections.abc import Callable, Sequence

from rlcli.search.minimise import Trial

TOGETHER = 2
"""Trials that get more seeds at a time."""

Extend = Callable[[Sequence[tuple[Trial, range]]], Sequence[float]]
"""Runs each trial on more seeds, and gives its cost on all the seeds it has had."""


def race(
    trials: Sequence[Trial], further: range, first: int, budget: int, extend: Extend
) -> Trial | None:
    """Double the further seeds of whichever trials lead, from `first`, until a leader has all.

    No trial is ever struck off: when a bold setting meets the seed that breaks it, the next one
    comes forward. After `budget` runs, the best of those with the most seeds is taken to the end.
    """
    field = [(trial.cost, trial.number, 0) for trial in trials if trial.status == "complete"]
    numbered = {trial.number: trial for trial in trials}
    heapq.heapify(field)
    full = len(further)
    while len(field) > 1 and field[0][2] < full:
        if budget > 0:
            leaders = [heapq.heappop(field) for _ in range(TOGETHER)]
        else:
            most = max(seeds for *_, seeds in field)
            leaders = sorted(entry for entry in field if entry[2] == most)[:TOGETHER]
            if most == full:
                return numbered[leaders[0][1]]
            field = [entry for entry in field if entry not in leaders]
            heapq.heapify(field)
        runners = []
        for cost, number, seeds in leaders:
            if seeds == full:
                heapq.heappush(field, (cost, number, seeds))
            else:
                more = further[seeds : max(2 * seeds, first)]
                runners.append((numbered[number], more))
                budget -= len(more)
        for (trial, more), cost in zip(runners, extend(runners), strict=True):
            seeds = more.stop - further.start
            trial.figures |= {"race_seeds": seeds, "race_cost": cost if cost < math.inf else None}
            if cost < math.inf:
                heapq.heappush(field, (cost, trial.number, seeds))
    return numbered[field[0][1]] if field else None
