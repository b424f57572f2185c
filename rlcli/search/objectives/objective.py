"""The interface that every objective has."""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from rlcli.core.mapping import lead_of
from rlcli.runner.entries import Outcome, Wanted
from rlcli.runner.experiment import Experiment
from rlcli.runner.intervals import Bounds
from rlcli.runner.summary import limits_of
from rlcli.runner.yardstick import Yardstick
from rlcli.schema import Settings


class Baseline(NamedTuple):
    """What is the same for every trial of a sweep."""

    yardstick: Yardstick
    limit: int
    """The untuned configuration's."""
    longest: int
    """The greatest limit of any trial."""


@dataclass(frozen=True)
class Objective(Settings, ABC):
    """An objective's settings. Most need only say what one seed costs."""

    needs: ClassVar[Wanted] = Wanted.SCORE
    """What its outcomes must hold."""

    def check(self, experiment: Experiment, baseline: Baseline) -> None:
        """Raise `InputError` if it cannot judge this configuration."""

    @abstractmethod
    def measure_seed(self, experiment: Experiment, outcome: Outcome, baseline: Baseline) -> Any:
        """What `cost` needs to know of one seed, which has not failed."""

    def cost(self, experiment: Experiment, measures: Sequence[Any], baseline: Baseline) -> float:
        return statistics.fmean(measures)

    def normalised_cost(
        self, experiment: Experiment, measures: Sequence[Any], baseline: Baseline
    ) -> float:
        """The cost in units that all tasks share. A sweep over several minimises its mean."""
        return self.cost(experiment, measures, baseline)


def score_of(mean: float, experiment: Experiment, baseline: Baseline) -> float:
    """A mean return as a normalised score."""
    game, (optimal, random, _) = experiment.test_game, baseline.yardstick
    threshold, limits = getattr(game, "reward_threshold", None), limits_of(game, lead_of(game))
    return normalised_score(mean, random, optimal, threshold, limits)


def normalised_score(
    mean: float,
    random: float,
    optimal: float | None,
    threshold: float | None,
    limits: Bounds | None,
) -> float:
    """0 for random play, and 1 for the first that is known of the optimum, the registered
    `reward_threshold` and the most that an episode can return. With none of them, it is the gain
    on random play, in units of that play's return and logarithmic once it is large."""
    for top in (optimal, threshold, limits and limits[1]):
        if top is not None and top - random > 1e-9:
            return (mean - random) / (top - random)
    return math.asinh((mean - random) / (abs(random) or 1.0))
