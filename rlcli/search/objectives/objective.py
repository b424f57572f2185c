"""The interface that every objective has."""

import statistics
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from rlcli.runner.entries import Outcome, Wanted
from rlcli.runner.experiment import Experiment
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
