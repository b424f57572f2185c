"""Plays the unaltered task from its true start, greedily, for every kind of learner."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from rlcli.agents.agent import CHOICE, MOVE, RESTART, QFunction, draw_for
from rlcli.envs.game import Dynamics, Game, Rules
from rlcli.kernels import Array, Stream, kernel, stream_key
from rlcli.policies.greedy import choose_greedy

STEPS_PER_CALL = 4_000_000
OBSERVATION_BYTES = 2**25
"""A network's episodes are played in groups whose observations fit in this."""


class Score(NamedTuple):
    """A policy's undiscounted return over many episodes."""

    mean: float
    noise: float
    """The standard error of `mean`."""
    stats: dict[str, float]


class Played(NamedTuple):
    """One entry for each episode."""

    states: Array
    returns: Array
    steps: Array


def evaluate(game: Game, q: QFunction, seed: int, episodes: int) -> Score:
    states, returns, steps = play(game, q, seed, episodes)
    mean = returns[0] + (returns - returns[0]).mean()  # exact when all episodes are alike
    noise = math.sqrt(np.square(returns - mean).sum() / max(1, episodes - 1) / episodes)
    stats = game.statistics(states) | {"episode_steps": float(steps.mean())}
    return Score(float(mean), noise, stats)


def statistic_names(game: Game) -> list[str]:
    return [*game.statistics(game.new_states(1)), "episode_steps"]


def play(game: Game, q: QFunction, seed: int, episodes: int) -> Played:
    """An episode's chances depend on its seed and number alone, so policies meet the same luck."""
    played = Played(game.new_states(episodes), np.zeros(episodes), np.zeros(episodes, np.int64))
    advance = _bound_kernel(game, seed, played)
    if isinstance(q, np.ndarray):
        live, unseen = np.arange(episodes), game.new_observations(0)
        while len(live):
            stride = max(1, STEPS_PER_CALL // len(live))
            live = live[: advance(live, q, stride, unseen)]
        return played
    group = max(1, OBSERVATION_BYTES // game.new_observations().nbytes)
    for first in range(0, episodes, group):
        live = np.arange(first, min(first + group, episodes))
        seen = game.new_observations(len(live))
        advance(live, np.zeros((0, game.actions)), 0, seen)
        while len(live):
            live = live[: advance(live, q(seen[: len(live)]), 1, seen)]
    return played


def compile_evaluation(game: Game) -> None:
    """Play nothing, so that compilation is over before a clock starts."""
    one = Played(game.new_states(1), np.zeros(1), np.zeros(1, np.int64))
    _bound_kernel(game, 0, one)(
        np.arange(0), np.zeros((0, game.actions)), 0, game.new_observations(0)
    )


def _bound_kernel(game: Game, seed: int, played: Played) -> Callable[..., int]:
    key = stream_key(seed, Stream.EVALUATION)
    fixed = (game.rules, game.horizon, key, *played, *game.new_turn())
    return partial(_play_kernel(game.dynamics, game.actions), *fixed)


@cache
def _play_kernel(dynamics: Dynamics, width: int) -> Callable[..., Any]:
    reset, _, step, observe, row_of = dynamics

    @kernel
    def advance(
        rules: Rules,
        horizon: int,
        key: np.uint64,
        states: Array,
        returns: Array,
        steps: Array,
        actions: Array,
        rewards: Array,
        live: Array,
        q: Array,
        stride: int,
        seen: Array,
    ) -> int:
        """Play up to `stride` steps of each live episode, move those that go on to the front of
        `live`, and count them. Without room in `seen`, `q` is a table; with it, `q` has a row for
        each live episode, and their next observations are written there."""
        assert q.shape[1] == width
        going_on, is_table = 0, len(seen) == 0
        for place in range(len(live)):
            episode = live[place]
            state, taken, total = states[episode], steps[episode], returns[episode]
            origin, over = episode << 32, False
            if taken == 0:
                reset(rules, state, draw_for(key, origin, RESTART))
            for now in range(origin + taken, origin + taken + stride):
                row = row_of(rules, state, 0) if is_table else place
                actions[0] = choose_greedy(q[row], 0.0, draw_for(key, now, CHOICE))
                ended = step(rules, state, actions, draw_for(key, now, MOVE), rewards)
                taken, total = taken + 1, total + rewards[0]
                if over := ended or taken >= horizon:
                    break
            steps[episode], returns[episode] = taken, total
            if not over:
                live[going_on] = episode
                if not is_table:
                    observe(rules, state, 0, seen[going_on])
                going_on += 1
        return going_on

    return advance
