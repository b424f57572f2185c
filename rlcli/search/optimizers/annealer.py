"""What the three annealers' searches share."""

from abc import abstractmethod

from rlcli.kernels import Array
from rlcli.search.optimizers.optimizer import Search

MODEL_BATCH = 32
"""Proposals in a cycle on the model, which prices that many in about the time of one."""


class Annealer(Search):
    @abstractmethod
    def restart(self, points: Array) -> None:
        """Forget the costs, but not the schedule, and go on from the best of these points."""


def geometric(first: float, last: float, progress: float) -> float:
    return float(first * (last / first) ** progress)
