"""The mountain car (Moore 1990), by the rules of example 10.1 of Sutton and Barto."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Dynamics, Game
from rlcli.envs.limits import Limits, episode_limits
from rlcli.envs.outside.encoding import Bins, Encoder, digit_of
from rlcli.kernels import Array, Record, redraw, rule
from rlcli.schema import Key

LEFT_END, GOAL, TOP_SPEED = -1.2, 0.5, 0.07
LOW, HIGH = (LEFT_END, -TOP_SPEED), (GOAL, TOP_SPEED)
SPACE = spaces.Box(np.array(LOW, np.float32), np.array(HIGH, np.float32))
_COLUMNS, _ROWS = 35, 10


@rule
def reset(scales: Array, state: Record, draw: float) -> None:
    state.position, state.velocity = -0.6 + 0.2 * draw, 0.0


@rule
def scatter(scales: Array, state: Record, draw: float) -> None:
    state.position = LEFT_END + (GOAL - LEFT_END) * draw
    state.velocity = TOP_SPEED * (2 * redraw(draw, 0) - 1)


@rule
def step(scales: Array, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    velocity = state.velocity + 0.001 * (actions[0] - 1) - 0.0025 * math.cos(3 * state.position)
    state.velocity = min(max(velocity, -TOP_SPEED), TOP_SPEED)
    state.position = min(state.position + state.velocity, GOAL)
    if state.position <= LEFT_END:
        state.position, state.velocity = LEFT_END, 0.0
    rewards[0] = -1.0
    return bool(state.position >= GOAL)


@rule
def _digits(scales: Array, state: Record) -> tuple[float, float]:
    """From single precision, as the observation is."""
    position, velocity = np.float32(state.position), np.float32(state.velocity)
    return digit_of(float(position), scales[0]), digit_of(float(velocity), scales[1])


@rule
def observe(scales: Array, state: Record, player: int, out: Array) -> None:
    out[0], out[1] = _digits(scales, state) if len(scales) else (state.position, state.velocity)


@rule
def row(scales: Array, state: Record, player: int) -> int:
    position, velocity = _digits(scales, state)
    return int(position * scales[1].count + velocity)


@dataclass(frozen=True)
class MountainCar(Game):
    """Rock a weak car out of a valley."""

    bins: Annotated[
        tuple[int, ...] | None, Key("equal bins for position and velocity", least=1, most=10**6)
    ]
    max_steps: Annotated[int, Key("cap on one episode", least=1, most=10**9)]

    action_names = ("reverse", "coast", "forward")
    state_type = np.dtype([("position", np.float64), ("velocity", np.float64)])
    for_tables = "Add env.bins=8 to cut continuous values into bins, or use agent=dqn."

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(SPACE, Bins(self.bins, LOW, HIGH) if self.bins else None)

    @property
    def rules(self) -> Array:
        return self._encoder.scales

    @property
    def dynamics(self) -> Dynamics:
        return Dynamics(reset, scatter, step, observe, row)

    @property
    def observation_space(self) -> spaces.Discrete | spaces.Box:
        return self._encoder.space

    @cached_property
    def digits(self) -> tuple[int, ...] | None:
        return tuple(map(int, self.rules["count"])) or None

    @property
    def binned(self) -> tuple[bool, ...]:
        return (True, True) if self.bins else ()

    @property
    def return_limits(self) -> list[Limits]:
        return [episode_limits([-1.0], [(-1.0, 1)], self.max_steps)]

    def encode(self, observation: Any, player: int = 0) -> Any:
        return self._encoder.encode(observation)

    def statistics(self, last_states: Array) -> dict[str, float]:
        return {"goal_rate": float(np.mean(last_states["position"] >= GOAL))}

    def admits(self, states: Array) -> bool:
        return bool(np.isfinite(states["position"] + states["velocity"]).all())

    def picture(self, state: Record) -> list[str]:
        places = np.linspace(LEFT_END, GOAL, _COLUMNS)
        road = np.round((1 - np.sin(3 * places)) / 2 * (_ROWS - 2)).astype(int)
        cells = np.where(np.arange(_ROWS)[:, None] > road, "#", ".")
        car = np.abs(places - state.position).argmin()
        cells[road[-1], -1], cells[road[car], car] = "G", "A"
        return list(map("".join, cells))
