"""Adaptive simulated annealing (Ingber 1989, 1993)."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from rlcli.kernels import Array
from rlcli.schema import Key
from rlcli.search.optimizers.annealer import Annealer
from rlcli.search.optimizers.chain import Chain, ChainSettings
from rlcli.search.optimizers.optimizer import Cube

REMEMBERED = 200
"""Sensitivities come from this many of the latest trials."""


@dataclass(frozen=True)
class AdaptiveAnnealing(ChainSettings):
    """Ingber's adaptive annealing: a temperature for each key, reset by how much it matters."""

    last_temperature: Annotated[
        float, Key("where the keys' temperatures, from 1, would end", least=1e-12, most=0.99)
    ]
    reanneals: Annotated[int, Key("evenly spaced resets from the sensitivities", 0, most=1000)]
    reheats: Annotated[int, Key("evenly spaced chances to reheat, as in pyqlearning", 0, most=1000)]
    reheat_below: Annotated[float, Key("a key colder than this then returns to 1", 0, most=1)]

    def annealer(self, cube: Cube, generator: np.random.Generator) -> Annealer:
        return _Annealing(self, cube, generator)


def steps(draws: Array, temperatures: Array) -> Array:
    """Ingber's generating distribution on [−1, 1], from uniform draws."""
    sizes = temperatures * ((1 + 1 / temperatures) ** abs(2 * draws - 1) - 1)
    return np.asarray(np.sign(draws - 0.5) * sizes)


def reannealed(temperatures: Array, sensitivities: Array) -> Array:
    """T s_max / s, capped at the first temperature, 1. A key with no sensitivity is left alone."""
    factors = np.divide(
        sensitivities.max(), sensitivities, out=np.ones(len(temperatures)), where=sensitivities > 0
    )
    return np.asarray(np.minimum(temperatures * factors, 1))


def sensitivities(points: Array, costs: Array) -> Array:
    """Each key's root-mean-square slope in a sum of parabolas fitted to the trials.

    Ingber's finite differences over steps of 0.001 would measure only the noise of an RL cost.
    """
    count, dimensions = points.shape
    if count <= 2 * dimensions + 1 or costs.min() == costs.max():
        return np.zeros(dimensions)
    offsets = points - points.mean(0)
    terms = np.hstack([offsets, offsets**2, np.ones((count, 1))])
    linear, square = np.linalg.lstsq(terms, costs)[0][:-1].reshape(2, -1)
    return np.asarray(np.sqrt(np.square(linear + 2 * square * offsets).mean(0)))


class _Annealing(Chain):
    """Each key has T = exp(−c k^(1/D)). Its clock k is in budgets, so c = −ln(last temperature)."""

    def __init__(
        self, settings: AdaptiveAnnealing, cube: Cube, generator: np.random.Generator
    ) -> None:
        super().__init__(settings, cube, generator)
        self._settings, self._rate = settings, -math.log(settings.last_temperature)
        self._clocks, self._progress = np.zeros(cube.dimensions), 0.0
        self._trials: deque[tuple[Array, float]] = deque(maxlen=REMEMBERED)

    @property
    def temperatures(self) -> Array:
        return np.asarray(np.exp(-self._rate * self._clocks ** (1 / len(self._clocks))))

    def _set_temperatures(self, temperatures: Array) -> None:
        self._clocks = abs(np.log(temperatures) / self._rate) ** len(self._clocks)

    def learn(self, points: Array, costs: Array) -> None:
        self._trials.extend(t for t in zip(points, costs, strict=True) if math.isfinite(t[1]))

    def propose(self, count: int, progress: float) -> Array:
        settings, before, self._progress = self._settings, self._progress, progress
        self._clocks += progress - before

        def is_due(times: int) -> bool:
            return int(progress * (times + 1)) > int(before * (times + 1))

        if is_due(settings.reanneals):
            points, costs = map(np.array, zip(*self._trials, strict=True))
            self._set_temperatures(reannealed(self.temperatures, sensitivities(points, costs)))
        if is_due(settings.reheats):
            self._clocks[self.temperatures < settings.reheat_below] = 0

        temperatures = self.temperatures
        points = np.full((count, len(self.current)), np.inf)
        while (outside := abs(points - 0.5) > 0.5).any():
            drawn = self.current + steps(self.generator.random(points.shape), temperatures)
            points[outside] = drawn[outside]
        return points
