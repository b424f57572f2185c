"""Pong's three statistics through training and against rho, which sets tasks side by side."""

from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from rlcli.envs.pong import Pong
from rlcli.report import canvas
from rlcli.report.canvas import Chart
from rlcli.report.formats import in_words
from rlcli.report.labels import differences, run_names
from rlcli.report.samples import Sample
from rlcli.report.tasks import MOST_SIDE_BY_SIDE, Comparison

STATISTICS = Pong.paper_statistics
RHO = "env.rho"
_LETTER = "\N{GREEK SMALL LETTER RHO}"
_COOPERATIVE_TO_RIVAL = LinearSegmentedColormap.from_list(
    "rho", ["#0b5aa5", "#56b4e9", "#999999", "#f0ad2e", "#c44200"]
)

Series = dict[float, Sample]
"""Runs that differ in rho alone."""


def pong_charts(tasks: Sequence[Comparison]) -> Iterator[Chart]:
    families = dict(list(_families(tasks).items())[:MOST_SIDE_BY_SIDE])
    for name, series in families.items():
        yield from _through_training(name, series)
    if any(len(series) > 1 for series in families.values()):
        yield from _against_rho(families)


def _families(tasks: Sequence[Comparison]) -> dict[str, Series]:
    samples = [
        sample
        for task in tasks
        for sample in task.samples
        if sample.source.settings["env"] == "pong" and sample.curves
    ]
    sources = [sample.source for sample in samples]
    apart = [{k: v for k, v in source.settings.items() if k != RHO} for source in sources]
    labels = differences(sources, apart)
    found: list[tuple[dict[str, Any], Series]] = []
    for sample, label in zip(samples, labels, strict=True):
        rho = float(sample.source.settings[RHO])
        series = next((s for other, s in found if other == label and rho not in s), None)
        if series is None:
            found.append((label, series := {}))
        series[rho] = sample
    firsts = [next(iter(series.values())).source for _, series in found]
    names = run_names(firsts, [label for label, _ in found], several=False)
    if len(found) == 1 and len({source.name for source in sources}) > 1:
        names = ["all runs"]
    return {name: dict(sorted(s.items())) for name, (_, s) in zip(names, found, strict=True)}


def _finish(axes: Axes, statistic: str, means: Sequence[float]) -> None:
    """Rallies differ a hundredfold between the two ends of rho."""
    axes.set_ylabel(in_words(statistic))
    if means and max(means) > 20 * min(means) > 0:
        axes.set_yscale("log")
        axes.set_ylim(min(means) / 1.6, max(means) * 1.6)
        canvas.log_ticks(axes.yaxis)
    else:
        axes.set_ylim(bottom=0)


def _through_training(name: str, series: Series) -> Iterator[Chart]:
    figure, panels = canvas.panels(
        f"Pong through training: {name}", len(STATISTICS), across=3, height=2.5
    )
    legend: dict[str, Artist] = {}
    rows, by_episode = [], all(sample.is_by_episode for sample in series.values())
    for axes, statistic in zip(panels, STATISTICS, strict=True):
        means = []
        for number, (rho, sample) in enumerate(series.items()):
            if points := sample.curve(statistic):
                style = canvas.line_style(number) | {"color": _COOPERATIVE_TO_RIVAL((rho + 1) / 2)}
                label = f"{_LETTER} = {rho:g}".replace("-", "−")
                legend[label] = canvas.draw_curve(axes, points, by_episode, **style)
            means += [value.mean for *_, value in points if value.mean is not None]
            rows += [(name, rho, statistic, *canvas.point_cells(point)) for point in points]
        _finish(axes, statistic, means)
        axes.set_xlim(left=0)
    if rows:
        canvas.add_legend(figure, legend)
        caption = f"Pong's statistics through training. {canvas.CURVE_MARKS}"
        columns = ("run", "rho", "statistic", *canvas.CURVE_COLUMNS)
        yield Chart("pong_training", caption, figure, columns, rows)


def _against_rho(families: dict[str, Series]) -> Iterator[Chart]:
    title = f"Pong from cooperation ({_LETTER} = −1) to rivalry ({_LETTER} = 1)"
    figure, panels = canvas.panels(title, len(STATISTICS), across=3, height=2.5)
    legend: dict[str, Artist] = {}
    rows = []
    for axes, statistic in zip(panels, STATISTICS, strict=True):
        plotted = []
        for number, (name, series) in enumerate(families.items()):
            found = {rho: sample.statistics.get(statistic) for rho, sample in series.items()}
            values = {rho: each for rho, each in found.items() if each and each.mean is not None}
            if not values:
                continue
            means, lows, highs = canvas.spread_of(list(values.values()))
            style = canvas.line_style(number)
            axes.vlines(list(values), lows, highs, color=style["color"], linewidth=1)
            (legend[name],) = axes.plot(list(values), means, marker="o", markersize=3.5, **style)
            plotted += means.tolist()
            rows += [(name, rho, statistic, *canvas.estimate_cells(v)) for rho, v in values.items()]
        axes.set(xlabel=f"{_LETTER}, the scorer's reward", xticks=(-1, -0.5, 0, 0.5, 1))
        _finish(axes, statistic, plotted)
    if rows:
        canvas.add_legend(figure, legend)
        caption = "Pong's statistics after training: means over seeds, ± one standard error."
        columns = ("run", "rho", "statistic", *canvas.ESTIMATE_COLUMNS)
        yield Chart("pong_rho", caption, figure, columns, rows)
