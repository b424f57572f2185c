"""What a sweep minimises."""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from rlcli.runner.blocks import Outcome
from rlcli.runner.experiment import Experiment
from rlcli.runner.yardstick import Yardstick
from rlcli.schema import Key, Settings


class Baseline(NamedTuple):
    """What is the same for every trial of a sweep."""

    yardstick: Yardstick
    limit: int
    """The untuned configuration's."""


@dataclass(frozen=True)
class Objective(Settings, ABC):
    """An objective's settings."""

    @abstractmethod
    def cost(
        self, experiment: Experiment, outcomes: Sequence[Outcome], baseline: Baseline
    ) -> float:
        """One number for one configuration's seeds, none of which has failed."""


@dataclass(frozen=True)
class Regret(Objective):
    """The logarithm of the mean regret, floored at the noise, plus a price on `limit`."""

    price: Annotated[float, Key("cost of doubling limit; 0.05 equals 5% more regret", least=0)]
    resolution: Annotated[
        float, Key("least regret that counts, as a share of random play's", above=0, most=1)
    ]

    def cost(
        self, experiment: Experiment, outcomes: Sequence[Outcome], baseline: Baseline
    ) -> float:
        scores = [outcome.score for outcome in outcomes if outcome.score]
        optimal, random, _ = baseline.yardstick
        best = experiment.game.return_ceiling if optimal is None else optimal
        # The mean comes before the logarithm, so that good seeds cannot hide one that is lost.
        regret = best - statistics.fmean(score.mean for score in scores)
        noise = statistics.median(score.noise for score in scores)
        floor = max(noise, self.resolution * (abs(best - random) or 1.0))
        doublings = math.log2(experiment.run.limit / baseline.limit)
        return math.log(max(regret, floor)) + self.price * doublings
