"""The Boltzmann (softmax) policy."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from rlcli.kernels import Array, rule
from rlcli.policies.greedy import choose_greedy, highest
from rlcli.policies.policy import Choose, Policy, exploration_schedule
from rlcli.policies.schedules import Schedule
from rlcli.schema import Key


@rule
def choose_boltzmann(q: Array, temperature: float, draw: float) -> int:
    if temperature <= 0:
        return choose_greedy(q, 0.0, draw)
    # Measured from the best value, no weight can overflow. Each action in turn replaces the choice
    # with the chance weight / total so far, which needs each exponential once and no buffer; the
    # draw is stretched back over [0, 1) after each decision.
    best = highest(q)
    total, choice = 0.0, 0
    for action in range(len(q)):
        weight = math.exp((q[action] - best) / temperature)
        if weight > 0:
            earlier, total = total, total + weight
            point = draw * total
            if point < weight or earlier == 0:
                choice, draw = action, point / weight
            else:
                draw = (point - weight) / earlier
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
