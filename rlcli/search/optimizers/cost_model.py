"""A Gaussian process of the cost over the unit cube, fitted to the trials so far."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, optimize, spatial, special, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import ThreadpoolController

from rlcli.kernels import Array

MOST_POINTS, MOST_TRIALS = 256, 2048
"""A fit's time is cubic in its points, so further trials are averaged into the nearest point."""
KERNEL_POINTS = 128
"""The kernel's parameters, which take many fits, are learnt from so many trials."""
BOWL = 1.5
"""Before any trial, the cube's corners are expected to cost this many deviations more than its
middle. A flat prior is least sure at the walls, and an optimist then spends its runs there."""
REFIT_GROWTH = 1.4
"""The kernel's parameters are learnt again when the trials have grown by this factor."""
_BLAS = ThreadpoolController()


def one_thread() -> Any:
    """Around any use of a model: the order of a sum must not depend on the number of cores."""
    return _BLAS.limit(limits=1)


class CostModel:
    """Its values are those of `scores`."""

    def __init__(self, dimensions: int, bowl: float = BOWL) -> None:
        self._bowl = bowl
        # The prior keeps the parameters in check, so their bounds are only a safeguard.
        shape = Matern(np.full(dimensions, 0.5), (1e-3, 1e3), nu=2.5)
        self._kernel = ConstantKernel(1.0, (1e-6, 1e4)) * shape + WhiteKernel(0.2, (1e-9, 1e2))
        self._prior = self._kernel.theta, np.array([1.0, *[0.7] * dimensions, 1.5])
        self._learnt_from = 0

    @property
    def noise(self) -> float:
        """The variance of one trial, of the 1 that all trials have."""
        return float(self._kernel.k2.noise_level) + 1e-6

    def fit(self, points: Array, costs: Array) -> None:
        kept = _spaced(len(costs), MOST_TRIALS)
        points, values = points[kept], scores(costs[kept])
        is_flat, values = not values.any(), values - self._prior_mean(points)
        centres, counts = _spaced(len(points), MOST_POINTS), np.ones(len(points))
        if len(costs) >= REFIT_GROWTH * self._learnt_from and not is_flat:
            learner = GaussianProcessRegressor(
                self._kernel, alpha=1e-6, optimizer=self._most_probable
            )
            few = _spaced(len(points), KERNEL_POINTS)
            self._kernel = learner.fit(points[few], values[few]).kernel_
            self._learnt_from = len(costs)
        if len(centres) < len(points):
            nearest = spatial.KDTree(points[centres]).query(points)[1]
            members = (nearest == np.unique(nearest)[:, None]).astype(float)
            counts = members.sum(1)
            points, values = members @ points / counts[:, None], members @ values / counts
        self._process = GaussianProcessRegressor(
            self._kernel.k1, alpha=self.noise / counts, optimizer=None
        ).fit(points, values)
        self._whiten = linalg.solve_triangular(self._process.L_, np.eye(len(points)), lower=True).T

    def _prior_mean(self, points: Array) -> Array:
        return np.asarray(self._bowl * (np.square(2 * points - 1).mean(1) - 1 / 3))

    def _most_probable(
        self, objective: Callable[[Array], tuple[float, Array]], start: Array, bounds: Array
    ) -> tuple[Array, float]:
        """A few noisy trials cannot settle a length for each key, so a log-normal prior helps."""
        centre, width = self._prior

        def posterior(theta: Array) -> tuple[float, Array]:
            (value, slope), offset = objective(theta), (theta - centre) / width
            return value + offset @ offset / 2, slope + offset / width

        found = optimize.minimize(
            posterior, start, jac=True, bounds=bounds, method="L-BFGS-B", options={"ftol": 1e-3}
        )
        return found.x, found.fun

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Means and variances. The regressor's own method spends most of its time on checks."""
        near = self._process.kernel_(points, self._process.X_train_)
        explained = np.square(near @ self._whiten).sum(1)
        mean = self._prior_mean(points) + near @ self._process.alpha_
        return mean, self._kernel.k1.k1.constant_value - explained

    def likeness(self, points: Array, other: Array) -> Array:
        """To one other point, from 0 to 1, with each key weighed by how much it matters."""
        return np.asarray(self._kernel.k1.k2(points, other[None])[:, 0])

    def covariance(self, points: Array) -> Callable[[int], Array]:
        """Gives one column of it at a time."""
        kernel = self._process.kernel_
        explained = kernel(points, self._process.X_train_) @ self._whiten
        return lambda at: kernel(points, points[[at]])[:, 0] - explained @ explained[at]


def _spaced(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def scores(costs: Array) -> Array:
    """The costs' ranks, spread as a standard normal is. So ruinous trials cannot flatten the
    differences among good ones, and a failure is merely the worst."""
    values = special.ndtri((stats.rankdata(costs) - 0.5) / len(costs))
    return np.asarray((values - values.mean()) / (values.std() or 1))
