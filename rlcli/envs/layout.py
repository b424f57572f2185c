"""A maze's floor plan: generated, built in, or read from a file."""

import itertools
import math
import random
from collections import deque
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from rlcli.envs.maze_file import FLOOR, GOAL, START, TRAP, WALL, parse_maze
from rlcli.errors import InputError, nearest_spelling
from rlcli.kernels import Array
from rlcli.schema import plain_name

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("layouts").glob("*.txt"))}
DIRECTIONS = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""Up, right, down and left, as changes of row and column."""
LARGEST_FILE = 20_000_000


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
        cells = np.arange(len(self.symbols))
        row, column = np.divmod(cells[:, None], self.width)
        down, right = np.transpose(DIRECTIONS)
        ahead = np.clip(row + down, 0, self.height - 1) * self.width
        ahead += np.clip(column + right, 0, self.width - 1)
        return np.where(self.mask(WALL)[ahead], cells[:, None], ahead).astype(np.uint32)

    @cached_property
    def _distances(self) -> dict[int, int]:
        moves = self.moves.ravel().data
        distances, queue = {self.start: 0}, deque([self.start])
        while queue:
            cell = queue.popleft()
            for ahead in moves[4 * cell : 4 * cell + 4]:
                if ahead not in distances:
                    distances[ahead] = distances[cell] + 1
                    if self.symbols[ahead] == FLOOR:
                        queue.append(ahead)
        return distances

    def distances(self) -> Array:
        """The fewest moves between any two cells; the type's greatest value if there is no way."""
        from scipy.sparse import csgraph, csr_array  # slow to import, and mazes do not need it

        cells, none = len(self.symbols), np.iinfo(np.uint16).max
        edges = np.arange(cells).repeat(len(DIRECTIONS)), self.moves.ravel()
        graph = csr_array((np.ones(self.moves.size), edges), (cells, cells))
        distances, inside = np.full((cells, cells), none, np.uint16), ~self.mask(WALL)
        found = csgraph.shortest_path(graph, unweighted=True, indices=np.flatnonzero(inside))
        distances[inside] = np.minimum(found, none, out=found)
        return distances

    @cached_property
    def floor(self) -> Array:
        """The cells that play can reach and go on from."""
        reached = np.sort(np.fromiter(self._distances, np.int64))
        return np.asarray(reached[self.mask(FLOOR + START)[reached]])

    @cached_property
    def route(self) -> int | None:
        """The fewest moves from the start to a goal, if there is a way."""
        goals = np.flatnonzero(self.mask(GOAL)).tolist()
        return min((self._distances[g] for g in goals if g in self._distances), default=None)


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
    grid = [[WALL] * size for _ in range(size)]
    grid[1][1] = START
    path = [(1, 1)]
    while path:
        row, column = path[-1]
        unvisited = [
            (down, right)
            for down, right in DIRECTIONS
            if 0 < row + 2 * down < size
            and 0 < column + 2 * right < size
            and grid[row + 2 * down][column + 2 * right] == WALL
        ]
        if not unvisited:
            path.pop()
            continue
        down, right = unvisited[int(draw() * len(unvisited))]
        grid[row + down][column + right] = grid[row + 2 * down][column + 2 * right] = FLOOR
        path.append((row + 2 * down, column + 2 * right))
    if loops:
        inner = itertools.product(range(1, size - 1), repeat=2)
        walls = sorted((draw(), r, c) for r, c in inner if (r + c) % 2 and grid[r][c] == WALL)
        for _, row, column in walls[: math.ceil(loops * len(walls))]:
            grid[row][column] = FLOOR
    grid[-2][-2] = GOAL
    return Layout(tuple(map("".join, grid)))
