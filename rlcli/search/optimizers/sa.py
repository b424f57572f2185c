"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi 1983)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from rlcli.kernels import Array
from rlcli.schema import Key
from rlcli.search.optimizers.annealer import Annealer, geometric
from rlcli.search.optimizers.chain import Chain, ChainSettings
from rlcli.search.optimizers.optimizer import Cube


@dataclass(frozen=True)
class SimulatedAnnealing(ChainSettings):
    """Simulated annealing, with Gaussian steps that shrink as it cools."""

    first_step: Annotated[float, Key("step at the start, as a share of a range", above=0, most=1)]
    last_step: Annotated[float, Key("step at the end", above=0, most=1)]

    def annealer(self, cube: Cube, generator: np.random.Generator) -> Annealer:
        return _Annealing(self, cube, generator)


class _Annealing(Chain):
    def __init__(
        self, settings: SimulatedAnnealing, cube: Cube, generator: np.random.Generator
    ) -> None:
        super().__init__(settings, cube, generator)
        self._steps = settings.first_step, settings.last_step
        # A step too short to reach the next choice would leave that key where it began.
        self._least_steps = np.array([0.4 / count if count else 0 for count in cube.choices])

    def propose(self, count: int, progress: float) -> Array:
        step = np.maximum(geometric(*self._steps, progress), self._least_steps)
        moved = self.current + step * self.generator.standard_normal((count, len(self.current)))
        return np.asarray(1 - abs(moved % 2 - 1))  # reflected at the cube's walls
