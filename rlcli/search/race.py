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
    trials: Sequence[Trial],
    defaults: Trial,
    further: range,
    first: int,
    budget: int,
    extend: Extend,
) -> Trial | None:
    """The leading trial, unless the defaults cost less on the same seeds: all of them."""
    leader = _leader(trials, further, first, budget, extend)
    final = [each for each in (leader, defaults) if each and each.status == "complete"]
    rest = [(each, further[int(each.figures.get("race_seeds") or 0) :]) for each in final]
    _run([(each, more) for each, more in rest if more], further, extend)
    return min((each for each in final if not each.failure), key=race_cost, default=None)


def halving_race(
    ranked: Sequence[Trial],
    finalists: int | None,
    defaults: Trial,
    further: range,
    budget: int,
    extend: Extend,
) -> Trial | None:
    """Sequential halving (Karnin, Koren and Somekh 2013) of the best trials and the defaults, in at
    most `budget` runs. Each round gets an equal share of them, and drops the worse half."""
    size = 2
    while 4 * size * size.bit_length() <= budget:  # twice the field could have two seeds each
        size *= 2
    if budget < 2 or not further:
        return ranked[0]
    entered = min(finalists or size - 1, budget - 1)
    field, had = [*ranked[:entered], defaults], 0
    for rounds_left in range((len(field) - 1).bit_length(), 0, -1):
        share = max(1, budget // rounds_left // len(field))
        if len(field) < 2 or not (more := further[had : had + min(share, budget // len(field))]):
            break
        _run([(trial, more) for trial in field], further, extend)
        had, budget = had + len(more), budget - len(more) * len(field)
        field = sorted(field, key=race_cost)[: math.ceil(len(field) / 2)]
        field = [trial for trial in field if not trial.failure]
    # If the last of them failed, one that was dropped is still better than none.
    sound = [trial for trial in (*ranked[:entered], defaults) if not trial.failure]
    return min(field or sound or ranked[entered:], key=race_cost, default=None)


def race_cost(trial: Trial) -> float:
    """On all the seeds that count in its race."""
    cost = trial.figures.get("race_cost", trial.cost)
    return math.inf if cost is None else cost


def _run(runners: Sequence[tuple[Trial, range]], further: range, extend: Extend) -> None:
    for (trial, more), cost in zip(runners, extend(runners) if runners else (), strict=True):
        trial.figures["race_seeds"] = more.stop - further.start
        trial.figures["race_cost"] = cost if cost < math.inf else None


def _leader(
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
        _run(runners, further, extend)
        for trial, more in runners:
            if (cost := race_cost(trial)) < math.inf:
                heapq.heappush(field, _Place(cost, trial.number, more.stop - further.start))
    return numbered[field[0].number] if field else None
