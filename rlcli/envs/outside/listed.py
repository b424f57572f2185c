"""An environment that lists its transitions in `P`, as FrozenLake does, as compiled rules."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker

from rlcli.envs.game import Dynamics, Model
from rlcli.kernels import Array, Record, records, rule

PROBES = 3_000
"""Steps of real play against which a table is checked, beside one from each state and action."""
LONGEST_PROBE = 300
MISFIT = 2.3
"""The Kolmogorov-Smirnov statistic that a faithful table passes all but once in 20,000 times."""


class Table(NamedTuple):
    """The first four are indexed [state, action, way]."""

    bounds: Array
    """A step goes the first way whose bound is above the draw."""
    successors: Array
    rewards: Array
    ends: Array
    start_bounds: Array
    starts: Array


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


LISTED = Dynamics(reset, scatter, step, observe, row)


def new_states(shape: int | tuple[int, ...]) -> Array:
    return records(shape, np.dtype([("number", np.int64)]))


def model(table: Table) -> Model:
    starts = new_states(len(table.starts))
    starts["number"] = table.starts
    edges = np.unique(np.append(table.bounds, 0))
    draws, chances = (edges[:-1] + edges[1:]) / 2, np.diff(edges)
    start_chances = np.diff(table.start_bounds, prepend=0)
    return Model(number, len(table.bounds), starts, start_chances, draws, chances)


def faithful_table(env: gymnasium.Env[Any, Any]) -> Table | None:
    """The table, if the environment has one, nothing acts outside it, and real play fits it."""
    inner: Any = env
    while isinstance(inner, OrderEnforcing | PassiveEnvChecker):
        inner = inner.env
    sizes = [
        int(space.n)
        for space in (env.observation_space, env.action_space)
        if isinstance(space, spaces.Discrete) and space.start == 0
    ]
    # Taxi's passenger changes his mind too rarely for the probes to be sure of meeting it.
    if inner is not env.unwrapped or len(sizes) < 2 or getattr(inner, "fickle_passenger", False):
        return None
    try:
        table = _read(inner, *sizes)
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    return table if _fits(inner, table) else None


def _read(env: Any, states: int, actions: int) -> Table:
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
    if not 0 <= successors.min() <= max(successors.max(), starts.max()) < states:
        raise ValueError
    return Table(
        _bounds(chance),
        successors.astype(np.int64),
        rewards.copy(),
        ends.astype(bool),
        _bounds(start_chances[starts]),
        starts,
    )


def _bounds(chances: Array) -> Array:
    totals = chances.cumsum(-1)
    if not np.allclose(totals[..., -1], 1):
        raise ValueError
    return np.asarray((totals / totals[..., -1:]).round(12))


def _fits(env: Any, table: Table) -> bool:
    """A draw within the stretch of each real outcome is uniform if the table is true."""
    generator, draws = np.random.default_rng(0), []
    for bounds, matches in _probes(env, table, generator):
        if not matches.any():
            return False
        way = matches.argmax()
        low = bounds[way - 1] if way else 0
        if low >= bounds[way]:
            return False
        if bounds[way] - low < 1:
            draws.append(generator.uniform(low, bounds[way]))
    gaps = np.abs(np.sort(draws) - (np.arange(len(draws)) + 0.5) / max(1, len(draws)))
    return bool(gaps.max(initial=0) * math.sqrt(len(draws)) < MISFIT)


def _probes(
    env: Any, table: Table, generator: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """For each real reset and step: the table's bounds, and which of its ways came about."""
    states, actions, _ = table.bounds.shape
    # Gymnasium's own keep their state in `s`, through which every state can be tried.
    state, age = env.reset(seed=0)[0], 0
    jumps = list(np.ndindex(states, actions))[: 10 * PROBES] if hasattr(env, "s") else []
    for probe in range(PROBES + len(jumps)):
        action = int(generator.integers(actions))
        if probe >= PROBES:
            state, action = jumps[probe - PROBES]
            env.s = state
        successor, reward, ended, cut, _ = env.step(action)
        pair = state, action
        same = (table.successors[pair] == successor) & (table.rewards[pair] == reward)
        yield table.bounds[pair], same & (table.ends[pair] == ended) & (not cut)
        state, age = successor, age + 1
        if ended or age == LONGEST_PROBE:
            state, age = env.reset()[0], 0
            yield table.start_bounds, table.starts == state
