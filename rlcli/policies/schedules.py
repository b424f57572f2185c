"""How ε, the temperature and the learning rate change during training."""

import math
from typing import NamedTuple

import numpy as np

from rlcli.kernels import Record, rule

CONSTANT, LINEAR, EXPONENTIAL, LOGARITHMIC = range(4)
SHAPES = {
    "constant": CONSTANT,
    "linear": LINEAR,
    "exponential": EXPONENTIAL,
    "logarithmic": LOGARITHMIC,
}


class Schedule(NamedTuple):
    form: int
    by_episode: bool
    start: float
    end: float
    duration: int
    slope: float
    """The change for each tick of the value, or of its logarithm."""

    @property
    def description(self) -> str:
        if self.form == CONSTANT:
            return f"constant at {self.end:g}"
        unit = "episodes" if self.by_episode else "steps"
        if self.form == LOGARITHMIC:
            return f"logarithmic in {unit}, down to {self.end:g}"
        ends = f"from {self.start:g} to {self.end:g}"
        return f"{list(SHAPES)[self.form]} {ends} over {self.duration:,} {unit}"


SCHEDULE = np.dtype(list(Schedule.__annotations__.items()), align=True)
"""A `Schedule` as a record."""


def make_schedule(
    shape: str, start: float, end: float, duration: int, *, by_episode: bool = False
) -> Schedule:
    change = math.log(end) - math.log(start) if shape == "exponential" else end - start
    return Schedule(SHAPES[shape], by_episode, start, end, duration, change / duration)


@rule
def scheduled(schedule: Record, steps: int, episodes: int) -> float:
    """The value after so many steps and episodes."""
    ticks = episodes if schedule.by_episode else steps
    if schedule.form == LINEAR:  # first, because it is the usual one
        on_line: float = schedule.start + schedule.slope * ticks
        return on_line if ticks < schedule.duration else schedule.end
    value: float = schedule.end
    if schedule.form == LOGARITHMIC:
        value = max(value, 1 / math.log(0.001 * ticks + 1.1))
    elif schedule.form == EXPONENTIAL and ticks < schedule.duration:
        value = schedule.start * math.exp(schedule.slope * ticks)
    return value
