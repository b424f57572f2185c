"""Temporally extended ε-greedy (Dabney, Ostrovski and Barreto 2021)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from rlcli.kernels import rule
from rlcli.policies.epsilon_greedy import EpsilonGreedy
from rlcli.policies.greedy import choose_greedy
from rlcli.policies.policy import Choose, Holding
from rlcli.schema import Key

_DURATIONS = np.arange(1, 1001)
_CHANCES = _DURATIONS**-2.0 / (_DURATIONS**-2.0).sum()
_MEAN_DURATION, _BOUNDS = float(_DURATIONS @ _CHANCES), _CHANCES.cumsum()[:-1]


@rule
def zeta_duration(epsilon: float, draw: float) -> int:
    """Runs of exploration start just so often that they take up a share ε of the steps."""
    chance = epsilon / (_MEAN_DURATION * (1 - epsilon) + epsilon)
    if draw >= chance:
        return 0
    steps = 1
    while steps <= len(_BOUNDS) and _BOUNDS[steps - 1] * chance <= draw:
        steps += 1
    return steps


@dataclass(frozen=True)
class EzGreedy(EpsilonGreedy):
    """ε-greedy that holds each random action for n steps, with a chance proportional to 1 / n²."""

    repeats: Annotated[bool, Key("false makes it plain ε-greedy, as a turn-based game needs")]

    @property
    def choose(self) -> Choose:
        return Holding(zeta_duration, choose_greedy) if self.repeats else super().choose
