"""A Gaussian process of the cost over the unit cube, fitted to the trials so far."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, optimize, spatial
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import ThreadpoolController

from rlcli.kernels import Array

MOST_POINTS, MOST_TRIALS = 128, 2048
"""A fit's time is cubic in its points, so further trials are averaged into the nearest point."""
REFIT_GROWTH = 1.4
"""The kernel's parameters are learnt again when the trials have grown by this factor."""
_BLAS = ThreadpoolController()


def one_thread() -> Any:
    """Around any use of a model: the order of a sum must not depend on the number of cores."""
    return _BLAS.limit(limits=1)


class CostModel:
    """Its values are those of `scores`."""

    def __init__(self, dimensions: int) -> None:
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
        centres, counts = _spaced(len(points), MOST_POINTS), np.ones(len(points))
        if len(costs) >= REFIT_GROWTH * self._learnt_from and values.any():
            learner = GaussianProcessRegressor(
                self._kernel, alpha=1e-6, optimizer=self._most_probable
            )
            self._kernel = learner.fit(points[centres], values[centres]).kernel_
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
        return near @ self._process.alpha_, self._kernel.k1.k1.constant_value - explained

    def covariance(self, points: Array) -> Callable[[int], Array]:
        """Gives one column of it at a time."""
        kernel = self._process.kernel_
        explained = kernel(points, self._process.X_train_) @ self._whiten
        return lambda at: kernel(points, points[[at]])[:, 0] - explained @ explained[at]


def _spaced(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def scores(costs: Array) -> Array:
    """Standardised costs, with those above the median on a log scale so that one ruinous trial
    cannot flatten the rest. A failure is worse than any. Ranks would lose how much better the
    best trials are."""
    values, sound = np.zeros(len(costs)), np.isfinite(costs)
    if sound.any():
        offsets = costs[sound] - np.median(costs[sound])
        offsets /= -offsets.min() or offsets.max() or 1
        values[sound] = np.where(offsets > 0, np.log1p(abs(offsets)), offsets)
        values[~sound] = values.max() + 0.5
    # Rounded, so that the cost's units do not reach even the last digit.
    return np.asarray(((values - values.mean()) / (values.std() or 1)).round(8))
