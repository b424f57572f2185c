"""The objective that judges play while it learns."""

from dataclasses import dataclass

from rlcli.errors import RunError
from rlcli.runner.entries import Outcome
from rlcli.runner.experiment import Experiment
from rlcli.search.objectives.objective import Baseline, Objective


@dataclass(frozen=True)
class TrainReturn(Objective):
    """Minus the mean return of all the training episodes, exploration included."""

    def measure_seed(self, experiment: Experiment, outcome: Outcome, baseline: Baseline) -> float:
        if outcome.train_return is None:
            raise RunError("no episode of training ended within the limit")
        return -outcome.train_return
