"""Sorts runs by task, and compares those that share one."""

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


class Pairs(NamedTuple):
    listed: list[Pair]
    possible: int
    """How many the corrections allow for."""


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

    @property
    def selection(self) -> str:
        """A sentence for a caption, if the leaders are not all the runs."""
        shown, count = len(self.leaders), len(self.samples)
        return f" These are the {shown} of {count:,} runs with the highest mean." * (shown < count)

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
    def pairs(self) -> Pairs:
        return _pairs({s: s.scores for s in self.samples if s.finished}, self.limits, self.optimal)

    @cached_property
    def train_pairs(self) -> Pairs:
        """The optimum is no bound here: training may be on other walls, or against other rivals."""
        return _pairs({each: each.train_scores for each in self.samples}, self.limits, None)

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        """What `--json` prints."""
        final, online = _against(self.pairs), _against(self.train_pairs)
        return [
            self._result(each) | {"differences": final[each], "train_differences": online[each]}
            for each in self.samples
        ]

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
            "train_returns": sample.train_returns,
            **{f"train_{name}": value for name, value in sample.train_mean.as_returns().items()},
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


def _pairs(
    scores: dict[Sample, list[float]], limits: Bounds | None, optimal: float | None
) -> Pairs:
    """Every pair or, of many, the best against each other. The data chose that best one, so the
    correction counts every pair in both cases."""
    runs = [sample for sample, values in scores.items() if values]
    listed = list(itertools.combinations(runs[:MOST_SIDE_BY_SIDE], 2))
    if len(runs) > MOST_SIDE_BY_SIDE:
        best = max(runs, key=lambda sample: statistics.fmean(scores[sample]))
        listed = [(best, other) for other in runs if other is not best]
    count = math.comb(len(runs), 2)
    found = (contrast(scores[one], scores[two], count, limits, optimal) for one, two in listed)
    return Pairs([Pair(*pair, each) for pair, each in zip(listed, found, strict=True)], count)


def _against(pairs: Pairs) -> dict[Sample, list[dict[str, Any]]]:
    against = defaultdict(list)
    for first, second, (difference, error, bounds, wins, chance) in pairs.listed:
        figures = {"difference": difference, "se": error, "ci": _listed(bounds)}
        figures |= {"win_rate": wins, "p_value": chance}
        against[first].append({"against": second.name, **figures})
    return against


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
