"""A policy's values through training, as the frames of a GIF."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from matplotlib import colormaps
from matplotlib.colors import Normalize, to_rgb

from rlcli.envs.game import Game
from rlcli.envs.gridworlds import Gridworld
from rlcli.envs.maze import Maze
from rlcli.envs.maze_file import FLOOR, START
from rlcli.envs.mountain_car import SPACE, MountainCar
from rlcli.envs.outside.gym import Gym
from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.report.film import Frame
from rlcli.report.maze_figure import GROUND

MOST_CELLS = 101 * 101
_SAMPLES_A_SIDE = 40


class Landscape(NamedTuple):
    """A grid of pixels, with an observation for each that `is_open`."""

    colours: Array
    is_open: Array
    observations: list[Any]


def landscape_of(game: Game) -> Landscape:
    if isinstance(game, Maze | Gridworld):
        rows = game.plan.rows if isinstance(game, Maze) else game.ground
        symbols = np.array(list(map(list, rows)))
        if symbols.size > MOST_CELLS:
            raise InputError(f"it has more than {MOST_CELLS:,} cells.")
        colours, is_open = np.zeros((*symbols.shape, 3)), np.isin(symbols, (FLOOR, START))
        for symbol, colour in GROUND.items():
            colours[symbols == symbol] = to_rgb(colour)
        states = game.new_states(int(is_open.sum()))
        states["cell" if isinstance(game, Maze) else "number"] = np.flatnonzero(is_open)
        return Landscape(colours, is_open, list(map(game.observation_of, states)))
    space: Any = game.survey.observation_spaces[0] if isinstance(game, Gym) else None
    space = SPACE if isinstance(game, MountainCar) else space
    if not (isinstance(space, spaces.Box) and space.shape == (2,) and space.is_bounded()):
        raise InputError("its states are neither a grid nor two bounded numbers.")
    first, second = np.linspace(space.low, space.high, _SAMPLES_A_SIDE).astype(space.dtype).T
    points = np.stack(np.meshgrid(first, second[::-1]), -1)
    is_open = np.ones(points.shape[:2], bool)
    return Landscape(np.zeros((*is_open.shape, 3)), is_open, list(points[is_open]))


def value_frames(
    landscape: Landscape, q_values: Mapping[int, Callable[[Any], Array]]
) -> Iterator[Frame]:
    """From each step's Q-function. All the frames have one scale of colours."""
    values = np.array(
        [[q(seen).max() for seen in landscape.observations] for q in q_values.values()]
    )
    finite = values[np.isfinite(values)]
    scale = Normalize(finite.min(), finite.max())
    for step, row in zip(q_values, values, strict=True):
        picture = landscape.colours.copy()
        picture[landscape.is_open] = colormaps["viridis"](scale(row))[:, :3]
        key = f"purple {scale.vmin:z.3g}, yellow {scale.vmax:z.3g}"
        yield Frame(np.round(255 * picture), f"step {step:,}   greatest Q: {key}")
