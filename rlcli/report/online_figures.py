"""How runs played while they learned: episode by episode, and against a key of a grid."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from rlcli.core.episode_log import EPISODE, EVENT, LENGTH, RETURN, STEP
from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.report import canvas
from rlcli.report.canvas import Chart
from rlcli.report.formats import in_words, one_line
from rlcli.report.labels import written
from rlcli.report.samples import MOST_POINTS, Sample
from rlcli.report.tasks import MOST_SIDE_BY_SIDE, Comparison
from rlcli.runs.records import read_episodes

_MARKS = "A line is the mean over seeds, and its band is ± one standard error."
_FEWEST_VALUES = 3
_COMPLETED, _EARNED = "episodes completed", "cumulative reward"
_RETURN, _LENGTH = "return of an episode", "steps per episode"


class Line(NamedTuple):
    times: Array
    seeds: int
    means: Array
    errors: Array

    def draw(self, axes: Axes, **style: Any) -> Artist:
        low, high = self.means - self.errors, self.means + self.errors
        axes.fill_between(self.times, low, high, color=style["color"], alpha=0.2, linewidth=0)
        return axes.plot(self.times, self.means, **style)[0]

    def rows(self, *names: str) -> Iterator[tuple[Any, ...]]:
        for time, mean, error in zip(self.times.tolist(), self.means, self.errors, strict=True):
            yield *names, time, self.seeds, float(mean), None if np.isnan(error) else float(error)


def online_charts(task: Comparison, notes: list[str]) -> Iterator[Chart]:
    try:
        yield from _episodes(task)
    except InputError as error:
        notes.append(f"No figure of episodes on {task.title}: {one_line(error)}")
    yield from _against_a_key(task)


def _line(times: Array, logs: Sequence[Array], values_of: Callable[[Array], Array]) -> Line:
    table = np.array(list(map(values_of, logs)))
    spread = table.std(0, float, ddof=1) if len(logs) > 1 else np.full(len(times), np.nan)
    return Line(times, len(logs), table.mean(0, float), spread / np.sqrt(len(logs)))


def _totals(log: Array, column: int) -> Array:
    """Over all the episodes up to each row, after a 0 for the start."""
    return np.append(0, np.cumsum(log[:, column] * np.diff(log[:, EPISODE], prepend=0)))


def _by_episode(sample: Sample, logs: Sequence[Array]) -> dict[str, Line]:
    """Over the episodes that every seed played."""
    ends = min(logs, key=lambda log: log[-1, EPISODE])[:, EPISODE]
    edges = np.append(0, ends)

    def line(column: int) -> Line:
        def means(log: Array) -> Array:
            if len(log) == len(ends) and log[-1, EPISODE] == ends[-1]:
                return log[:, column]
            totals = np.interp(edges, np.append(0, log[:, EPISODE]), _totals(log, column))
            return np.asarray(np.diff(totals) / np.diff(edges))

        return _line(ends.astype(int), logs, means)

    lines = {_RETURN: line(RETURN), _LENGTH: line(LENGTH)}
    if logs[0].shape[1] > EVENT:
        lines[f"% {in_words(sample.event or 'event')}"] = line(EVENT)
    return lines


def _by_step(sample: Sample, logs: Sequence[Array]) -> dict[str, Line]:
    """An episode counts when it has ended."""
    limit = None if sample.is_by_episode else sample.source.settings.get("limit")
    last = limit or min(log[-1, STEP] for log in logs)
    steps = np.unique(np.linspace(0, last, MOST_POINTS + 1).astype(int))

    def ended(log: Array) -> Array:
        return np.searchsorted(log[:, STEP], steps.astype(log.dtype), "right")

    return {
        _COMPLETED: _line(steps, logs, lambda log: np.append(0, log[:, EPISODE])[ended(log)]),
        _EARNED: _line(steps, logs, lambda log: _totals(log, RETURN)[ended(log)]),
    }


def _episodes(task: Comparison) -> Iterator[Chart]:
    by_episode, found = all(sample.is_by_episode for sample in task.leaders), {}
    for number, sample in enumerate(task.leaders):
        logs = read_episodes(sample.source.folder) if sample.has_policy else {}
        if sound := [log for seed, log in logs.items() if seed not in sample.failures]:
            found[number] = (_by_episode if by_episode else _by_step)(sample, sound)
    panels: dict[str, dict[int, Line]] = defaultdict(dict)
    for number, lines in found.items():
        for name, line in lines.items():
            panels[name][number] = line
    means = {name: np.concatenate([n.means for n in panels[name].values()]) for name in panels}
    shown = [name for name in panels if np.ptp(means[name])]
    if not shown:
        return

    figure, axes_of = canvas.panels(f"Training on {task.title}", len(shown), across=2, height=2.5)
    legend: dict[str, Artist] = {}
    rows, caption = list[tuple[Any, ...]](), f"Training, with exploration. {_MARKS}"
    unit = "episodes" if by_episode and means[_LENGTH].max() > 1 else "steps"
    for axes, name in zip(axes_of, shown, strict=True):
        for number, line in panels[name].items():
            run = task.leaders[number].name
            style = canvas.line_style(number) | {"linewidth": 1.0, "linestyle": "-"}
            legend[run] = line.draw(axes, marker="o" * (len(line.times) == 1), **style)
            rows += line.rows(run, name)
        axes.set(xlabel=unit, ylabel=name)
        axes.set_xlim(left=0)
        canvas.count_ticks(axes.xaxis)
        if name.startswith("%"):
            axes.set_ylim(0, 1)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        elif name == _LENGTH and _RETURN in shown and means[name].max() > 5 * means[name].min():
            axes.set_yscale("log")
            canvas.log_ticks(axes.yaxis)
        elif name == _RETURN and canvas.frame_after_the_start([axes]):
            caption += " The first episodes' returns are below the frame."
    canvas.add_legend(figure, legend)
    columns = "run", "curve", unit.removesuffix("s"), *canvas.ESTIMATE_COLUMNS[:3]
    yield Chart("episodes", caption + task.selection, figure, columns, rows)


def _against_a_key(task: Comparison) -> Iterator[Chart]:
    """The number that takes most values, with a line for each choice of the other keys."""
    samples = [each for each in task.samples if each.train_scores and not each.source.is_sweep]
    values = defaultdict(set)
    for key, value in (pair for sample in samples for pair in sample.label.items()):
        if type(value) in (int, float):
            values[key].add(value)
    key = max(values, key=lambda each: len(values[each]), default="")
    if len(values[key]) < _FEWEST_VALUES:
        return
    groups = defaultdict(list)
    for sample in (each for each in samples if each.label.get(key) in values[key]):
        others = written({name: value for name, value in sample.label.items() if name != key})
        groups[others].append((sample.label[key], sample.train_mean))
    if len(groups) > MOST_SIDE_BY_SIDE:
        return

    figure, (axes,) = canvas.panels(f"Training on {task.title}", 1, across=1, height=3.0)
    legend: dict[str, Artist] = {}
    rows = []
    for number, (name, points) in enumerate(groups.items()):
        places, estimates = zip(*sorted(points, key=lambda point: point[0]), strict=True)
        means, _, high = canvas.spread_of(estimates)
        line = Line(np.array(places), 0, means, high - means)
        legend[name] = line.draw(axes, marker="o", markersize=3, **canvas.line_style(number))
        rows += [(name, at, *each[:3]) for at, each in zip(places, estimates, strict=True)]
    axes.set(xlabel=one_line(key), ylabel="mean return of the training episodes")
    if 0 < 30 * min(values[key]) <= max(values[key]):
        axes.set_xscale("log")
        canvas.log_ticks(axes.xaxis)
    if any(legend):
        canvas.add_legend(figure, legend)
    caption = f"The mean return of all training episodes, against {one_line(key)}. {_MARKS}"
    yield Chart("sensitivity", caption, figure, ("run", key, *canvas.ESTIMATE_COLUMNS[:3]), rows)
