"""What a learner gives to the runner."""

from collections.abc import Iterable, Mapping
from typing import Protocol

import numpy as np

from rlcli.backends.q_network import Weights
from rlcli.core.collector import Collector
from rlcli.core.progress import COUNTERS
from rlcli.envs.game import Game, within
from rlcli.kernels import Array


class Learner(Protocol):
    """One seed in training."""

    progress: Array
    """One `PROGRESS` record."""
    log: Array
    """One `LOG` record. It is a result, so the runner saves it."""

    def advance(self, until: int) -> None:
        """Train towards `until` steps, but not past the limit, and return within a fraction of a
        second, or as soon as the episodes reach their mark. Where the calls fall must not change
        the result."""

    def weights(self) -> Weights:
        """Those of all its policies."""

    def state(self) -> dict[str, Array]:
        """All that training depends on but the replay buffer's observations. The arrays may be
        the learner's own, so they are good only until the next `advance`."""

    def new_observations(self) -> tuple[Array, Array]:
        """The rows of the replay buffer that were written since the last call, and their
        observations."""

    def restore(self, state: Mapping[str, Array], stored: Iterable[tuple[Array, Array]]) -> None:
        """Go on from a saved state and its observations, oldest first. An environment in Python
        starts a new episode."""


def play_state(collector: Collector, states: Array) -> dict[str, Array]:
    """The collector's own memory, with records as bytes, which any file format can hold."""
    named = {"progress": collector.progress, "episodes": collector.episodes, "states": states}
    named["holds"] = collector.holds
    return {name: part.view(np.uint8) for name, part in named.items()}


def restore_play(
    collector: Collector, states: Array, game: Game, saved: Mapping[str, Array]
) -> None:
    settings = collector.progress.copy()
    for name, part in play_state(collector, states).items():
        part[...] = saved.get(name, 0) if name == "holds" else saved[name]
    settings[COUNTERS] = collector.progress[COUNTERS]
    collector.progress[...] = settings
    if not (game.admits(states) and within(collector.holds["action"], 0, game.actions)):
        raise ValueError("it has a state that the game cannot be in")
