"""Draws the panels of lines or of heat maps."""

import io
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.report import canvas
from rlcli.report.formats import in_words, one_line
from rlcli.report.plot.arrangement import Placed, in_order
from rlcli.report.plot.choices import Choices
from rlcli.runner.intervals import FEWEST_FOR_MEDIAN, Estimate

MOST_PANELS, MOST_LINES, MOST_WRITTEN_CELLS = 36, 32, 120
NARROWEST_PANEL, MOST_DASHED_POINTS = 2.2, 200
_LABELS = {"return": "greedy return", "train_return": "return in training"}
_LABELS |= {"steps": "environment steps", "seconds": "seconds of training"}


class Mark(NamedTuple):
    """One point of a line, or one cell of a heat map."""

    run: Placed
    place: tuple[Any, ...]
    """A time, or the run's ticks."""
    value: Estimate


class Plot(Figure):
    """A Matplotlib figure that a notebook shows, with or without pyplot."""

    caption = ""
    """What its marks mean, and what it leaves out."""

    def _repr_png_(self) -> bytes:
        with canvas.drawing():
            self.savefig(image := io.BytesIO(), format="png", dpi=130)
        return image.getvalue()


def drawn(marks: Sequence[Mark], choices: Choices) -> Plot:
    """Inside `canvas.drawing`. `choices` has its `x` and `y`."""
    titles, lines = (in_order(getattr(m.run, name) for m in marks) for name in ("panel", "line"))
    groups: dict[tuple[str, str], list[Mark]] = defaultdict(list)
    for mark in marks:
        groups[mark.run.panel.text, mark.run.line.text].append(mark)
    is_map = len(choices.keys) == 2
    count = len(groups) if is_map else len(titles)
    if count > MOST_PANELS or len(lines) > MOST_LINES:
        raise InputError(
            f"That would be {count:,} panels and {len(lines):,} lines, and the most is "
            f"{MOST_PANELS} and {MOST_LINES}. Draw against a key with --x, or choose with --only."
        )
    if choices.logy and not any((mark.value.mean or 0) > 0 for mark in marks):
        raise InputError(f"`logy` needs values above 0, and {choices.y} has none.")
    figure, panels, across = _panels(count, choices)
    ordered = {
        title: {line: groups[title, line] for line in lines if (title, line) in groups}
        for title in titles
    }
    (_heat_maps if is_map else _lines)(figure, panels, ordered, lines, choices)
    for number, axes in enumerate(panels):
        if number + across >= count:
            axes.set_xlabel(_label(choices.xlabel, choices.x[0]))
        if number % across == 0:
            axes.set_ylabel(one_line(choices.x[1]) if is_map else _label(choices.ylabel, choices.y))
    if choices.height:
        figure.set_figheight(choices.height)
    return figure


def _label(chosen: str | None, name: str) -> str:
    usual = _LABELS.get(name) or (one_line(name) if "." in name else in_words(name))
    return usual if chosen is None else one_line(chosen)


def _panels(count: int, choices: Choices) -> tuple[Plot, list[Axes], int]:
    fitting = max(1, int(choices.width / NARROWEST_PANEL * 8.5 / choices.font_size))
    across = min(count, choices.columns or math.ceil(count / math.ceil(count / fitting)))
    down, shape = math.ceil(count / across), 0.5 if count > 1 == across else 0.75
    height = down * min(3.0, max(1.3, shape * choices.width / across)) + 0.3
    figure = Plot(figsize=(choices.width, height), layout="constrained")
    if choices.title:
        figure.suptitle(one_line(choices.title))
    return figure, [figure.add_subplot(down, across, n + 1) for n in range(count)], across


def _characters(axes: Axes, choices: Choices) -> int:
    """About how many fit across a panel."""
    across = axes.get_gridspec().ncols  # type: ignore[union-attr]
    return max(12, int(100 * choices.width / across / choices.font_size))


