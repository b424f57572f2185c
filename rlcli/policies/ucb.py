"""Upper confidence bounds (Auer, Cesa-Bianchi and Fischer 2002)."""

import math
from dataclasses import dataclass
from typing import Annotated

from rlcli.kernels import rule
from rlcli.policies.greedy import choose_greedy
from rlcli.policies.policy import Choose, Policy
from rlcli.policies.schedules import Schedule, make_schedule
from rlcli.schema import Key


@rule
def confidence_bonus(chosen: float, visits: float, c: float) -> float:
    """Equation 2.10 of Sutton and Barto, where t counts the visits to a state, with this one."""
    return c * math.sqrt(math.log(visits + 1) / chosen) if chosen > 0 else math.inf


@dataclass(frozen=True)
class Ucb(Policy):
    """The action of highest Q + c √(ln t / N), with counts for each state. For tables only."""

    c: Annotated[float, Key("weight of the bonus for an action seldom taken", least=0)]

    @property
    def choose(self) -> Choose:
        return choose_greedy

    def exploration(self) -> Schedule:
        return make_schedule("constant", self.c, self.c, 1)
