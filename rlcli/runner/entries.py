"""What goes into the runner, and what comes out."""

import math
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import NamedTuple

from rlcli.backends.q_network import Weights
from rlcli.errors import RunError
from rlcli.runner.evaluation import Score
from rlcli.runner.experiment import Experiment

HURDLES = (0.25, 0.5, 0.75)
"""The shares of its budget at which a seed can be stopped early."""


class Wanted(Flag):
    """What outcomes should hold beside the final score."""

    SCORE = 0
    CURVE = auto()
    WEIGHTS = auto()
    ERRORS = auto()
    """An exception becomes the failure of its seed, and the others go on."""
    HISTORY = auto()
    """The log of episodes, and any snapshots."""
    RUN = CURVE | WEIGHTS | HISTORY


class Entry(NamedTuple):
    """One seed to train."""

    experiment: Experiment
    seed: int
    bars: tuple[float, ...] = ()
    """If given, the greedy return that it must reach at each of `HURDLES` to go on."""
    keeps_weights: bool = True
    is_trial: bool = False
    """Whether a search chose it. A run's own settings are guarded by its config's checksum."""

    @property
    def signature(self) -> int:
        """Unlike that of text, the hash of whole numbers is the same in every process."""
        return hash((self.seed, self.is_trial and self.experiment.signature))


class Metrics(NamedTuple):
    """A row of `metrics.csv`. Training figures cover the steps since the seed's last row."""

    seed: int
    step: int
    episodes: int
    train_return_mean: float | None
    train_return_min: float | None
    train_return_max: float | None
    eval_return: float | None
    loss: float | None
    exploration: float
    details: tuple[float, ...] = ()
    """From the greedy episodes, if any: the game's statistics, then each player's return."""


class Stamp(NamedTuple):
    """When a row of metrics was taken: a row of `times.csv`, after the seed."""

    step: int
    seconds: float
    """Of training so far, which leaves out start-up and any break before a resume."""
    unix_time: float


class News(NamedTuple):
    """What a seed tells as it trains. With no task, it says only that time has passed."""

    steps: int = 0
    """Trained since its last news."""
    task: int | None = None
    train_return: float | None = None
    """The mean of its episodes since its last row of metrics."""
    row: tuple[Metrics, Stamp] | None = None


@dataclass
class Outcome:
    """What became of a seed."""

    seed: int
    steps: int = 0
    updates: int = 0
    score: Score | None = None
    failure: str | None = None
    metrics: list[Metrics] = field(default_factory=list)
    stamps: list[Stamp] = field(default_factory=list)
    """For the rows of `metrics`, except any that come from format 1."""
    weights: Weights | None = None
    periods: list[tuple[float, float]] = field(default_factory=list)
    """When each spell of its training began and ended, on a clock that processes share."""
    at_hurdles: list[float] = field(default_factory=list)
    stopped: bool = False
    next_row: int = 0
    mark: int | None = 0
    """The step at which it pauses next: 0 until that is set, and `None` once it has ended."""
    best_return: float = -math.inf
    best_step: int | None = None
    best_weights: Weights | None = None
    """Those with the highest return on the learning curve, unless they are the last."""
    measured: float | str | None = None
    """In place of its weights: what an objective made of them, or why it could not."""
    train_return: float | None = None
    """The mean over all its episodes of training."""
    log: Weights | None = None
    """Under `bytes`, the packed log of those episodes."""
    snapshots: Weights | None = None
    """Its weights through training, as `step/name`."""
    next_snapshot: int = 0
    earlier_weights: Weights | None = None
    """In self-play, those at its last row of metrics, against which the next row plays."""

    def consider(self, greedy_return: float, weights: Weights | None) -> None:
        """Keep these weights if none did better. The last are given as `None`."""
        if greedy_return >= self.best_return:
            self.best_return, self.best_step = greedy_return, self.steps
            self.best_weights = weights and {name: part.copy() for name, part in weights.items()}

    def reopen(self) -> None:
        """Let a seed that has finished train on, unless it failed."""
        if not self.failure:
            self.mark, self.score = 0, None
            if self.best_step == self.steps:
                self.best_weights = self.weights
        self.weights = None

    @property
    def final(self) -> Score:
        """The score of a seed that has not failed."""
        if self.score is None:
            raise RunError(self.failure)
        return self.score
