"""The seeds of one configuration: their final returns, their statistics and their curves."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.report.labels import Label
from rlcli.report.sources import Source
from rlcli.runner.intervals import Bounds, Estimate, estimate, measured
from rlcli.runner.solved import curve_noise, reaches, solved_from
from rlcli.runs.records import Curves
from rlcli.runs.writer import SUMMARY

GREEDY, TRAINING = "eval_return", "train_return_mean"
LOGGED = TRAINING, "episode_length", "event"
"""What is known of the episodes of training, and so holds until the next one ends."""
MOST_POINTS = 200

BySeed = list[float | None]


class Point(NamedTuple):
    step: int
    """On a curve by episode, the mean of the steps that the seeds had taken."""
    episode: int | None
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
    limits: Bounds | None = None
    threshold: float | None = None
    """The environment's registered `reward_threshold`."""
    noise: float = 0.0
    """The standard error of one seed's final return."""
    curve_noise: float = 0.0
    has_policy: bool = False
    train_returns: BySeed = field(default_factory=list)
    event: str | None = None

    @property
    def finished(self) -> bool:
        return self.source.summary is not None

    @cached_property
    def scores(self) -> list[float]:
        return measured(self.returns)

    @cached_property
    def mean(self) -> Estimate:
        return estimate(self.scores, self.limits, self.optimal)

    @cached_property
    def train_scores(self) -> list[float]:
        return measured(self.train_returns)

    @cached_property
    def train_mean(self) -> Estimate:
        return estimate(self.train_scores, self.limits)

    @property
    def is_by_episode(self) -> bool:
        return bool(self.source.settings.get("episodes")) or "episodes" in self.source.space

    @property
    def clock(self) -> str:
        """The column in which its budget is counted."""
        return "episodes" if self.is_by_episode else "step"

    def curve(self, column: str) -> list[Point]:
        """In the unit of the run's budget: a seed's value at a given step comes more often from
        its long episodes than its short ones."""
        clock = self.clock
        grid, table = self.aligned(column, clock, MOST_POINTS)
        if not len(grid):
            return []
        steps = np.mean([np.interp(grid, each[clock], each["step"]) for each in self._sound], 0)
        return [
            Point(round(step), int(time) if self.is_by_episode else None, estimate(values))
            for step, time, values in zip(
                steps if self.is_by_episode else grid, grid, table.T, strict=True
            )
        ]

    @property
    def _sound(self) -> list[dict[str, Array]]:
        return [each for seed, each in self.curves.items() if seed not in self.failures]

    def aligned(self, column: str, clock: str, most: int) -> tuple[Array, Array]:
        """At most so many times, and the values then of each seed that did not fail.

        A training return is never interpolated towards the episode that is under way. In a finished
        run, a seed that ended short of its budget holds its last value: dropping it would leave the
        end of the curve to the seeds with the longest episodes. On another clock than the budget's,
        the curve ends with its first seed.
        """
        lines = [line for each in self._sound if len((line := _known(each, column, clock))[0])]
        if not lines:
            return np.empty(0), np.empty((0, 0))
        grid = np.unique(np.concatenate([times for times, _ in lines]))
        # A mean of the few seeds that have begun, or that are ahead, would look like a spike.
        first, ends = max(times[0] for times, _ in lines), [times[-1] for times, _ in lines]
        last = (max if clock == self.clock else min)(ends) if self.finished else np.median(ends)
        grid = grid[(grid >= first) & (grid <= max(first, last))]
        grid = grid[np.linspace(0, len(grid) - 1, min(len(grid), most)).round().astype(int)]
        table = np.array([(_held if column in LOGGED else np.interp)(grid, *it) for it in lines])
        if not self.finished:
            table[grid > np.array(ends)[:, None]] = np.nan
        return grid, table

    def steps_to_reach(self, bar: float) -> list[int]:
        """For each seed that ends at `bar` or above, the step from which it stays there.

        As for `objective=steps_to_solve`, the final score stands in for the curve's last point.
        """
        found = []
        for seed, final in zip(self.seeds, self.returns, strict=True):
            steps, values = _known(self.curves.get(seed, {}), GREEDY)
            if final is not None and reaches(final, bar) and len(steps):
                found.append(int(steps[solved_from(values.tolist(), bar, self.curve_noise)]))
        return found


def _held(grid: Array, times: Array, values: Array) -> Array:
    return np.asarray(values[np.searchsorted(times, grid, "right") - 1])


def _known(columns: dict[str, Array], name: str, clock: str = "step") -> tuple[Array, Array]:
    if not {name, clock} <= columns.keys():
        return np.empty(0), np.empty(0)
    present = ~np.isnan(columns[name] + columns[clock])
    return columns[clock][present], columns[name][present]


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
    means = {key: Estimate(0, _number(value)) for key, value in result["stats"].items()}
    spread = {key: estimate(_numbers(each)) for key, each in result.get("seed_stats", {}).items()}
    agents = result.get("agents") or {}
    optimal, random = _numbers([result["optimal_return"], result["random_return"]])
    least, most = _numbers(result.get("return_limits") or (None, None))
    noise = (_number(result.get("evaluation_noise")) or 0) * math.sqrt(len(by_seed))
    episodes = result.get("evaluation_episodes", 0), source.settings.get("eval.curve_episodes", 0)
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
        limits=None if least is None or most is None else (least, most),
        threshold=_number(result.get("reward_threshold")),
        noise=noise,
        curve_noise=curve_noise(noise, *episodes),
        has_policy=is_saved and bool(measured(by_seed.values())),
        train_returns=_numbers(result.get("train_returns") or ()),
        event=str(result.get("train_event") or "") or None,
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
