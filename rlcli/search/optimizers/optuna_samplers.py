"""Optuna's TPE and CMA-ES behind rlcli's interface."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from rlcli.kernels import Array
from rlcli.schema import Key
from rlcli.search.optimizers.optimizer import Cube, Notes, Optimizer, Search

_MOST_CATEGORIES = 8
"""A longer list of choices is probably a range of numbers, whose order TPE should use."""


@dataclass(frozen=True)
class TPE(Optimizer):
    """Optuna's tree-structured Parzen estimator."""

    batch: Annotated[int, Key("points trained together", least=1, most=10_000)]

    def start(self, cube: Cube, generator: np.random.Generator) -> Search:
        sampler = optuna.samplers.TPESampler(seed=int(generator.integers(2**31)))
        axes: list[BaseDistribution] = [
            CategoricalDistribution([(choice + 0.5) / count for choice in range(count)])
            if count and count <= _MOST_CATEGORIES
            else FloatDistribution(0, 1)
            for count in cube.choices
        ]
        return Sampling(sampler, axes, self.batch)


@dataclass(frozen=True)
class CMAES(Optimizer):
    """Optuna's covariance matrix adaptation evolution strategy."""

    batch: Annotated[int, Key("points in a generation", least=4, most=10_000)]

    def start(self, cube: Cube, generator: np.random.Generator) -> Search:
        sampler = optuna.samplers.CmaEsSampler(
            seed=int(generator.integers(2**31)), popsize=self.batch, warn_independent_sampling=False
        )
        return Sampling(sampler, [FloatDistribution(0, 1)] * cube.dimensions, self.batch)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class Sampling(Search):
    def __init__(self, sampler: Any, axes: list[BaseDistribution], batch: int) -> None:
        with quiet_optuna():
            self._study = optuna.create_study(sampler=sampler)
        self._axes, self._batch = {str(number): axis for number, axis in enumerate(axes)}, batch

    def ask(self, progress: float) -> Array:
        self._asked = [self._study.ask(self._axes) for _ in range(self._batch)]
        return np.array([[trial.params[axis] for axis in self._axes] for trial in self._asked])

    def tell(self, costs: Array) -> Sequence[Notes]:
        # A failure is told as an infinite cost: Optuna would learn nothing from a failed trial.
        with quiet_optuna():
            for trial, cost in zip(self._asked, costs.tolist(), strict=True):
                self._study.tell(trial, cost)
        return super().tell(costs)
