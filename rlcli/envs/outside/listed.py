"""An environment that lists its transitions in `P`, as FrozenLake does, as compiled rules."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Dynamics, Model
from rlcli.kernels import Array, Record, records, rule


class Table(NamedTuple):
    """The first four are indexed [state, action, way]."""

    bounds: Array
    """A step goes the first way whose bound is above the draw."""
    successors: Array
    rewards: Array
    ends: Array
    start_bounds: Array
    starts: Array
    masks: Array = np.zeros((0, 0), bool)
    """Indexed [state, action], with no actions if it has no masks."""


@rule
def _first_above(bounds: Array, draw: float) -> int:
    low, high = 0, len(bounds) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if bounds[middle] > draw else (middle + 1, high)
    return low


@rule
def reset(table: Table, state: Record, draw: float) -> None:
    state.number = table.starts[_first_above(table.start_bounds, draw)]


@rule
def scatter(table: Table, state: Record, draw: float) -> None:
    state.number = int(draw * len(table.bounds))


@rule
def step(table: Table, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    way = state.number, actions[0], _first_above(table.bounds[state.number, actions[0]], draw)
    state.number, rewards[0] = table.successors[way], table.rewards[way]
    return bool(table.ends[way])


@rule
def number(table: Table, state: Record) -> int:
    return int(state.number)


@rule
def row(table: Table, state: Record, player: int) -> int:
    return number(table, state)


@rule
def observe(table: Table, state: Record, player: int, out: Array) -> None:
    out[0] = state.number


@rule
def mask(table: Table, state: Record, player: int, out: Array) -> None:
    for action in range(len(out)):
        out[action] = table.masks[state.number, action]


LISTED = Dynamics(reset, scatter, step, observe, row)


def dynamics_of(table: Table) -> Dynamics:
    return LISTED._replace(mask=mask) if table.masks.size else LISTED


def new_states(shape: int | tuple[int, ...]) -> Array:
    return records(shape, np.dtype([("number", np.int64)]))


def model(table: Table) -> Model:
    starts = new_states(len(table.starts))
    starts["number"] = table.starts
    edges = np.unique(np.append(table.bounds, 0))
    draws, chances = (edges[:-1] + edges[1:]) / 2, np.diff(edges)
    start_chances = np.diff(table.start_bounds, prepend=0)
    return Model(number, len(table.bounds), starts, start_chances, draws, chances)


def masks_of(env: Any) -> Array:
    """From a method like Taxi's."""
    return np.array([env.action_mask(state) for state in range(env.observation_space.n)], bool)


def table_of(env: Any, is_masked: bool) -> Table | None:
    """The table, if the environment has one and nothing is known to act outside it."""
    sizes = [
        int(space.n)
        for space in (env.observation_space, env.action_space)
        if isinstance(space, spaces.Discrete) and space.start == 0
    ]
    if env is not env.unwrapped or len(sizes) < 2 or getattr(env, "fickle_passenger", False):
        return None
    try:
        return _read(env, is_masked, *sizes)
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def _read(env: Any, is_masked: bool, states: int, actions: int) -> Table:
    listing, start_chances, ways = env.P, np.asarray(env.initial_state_distrib, float), []
    for state, action in np.ndindex(states, actions):
        chances: Counter[tuple[int, float, bool]] = Counter()
        for chance, successor, reward, ends in listing[state][action]:
            chances[int(successor), float(reward), bool(ends)] += chance
        ways.append([(chance, *way) for way, chance in chances.items() if chance > 0])
    most = max(map(len, ways))
    padded = np.array([each + [(0, 0, 0, 0)] * (most - len(each)) for each in ways], float)
    chance, successors, rewards, ends = np.moveaxis(padded.reshape(states, actions, most, 4), -1, 0)
    starts = np.flatnonzero(start_chances)
    masks = masks_of(env).reshape(states, actions) if is_masked else np.zeros((states, 0), bool)
    if not 0 <= successors.min() <= max(successors.max(), starts.max()) < states:
        raise ValueError
    return Table(
        _bounds(chance),
        successors.astype(np.int64),
        rewards.copy(),
        ends.astype(bool),
        _bounds(start_chances[starts]),
        starts,
        masks,
    )


def _bounds(chances: Array) -> Array:
    totals = chances.cumsum(-1)
    if not np.allclose(totals[..., -1], 1):
        raise ValueError
    return np.asarray((totals / totals[..., -1:]).round(12))
