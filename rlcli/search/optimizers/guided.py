"""Annealing on a model of the cost, with real runs only for what the annealer proposes.

An annealer needs thousands of evaluations, and a sweep can pay for about a hundred noisy ones.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats.qmc import LatinHypercube

from rlcli.kernels import Array
from rlcli.search.optimizers.annealer import Annealer, geometric
from rlcli.search.optimizers.cost_model import CostModel, one_thread
from rlcli.search.optimizers.optimizer import Cube, Notes, Search

OPTIMISM = 5.0, 2.5
"""The annealer's energy is the model's mean less this many deviations, at the start and the end."""
BEST_STARTS, RANDOM_STARTS = 32, 128
GROWTH, WIDEST = 16, 128
"""A batch grows to the trials so far over `GROWTH`, so that a long sweep needs few models."""
ATTEMPTS = 2000
"""Random points that are drawn for a batch before the space counts as exhausted."""


class Rounds(NamedTuple):
    scouts: int
    batch: int
    cycles: int


class Guided(Search):
    """The annealer's schedule spans the budget. Before each batch it makes `cycles` moves on the
    model, and the most promising of the points that it proposed are trained."""

    def __init__(
        self,
        annealer: Annealer,
        settings: Rounds,
        cube: Cube,
        generator: np.random.Generator,
    ) -> None:
        self._annealer, self._settings = annealer, settings
        self._cube, self._generator = cube, generator
        self._model = CostModel(cube.dimensions)
        self._points, self._costs = np.zeros((0, cube.dimensions)), np.zeros(0)
        self._tried: set[Hashable] = set()

    def ask(self, progress: float) -> Array:
        settings, done, dimensions = self._settings, len(self._costs), self._cube.dimensions
        self._optimism = geometric(*OPTIMISM, progress)
        self._asked: list[tuple[Array, Notes]] = []
        count = max(settings.batch, min(done // GROWTH, WIDEST)) if done else settings.scouts
        count = min(count, self._cube.trials - done)
        if done:
            with one_thread():
                self._model.fit(self._points, self._costs)
                self._choose(*self._anneal(progress), count)
        else:
            design = LatinHypercube(dimensions, seed=int(self._generator.integers(2**63)))
            for point in design.random(count):
                self._take(point, {})
        for _ in range(ATTEMPTS):
            if len(self._asked) == count:
                break
            self._take(self._generator.random(dimensions), {})
        return np.array([point for point, _ in self._asked])

    def tell(self, costs: Array) -> Sequence[Notes]:
        points, notes = zip(*self._asked, strict=True)
        self._points, self._costs = np.vstack([self._points, points]), np.append(self._costs, costs)
        return notes

    def _take(self, point: Array, notes: Notes) -> bool:
        """Add it to the batch, unless it has been trained."""
        if (identity := self._cube.identify(point)) in self._tried:
            return False
        self._tried.add(identity)
        self._asked.append((point, notes))
        return True

    def _energy(self, mean: Array, variance: Array) -> Array:
        return np.asarray(mean - self._optimism * np.sqrt(variance.clip(0)))

    def _anneal(self, progress: float) -> tuple[Array, list[Notes]]:
        best = self._points[np.argsort(self._costs, kind="stable")[:BEST_STARTS]]
        fresh = self._generator.random((RANDOM_STARTS, self._cube.dimensions))
        self._annealer.restart(np.vstack([best, fresh]))
        proposed, notes = [], list[Notes]()
        for _ in range(1 + self._settings.cycles):
            proposed.append(points := self._annealer.ask(progress))
            notes += self._annealer.tell(self._energy(*self._model.predict(points)))
        return np.vstack(proposed), notes

    def _choose(self, points: Array, notes: list[Notes], count: int) -> None:
        """Each choice lowers the variance near it as its run will, which spreads the batch
        (Desautels, Krause and Burdick 2014)."""
        (mean, variance), covariance = self._model.predict(points), self._model.covariance(points)
        lessons = np.zeros((0, len(points)))
        for _ in points:
            at = int(self._energy(mean, variance).argmin())
            mean[at] = np.inf
            if self._take(points[at], notes[at]):
                if len(self._asked) == count:
                    return
                lesson = covariance(at) - lessons[:, at] @ lessons
                lesson /= np.sqrt(max(variance[at], 0) + self._model.noise)
                lessons, variance = np.vstack([lessons, lesson]), variance - lesson**2
