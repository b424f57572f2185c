"""Sorts runs by task, and compares those that share one. Nothing is pooled across tasks."""

import itertools
import json
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rlcli.report.inference import Contrast, contrast, interquartile_mean, rate_interval
from rlcli.report.labels import differences, run_names, task_titles
from rlcli.report.samples import Sample, samples_of
from rlcli.report.sources import Source
from rlcli.runner.intervals import Bounds
from rlcli.runner.solved import Bar, Standard, reaches

MOST_SIDE_BY_SIDE = 8
"""More lines than this cannot be told apart by colour, and more pairs cannot be read."""


class Solving(NamedTuple):
    rate: float | None = None
    interval: Bounds | None = None
    median_steps: float | None = None
    """Of the seeds that solved it."""


class Pair(NamedTuple):
    first: Sample
    second: Sample
    contrast: Contrast


@dataclass(frozen=True, eq=False)
class Comparison:
    title: str
    sources: dict[Source, str]
    """Each with its name."""
    samples: list[Sample]
    standard: Standard

    @cached_property
    def optimal(self) -> float | None:
        return next((each.optimal for each in self.samples if each.optimal is not None), None)

    @cached_property
    def random(self) -> float | None:
        return next((each.random for each in self.samples if each.random is not None), None)

    @cached_property
    def limits(self) -> Bounds | None:
        return next((each.limits for each in self.samples if each.limits), None)

    @cached_property
    def bar(self) -> Bar | None:
        threshold = next((s.threshold for s in self.samples if s.threshold is not None), None)
        noise = max(self.samples, key=_mean_or_least).noise if self.samples else 0.0
        return self.standard.bar(self.optimal, self.random, threshold, noise)

    @property
    def sweeps(self) -> dict[Source, str]:
        return {source: name for source, name in self.sources.items() if source.is_sweep}

    @cached_property
    def leaders(self) -> list[Sample]:
        """Those that figures show: the ones of highest mean, in their own order."""
        best = sorted(self.samples, key=_mean_or_least, reverse=True)[:MOST_SIDE_BY_SIDE]
        return [sample for sample in self.samples if sample in best]

    def regret(self, sample: Sample) -> float | None:
        mean = sample.mean.mean
        return None if mean is None or self.optimal is None else self.optimal - mean

    def solving(self, sample: Sample) -> Solving:
        """A seed that failed has not solved the task."""
        if self.bar is None or not sample.seeds:
            return Solving()
        target, count = self.bar.value, len(sample.seeds)
        solved = sum(reaches(score, target) for score in sample.scores)
        steps = sample.steps_to_reach(target)
        median = statistics.median(steps) if steps else None
        return Solving(solved / count, rate_interval(solved, count), median)

    @cached_property
    def comparable(self) -> list[Sample]:
        return [sample for sample in self.samples if sample.finished and sample.scores]

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every pair or, of many, the best against each other. The data chose that best one, so
        the correction counts every pair in both cases."""
        listed = list(itertools.combinations(self.comparable[:MOST_SIDE_BY_SIDE], 2))
        if len(self.comparable) > MOST_SIDE_BY_SIDE:
            best = max(self.comparable, key=_mean_or_least)
            listed = [(best, other) for other in self.comparable if other is not best]
        count = math.comb(len(self.comparable), 2)
        return [
            Pair(one, two, contrast(one.scores, two.scores, count, self.limits, self.optimal))
            for one, two in listed
        ]

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        """What `--json` prints."""
        against = defaultdict(list)
        for first, second, (difference, error, bounds, wins, chance) in self.pairs:
            figures = {"difference": difference, "se": error, "ci": _listed(bounds)}
            figures |= {"win_rate": wins, "p_value": chance}
            against[first].append({"against": second.name, **figures})
        return [self._result(each) | {"differences": against[each]} for each in self.samples]

    def _result(self, sample: Sample) -> dict[str, Any]:
        solving = self.solving(sample)
        return {
            "dir": str(sample.source.folder),
            "task": self.title,
            "name": sample.name,
            "label": sample.label,
            "finished": sample.finished,
            "seeds": sample.seeds,
            "returns": sample.returns,
            **sample.mean.as_returns(),
            "return_iqm": interquartile_mean(sample.scores),
            "optimal_return": self.optimal,
            "random_return": self.random,
            "regret": self.regret(sample),
            "solved_at": self.bar and self.bar.value,
            "solve_rate": solving.rate,
            "solve_rate_ci": _listed(solving.interval),
            "steps_to_solve": solving.median_steps,
            "failed": len(sample.failures),
            "missing": sample.source.missing,
            "stats": {name: each.mean for name, each in sample.statistics.items()},
        }


def _mean_or_least(sample: Sample) -> float:
    return -math.inf if sample.mean.mean is None else sample.mean.mean


def _listed(bounds: Bounds | None) -> list[float] | None:
    return list(bounds) if bounds else None


def sort_into_tasks(sources: Sequence[Source], standard: Standard) -> list[Comparison]:
    by_task = defaultdict(list)
    for source in sources:
        by_task[json.dumps(source.task, sort_keys=True, default=str)].append(source)
    titles = task_titles([members[0] for members in by_task.values()])
    several = len({source.name for source in sources}) > 1
    tasks = []
    for title, members in zip(titles, by_task.values(), strict=True):
        labels = differences(members, [source.settings for source in members])
        names = run_names(members, labels, several)
        samples = itertools.chain(*map(samples_of, members, names, labels))
        tasks.append(
            Comparison(title, dict(zip(members, names, strict=True)), list(samples), standard)
        )
    return tasks
