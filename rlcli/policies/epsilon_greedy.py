"""The ε-greedy policy."""

from dataclasses import dataclass
from typing import Annotated, Literal

from rlcli.kernels import Array, rule
from rlcli.policies.greedy import choose_greedy
from rlcli.policies.policy import Choose, Policy, exploration_schedule
from rlcli.policies.schedules import Schedule
from rlcli.schema import Key


@rule
def choose_epsilon_greedy(q: Array, epsilon: float, draw: float) -> int:
    # On either side of ε the draw is still uniform, so one number makes both choices.
    if draw < epsilon:
        return min(int(draw / epsilon * len(q)), len(q) - 1)
    return choose_greedy(q, 0.0, (draw - epsilon) / (1 - epsilon))


@dataclass(frozen=True)
class EpsilonGreedy(Policy):
    """A uniformly random action with probability ε, else a greedy one."""

    epsilon: Annotated[float, Key("ε where the schedule ends", least=0, most=1)]
    start: Annotated[float, Key("ε where the schedule starts", least=0, most=1)]
    schedule: Annotated[
        Literal["constant", "linear", "exponential"], Key("constant, linear or exponential")
    ]
    unit: Annotated[Literal["step", "episode"], Key("what the schedule counts: step or episode")]
    duration: Annotated[int, Key("steps or episodes until the schedule ends", least=1)]

    @property
    def choose(self) -> Choose:
        return choose_epsilon_greedy

    def exploration(self) -> Schedule:
        return exploration_schedule(
            self.schedule, self.start, self.epsilon, self.duration, self.unit
        )
