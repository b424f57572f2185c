"""Plays the unaltered task from its true start, greedily, for every kind of learner."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.agents.agent import CHOICE, MOVE, RESTART, draw_for
from rlcli.agents.lineup import (
    BY_NETWORK,
    BY_TABLE,
    Lineup,
    Minds,
    anyone_playing,
    decide,
    lead_of,
)
from rlcli.envs.game import PLAYING, Copies, Dynamics, Game, Rules
from rlcli.kernels import Array, Stream, kernel, stream_key
from rlcli.policies.epsilon_greedy import choose_epsilon_greedy
from rlcli.runner import halt
from rlcli.runner.remembering import remembering

OBSERVATION_BYTES = 2**25
"""A network's episodes are played in groups whose observations fit in this."""
MOST_OUTSIDE_COPIES = 25
MOST_COPIES = 100_000


class Score(NamedTuple):
    """A policy's undiscounted return over many episodes."""

    mean: float
    """The first learning player's."""
    noise: float
    """The standard error of `mean`."""
    stats: dict[str, float]
    by_player: tuple[float, ...] = ()


class Played(NamedTuple):
    """One entry for each episode."""

    states: Array
    returns: Array
    """Indexed [episode, player]."""
    steps: Array


def evaluate(
    game: Game,
    minds: Minds,
    seed: int,
    episodes: int,
    stats_epsilon: float = 0.0,
    stream: Stream = Stream.EVALUATION,
) -> Score:
    """With `stats_epsilon`, the statistics come from a second set of episodes, played with it."""
    key = stream_key(seed, stream)
    states, returns, steps = play(game, minds, key, episodes)
    means = returns[0] + (returns - returns[0]).mean(0)  # exact when all episodes are alike
    lead = lead_of(game)
    spread = np.square(returns[:, lead] - means[lead]).sum()
    if stats_epsilon:
        states, _, steps = play(game, minds, key, episodes, stats_epsilon)
    stats = game.statistics(states) | {"episode_steps": float(steps.mean())}
    noise = math.sqrt(spread / max(1, episodes - 1) / episodes)
    return Score(float(means[lead]), noise, stats, tuple(means.tolist()))


def statistic_names(game: Game) -> list[str]:
    return [*game.statistics(game.new_states(1)), "episode_steps"]


def play(game: Game, minds: Minds, key: np.uint64, episodes: int, epsilon: float = 0.0) -> Played:
    """Learning players that have no mind here play at random."""
    if all(isinstance(q, np.ndarray) for q in minds.values()):
        together = MOST_COPIES if game.is_compiled else 1
    else:
        minds = {player: remembering(game, q) for player, q in minds.items()}
        together = OBSERVATION_BYTES // game.new_observations(game.players).nbytes
        together = min(max(1, together), MOST_COPIES if game.is_compiled else MOST_OUTSIDE_COPIES)
    copies, groups = game.open(min(episodes, together)), []
    for first in range(0, episodes, together):
        match = Match(
            game, minds, copies, key, range(first, min(first + together, episodes)), epsilon
        )
        while match.advance(game.steps_per_call):
            halt.check()
        groups.append((copies.states[: len(match.steps)].copy(), match.returns, match.steps))
    whole = groups[0] if len(groups) == 1 else map(np.concatenate, zip(*groups, strict=True))
    return Played(*whole)


@lru_cache(maxsize=64)
def compile_evaluation(game: Game) -> None:
    """Play nothing, so that compilation is over before a clock starts."""
    Match(game, {}, game.open(0), np.uint64(0), range(0))


class Match:
    """Episodes side by side. An episode's chances depend on the key and its number alone, so
    policies meet the same luck."""

    def __init__(
        self,
        game: Game,
        minds: Minds,
        copies: Copies,
        key: np.uint64,
        numbers: range,
        epsilon: float = 0.0,
    ) -> None:
        count, self._copies = len(numbers), copies
        self._lineup = lineup = Lineup(game, minds, count)
        self.returns, self.steps = np.zeros((count, game.players)), np.zeros(count, np.int64)
        self._live, self._seen = np.arange(count), game.new_observations(len(lineup.viewers), count)
        self._loop = _play_kernel(game.dynamics, game.actions)
        self._arguments = (
            *(game.horizon, key, numbers.start, float(epsilon), self.returns, self.steps),
            *(lineup.parts, lineup.values, lineup.viewers, self._seen),
            *game.new_turn(),
        )
        copies.run(self._loop, *self._arguments, self._live, 0)

    def advance(self, steps: int) -> bool:
        """Play about so many steps, and at least one of each episode. True if any goes on."""
        live, stride = self._live, max(1, steps // len(self._live))
        if len(self._seen):
            self._lineup.consult(lambda view: self._seen[view, : len(live)], live, slice(0))
            stride = 1
        self._live = live[: self._copies.run(self._loop, *self._arguments, live, stride)]
        return len(self._live) > 0


@cache
def _play_kernel(dynamics: Dynamics, width: int) -> Callable[..., Any]:
    reset, _, step, observe, row_of, script, standing = dynamics
    choose = choose_epsilon_greedy

    @kernel
    def advance(
        rules: Rules,
        states: Array,
        horizon: int,
        key: np.uint64,
        first: int,
        epsilon: float,
        returns: Array,
        steps: Array,
        parts: Array,
        values: tuple[Array, ...],
        viewers: Array,
        seen: Array,
        actions: Array,
        rewards: Array,
        live: Array,
        stride: int,
    ) -> int:
        """Play up to `stride` steps of each live episode, or start it if that is 0. Move those that
        go on to the front of `live`, write what their networks see next, and count them."""
        assert values[0].shape[1] == width
        going_on, players = 0, len(values)
        for place in range(len(live)):
            episode = live[place]
            state, origin, over = states[episode], (first + episode) << 32, False
            if stride == 0:
                reset(rules, state, draw_for(key, origin, RESTART))
            for now in range(origin + steps[episode], origin + steps[episode] + stride):
                for player in range(players):
                    if standing(rules, state, player) == PLAYING:
                        part = parts[player]
                        row = place if part.kind == BY_NETWORK else 0
                        row = row_of(rules, state, player) if part.kind == BY_TABLE else row
                        q, draw = values[player][row], draw_for(key, now, CHOICE, player)
                        actions[player] = decide(
                            script, choose, rules, state, player, part, q, epsilon, draw
                        )
                ended = step(rules, state, actions, draw_for(key, now, MOVE), rewards)
                steps[episode] += 1
                for player in range(players):
                    returns[episode, player] += rewards[player]
                ended = ended or not anyone_playing(standing, rules, state, players)
                if over := ended or steps[episode] >= horizon:
                    break
            if not over:
                live[going_on] = episode
                for view, player in enumerate(viewers):
                    observe(rules, state, player, seen[view, going_on])
                going_on += 1
        return going_on

    return advance
