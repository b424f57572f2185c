"""What all figures share: their look, their common marks, and how they are saved."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from rlcli.kernels import Array
from rlcli.report.exports import write_csv
from rlcli.report.samples import Point
from rlcli.runner.intervals import FEWEST_FOR_MEDIAN, Estimate

INK, FAINT, GRID = "#1f2328", "#6e7781", "#e3e6ea"
"""The page swaps these three, and the first colour, for its dark theme."""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c", "#b8a800")
"""Okabe and Ito's, with their black and yellow changed to show on both white and black."""
DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (2, 1)))
WIDTH = 7.0
"""Inches: the full width of a two-column paper."""
OPTIMUM: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 1.1}
ESTIMATE_COLUMNS = ("seeds", "mean", "standard_error", "median", "median_low", "median_high")
CURVE_COLUMNS = ("step", "episode", *ESTIMATE_COLUMNS)
CURVE_MARKS = (
    "A thick line is the mean over seeds. A thin line is their median, and the band is the "
    f"median's 95% interval at each point. With fewer than {FEWEST_FOR_MEDIAN} seeds there is no "
    "such interval, and faint lines show the lowest and the highest seed."
)

_STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "lines.linewidth": 1.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.05,
    "axes.facecolor": "none",
    "grid.color": GRID,
    "grid.linewidth": 0.6,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), FAINT),
}


class Chart(NamedTuple):
    """A figure, and the numbers that it plots."""

    name: str
    caption: str
    figure: Figure
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


class SavedChart(NamedTuple):
    name: str
    caption: str
    svg: str


@contextmanager
def drawing(font_size: float = 8.5) -> Iterator[None]:
    """Figures are made and saved inside this, whatever the user's matplotlibrc says."""
    sizes = {"font.size": 0, "axes.titlesize": 0.5, "figure.titlesize": 1}
    style = _STYLE | {name: font_size + more for name, more in sizes.items()}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def panels(title: str, count: int, across: int, height: float) -> tuple[Figure, list[Axes]]:
    """`height` is that of a row, in inches."""
    across, down = min(across, count), math.ceil(count / across)
    title = wrapped(title, 90)
    size = WIDTH, down * height + 0.17 * (title.count("\n") + 2)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title)
    return figure, [figure.add_subplot(down, across, number + 1) for number in range(count)]


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_on_hyphens=False)


def add_legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """Below the panels, where it hides nothing, in a figure made taller for it."""
    width = figure.get_figwidth()
    labels, across = [wrapped(name, int(90 * width / WIDTH)) for name in entries], len(entries)
    while True:
        legend = figure.legend(
            list(entries.values()), ["-"] * len(labels), loc="outside lower center", ncols=across
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)  # given to `legend`, a name that starts with _ could be dropped
        box = legend.get_window_extent()
        if box.width / figure.dpi <= width or across == 1:
            break
        legend.remove()
        across = math.ceil(len(labels) / math.ceil(len(labels) / (across - 1)))  # even rows
    figure.set_figheight(figure.get_figheight() + box.height / figure.dpi + 0.05)


def line_style(number: int) -> dict[str, Any]:
    turn, place = divmod(number, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": DASHES[(place + turn) % len(DASHES)]}


def spread_of(values: Sequence[Estimate]) -> tuple[Array, Array, Array]:
    """Means, and one standard error below and above them."""
    means, errors = np.array([(each.mean, each.standard_error) for each in values], float).T
    return means, means - errors, means + errors


def estimate_cells(value: Estimate) -> tuple[Any, ...]:
    bounds = value.median_interval or (None, None)
    return value.size, value.mean, value.standard_error, value.median, *bounds


def point_cells(point: Point) -> tuple[Any, ...]:
    return point.step, point.episode, *estimate_cells(point.value)


def draw_curve(axes: Axes, points: Sequence[Point], by_episode: bool, **style: Any) -> Artist:
    times = np.array([point.episode if by_episode else point.step for point in points])
    values, colour, nothing = [point.value for point in points], style["color"], (np.nan, np.nan)
    if any(value.median_interval for value in values):
        lows, highs = np.array([value.median_interval or nothing for value in values]).T
        axes.fill_between(times, lows, highs, color=colour, alpha=0.18, linewidth=0)
        axes.plot(times, np.array([v.median for v in values]), color=colour, linewidth=0.5)
    else:
        extremes = np.array([value.extremes or nothing for value in values])
        axes.plot(times, extremes, color=colour, linewidth=0.5, alpha=0.35)
    means = np.array([value.mean for value in values])
    (line,) = axes.plot(times, means, marker="o" if len(points) == 1 else "", **style)
    axes.set_xlabel("episodes" if by_episode else "environment steps")
    count_ticks(axes.xaxis)
    return line


def frame_lines(alike: Sequence[Axes]) -> None:
    """Give panels one scale, on which a wide band cannot flatten the lines."""
    heights = np.concatenate([np.ravel(line.get_ydata()) for axes in alike for line in axes.lines])
    heights = heights[np.isfinite(heights)]
    limits = [limit for axes in alike for limit in axes.get_ylim()]
    margin = 0.3 * np.ptp(heights) or np.inf
    for axes in alike:
        axes.set_ylim(
            max(min(limits), heights.min() - margin), min(max(limits), heights.max() + margin)
        )


def frame_after_the_start(alike: Sequence[Axes]) -> bool:
    """Leave the start of the curves outside the frame, if it would flatten all that follows. That
    is their first twenty-fifth, or their first point."""
    lines = [np.ravel(line.get_ydata()) for axes in alike for line in axes.lines]
    later = np.concatenate([ys[max(len(ys) // 25, len(ys) > 4) :] for ys in lines]).astype(float)
    if not len(later := later[np.isfinite(later)]):
        return False
    span = max(np.ptp(later), abs(later.mean()) / 4)
    low, high, limits = later.min(), later.max(), alike[0].get_ylim()
    if is_flattened := bool(span and (limits[0] < low - 3 * span or limits[1] > high + 3 * span)):
        for axes in alike:
            axes.set_ylim(max(limits[0], low - span / 3), min(limits[1], high + span / 3))
    return is_flattened


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Rows 0, 1, 2 and so on, from the top."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")


def count_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(_short))


def log_ticks(axis: Axis) -> None:
    """For an axis that has its data. Matplotlib's own labels need the mathematics that is off."""
    low, high = axis.get_view_interval()
    multiples = (1,) if high / low > 200 else (1, 3) if high / low > 20 else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_major_formatter(FuncFormatter(_short))
    axis.set_minor_formatter(NullFormatter())


def _short(value: float, _: int) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def save_chart(chart: Chart, folder: Path, name: str) -> SavedChart:
    """Write the PNG, the PDF and the CSV, and give the drawing for the page."""
    figure, drawn = chart.figure, io.StringIO()
    figure.savefig(folder / f"{name}.png", dpi=200)
    # The layout is now done. With any engine, even "none", each save would draw the figure twice.
    figure.set_layout_engine(None)
    figure.savefig(folder / f"{name}.pdf", dpi=300, metadata={"CreationDate": None})
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(drawn, format="svg", dpi=130, transparent=True, metadata=blank)
    write_csv(folder / f"{name}.csv", chart.columns, chart.rows)
    svg = drawn.getvalue()
    return SavedChart(name, chart.caption, svg[svg.index("<svg") :])
