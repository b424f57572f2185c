"""Plays the unaltered task from its true start, greedily, for every kind of learner."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from rlcli.agents.lineup import (
    Minds,
    lead_of,
)
from rlcli.agents.match import Match
from rlcli.envs.game import Game
from rlcli.envs.sides import SCRIPTED, role_key
from rlcli.kernels import Array, Stream, stream_key
from rlcli.runner import halt
from rlcli.runner.remembering import remembering
from rlcli.schema import Key, Settings

OBSERVATION_BYTES = 2**25
"""A network's episodes are played in groups whose observations fit in this."""
MOST_OUTSIDE_COPIES = 25
MOST_COPIES = 100_000


@dataclass(frozen=True)
class Evaluation(Settings):
    """How the greedy policy is scored."""

    episodes: Annotated[int, Key("episodes that score a final policy", least=1, most=10**7)]
    every: Annotated[
        int, Key("steps, or episodes, between rows of metrics.csv; 0 for the last only", least=0)
    ]
    curve_episodes: Annotated[
        int, Key("greedy episodes for each of those rows; 0 for none", least=0, most=10**7)
    ]
    stats_epsilon: Annotated[
        float, Key("ε in the episodes that give the game's statistics", least=0, most=1)
    ]
    opponent: Annotated[
        str | None, role_key("the other sides when the first learner is scored", SCRIPTED)
    ]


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
