"""Random search (Bergstra and Bengio 2012): the yardstick for the other optimizers."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from rlcli.kernels import Array
from rlcli.schema import Key
from rlcli.search.optimizers.optimizer import Cube, Optimizer, Search


@dataclass(frozen=True)
class RandomSearch(Optimizer):
    """Independent, uniformly random points."""

    batch: Annotated[int, Key("points trained together", least=1, most=10_000)]

    def start(self, cube: Cube, generator: np.random.Generator) -> Search:
        return _Sampling((self.batch, cube.dimensions), generator)


class _Sampling(Search):
    def __init__(self, shape: tuple[int, int], generator: np.random.Generator) -> None:
        self._shape, self._generator = shape, generator

    def ask(self, progress: float) -> Array:
        return self._generator.random(self._shape)
