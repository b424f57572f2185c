"""The greedy policy."""

from dataclasses import dataclass

from rlcli.kernels import Array, rule
from rlcli.policies.policy import Choose, Policy
from rlcli.policies.schedules import Schedule, make_schedule


@rule
def highest(q: Array) -> float:
    best: float = q[0]
    for action in range(1, len(q)):
        best = q[action] if q[action] > best else best
    return best


@rule
def choose_greedy(q: Array, level: float, draw: float) -> int:
    best, choice = q[0], 0
    for action in range(1, len(q)):
        if q[action] > best:
            best, choice = q[action], action
    ties = 0
    for action in range(len(q)):
        ties += q[action] == best
    if ties > 1:
        skip = int(draw * ties)
        for action in range(len(q)):
            if q[action] == best and skip >= 0:
                choice = action
                skip -= 1
    return choice


@dataclass(frozen=True)
class Greedy(Policy):
    """Always an action of highest Q, with ties broken at random."""

    @property
    def choose(self) -> Choose:
        return choose_greedy

    def exploration(self) -> Schedule:
        return make_schedule("constant", 0.0, 0.0, 1)
