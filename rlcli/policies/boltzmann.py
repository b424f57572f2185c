"""The Boltzmann (softmax) policy."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from rlcli.kernels import Array, rule
from rlcli.policies.greedy import choose_greedy, highest
from rlcli.policies.policy import Choose, Policy, exploration_schedule
from rlcli.policies.schedules import Schedule
from rlcli.schema import Key

NEGLIGIBLE = -40.0
"""An action this many temperatures below the best has less chance than any draw can resolve."""


@rule
def _weight(exponent: float) -> float:
    return math.exp(exponent) if exponent > NEGLIGIBLE else 0.0


@rule
def choose_boltzmann(q: Array, temperature: float, draw: float) -> int:
    if temperature < 1e-300:
        return choose_greedy(q, 0.0, draw)
    # Measured from the best value, no weight can overflow.
    best, coldness, total = highest(q), 1 / temperature, 0.0
    for action in range(len(q)):
        total += _weight((q[action] - best) * coldness)
    # Counting has no branch to mispredict, and the compiler reuses the weights from above.
    point, reached, choice = draw * total, 0.0, 0
    for action in range(len(q) - 1):
        reached += _weight((q[action] - best) * coldness)
        choice += reached <= point
    return choice


@dataclass(frozen=True)
class Boltzmann(Policy):
    """Each action with probability proportional to exp(Q / temperature)."""

    temperature: Annotated[float, Key("temperature where the schedule ends", least=0)]
    start: Annotated[float, Key("temperature where the schedule starts", least=0)]
    schedule: Annotated[
        Literal["constant", "linear", "exponential", "logarithmic"],
        Key("constant, linear, exponential, or logarithmic: 1 / ln(0.001 t + 1.1)"),
    ]
    unit: Annotated[Literal["step", "episode"], Key("what the schedule counts: step or episode")]
    duration: Annotated[int, Key("steps or episodes until the schedule ends", least=1)]

    @property
    def choose(self) -> Choose:
        return choose_boltzmann

    def exploration(self) -> Schedule:
        return exploration_schedule(
            self.schedule, self.start, self.temperature, self.duration, self.unit
        )
