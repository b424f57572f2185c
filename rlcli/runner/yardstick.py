"""The optimum and the random policy, against which every result is set."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rlcli.agents.lineup import Minds, lead_of
from rlcli.envs.game import Game
from rlcli.envs.solver import Transitions, list_transitions
from rlcli.kernels import Stream, stream_key
from rlcli.runner.evaluation import play
from rlcli.runner.experiment import Experiment

FREE_EFFORT = 400_000_000
"""What the solver may always spend on each figure: less than the program takes to start."""
SHARE_OF_TRAINING = 0.25
SIMULATED_STEPS = 20_000_000


class Yardstick(NamedTuple):
    """Undiscounted returns within the cap on an episode."""

    optimal: float | None
    random: float
    random_is_exact: bool

    def score(self, mean: float) -> float | None:
        """0 for random play and 1 for optimal; nothing where the two are the same."""
        if self.optimal is None or np.isclose(self.optimal, self.random, 1e-9, 1e-12):
            return None
        return (mean - self.random) / (self.optimal - self.random)


def yardstick_for(experiment: Experiment) -> Yardstick:
    """As much as can be known at a small share of the cost of training one seed."""
    training = experiment.run.limit * experiment.agent.step_effort
    game, effort = experiment.test_game, max(FREE_EFFORT, SHARE_OF_TRAINING * training)
    frozen = experiment.frozen_minds(game)
    if game.is_compiled and not frozen:
        return _within(game, effort)
    return Yardstick(None, _simulated(game, frozen, experiment.evaluation.episodes), False)


@lru_cache(maxsize=64)
def _within(game: Game, effort: float) -> Yardstick:
    transitions = list_transitions(game, effort)
    best = transitions and transitions.best(game.horizon, effort)
    optimal = transitions.from_start(best.values) if transitions and best else None
    return Yardstick(optimal, *random_return(game, transitions, effort))


def random_return(game: Game, transitions: Transitions | None, effort: float) -> tuple[float, bool]:
    """The return of random play, and whether it is exact rather than simulated."""
    if transitions and (values := transitions.random(game.horizon, effort)) is not None:
        return transitions.from_start(values), True
    episodes = max(1, SIMULATED_STEPS // max(game.horizon, 200) // game.players**2)
    return _simulated(game, {}, episodes), False


def _simulated(game: Game, frozen: Minds, episodes: int) -> float:
    """Every learning player acts at random, and the other sides as they always do."""
    returns = play(game, frozen, stream_key(0, Stream.EVALUATION), episodes).returns
    return float(returns[:, lead_of(game)].mean())