def _spread(values: Sequence[Estimate], band: str) -> Array:
    """Indexed [centre, low or high; point], and NaN where there is no band."""
    if band == "se":
        return np.array(canvas.spread_of(values))
    rows = [
        (each.median, *(each.median_interval or (None, None)))
        if band == "ci"
        else (each.mean, *((band == "range" and each.extremes) or (None, None)))
        for each in values
    ]
    return np.array(rows, float).T


def _lines(
    figure: Plot,
    panels: Sequence[Axes],
    groups: Mapping[str, Mapping[str, Sequence[Mark]]],
    lines: Sequence[str],
    choices: Choices,
) -> None:
    legend: dict[str, Artist] = {}
    optimum, is_cut = {}, False
    points = max(len(marks) for own in groups.values() for marks in own.values())
    is_jagged = points > MOST_DASHED_POINTS * choices.smooth and len(lines) <= len(canvas.COLOURS)
    fine = {"linestyle": "-", "linewidth": 1.0} if is_jagged else {}
    for axes, (title, own) in zip(panels, groups.items(), strict=True):
        every = [mark for marks in own.values() for mark in marks]
        ticks = [mark.place[0] for mark in every if choices.keys and mark.place[0]]
        kinds = in_order(ticks) if any(len(tick.rank) == 1 for tick in ticks) else []
        for at, (line, marks) in enumerate(own.items()):
            shift = 0.4 * ((at + 0.5) / len(own) - 0.5)
            style = canvas.line_style(lines.index(line)) | fine
            legend[line] = _line(axes, marks, kinds, shift, choices, style)
        bests = {mark.run.sample.optimal for mark in every}
        if choices.optimum and choices.y == "return" and len(bests) == 1 and None not in bests:
            optimum["exact optimum"] = axes.axhline(bests.pop() or 0.0, **canvas.OPTIMUM)
        if len(panels) > 1 or choices.title is None:
            axes.set_title(canvas.wrapped(title, _characters(axes, choices)))
        is_cut |= _frame(axes, kinds, choices)
    entries = {line: legend[line] for line in lines if line} | optimum
    if entries:
        canvas.add_legend(figure, entries)
    figure.caption = _caption(choices) + " The first points are outside the frame." * is_cut


def _line(
    axes: Axes,
    marks: Sequence[Mark],
    kinds: Sequence[str],
    shift: float,
    choices: Choices,
    style: dict[str, Any],
) -> Artist:
    """`kinds` are the ticks of a key that is not a number."""
    colour, places = style["color"], [mark.place[0] for mark in marks]
    centre, low, high = _spread([mark.value for mark in marks], choices.band)
    if None in places:  # it does not have the key, so it is the same all along
        if np.isfinite(low[0]):
            axes.axhspan(low[0], high[0], color=colour, alpha=0.18, linewidth=0)
        return axes.axhline(centre[0], **style)
    if kinds:
        at = np.array([kinds.index(place.text) for place in places]) + shift
        axes.vlines(at, low, high, color=colour)
        return axes.plot(at, centre, "o", color=colour, markersize=4)[0]
    at = np.array([place.rank[1] for place in places] if choices.keys else places)
    at, centre, low, high = (part[np.argsort(at)] for part in (at, centre, low, high))
    if len(at) == 1:
        axes.vlines(at, low, high, color=colour)
    axes.fill_between(at, low, high, color=colour, alpha=0.18, linewidth=0)
    style |= {"marker": "o", "markersize": 3} if choices.keys or len(at) == 1 else {}
    return axes.plot(at, centre, **style)[0]


