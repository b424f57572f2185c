"""A task's learning curves, and the final return of each seed."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from rlcli.report import canvas
from rlcli.report.canvas import Chart
from rlcli.report.formats import in_words, one_line
from rlcli.report.samples import GREEDY, TRAINING
from rlcli.report.tasks import Comparison
from rlcli.runner.solved import regret_scale

_MOST_AGENTS, _MOST_STATISTICS = 6, 12
_PLOTTED = ("final_", "total_", "win_rate", "loss_rate", "return_against_earlier")
"""An outside environment's numbers from `info`, and a contest's results."""


def learning_charts(task: Comparison) -> Iterator[Chart]:
    yield from _curves(task)
    yield from _final_returns(task)
    yield from _statistics(task)


def _near_the_optimum(task: Comparison, lowest_end: float) -> tuple[float, float] | None:
    """Where random play is ruinous, the first episodes would flatten all that follows them."""
    if task.optimal is None or task.random is None:
        return None
    depth = max(regret_scale(task.optimal, task.random), 2 * (task.optimal - lowest_end))
    is_ruinous = 0 < 30 * depth < task.optimal - task.random
    return (task.optimal - depth, task.optimal + depth / 10) if is_ruinous else None


def _curves(task: Comparison) -> Iterator[Chart]:
    titles = {GREEDY: "Greedy evaluation", TRAINING: "Training, with exploration"}
    columns = (column for s in task.leaders for column in next(iter(s.curves.values()), ()))
    agents = [column for column in dict.fromkeys(columns) if column.startswith(f"{GREEDY}_")]
    for column in agents[:_MOST_AGENTS]:
        titles[column] = f"Greedy evaluation of {one_line(column.removeprefix(f'{GREEDY}_'))}"
    curves = {column: [sample.curve(column) for sample in task.leaders] for column in titles}
    curves = {column: lines for column, lines in curves.items() if any(lines)}
    if not (curves.keys() - {TRAINING} or any(len(line) > 1 for line in curves.get(TRAINING, ()))):
        return

    figure, panels = canvas.panels(f"Learning on {task.title}", len(curves), across=2, height=2.5)
    legend: dict[str, Artist] = {}
    rows, by_episode = [], all(sample.is_by_episode for sample in task.leaders)
    for axes, (column, lines) in zip(panels, curves.items(), strict=True):
        for number, (sample, points) in enumerate(zip(task.leaders, lines, strict=True)):
            if points:
                style = canvas.line_style(number)
                legend[sample.name] = canvas.draw_curve(axes, points, by_episode, **style)
            rows += [(sample.name, column, *canvas.point_cells(point)) for point in points]
        axes.set(title=titles[column], ylabel="return")
        axes.set_xlim(left=0)
        if task.optimal is not None:
            legend["exact optimum"] = axes.axhline(task.optimal, **canvas.OPTIMUM)
    if shared := len(curves.keys() & {GREEDY, TRAINING}):
        canvas.frame_lines(panels[:shared])
    ends = [points[-1].value.mean for lines in curves.values() for points in lines if points]
    if view := _near_the_optimum(task, min(end for end in ends if end is not None)):
        for axes in panels[:shared]:
            axes.set_ylim(view)
    is_cut = view or (shared and canvas.frame_after_the_start(panels[:shared]))
    for axes in panels[shared:]:
        canvas.frame_lines([axes])
    if any(point.value.median_interval for lines in curves.values() for point in chain(*lines)):
        legend["mean"] = Line2D([], [], color=canvas.FAINT)
        legend["median"] = Line2D([], [], color=canvas.FAINT, linewidth=0.5)
        legend["median's 95% interval"] = Patch(color=canvas.FAINT, alpha=0.18, linewidth=0)
    canvas.add_legend(figure, legend)
    caption = f"Learning curves. {canvas.CURVE_MARKS}{task.selection}"
    caption += " The worst early returns are below the frame." if is_cut else ""
    yield Chart("curves", caption, figure, ("run", "curve", *canvas.CURVE_COLUMNS), rows)


def _statistics(task: Comparison) -> Iterator[Chart]:
    columns = (column for s in task.leaders for column in next(iter(s.curves.values()), ()))
    names = [column for column in dict.fromkeys(columns) if column.startswith(_PLOTTED)]
    curves = {name: [sample.curve(name) for sample in task.leaders] for name in names}
    drawn = [(name, lines) for name, lines in curves.items() if any(lines)][:_MOST_STATISTICS]
    if not drawn:
        return
    figure, panels = canvas.panels(f"Statistics of {task.title}", len(drawn), across=2, height=2.5)
    legend: dict[str, Artist] = {}
    rows, by_episode = [], all(sample.is_by_episode for sample in task.leaders)
    for axes, (name, lines) in zip(panels, drawn, strict=True):
        for number, (sample, points) in enumerate(zip(task.leaders, lines, strict=True)):
            if points:
                style = canvas.line_style(number)
                legend[sample.name] = canvas.draw_curve(axes, points, by_episode, **style)
            rows += [(sample.name, name, *canvas.point_cells(point)) for point in points]
        axes.set_title(one_line(in_words(name)))
        axes.set_xlim(left=0)
    canvas.add_legend(figure, legend)
    caption = f"The greedy policy's statistics through training. {canvas.CURVE_MARKS}"
    yield Chart("statistics", caption, figure, ("run", "statistic", *canvas.CURVE_COLUMNS), rows)


def _final_returns(task: Comparison) -> Iterator[Chart]:
    shown = {n: s for n, s in enumerate(task.leaders) if s.finished and s.scores}
    if sum(len(sample.scores) for sample in shown.values()) < 2:
        return
    names = [canvas.wrapped(sample.name, 40) for sample in shown.values()]
    lines = max(2, *(name.count("\n") + 1 for name in names))
    height = 0.6 + 0.2 * lines * len(shown)
    figure, (axes,) = canvas.panels(f"Final returns on {task.title}", 1, across=1, height=height)
    legend: dict[str, Artist] = {}
    for place, (number, sample) in enumerate(shown.items()):
        count = len(sample.scores)
        # Steps of the golden ratio spread the seeds evenly, and alike each time.
        heights = place + 0.56 * ((np.arange(count) * 0.618034 + 0.5) % 1 - 0.5)
        axes.scatter(
            sample.scores,
            heights,
            s=16 if count <= 100 else 5,
            color=canvas.COLOURS[number],
            alpha=0.7,
            linewidths=0,
            rasterized=count > 200,
        )
        value, ink = sample.mean, canvas.INK
        (legend["mean"],) = axes.plot(np.array(value.mean), place, "D", color=ink, ms=4, mfc="none")
        if value.median_interval:
            axes.hlines(place, *value.median_interval, color=ink)
            (legend["median and its 95% interval"],) = axes.plot(
                np.array(value.median), place, "|-", color=ink, ms=9
            )
    if task.optimal is not None:
        legend["exact optimum"] = axes.axvline(task.optimal, **canvas.OPTIMUM)
    canvas.name_rows(axes, names)
    axes.set_xlabel("final greedy return")
    canvas.add_legend(figure, legend)
    rows = [
        (sample.name, seed, value)
        for sample in shown.values()
        for seed, value in zip(sample.seeds, sample.returns, strict=True)
    ]
    caption = (
        "Final return: a dot for each seed. Evaluation noise can put one above the optimum."
        + task.selection
    )
    yield Chart("returns", caption, figure, ("run", "seed", "return"), rows)
