"""The seeds of one configuration: their final returns, their statistics and their curves."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.report.inference import Estimate, estimate, measured
from rlcli.report.labels import Label
from rlcli.report.sources import Source
from rlcli.runs.records import Curves
from rlcli.runs.writer import SUMMARY

GREEDY, TRAINING = "eval_return", "train_return_mean"
MOST_POINTS = 200

BySeed = list[float | None]


class Point(NamedTuple):
    step: int
    value: Estimate


@dataclass(frozen=True, eq=False)
class Sample:
    """A run; or a sweep's winner, or its untuned configuration, on the held-out seeds."""

    source: Source
    name: str
    label: Label
    seeds: list[int]
    returns: BySeed
    curves: Curves
    failures: dict[int, str] = field(default_factory=dict)
    statistics: dict[str, Estimate] = field(default_factory=dict)
    agents: dict[str, Estimate] = field(default_factory=dict)
    optimal: float | None = None
    random: float | None = None
    has_policy: bool = False

    @property
    def finished(self) -> bool:
        return self.source.summary is not None

    @cached_property
    def scores(self) -> list[float]:
        return measured(self.returns)

    @cached_property
    def mean(self) -> Estimate:
        return estimate(self.scores)

    def curve(self, column: str) -> list[Point]:
        """The mean over the seeds that did not fail, each interpolated to common steps.

        In a finished run, a seed that ended early holds its last value. Dropping it would leave
        the end of the curve to the seeds with the longest episodes.
        """
        lines = [self._line(seed, column) for seed in self.curves if seed not in self.failures]
        lines = [(steps, values) for steps, values in lines if len(steps)]
        if not lines:
            return []
        grid = np.unique(np.concatenate([steps for steps, _ in lines]))
        # A mean of the few seeds that have begun, or that are ahead, would look like a spike.
        first = max(steps[0] for steps, _ in lines)
        last = grid[-1] if self.finished else np.median([steps[-1] for steps, _ in lines])
        grid = grid[(grid >= first) & (grid <= max(first, last))]
        grid = grid[np.linspace(0, len(grid) - 1, min(len(grid), MOST_POINTS)).round().astype(int)]
        beyond = None if self.finished else np.nan
        table = np.array([np.interp(grid, *line, right=beyond) for line in lines])
        return [
            Point(int(step), estimate(values))
            for step, values in zip(grid, table.T.tolist(), strict=True)
        ]

    def steps_to_reach(self, target: float) -> list[int]:
        """For each seed that ends at `target` or above, the step from which it stays there.

        As for `objective=steps_to_solve`, the final score stands in for the curve's last point.
        """
        found = []
        for seed, final in zip(self.seeds, self.returns, strict=True):
            steps, values = self._line(seed, GREEDY)
            if final is not None and final >= target and len(steps):
                below = np.flatnonzero(values[:-1] < target)
                found.append(int(steps[below[-1] + 1 if len(below) else 0]))
        return found

    def _line(self, seed: int, column: str) -> tuple[Array, Array]:
        return _known(self.curves.get(seed, {}), column)


def _known(columns: dict[str, Array], name: str) -> tuple[Array, Array]:
    if name not in columns:
        return np.empty(0), np.empty(0)
    present = ~np.isnan(columns[name])
    return columns["step"][present], columns[name][present]


def samples_of(source: Source, name: str, label: Label) -> list[Sample]:
    try:
        return list(_samples(source, name, label))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        path = source.folder / SUMMARY
        raise InputError(f"{path} is damaged, or is not rlcli's: {error!r}") from None


def _samples(source: Source, name: str, label: Label) -> Iterator[Sample]:
    summary = source.summary
    if not source.is_sweep:
        yield _finished(source, name, label, summary) if summary else _so_far(source, name, label)
    elif summary and summary["test"]:
        tuned, untuned = summary["test"], summary["default_test"]
        yield _finished(source, f"{name} (winner)", label, tuned)
        yield _finished(source, f"{name} (defaults)", label, untuned, is_saved=False)


def _finished(
    source: Source, name: str, label: Label, result: dict[str, Any], *, is_saved: bool = True
) -> Sample:
    by_seed = dict(zip(map(int, result["seeds"]), _numbers(result["returns"]), strict=True))
    means = {key: Estimate(0, _number(value), None) for key, value in result["stats"].items()}
    spread = {key: estimate(_numbers(each)) for key, each in result.get("seed_stats", {}).items()}
    agents = result.get("agents") or {}
    optimal, random = _numbers([result["optimal_return"], result["random_return"]])
    return Sample(
        source,
        name,
        label,
        seeds=list(by_seed),
        returns=list(by_seed.values()),
        curves=source.curves if is_saved else {},
        failures={int(each["seed"]): str(each["cause"]) for each in result["failures"]},
        statistics=means | spread,
        agents={agent: estimate(_numbers(each["returns"])) for agent, each in agents.items()},
        optimal=optimal,
        random=random,
        has_policy=is_saved and bool(measured(by_seed.values())),
    )


def _so_far(source: Source, name: str, label: Label) -> Sample:
    """Each seed's latest greedy return stands in for its final one."""
    lines = {seed: _known(columns, GREEDY)[1] for seed, columns in source.curves.items()}
    latest = {seed: float(values[-1]) for seed, values in lines.items() if len(values)}
    return Sample(source, name, label, list(latest), list(latest.values()), source.curves)


def _numbers(values: Iterable[Any]) -> BySeed:
    return [_number(value) for value in values]


def _number(value: Any) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
