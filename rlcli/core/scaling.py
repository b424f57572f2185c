"""Scales for inputs and rewards, from the data so far, so that a task's units do not matter."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rlcli.backends.architecture import Inputs
from rlcli.kernels import Array, Record, records, routine, rule

WIDEST = 10.0
"""A part that seldom varies is scaled by its range, so that no value seen is further out."""
SLACK = 1.05
"""The unit of reward follows its measure only when they differ by this factor."""

_MOMENTS = np.dtype([(name, np.float64) for name in ("centre", "squares", "low", "high")])
_TOTALS = np.dtype(
    [(name, np.float64) for name in ("observations", "returns", "return_squares", "reward_unit")]
)
"""`reward_unit` is 0 until a reward has been met."""


class Scaling(NamedTuple):
    """An input is (part of an observation − offset) × scale."""

    offsets: Array
    scales: Array
    moments: Array
    """For each part of a vector or each channel of an image; empty if they are not followed."""
    contrast: Array
    """For each channel; empty for a vector."""
    mean_image: Array
    """Empty unless it is the offset."""
    returns: Array
    """Discounted, indexed [environment, player]; empty if they are not followed."""
    totals: Array


def new_scaling(inputs: Inputs, follows_rewards: bool, envs: int, players: int) -> Scaling:
    offsets, scales = inputs.fixed_scaling()
    shape = inputs.space.shape or (1,)
    moments = records(shape[-1] * inputs.is_normalised, _MOMENTS)
    moments["low"], moments["high"] = np.inf, -np.inf
    contrast = np.resize(inputs.contrast, shape[-1] * (len(shape) == 3)).astype(float)
    returns = np.zeros((envs * follows_rewards, players))
    mean_image = np.zeros(inputs.frame_size * (inputs.is_normalised and inputs.subtracts_mean))
    return Scaling(offsets, scales, moments, contrast, mean_image, returns, records(1, _TOTALS))


def scaling_state(scaling: Scaling) -> dict[str, Array]:
    """What it has measured, in its own memory."""
    state = {f"scaling/{n}": getattr(scaling, n) for n in ("moments", "mean_image", "returns")}
    state = {name: part for name, part in state.items() if part.size}
    state |= {"scaling/totals": scaling.totals} if state else {}
    return {name: part.view(np.uint8) for name, part in state.items()}


def restore_scaling(scaling: Scaling, saved: Mapping[str, Array]) -> None:
    for name, part in scaling_state(scaling).items():
        part[...] = saved[name]


@routine
def note_observation(scaling: Scaling, seen: Array) -> None:
    moments, totals = scaling.moments, scaling.totals[0]
    totals.observations += 1
    share = 1 / totals.observations
    for group in range(len(moments)):
        own = moments[group]
        low, high = own.low, own.high
        for part in range(group, len(seen), len(moments)):
            value = float(seen[np.uint64(part)])
            low, high = value if value < low else low, value if value > high else high
        own.low, own.high = low, high
        change = float(seen[group]) - own.centre  # Welford's method
        own.centre += change * share
        own.squares += change * change * (1 - share)
    for part in range(len(scaling.mean_image)):
        scaling.mean_image[part] += (float(seen[part]) - scaling.mean_image[part]) * share


@rule
def note_reward(scaling: Scaling, env: int, player: int, reward: float, kept: float) -> None:
    """`kept` is γ, or 0 at an episode's first step."""
    totals = scaling.totals[0]
    value = scaling.returns[env, player] = kept * scaling.returns[env, player] + reward
    totals.returns += 1
    totals.return_squares += value * value


@routine
def rescale(scaling: Scaling) -> None:
    """Standardise a vector. Give each channel of an image a range of 1."""
    moments, totals = scaling.moments, scaling.totals[0]
    for group in range(len(moments)):
        offset, scale = _offset_and_scale(scaling, moments[group], group)
        if offset != scaling.offsets[group] or scale != scaling.scales[group]:
            for part in range(group, len(scaling.scales), len(moments)):
                scaling.offsets[part], scaling.scales[part] = offset, scale
    for part in range(len(scaling.mean_image)):
        scaling.offsets[part] = scaling.mean_image[part]
    measured = math.sqrt(totals.return_squares / max(1.0, totals.returns))
    if not totals.reward_unit / SLACK <= measured <= totals.reward_unit * SLACK:
        totals.reward_unit = measured


@rule
def _offset_and_scale(scaling: Scaling, own: Record, group: int) -> tuple[float, float]:
    reach = own.high - own.low
    if len(scaling.contrast):
        return own.low, scaling.contrast[group] / reach if reach > 0 else 0.0
    spread = max(math.sqrt(own.squares / scaling.totals[0].observations), reach / WIDEST)
    return own.centre, 1 / spread if reach > 0 else 0.0
