"""The keys of every annealer: each can anneal on real runs, or on a model of them."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from rlcli.schema import Key
from rlcli.search.optimizers.annealer import Annealer
from rlcli.search.optimizers.optimizer import Cube, Optimizer, Search


@dataclass(frozen=True)
class AnnealerSettings(Optimizer):
    model: Annotated[bool, Key("anneal on a model of the cost; false for a run at every move")]
    cycles: Annotated[int, Key("cycles on the model for each batch", least=1, most=10_000)]
    batch: Annotated[int, Key("proposals trained together", least=1, most=10_000)]
    scouts: Annotated[int, Key("random points that are trained first", least=1, most=10_000)]

    @abstractmethod
    def annealer(self, cube: Cube, generator: np.random.Generator) -> Annealer: ...

    def start(self, cube: Cube, generator: np.random.Generator) -> Search:
        annealer = self.annealer(cube, generator)
        if not self.model:
            return annealer
        from rlcli.search.optimizers.guided import Guided, Rounds  # slow to import

        return Guided(annealer, Rounds(self.scouts, self.batch, self.cycles), cube, generator)
