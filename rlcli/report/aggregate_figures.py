"""Figures over all the tasks of a report (Agarwal et al. 2021)."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.ticker import PercentFormatter

from rlcli.report import canvas
from rlcli.report.aggregate import INTERVALS, Aggregate
from rlcli.report.bootstrap import Figure
from rlcli.report.canvas import COLOURS, FAINT, Chart

_THRESHOLDS = 101


def aggregate_charts(aggregate: Aggregate) -> Iterator[Chart]:
    means = {each.name: each.iqm for each in aggregate.methods if each.name in aggregate.leaders}
    yield _intervals("iqm", "Interquartile mean of the normalised scores", aggregate, means)
    yield _profiles(aggregate)
    if pairs := {" vs ".join(names): each for names, each in aggregate.improvements.items()}:
        chart = _intervals("improvement", "Probability of improvement", aggregate, pairs)
        chart.figure.axes[0].axvline(0.5, color=FAINT, linewidth=0.8)
        yield chart


def _intervals(name: str, what: str, aggregate: Aggregate, found: Mapping[str, Figure]) -> Chart:
    title, height = f"{what} on {aggregate.title}", 0.6 + 0.4 * len(found)
    figure, (axes,) = canvas.panels(title, 1, across=1, height=height)
    (values, lows, highs), heights = np.array(list(found.values())).T, np.arange(len(found))
    axes.hlines(heights, lows, highs, color=COLOURS[0])
    axes.plot(values, heights, "o", color=COLOURS[0], ms=5)
    canvas.name_rows(axes, [canvas.wrapped(each, 50) for each in found])
    axes.set_xlabel(what.lower())
    rows = [(each, *map(float, value)) for each, value in found.items()]
    return Chart(name, f"{what}. {INTERVALS}", figure, ("run", name, "low", "high"), rows)


def _profiles(aggregate: Aggregate) -> Chart:
    title = f"Performance profiles on {aggregate.title}"
    figure, (axes,) = canvas.panels(title, 1, across=1, height=2.6)
    scores = np.concatenate([each.scores.ravel() for each in aggregate.leaders.values()])
    # A ruinous seed would squeeze all the others into a corner.
    thresholds = np.linspace(np.clip(scores.min(), -1, 0), max(scores.max(), 1), _THRESHOLDS)
    legend: dict[str, Artist] = {}
    rows: list[tuple[Any, ...]] = []
    for number, (name, resampled) in enumerate(aggregate.leaders.items()):
        shares, lows, highs = profile = resampled.profile(thresholds)
        axes.fill_between(thresholds, lows, highs, color=COLOURS[number], alpha=0.18, linewidth=0)
        (legend[name],) = axes.plot(thresholds, shares, **canvas.line_style(number))
        rows += [(name, *row) for row in np.array([thresholds, *profile]).T.tolist()]
    axes.set(xlabel="normalised score", ylabel="runs that score higher", ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    canvas.add_legend(figure, legend)
    caption = f"The share of runs, over all tasks, above each score. {INTERVALS}"
    return Chart("profiles", caption, figure, ("run", "score", "share", "low", "high"), rows)
