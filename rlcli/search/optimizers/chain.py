"""What the two thermal annealers share: one point that moves by Metropolis's rule."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.schema import Key
from rlcli.search.optimizers.annealer import MODEL_BATCH, Annealer, geometric
from rlcli.search.optimizers.annealer_settings import AnnealerSettings
from rlcli.search.optimizers.cost_scale import CostScale
from rlcli.search.optimizers.optimizer import Cube, Notes


@dataclass(frozen=True)
class ChainSettings(AnnealerSettings):
    init_prob: Annotated[
        float, Key("chance of accepting a rise of mean size at the start", above=0, most=0.999)
    ]
    final_prob: Annotated[float, Key("the same at the end", above=0, most=0.999)]

    def __post_init__(self) -> None:
        if self.final_prob > self.init_prob:
            raise InputError("optimizer.final_prob must not be above optimizer.init_prob.")

    def temperature(self, progress: float) -> float:
        first, last = (-1 / math.log(chance) for chance in (self.init_prob, self.final_prob))
        return geometric(first, last, progress)


class Chain(Annealer):
    """A subclass says how proposals are drawn around `current`."""

    def __init__(self, settings: ChainSettings, cube: Cube, generator: np.random.Generator) -> None:
        self._chain_settings, self.generator = settings, generator
        self._batch = MODEL_BATCH if settings.model else settings.batch
        self.restart(generator.random((settings.scouts, cube.dimensions)))

    def restart(self, points: Array) -> None:
        self._proposed, self.current, self._cost = points, points[0], math.inf
        self._scale = CostScale()
        self._has_started = False

    @abstractmethod
    def propose(self, count: int, progress: float) -> Array: ...

    def learn(self, points: Array, costs: Array) -> None:
        """Is shown every batch."""

    def ask(self, progress: float) -> Array:
        self._temperature = self._chain_settings.temperature(progress)
        if self._has_started and math.isfinite(self._cost):
            self._proposed = self.propose(self._batch, progress)
        elif self._has_started:
            self._proposed = self.generator.random(self._proposed.shape)
        return self._proposed

    def tell(self, costs: Array) -> Sequence[Notes]:
        self.learn(self._proposed, costs)
        notes: list[Notes] = [{"temperature": self._temperature} for _ in costs]
        self._has_started = True
        if math.isinf(self._cost):
            self.current, self._cost = self._proposed[costs.argmin()], costs.min()
            return notes
        # Every proposal was made from the same point, and is judged against that point. The chain
        # moves to the best one accepted, so a wider batch can only help it.
        changes = self._scale.changes(np.full(len(costs), self._cost), costs)
        accepted = changes <= self._temperature * self.generator.exponential(size=len(costs))
        if accepted.any():
            best = np.where(accepted, costs, np.inf).argmin()
            self.current, self._cost = self._proposed[best], costs[best]
        for note, change, taken in zip(notes, changes.tolist(), accepted.tolist(), strict=True):
            note |= {"delta_e": change, "accepted": taken}
        return notes
