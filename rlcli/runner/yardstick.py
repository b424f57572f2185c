"""The optimum and the random policy, against which every result is set."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.envs.game import Game
from rlcli.envs.outside.outside import Outside
from rlcli.envs.solver import Transitions, list_transitions
from rlcli.runner.evaluation import FEWEST_EPISODES, Score, as_scored, baseline_score, random_score
from rlcli.runner.experiment import Experiment

FREE_EFFORT = 400_000_000
"""What the solver may always spend on each figure: less than the program takes to start."""
SHARE_OF_TRAINING = 0.25
SIMULATED_STEPS = 20_000_000
MOST_PYTHON_STEPS = 50_000


class Yardstick(NamedTuple):
    """Undiscounted returns within the cap on an episode."""

    optimal: float | None
    random: float
    random_noise: float | None
    """The standard error of `random`, if that is simulated."""

    @property
    def random_is_exact(self) -> bool:
        return self.random_noise is None

    def score(self, mean: float) -> float | None:
        """0 for random play and 1 for optimal; nothing where the two are the same."""
        if self.optimal is None or np.isclose(self.optimal, self.random, 1e-9, 1e-12):
            return None
        return (mean - self.random) / (self.optimal - self.random)


def yardstick_for(experiment: Experiment) -> Yardstick:
    """As much as can be known at a small share of the cost of training one seed."""
    training = experiment.run.limit * experiment.agent.step_effort
    game, effort = as_scored(experiment.test_game), max(FREE_EFFORT, SHARE_OF_TRAINING * training)
    frozen, scoring = experiment.frozen_q_functions(game), experiment.evaluation
    if game.is_compiled and not frozen:
        return _within(game, effort)
    budget = scoring.episodes or FEWEST_EPISODES, min(scoring.steps // 2, MOST_PYTHON_STEPS)
    score = random_score(game, frozen, *budget) if frozen else _random_in_python(game, *budget)
    return Yardstick(None, score.mean, score.noise)


def baseline_figures(experiment: Experiment) -> dict[str, Any]:
    """Those of the user's own policy, if there is one."""
    game, scoring = experiment.test_game, experiment.evaluation
    if not (isinstance(game, Outside) and game.baseline):
        return {}
    frozen, seed = experiment.frozen_q_functions(game), experiment.run.seed
    score = baseline_score(game, frozen, seed, scoring.episodes, scoring.steps)
    figures = {"return": score.mean, "return_noise": score.noise, "stats": score.stats}
    return {f"baseline_{name}": value for name, value in figures.items()}


@lru_cache(maxsize=64)
def _random_in_python(game: Game, episodes: int, steps: int) -> Score:
    return random_score(game, {}, episodes, steps)


@lru_cache(maxsize=64)
def _within(game: Game, effort: float) -> Yardstick:
    transitions = list_transitions(game, effort)
    best = transitions and transitions.best(game.horizon, effort)
    optimal = transitions.from_start(best.values) if transitions and best else None
    return Yardstick(optimal, *random_return(game, transitions, effort))


def random_return(
    game: Game, transitions: Transitions | None, effort: float
) -> tuple[float, float | None]:
    """The return of random play, and its standard error if it is simulated."""
    if transitions and (values := transitions.random(game.horizon, effort)) is not None:
        return transitions.from_start(values), None
    episodes = max(1, SIMULATED_STEPS // max(game.horizon, 200) // game.players**2)
    score = random_score(game, {}, episodes)
    return score.mean, score.noise
