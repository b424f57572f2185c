"""Quantum Monte Carlo annealing over Gray-coded parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.schema import Key
from rlcli.search.optimizers.annealer import Annealer, geometric
from rlcli.search.optimizers.annealer_settings import AnnealerSettings
from rlcli.search.optimizers.cost_scale import CostScale
from rlcli.search.optimizers.optimizer import Cube, Notes
from rlcli.search.optimizers.path_integral import Move, Slices


@dataclass(frozen=True)
class QuantumMonteCarlo(AnnealerSettings):
    """Quantum Monte Carlo: path-integral annealing (not quasi-Monte Carlo sampling)."""

    slices: Annotated[int, Key("Trotter slices, P; even", least=2, most=1024)]
    bits: Annotated[int, Key("spins for each parameter", least=1, most=30)]
    temperature: Annotated[float, Key("PT, in units of the mean |ΔE|", above=0)]
    first_field: Annotated[float, Key("transverse field at the start, in units of PT", above=0)]
    last_field: Annotated[float, Key("transverse field at the end, in units of PT", above=0)]
    global_every: Annotated[int, Key("local batches between global moves", least=1)]

    def __post_init__(self) -> None:
        if self.slices % 2:
            raise InputError(f"optimizer.slices must be even, not {self.slices}.")
        if self.scouts < self.slices and not self.model:
            raise InputError("optimizer.scouts must be at least optimizer.slices.")

    def annealer(self, cube: Cube, generator: np.random.Generator) -> Annealer:
        # Every choice of a long list must have a code of its own.
        bits = max(self.bits, *((count or 0).bit_length() + 1 for count in cube.choices))
        return _Annealing(replace(self, bits=bits), cube.dimensions, generator)


def decode(spins: Array, bits: int) -> Array:
    """Points in the unit cube. In a Gray code, neighbouring values differ in one spin."""
    digits = np.logical_xor.accumulate(spins.reshape(len(spins), -1, bits) > 0, axis=2)
    return np.asarray((digits @ 2 ** np.arange(bits)[::-1]) / (2**bits - 1))


def encode(points: Array, bits: int) -> Array:
    """The spins that decode to the nearest points."""
    levels = np.rint(points * (2**bits - 1)).astype(int)
    digits = (levels ^ levels >> 1)[..., None] >> np.arange(bits)[::-1] & 1
    return np.asarray(2 * digits.reshape(len(points), -1) - 1)


class _Annealing(Annealer):
    def __init__(
        self, settings: QuantumMonteCarlo, dimensions: int, generator: np.random.Generator
    ) -> None:
        self._settings, self._generator = settings, generator
        spins = generator.choice([-1, 1], (settings.scouts, dimensions * settings.bits))
        self._batches = self._local_batches = 0
        self._start_from(spins)

    def restart(self, points: Array) -> None:
        points = np.resize(points, (max(len(points), self._settings.slices), points.shape[1]))
        self._start_from(encode(points, self._settings.bits))

    def _start_from(self, spins: Array) -> None:
        self._path = Slices(spins, self._generator)
        self._costs = np.zeros(0)
        self._scale = CostScale()
        self._staleness = 0.0
        self._proposed: set[bytes] = set()
        self._move: Move | None = None

    def ask(self, progress: float) -> Array:
        settings, path = self._settings, self._path
        field = geometric(settings.first_field, settings.last_field, progress)
        self._field = field * settings.temperature
        if not len(self._costs):
            return decode(path.spins, settings.bits)
        self._batches += 1
        if self._batches % (settings.global_every + 1) == 0:
            self._move = path.global_move(self._flips(1))
        else:
            self._local_batches += 1
            self._move = path.local_move(self._local_batches % 2, self._flips(settings.slices // 2))
        known = len(self._proposed)
        self._proposed.update(row.tobytes() for row in self._move.spins > 0)
        repeats = len(self._move.spins) - (len(self._proposed) - known)
        self._staleness = 0.9 * self._staleness + repeats / len(self._move.spins)
        return decode(self._move.spins, settings.bits)

    def _flips(self, count: int) -> Array:
        """One spin each, and more when recent batches have repeated earlier points."""
        spins = self._path.spins.shape[1]
        one = np.arange(spins) == self._generator.integers(spins, size=(count, 1))
        more = self._generator.random((count, spins)) < min(0.5, self._staleness / (4 * spins))
        return np.asarray(one | more)

    def tell(self, costs: Array) -> Sequence[Notes]:
        state: Notes = {"temperature": self._settings.temperature, "field": self._field}
        if self._move is None:
            best = np.argsort(costs, kind="stable")[: self._settings.slices]
            self._path.spins, self._costs = self._path.spins[best], costs[best]
            return [state for _ in costs]
        slices = self._move.slices
        changes = self._scale.changes(self._costs[slices], costs)
        accepted = self._path.judge(self._move, changes, self._field, self._settings.temperature)
        self._costs[slices[accepted]] = costs[accepted]
        return [
            state | {"delta_e": change, "accepted": taken}
            for change, taken in zip(changes.tolist(), accepted.tolist(), strict=True)
        ]
