"""What a policy gives to the learners."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.policies.schedules import Schedule, make_schedule
from rlcli.schema import Settings


class Holding(NamedTuple):
    """A choice that explores by taking one uniformly random action for several steps."""

    duration: Callable[[float, float], int]
    """A rule (exploration level, uniform draw): for how many, or 0 to go by `otherwise`."""
    otherwise: Callable[[Array, float, float], int]


Choose = Callable[[Array, float, float], int] | Holding
"""A rule (Q-values, exploration level, uniform draw) that gives an action, even for NaN values."""


@dataclass(frozen=True)
class Policy(Settings, ABC):
    """A policy's settings."""

    @property
    @abstractmethod
    def choose(self) -> Choose: ...

    @abstractmethod
    def exploration(self) -> Schedule:
        """The level that `choose` is given as training goes on."""

    def __post_init__(self) -> None:
        self.exploration()


def exploration_schedule(
    shape: str, start: float, end: float, duration: int, unit: str
) -> Schedule:
    """The schedule for a policy's keys."""
    if shape == "exponential" and min(start, end) == 0:
        raise InputError(
            "policy.schedule=exponential cannot start or end at 0. "
            "Use a small positive value, or policy.schedule=linear."
        )
    return make_schedule(shape, start, end, duration, by_episode=unit == "episode")
