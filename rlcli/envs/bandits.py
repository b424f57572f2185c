"""Sutton and Barto's games with noisy rewards: the k-armed bandit (section 2.3), and the example of
maximisation bias (6.7)."""

import math
import random
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import Annotated, Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Dynamics, Game, Model, reward_key, within
from rlcli.kernels import Array, Record, redraw, rule
from rlcli.schema import Key

STATE = np.dtype([("row", np.int64), ("event", np.bool_)], align=True)
LEFT, RIGHT = range(2)
A, B = range(2)


class Arms(NamedTuple):
    means: Array
    best: float
    noise: float


@rule
def pull(arms: Arms, action: int, draw: float) -> float:
    """A normal reward, by Box and Muller. A draw of 0 gives the mean, for the solver."""
    radius = math.sqrt(-2 * math.log(1 - redraw(draw, 0)))
    return float(arms.means[action] + arms.noise * radius * math.sin(2 * math.pi * draw))


@rule
def reset(arms: Arms, state: Record, draw: float) -> None:
    state.row, state.event = A, False


@rule
def bandit_step(arms: Arms, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    rewards[0], state.event = pull(arms, actions[0], draw), arms.means[actions[0]] == arms.best
    return True


@rule
def bias_step(arms: Arms, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    if state.row == B:
        rewards[0] = pull(arms, actions[0], draw)
        return True
    rewards[0], state.event = 0.0, actions[0] == LEFT
    state.row = B if state.event else A
    return not state.event


@rule
def bias_mask(arms: Arms, state: Record, player: int, out: Array) -> None:
    for action in range(len(out)):
        out[action] = state.row == B or action <= RIGHT


@rule
def number(arms: Arms, state: Record) -> int:
    return int(state.row)


@rule
def row(arms: Arms, state: Record, player: int) -> int:
    return number(arms, state)


@rule
def observe(arms: Arms, state: Record, player: int, out: Array) -> None:
    out[0] = state.row


@rule
def event(arms: Arms, state: Record) -> bool:
    return bool(state.event)


@dataclass(frozen=True)
class _Armed(Game):
    arms: Annotated[int, Key("actions with a noisy reward", least=2, most=1000)]
    noise: Annotated[float, Key("standard deviation of such a reward", least=0, most=1e12)]

    state_type = STATE

    @property
    def actions(self) -> int:
        return self.arms

    @property
    def action_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(map(str, range(self.arms)))

    @property
    def table_rows(self) -> int:
        return self.horizon

    @cached_property
    def observation_space(self) -> spaces.Discrete:
        return spaces.Discrete(self.table_rows)

    @property
    def observation_shape(self) -> str:
        return f"{self.observation_space} with {self.arms} arms"

    def statistics(self, last_states: Array) -> dict[str, float]:
        return {f"{self.event}_rate": np.count_nonzero(last_states["event"]) / len(last_states)}

    def admits(self, states: Array) -> bool:
        return within(states["row"], 0, self.table_rows)

    def picture(self, state: Record) -> list[str]:
        return ["".join("A" if row == state.row else "." for row in range(self.table_rows))]

    def model(self, *, every_start: bool) -> Model:
        return Model(
            number, self.table_rows, self.new_states(1), np.ones(1), np.zeros(1), np.ones(1)
        )


@dataclass(frozen=True)
class Bandit(_Armed):
    """Pull one of k arms, whose mean rewards are drawn from a standard normal distribution."""

    problem: Annotated[
        int | None, Key("which means are drawn; null gives each seed its own", least=0)
    ]

    horizon, event = 1, "optimal_action"

    def for_seed(self, seed: int) -> Any:
        return _with_problem(self, seed) if self.problem is None else self

    @cached_property
    def rules(self) -> Arms:
        if self.problem is None:
            means = _expected_order(self.arms)
        else:  # only `random()` is promised to give the same numbers in every version of Python
            draw, quantile = random.Random(self.problem).random, NormalDist().inv_cdf
            means = np.array([quantile(draw()) for _ in range(self.arms)])
        return Arms(means, float(means.max()), self.noise)

    @property
    def dynamics(self) -> Dynamics:
        return Dynamics(reset, reset, bandit_step, observe, row, event=event)


@lru_cache(maxsize=64)
def _with_problem(game: Bandit, problem: int) -> Bandit:
    return replace(game, problem=problem)


def _expected_order(count: int) -> Array:
    """The mean over all problems of the worst arm, the next and so on. Solved in their place, these
    give the mean optimum."""
    points, ranks = np.linspace(-8, 8, 1601), np.arange(count)[:, None]
    below = np.log([math.erfc(-point / math.sqrt(2)) for point in points])
    density = ranks * below + ranks[::-1] * below[::-1] - points**2 / 2
    weights = np.exp(density - density.max(1, keepdims=True))
    return np.asarray(weights @ points / weights.sum(1))


@dataclass(frozen=True)
class MaximisationBias(_Armed):
    """Go right for nothing, or left to arms that all lose a little, under much noise."""

    mean: Annotated[float, reward_key("mean reward of each arm on the left")]

    horizon, event = 2, "left"

    @cached_property
    def rules(self) -> Arms:
        return Arms(np.full(self.arms, self.mean), self.mean, self.noise)

    @property
    def dynamics(self) -> Dynamics:
        return Dynamics(reset, reset, bias_step, observe, row, mask=bias_mask, event=event)
