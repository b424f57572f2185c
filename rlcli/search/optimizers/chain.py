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
from rlcli.search.optimizers.cost_scale import CostScale
from rlcli.search.optimizers.optimizer import Cube, Notes, Optimizer, Search


@dataclass(frozen=True)
class ChainSettings(Optimizer):
    batch: Annotated[int, Key("proposals in a cycle, trained together", least=1, most=10_000)]
    scouts: Annotated[int, Key("random points, the best of which is the start", 1, most=10_000)]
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


def geometric(first: float, last: float, progress: float) -> float:
    return float(first * (last / first) ** progress)


class Chain(Search):
    """A subclass says how proposals are drawn around `current`."""

    def __init__(self, settings: ChainSettings, cube: Cube, generator: np.random.Generator) -> None:
        self._chain_settings, self.generator = settings, generator
        self._proposed = generator.random((settings.scouts, cube.dimensions))
        self.current, self._cost = self._proposed[0], math.inf
        self._scale = CostScale()
        self._has_started = False

    @abstractmethod
    def propose(self, count: int, progress: float) -> Array: ...

    def learn(self, points: Array, costs: Array) -> None:
        """Is shown every batch."""

    def ask(self, progress: float) -> Array:
        settings = self._chain_settings
        self._temperature = settings.temperature(progress)
        if self._has_started and math.isfinite(self._cost):
            self._proposed = self.propose(settings.batch, progress)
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
