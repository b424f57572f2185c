"""`rlcli.load`: a run folder's greedy policy."""

from pathlib import Path
from typing import Any

import numpy as np

from rlcli.agents.agent import QFunction
from rlcli.config.request import Request
from rlcli.envs.game import Game
from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.policies.greedy import choose_greedy
from rlcli.runner.experiment import Experiment
from rlcli.runs.reader import SavedRun, open_runs


class GreedyPolicy:
    """Acts on the game's raw observations, as `gymnasium.make` gives them."""

    def __init__(self, game: Game, q: QFunction, seed: int) -> None:
        self.game, self.seed, self._q = game, seed, q
        self._ties = np.random.default_rng(seed)

    def q_values(self, observation: Any) -> Array:
        """One value for each action."""
        game, space = self.game, self.game.observation_space
        given = np.asarray(observation)
        seen = given.astype(space.dtype)
        if not (np.array_equal(seen, given) and space.contains(seen)):
            raise ValueError(f"The observation must be in {space}, and this one is not.")
        if isinstance(self._q, np.ndarray):
            return np.array(self._q[game.dynamics.row(game.rules, game.state_seen(seen), 0)])
        return np.asarray(self._q(seen[None])[0])

    def act(self, observation: Any) -> int:
        """An action of highest value. Ties are broken at random, as in evaluation."""
        return int(choose_greedy(self.q_values(observation), 0.0, self._ties.random()))

    def reset(self) -> None:
        """Call between episodes. Tables and feed-forward networks have nothing to forget."""


def load(dir: str | Path, trust: bool = False, *, seed: int | None = None) -> GreedyPolicy:
    """The policy of a run, or of a sweep's winner: its first seed that did not fail, or `seed`.

    A run made with `--config-dir` may need code from that folder, which only `trust` allows.
    """
    run, *others = open_runs(dir)
    if others:
        raise InputError(f"{dir} holds a grid. Load one of its runs, such as {run.folder}.")
    experiment = saved_experiment(run, ["device=cpu"], trust=trust)
    usable = [each for each in experiment.seeds if each not in run.failures]
    if seed is None and not usable:
        raise InputError(f"Every seed in {dir} failed, so it has no policy.")
    if seed is not None and seed not in usable:
        cause = run.failures.get(seed, f"its seeds are {usable[:1]} to {usable[-1:]}")
        raise InputError(f"{dir} has no policy for seed {seed}: {cause}.")
    seed = usable[0] if seed is None else seed
    agent, game = experiment.agent, experiment.game
    weights = run.weights(seed, agent.weight_shapes(game))
    return GreedyPolicy(game, agent.q_function(game, weights, "cpu"), seed)


def saved_request(
    run: SavedRun, overrides: list[str], trust: bool, config_dir: str | Path | None = None
) -> Request:
    """A run's own config under these overrides."""
    recorded = run.summary.get("config_dir")
    if run.summary.get("own_code") and not (trust or config_dir):
        raise InputError(
            f"{run.folder} needs code from --config-dir {recorded}. If you trust that code, "
            "pass --trust (in Python, trust=True)."
        )
    needed = recorded if trust and run.summary.get("own_code") else None
    return Request(["launcher=local", *overrides], run.config_file, config_dir or needed)


def saved_experiment(
    run: SavedRun, overrides: list[str], trust: bool, config_dir: str | Path | None = None
) -> Experiment:
    return saved_request(run, overrides, trust, config_dir).grid()[0][1]
