"""What an environment must return, for Gymnasium and PettingZoo alike.

Forms are checked here. Values are checked at every step by the compiled rules, which is cheaper.
"""

import math
import reprlib
from typing import Any

import numpy as np
from gymnasium import spaces

from rlcli.kernels import Array

RESET = ("observation", "info")
STEP = ("observation", "reward", "terminated", "truncated", "info")


class Breach(ValueError):
    """What an environment returned is not what its interface or its spaces promise."""


class NotFinite(Breach):
    """It may be a rare accident, so only the seed that meets it fails."""


def returned(result: Any, parts: tuple[str, ...]) -> Any:
    """What `reset` or `step` gave, if it has these parts."""
    is_whole = isinstance(result, tuple | list) and len(result) == len(parts)
    # An observation of two parts must not pass for an observation and its info.
    if not is_whole or (parts is RESET and not isinstance(result[1], dict | None)):
        raise Breach(
            f"it must return ({', '.join(parts)}), and returned {reprlib.repr(result)}. "
            "The old Gym's interface is not supported"
        )
    return result


def reward_of(given: Any) -> float:
    if isinstance(given, float | int):
        return given
    reward = np.asarray(given)
    if reward.size != 1 or reward.dtype.kind not in "biufO" or reward.item() is None:
        raise Breach(f"the reward must be one number, and is {reprlib.repr(given)}")
    return float(reward.item())


def leaf_of(given: Any, space: spaces.Space[Any]) -> Array:
    """The part of an observation that is in one plain space, as an array of that space's shape."""
    part, shape = np.asarray(given), space.shape or ()
    if part.dtype.kind not in "biuf":
        raise Breach(f"the observation {reprlib.repr(given)} is not in {space}")
    if part.shape != shape:
        if part.squeeze().shape != tuple(length for length in shape if length != 1):
            raise Breach(f"the observation has shape {part.shape}, and its space has {shape}")
        part = part.reshape(shape)
    kind: Any = space.dtype
    if part.dtype != kind and kind.kind != "f":
        with np.errstate(invalid="ignore"):
            changed = part.astype(kind) != part
        if changed.any():
            raise stray(float(part[changed][0]), space)
    return part


def stray(value: float, space: spaces.Space[Any]) -> Breach:
    """For a number that the space does not have."""
    if not math.isfinite(value):
        return NotFinite(f"the observation holds {_named(value)}")
    if value != int(value):
        return Breach(f"the observation holds {value:.6g}, and {space} declares integers")
    return Breach(f"the observation holds {value:.0f}, which is not in {space}")


def stray_reward(value: float) -> Breach:
    return NotFinite(f"the reward is {_named(value)}")


def _named(value: float) -> str:
    return "NaN" if math.isnan(value) else "infinite"
