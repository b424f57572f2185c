"""A maze's learned values and moves, beside the exact ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from rlcli.envs.maze import Maze
from rlcli.envs.maze_file import GOAL, START, TRAP, WALL
from rlcli.kernels import Array
from rlcli.report import canvas
from rlcli.report.canvas import Chart

NO_MOVE = -1
GROUND = {WALL: "#aeb4bc", GOAL: "#ffffff", TRAP: "#d55e00"}
_UNREACHED = "#dde0e4"
_RIGHTWARD, _DOWNWARD = np.array([0, 1, 0, -1]), np.array([-1, 0, 1, 0])
_WIDEST_WITH_NUMBERS, _WIDEST_WITH_ARROWS = 13, 45


class ValueMap(NamedTuple):
    """The value of each of `cells`, and the best move there."""

    title: str
    is_exact: bool
    cells: Array
    values: Array
    moves: Array


def maze_chart(title: str, layout: Sequence[str], maps: Sequence[ValueMap]) -> Chart:
    symbols = np.array([list(row) for row in layout])
    height, width = symbols.shape
    side = canvas.WIDTH / 2 - 0.8
    row_height = min(max(side * height / width, 1.0), 1.5 * side) + 0.5
    figure, panels = canvas.panels(
        f"Values and best moves on {title}", len(maps), across=2, height=row_height
    )
    # The exact values set the scale, so that one wild estimate cannot flatten every panel.
    exact = np.concatenate([each.values for each in maps if each.is_exact])
    colours = ScalarMappable(Normalize(exact.min(), exact.max() + 1e-9), colormaps["viridis"])
    rows = []
    for axes, each in zip(panels, maps, strict=True):
        _draw(axes, symbols, each, colours)
        for cell, value, move in zip(each.cells.tolist(), each.values, each.moves, strict=True):
            name = "" if move == NO_MOVE else Maze.action_names[move]
            rows.append((each.title, *divmod(cell, width), float(value), name))
    shrink = 0.8 if len(maps) <= 2 else 1.2 / ((len(maps) + 1) // 2)
    figure.colorbar(
        colours, ax=panels, label="value of the cell", extend="both", shrink=shrink, aspect=28
    )
    caption = (
        "The value of each cell and its best move: exact, and as one seed of each run learned "
        "them (the greatest Q). The start is outlined, G is a goal and X a trap. A cell has no "
        "arrow where every move has the same Q, as in one that was never visited."
    )
    return Chart("maze", caption, figure, ("panel", "row", "column", "value", "move"), rows)


def _draw(axes: Axes, symbols: Array, chart: ValueMap, colours: ScalarMappable) -> None:
    down, across = np.divmod(chart.cells.astype(int), symbols.shape[1])
    picture = np.full((*symbols.shape, 4), to_rgba(_UNREACHED))
    for symbol, colour in GROUND.items():
        picture[symbols == symbol] = to_rgba(colour)
    picture[down, across] = colours.to_rgba(chart.values)
    axes.imshow(picture, interpolation="none")
    axes.set(title=canvas.wrapped(chart.title, 42), xlabel="column", ylabel="row")
    axes.grid(visible=False)
    axes.spines[:].set_visible(True)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))

    for row, column in np.argwhere(symbols == START):
        corner = column - 0.5, row - 0.5
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor="white", linewidth=1.2))

    side = max(symbols.shape)
    if side > _WIDEST_WITH_ARROWS:
        return
    points, has_numbers = min(190 / side, 34), side <= _WIDEST_WITH_NUMBERS
    inks = np.where(picture[..., :3] @ [0.3, 0.59, 0.11] < 0.47, "white", "black")
    moving = chart.moves != NO_MOVE
    length = 0.42 if has_numbers else 0.7
    axes.quiver(
        across[moving],
        down[moving] - 0.17 * has_numbers,
        length * _RIGHTWARD[chart.moves[moving]],
        length * _DOWNWARD[chart.moves[moving]],
        color=inks[down, across][moving].tolist() or None,
        angles="xy",
        scale_units="xy",
        units="xy",
        scale=1,
        pivot="middle",
        width=0.14 * length,
        headwidth=4,
        headlength=3.6,
        headaxislength=3.2,
        rasterized=len(chart.cells) > 300,
    )

    def write(row: int, column: int, text: str, size: float, below: float) -> None:
        where, ink = (column, row + below), inks[row, column]
        axes.text(*where, text, color=ink, size=size, ha="center", va="center", in_layout=False)

    if has_numbers:
        for row, column, value in zip(down, across, chart.values, strict=True):
            text = f"{value:z.2f}" if abs(value) < 9.995 else f"{value:.3g}"
            write(row, column, text, 0.29 * points, 0.28)
    for row, column in np.argwhere(np.isin(symbols, (GOAL, TRAP))):
        write(row, column, symbols[row, column], 0.6 * points, 0.05)
