"""The interface that every optimizer has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlcli.kernels import Array
from rlcli.schema import Settings

Notes = dict[str, float | bool | None]
"""What an optimizer has to say about one proposal: columns of `trials.csv`."""


class Search(ABC):
    """A minimisation over the unit cube. Calls alternate: `ask`, then `tell`."""

    @abstractmethod
    def ask(self, progress: float) -> Array:
        """A batch of points [point, dimension], given the share of the budget that is spent."""

    @abstractmethod
    def tell(self, costs: Array) -> Sequence[Notes]:
        """The costs of that batch; infinite where a trial failed."""


@dataclass(frozen=True)
class Optimizer(Settings, ABC):
    """An optimizer's settings."""

    @abstractmethod
    def start(self, dimensions: int, generator: np.random.Generator) -> Search: ...
