"""Finds the configurations that ran on every task of a report, and compares them over all."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlcli.kernels import Array
from rlcli.report.bootstrap import Figure, Resampled
from rlcli.report.formats import figure
from rlcli.report.labels import written
from rlcli.report.samples import Sample
from rlcli.report.tables import NOTHING, Table
from rlcli.report.tasks import MOST_SIDE_BY_SIDE, Comparison
from rlcli.search.objectives.objective import normalised_score

INTERVALS = (
    "An interval holds the middle 95% of a stratified bootstrap. It is too narrow where the seeds "
    "are few, as it cannot allow for outcomes that they did not show."
)


class Method(NamedTuple):
    """One configuration on every task."""

    name: str
    samples: list[Sample]
    scores: Array
    iqm: Figure

    def resampled(self, stream: int) -> Resampled:
        return Resampled(self.scores, np.random.default_rng(stream))


@dataclass(frozen=True)
class Aggregate:
    tasks: int
    methods: list[Method]
    left_out: int
    """Runs whose configuration is not on every task exactly once."""

    @property
    def title(self) -> str:
        return f"all {self.tasks:,} tasks"

    @cached_property
    def leaders(self) -> dict[str, Resampled]:
        best = sorted(self.methods, key=lambda each: -float(each.iqm.value))[:MOST_SIDE_BY_SIDE]
        return {each.name: each.resampled(at) for at, each in enumerate(best)}

    @cached_property
    def improvements(self) -> dict[tuple[str, str], Figure]:
        pairs = itertools.combinations(self.leaders.items(), 2)
        return {(first, second): one.improvement_on(two) for (first, one), (second, two) in pairs}

    def tables(self) -> list[Table]:
        notes = [
            "A score is 0 for random play, and 1 for the optimum or, failing that, the registered "
            "reward_threshold or the most that an episode can return. A failed seed scores 0, and "
            "each task gives as many seeds as the one with the fewest.",
            INTERVALS,
        ]
        if self.left_out:
            notes.append(f"Left out, as they are not on every task once: {self.left_out:,} runs.")
        headers = ["run", "seeds a task", "IQM", "bootstrap interval", "mean"]
        rows = [
            [name, f"{len(scores):,}", *_cells(iqm), figure(scores.mean(), digits=3)]
            for name, _, scores, iqm in self.methods
        ]
        pairs = [[" vs ".join(names), *_cells(each)] for names, each in self.improvements.items()]
        meaning = "The chance that the first's run beats the second's on a task drawn at random."
        columns = ["first vs second", "probability", "bootstrap interval"]
        made = [
            Table("Normalised score", headers, rows, notes),
            Table("Probability of improvement", columns, pairs, [meaning]),
        ]
        return [sheet for sheet in made if sheet.rows]

    def results(self) -> dict[Sample, dict[str, Any]]:
        """What `--json` prints, for each run that has a part in it."""
        found: dict[Sample, dict[str, Any]] = {}
        for name, samples, scores, iqm in self.methods:
            against = [
                {"against": second, "probability": float(each.value), "interval": _ends(each)}
                for (first, second), each in self.improvements.items()
                if first == name
            ]
            figures = {"name": name, "tasks": self.tasks, "mean": float(scores.mean())}
            figures |= {"iqm": float(iqm.value), "iqm_interval": _ends(iqm)}
            found |= dict.fromkeys(samples, figures | {"improvements": against})
        return found


def _ends(found: Figure) -> list[float] | None:
    return None if math.isnan(found.low) else [float(found.low), float(found.high)]


def _cells(found: Figure) -> tuple[str, str]:
    span = " to ".join(figure(end, digits=3) for end in _ends(found) or ())
    return figure(float(found.value), digits=3), span or NOTHING


def aggregate_of(tasks: Sequence[Comparison]) -> Aggregate | None:
    """Nothing unless a configuration has finished on each of several tasks."""
    tasks = [task for task in tasks if any(each.finished for each in task.samples)]
    if len(tasks) < 2:
        return None
    named = _named(tasks, by_folder=False) or _named(tasks, by_folder=True)
    methods = []
    for name, samples in named.items():
        seeds = min(len(sample.returns) for sample in samples)
        scores = np.array([_scores(*pair)[:seeds] for pair in zip(tasks, samples, strict=True)]).T
        iqm = Resampled(scores, np.random.default_rng(0)).interquartile_mean()
        methods.append(Method(name, samples, scores, iqm))
    left_out = sum(len(task.samples) - len(methods) for task in tasks)
    return Aggregate(len(tasks), methods, left_out) if methods else None


def _scores(task: Comparison, sample: Sample) -> list[float]:
    known = task.random or 0.0, task.optimal, sample.threshold, task.limits
    return [0.0 if each is None else normalised_score(each, *known) for each in sample.returns]


def _named(tasks: Sequence[Comparison], by_folder: bool) -> dict[str, list[Sample]]:
    """A configuration is known by its agent, its policy, and the keys that take the same several
    values on every task. Any other key that differs comes from a game's preset."""
    pairs = ({(k, repr(v)) for s in task.samples for k, v in s.label.items()} for task in tasks)
    counts = Counter(key for key, _ in set.intersection(*pairs))
    telling = [key for key, count in sorted(counts.items()) if count > 1]

    def name_of(task: Comparison, sample: Sample) -> str:
        settings = sample.source.settings
        label = {key: settings[key] for key in ("agent", "policy", *telling) if key in settings}
        folder = f"{sample.source.name}: " if by_folder else ""
        return folder + written(label) + sample.name.removeprefix(task.sources[sample.source])

    found: dict[str, list[Sample]] = {}
    for task in tasks:
        names = {sample: name_of(task, sample) for sample in task.samples if sample.finished}
        repeats = Counter(names.values())
        for sample, name in names.items():
            if repeats[name] == 1:
                found.setdefault(name, []).append(sample)
    return {name: samples for name, samples in found.items() if len(samples) == len(tasks)}
