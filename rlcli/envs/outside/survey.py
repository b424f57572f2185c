"""What one look at an environment tells: its spaces, and what a little random play shows."""

import math
import numbers
import statistics
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.envs.outside.actions import Actions
from rlcli.envs.outside.habits import Moment

FEWEST_STEPS, MOST_STEPS = 40, 300
"""Between these, it plays until an episode has ended."""
MOST_FIGURES = 16
SLOW_STEP = 0.002
"""In seconds. A message to a process and back takes about a fortieth of this."""


class Sample(NamedTuple):
    is_masked: bool = False
    figures: tuple[str, ...] = ()
    """The keys of `info` that hold a number."""
    is_slow: bool = False
    is_rivalry: bool = False
    """Whether one player's gain is the others' loss, as far as is seen."""


class Survey(NamedTuple):
    """The lists have an entry for each player."""

    names: list[str]
    observation_spaces: list[spaces.Space[Any]]
    actions: list[Actions]
    time_limit: int | None
    own_limit: int | None
    """A limit inside the environment, which `max_steps` cannot raise."""
    is_atari: bool
    is_standard: bool
    """Whether it is all Gymnasium's own code, or an Atari game."""
    is_library: bool
    """Whether it is one of Gymnasium's or PettingZoo's, wrapped or not."""
    metadata: dict[str, Any]
    sample: Sample
    reward_threshold: float | None = None
    takes_turns: bool = False
    state_masks: Any = None
    """Indexed [state, action], where the environment lists its masks, as Taxi does."""


def sample_of(moments: Iterator[Moment], most: int = MOST_STEPS) -> Sample:
    is_masked, figures, seconds = False, dict[str, None](), list[float]()
    endings: list[list[float]] = []
    total: Any = 0.0
    # What goes wrong here will be reported by the run, with its step.
    with suppress(Exception, SystemExit):
        last = time.perf_counter()
        for step, moment in enumerate(islice(moments, most)):
            seconds.append(time.perf_counter() - last)
            is_masked |= moment.mask is not None
            for key, value in (moment.info or {}).items():
                figures |= {key: None} if isinstance(key, str) and figure(value) is not None else {}
            total = total + np.array(moment.rewards, float)
            if moment.is_last:
                endings.append(np.atleast_1d(total).tolist())
                total = 0.0
            if endings and step >= FEWEST_STEPS:
                break
            last = time.perf_counter()
    is_slow = len(seconds) > 1 and statistics.median(seconds) > SLOW_STEP
    return Sample(is_masked, tuple(figures)[:MOST_FIGURES], is_slow, _are_opposed(endings))


def figure(value: Any) -> float | None:
    """A value of `info`, if it is a finite number."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    is_number = isinstance(value, numbers.Real | np.bool_) and math.isfinite(value)
    return float(value) if is_number else None


def _are_opposed(endings: list[list[float]]) -> bool:
    """Whether the players' returns always have one sum, and not because they are all paid alike."""
    sums = {round(sum(returns), 9) for returns in endings if any(returns)}
    is_shared = all(len(set(returns)) == 1 for returns in endings)
    return len(sums) <= 1 and not (sums and is_shared)
