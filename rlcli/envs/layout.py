"""A maze's floor plan: generated, built in, or read from a file."""

import itertools
import math
import random
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rlcli.envs.maze_file import FLOOR, GOAL, START, TRAP, WALL, parse_maze
from rlcli.errors import InputError, nearest_spelling
from rlcli.kernels import Array, kernel, rule
from rlcli.schema import plain_name

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("layouts").glob("*.txt"))}
DIRECTIONS = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""Up, right, down and left, as changes of row and column."""
LARGEST_FILE = 20_000_000
_NO_WAY = np.iinfo(np.uint32).max


class Layout:
    """Rows of `#.SGX`. Cells are numbered along the rows, from the top left."""

    def __init__(self, rows: tuple[str, ...]) -> None:
        self.rows = rows
        self.height, self.width = len(rows), len(rows[0])
        self.symbols = "".join(rows)
        self.start = self.symbols.index(START)

    def mask(self, symbols: str) -> Array:
        """For each cell, whether it is one of these symbols."""
        return np.isin(np.frombuffer(self.symbols.encode(), np.uint8), list(symbols.encode()))

    @cached_property
    def moves(self) -> Array:
        """The cell that each direction leads to from each cell."""
        cells = np.arange(len(self.symbols), dtype=np.uint32).reshape(self.height, self.width)
        around = sliding_window_view(np.pad(cells, 1, "edge"), (3, 3))
        ahead = np.stack([around[..., 1 + down, 1 + right] for down, right in DIRECTIONS], -1)
        return np.where(self.mask(WALL)[ahead], cells[..., None], ahead).reshape(cells.size, -1)

    def distances(self) -> Array:
        """The fewest moves between any two cells; the type's greatest value if there is no way."""
        return self._distances(np.arange(len(self.symbols)), ~self.mask(WALL), np.uint16)

    @cached_property
    def floor(self) -> Array:
        """The cells that play can reach and go on from."""
        return np.flatnonzero((self._from_start < _NO_WAY) & self.mask(FLOOR + START))

    @cached_property
    def route(self) -> int | None:
        """The fewest moves from the start to a goal, if there is a way."""
        fewest = int(self._from_start[self.mask(GOAL)].min(initial=_NO_WAY))
        return fewest if fewest < _NO_WAY else None

    @cached_property
    def _from_start(self) -> Array:
        return self._distances(np.array([self.start]), self.mask(FLOOR + START), np.uint32).ravel()

    def _distances(self, sources: Array, passable: Array, kind: Any) -> Array:
        distances = np.full((len(sources), len(passable)), np.iinfo(kind).max, kind)
        _search(self.moves, passable, sources, distances, np.empty(len(passable), np.int64))
        return distances


@kernel
def _search(moves: Array, passable: Array, sources: Array, distances: Array, queue: Array) -> None:
    """Breadth first from each source, into a row of `distances` that holds its greatest value.

    SciPy's graph routines would take longer to import than a small game takes to learn.
    """
    for row, source in enumerate(sources):
        if not passable[source]:
            continue
        found, no_way = distances[row], distances[row, source]
        found[source], queue[0] = 0, source
        head, tail = 0, 1
        while head < tail:
            cell, head = queue[head], head + 1
            for ahead in moves[cell]:
                if found[ahead] == no_way:
                    found[ahead] = found[cell] + 1
                    if passable[ahead]:
                        queue[tail], tail = ahead, tail + 1


def embed_layout(layout: str) -> str:
    """A built-in name as it is, and a file as its rows, so that a config needs no other file."""
    if plain_name(layout) in BUILT_IN:
        return plain_name(layout)
    if "\n" in layout:
        text, source = layout, "env.layout"
    else:
        text, source = _read(layout), layout
    rows = "\n".join(parse_maze(text, source)) + "\n"
    if find_layout(rows).route is None:
        raise InputError(
            f"{source}: the goal cannot be reached from the start "
            f"without crossing a wall ({WALL}) or a trap ({TRAP})."
        )
    return rows


def _read(name: str) -> str:
    try:
        with Path(name).expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(LARGEST_FILE + 1)
    except FileNotFoundError:
        raise InputError(
            f"env.layout: there is no file {name}, and the built-in mazes are "
            f"{', '.join(BUILT_IN)}.{nearest_spelling(name, BUILT_IN)}"
        ) from None
    except (OSError, RuntimeError) as error:
        raise InputError(f"env.layout: cannot read {name}: {error}") from None
    if len(text) > LARGEST_FILE:
        raise InputError(f"{name}: a maze file may have at most {LARGEST_FILE:,} characters.")
    return text


@lru_cache(maxsize=8)
def find_layout(embedded: str) -> Layout:
    """The layout for a result of `embed_layout`."""
    text = BUILT_IN[embedded].read_text() if embedded in BUILT_IN else embedded
    return Layout(tuple(text.split()))


@lru_cache(maxsize=8)
def generate_layout(size: int, seed: int, loops: float = 0.0) -> Layout:
    """A perfect maze by depth-first search, from the top left to the bottom right, in which the
    share `loops` of the walls between two passages is then opened."""
    if size % 2 == 0:
        raise InputError(
            f"env.size must be odd, since walls and passages alternate: try {size + 1}."
        )
    # Only `random()` is promised to give the same numbers in every version of Python.
    draw = random.Random(seed).random
    rooms = (size // 2) ** 2
    walls = np.ones((size, size), bool)
    _carve(walls, np.array([draw() for _ in range(rooms - 1)]), np.empty(rooms, np.int64))
    if loops:
        inner = itertools.product(range(1, size - 1), repeat=2)
        between = sorted((draw(), r, c) for r, c in inner if (r + c) % 2 and walls[r, c])
        for _, row, column in between[: math.ceil(loops * len(between))]:
            walls[row, column] = False
    grid = np.where(walls, WALL.encode(), FLOOR.encode())
    grid[1, 1], grid[-2, -2] = START, GOAL
    return Layout(tuple(row.tobytes().decode() for row in grid))


@rule
def _is_unvisited(walls: Array, row: int, column: int) -> bool:
    return 0 < row < len(walls) and 0 < column < len(walls) and walls[row, column]


@kernel
def _carve(walls: Array, draws: Array, path: Array) -> None:
    """Rooms are the cells of odd row and column. Each draw opens the way to one more."""
    size, row, column, depth = len(walls), 1, 1, 0
    walls[row, column] = False
    for draw in draws:
        while True:
            ways = 0
            for down, right in DIRECTIONS:
                ways += _is_unvisited(walls, row + 2 * down, column + 2 * right)
            if ways:
                break
            depth -= 1
            row, column = divmod(path[depth], size)
        path[depth], depth = row * size + column, depth + 1
        to_pass = int(draw * ways)
        for down, right in DIRECTIONS:
            to_pass -= _is_unvisited(walls, row + 2 * down, column + 2 * right)
            if to_pass < 0:
                walls[row + down, column + right] = False
                row, column = row + 2 * down, column + 2 * right
                walls[row, column] = False
                break
