"""The interface that every optimizer has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlcli.kernels import Array
from rlcli.schema import Settings

Notes = dict[str, float | bool | None]
"""What an optimizer has to say about one proposal: columns of `trials.csv`."""


class Cube(NamedTuple):
    """All that an optimizer is told of a problem."""

    choices: tuple[int | None, ...]
    """For each dimension, the number of equal parts if it is a list of choices."""
    trials: int
    identify: Callable[[Array], Hashable] = tuple
    """Gives the same for two positions that stand for the same settings."""

    @property
    def dimensions(self) -> int:
        return len(self.choices)


class Search(ABC):
    """A minimisation over the unit cube. Calls alternate: `ask`, then `tell`."""

    @abstractmethod
    def ask(self, progress: float) -> Array:
        """A batch [point, dimension], given the share of the budget spent. Empty to finish."""

    def tell(self, costs: Array) -> Sequence[Notes]:
        """The costs of that batch, infinite where a trial failed. Returns notes for each."""
        return [{} for _ in costs]


@dataclass(frozen=True)
class Optimizer(Settings, ABC):
    """An optimizer's settings."""

    @abstractmethod
    def start(self, cube: Cube, generator: np.random.Generator) -> Search: ...
