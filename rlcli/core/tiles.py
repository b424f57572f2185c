"""Tile coding (Sutton and Barto, section 9.5.4) on an observation that is cut into fine bins.

With T tilings, a tile is T bins wide and each tiling is displaced by a whole number of bins. So the
bins that an observation falls in, which are its row, tell all its tiles.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rlcli.envs.game import Game
from rlcli.kernels import Array


class Tiling(NamedTuple):
    sizes: Array
    """How many values each digit of an observation has."""
    parts: Array
    """Indexed [digit, its value, tiling]. A tile's number is the sum over the digits."""


NO_TILING = Tiling(np.zeros(0, np.uint64), np.zeros((0, 0, 1), np.uint64))


def tile_count(game: Game, tilings: int) -> int:
    """In all the tilings together. One tiling is a plain table."""
    return game.table_rows if tilings == 1 else tilings * math.prod(_widths(game, tilings))


def _widths(game: Game, tilings: int) -> list[int]:
    """A displaced tiling needs one more tile to cover the range."""
    digits = zip(game.digits or (), game.binned, strict=True)
    return [size // tilings + 1 if is_binned else size for size, is_binned in digits]


@lru_cache(maxsize=16)
def tiling_of(game: Game, tilings: int) -> Tiling:
    if tilings == 1:
        return NO_TILING
    sizes, widths, numbers = game.digits or (), _widths(game, tilings), np.arange(tilings)
    parts = np.zeros((len(sizes), max(sizes), tilings), np.int64)
    # Displacements of 1, 3, 5... keep the tilings off the diagonal (Miller and Glanz 1996).
    for digit, displacement in enumerate(2 * np.cumsum(game.binned) - 1):
        values = np.arange(sizes[digit])[:, None]
        if game.binned[digit]:
            values = (values + numbers * displacement % tilings) // tilings
        parts[digit, : sizes[digit]] = values * math.prod(widths[digit + 1 :])
    parts[0] += numbers * math.prod(widths)
    return Tiling(np.array(sizes, np.uint64), parts.astype(np.uint64))


def tiled_values(tiling: Tiling, q: Array, observations: Array) -> Array:
    """The Q-values of many observations."""
    digits = observations.reshape(len(observations), -1).astype(np.int64)
    return np.asarray(q[tiling.parts[np.arange(len(tiling.sizes)), digits].sum(1)].sum(1))
