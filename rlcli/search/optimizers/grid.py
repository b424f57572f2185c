"""Grid search."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.schema import Key
from rlcli.search.optimizers.optimizer import Cube, Optimizer, Search


@dataclass(frozen=True)
class Grid(Optimizer):
    """Every choice, and as many even steps along each interval as the budget allows."""

    batch: Annotated[int, Key("points trained together", least=1, most=10_000)]

    def start(self, cube: Cube, generator: np.random.Generator) -> Search:
        counts = [count or 1 for count in cube.choices]
        if math.prod(counts) > cube.trials:
            raise InputError(
                f"optimizer=grid needs {math.prod(counts):,} trials for these choices, "
                f"and the budget gives it {cube.trials:,}. Raise sweep.trials."
            )
        intervals = [axis for axis, count in enumerate(cube.choices) if count is None]
        while intervals:
            axis = min(intervals, key=counts.__getitem__)
            if math.prod(counts) // counts[axis] * (counts[axis] + 1) > cube.trials:
                break
            counts[axis] += 1
        axes = [
            np.linspace(0, 1, count) if axis in intervals and count > 1 else _middles(count)
            for axis, count in enumerate(counts)
        ]
        points = np.stack(np.meshgrid(*axes), -1).reshape(-1, cube.dimensions)
        # Shuffled, so that a search cut short by the clock has still looked everywhere.
        return _Listed(generator.permutation(points), self.batch)


def _middles(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


class _Listed(Search):
    def __init__(self, points: Array, batch: int) -> None:
        self._points, self._batch = points, batch

    def ask(self, progress: float) -> Array:
        batch, self._points = self._points[: self._batch], self._points[self._batch :]
        return batch