def _frame(axes: Axes, kinds: Sequence[str], choices: Choices) -> bool:
    """Whether it leaves out the start of a curve."""
    if kinds:
        if choices.logx:
            raise InputError(f"`logx` needs numbers, and {choices.x[0]} has other values.")
        is_long = len(kinds) * max(map(len, kinds)) > _characters(axes, choices)
        turned = {"rotation": 30, "ha": "right"} if is_long else {}
        axes.set_xticks(range(len(kinds)), kinds, **turned)  # type: ignore[arg-type]
        axes.set_xlim(-0.5, len(kinds) - 0.5)
        axes.grid(visible=False, axis="x")
    elif choices.logx:
        if choices.keys and axes.dataLim.x0 <= 0:
            raise InputError(f"`logx` needs values above 0, and {choices.x[0]} has others.")
        axes.set_xscale("log")
    elif not choices.keys:
        axes.set_xlim(left=0)
    if choices.logy:
        axes.set_yscale("log")
    is_free = not (choices.keys or choices.logy or choices.logx) and choices.ylim == (None, None)
    is_cut = is_free and canvas.frame_after_the_start([axes])
    axes.set(xlim=choices.xlim, ylim=choices.ylim)
    for axis, is_log in ((axes.xaxis, choices.logx), (axes.yaxis, choices.logy)):
        if is_log:
            canvas.log_ticks(axis)
    if choices.x[0] in ("steps", "episodes", "limit") and not choices.logx:
        canvas.count_ticks(axes.xaxis)
    elif choices.x[0] == "seconds" and not choices.logx:
        axes.locator_params("x", nbins=4)
    return is_cut


def _caption(choices: Choices) -> str:
    bands = {
        "se": "The mean over seeds, ± one standard error.",
        "ci": f"The median over seeds, with its 95% interval if there are {FEWEST_FOR_MEDIAN}.",
        "range": "The mean over seeds, between the lowest and the highest seed.",
        "none": "The mean over seeds.",
    }
    smoothing = f" Each seed is averaged over {choices.smooth // 2 * 2 + 1:,} points."
    return bands[choices.band] + smoothing * (choices.smooth > 1)


def _heat_maps(
    figure: Plot,
    panels: Sequence[Axes],
    groups: Mapping[str, Mapping[str, Sequence[Mark]]],
    lines: Sequence[str],
    choices: Choices,
) -> None:
    """Those of one task share a scale of colours."""
    waiting = iter(panels)
    for title, own in groups.items():
        every = [mark for marks in own.values() for mark in marks]
        columns, rows = (in_order(mark.place[at] for mark in every) for at in (0, 1))
        scale = (LogNorm if choices.logy else Normalize)(*choices.ylim)
        scale.autoscale_None(_spread([mark.value for mark in every], choices.band)[0])
        for (line, marks), axes in zip(own.items(), waiting, strict=False):
            cells = np.full((len(rows), len(columns)), np.nan)
            places = [(rows.index(m.place[1].text), columns.index(m.place[0].text)) for m in marks]
            cells[*zip(*places, strict=True)] = _spread([m.value for m in marks], choices.band)[0]
            image = axes.imshow(cells, norm=scale, origin="lower", aspect="auto")
            axes.set_xticks(range(len(columns)), columns, rotation=90 * (len(columns) > 10))
            axes.set_yticks(range(len(rows)), rows)
            axes.grid(visible=False)
            for row, column in places if cells.size <= MOST_WRITTEN_CELLS / len(panels) else ():
                ink = "black" if scale(value := cells[row, column]) > 0.5 else "white"
                text = f"{value:.3g}" if abs(value) < 1000 else f"{value:,.0f}"
                axes.text(column, row, text, color=ink, ha="center", va="center", size="x-small")
            name = ", ".join(filter(None, [title * (len(groups) > 1 or not line), line]))
            if len(panels) > 1 or choices.title is None:
                axes.set_title(canvas.wrapped(name, _characters(axes, choices)))
            bar = figure.colorbar(image, ax=axes, label=_label(choices.ylabel, choices.y))
            if choices.logy:
                canvas.log_ticks(bar.ax.yaxis)
    figure.caption = f"The {'median' if choices.band == 'ci' else 'mean'} over seeds."
