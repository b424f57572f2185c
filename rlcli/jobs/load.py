"""`rlcli.load`: a run folder's greedy policy."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.backends.q_network import Weights
from rlcli.config.request import as_list, user_path
from rlcli.config.saved import saved_experiment
from rlcli.core.mapping import QFunction, lead_of, trainable_policies
from rlcli.envs.game import Game
from rlcli.envs.outside.actions import Actions, mask_in
from rlcli.envs.outside.outside import Outside
from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.policies.greedy import choose_greedy
from rlcli.runner.experiment import Experiment
from rlcli.runs.reader import SavedRun, open_run


class GreedyPolicy:
    """Acts on the environment's raw observations, as Gymnasium or PettingZoo gives them."""

    def __init__(self, game: Game, player: int, q: QFunction, seed: int) -> None:
        self.game, self.seed, self._player, self._q = game, seed, player, q
        self._ties = np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        """Call between episodes, to clear what the network remembers."""
        size = 0 if isinstance(self._q, np.ndarray) else self._q.memory_size
        self._memory = np.zeros((1, size))

    @property
    def has_memory(self) -> bool:
        return self._memory.size > 0

    def q_values(self, observation: Any) -> Array:
        """One value for each action, in the order of their space. It remembers nothing."""
        return self._look(observation)[0]

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """A legal action of highest value. Ties are broken at random, as in evaluation. The mask
        need not be given if the observation holds it."""
        values, memory = self._look(observation)
        legal = np.flatnonzero(self._legal(observation, action_mask))
        if not len(legal):
            raise ValueError("The action mask leaves no legal action.")
        choice, self._memory = legal[choose_greedy(values[legal], 0.0, self._ties.random())], memory
        return self.game.action_for(int(choice), self._player)

    def _legal(self, observation: Any, given: Any) -> Array:
        game = self.game
        if not isinstance(game, Outside):
            every = Actions(spaces.Discrete(game.actions))
            return every.every() if given is None else every.legal(given)
        if given is None and game.is_masked:
            listed = game.survey.state_masks
            given = mask_in(observation, None) if listed is None else listed[observation]
            if given is None:
                raise ValueError(
                    f"{game.id} has action masks, so give act the mask too, as in "
                    'act(observation, info["action_mask"]).'
                )
        if given is None:
            return np.ones(game.actions, bool)
        return game.survey.actions[self._player].legal(given)

    def _look(self, observation: Any) -> tuple[Array, Array]:
        space = self.game.observation_space
        given = np.asarray(self.game.encode(observation, self._player))
        seen = given.astype(space.dtype)
        is_inside = seen.dtype.kind == "f" or space.contains(seen)  # floats may pass their bounds
        if not (np.array_equal(seen, given) and seen.shape == space.shape and is_inside):
            raise ValueError(f"The observation must be in {space}, and this one is not.")
        if isinstance(self._q, np.ndarray):
            return np.array(self._q[self.game.row_seen(seen)]), self._memory
        values, memory = self._q(np.atleast_1d(seen)[None], self._memory)
        return values[0], memory


def load(
    dir: str | Path,
    trust: bool = False,
    *,
    seed: int | None = None,
    agent: str | None = None,
    best: bool = False,
    env: Callable[..., Any] | None = None,
) -> GreedyPolicy:
    """The policy of a run, or of a sweep's winner: its first seed that did not fail, or `seed`;
    its first learning agent, or `agent`; its last weights, or the `best` by evaluation.

    A stranger's run may need code from its `--config-dir` or `env.id`, which only `trust` allows.
    `env` stands for an `env.id` that was given as a callable.
    """
    return policy_of(open_run(user_path(dir)), trust, None, seed, agent, best, env)


def policy_of(
    run: SavedRun,
    trust: bool,
    config_dir: Path | None,
    seed: int | None = None,
    agent: str | None = None,
    best: bool = False,
    env: Callable[..., Any] | None = None,
) -> GreedyPolicy:
    overrides = as_list({"env.id": env} if env else ())
    saved = saved_policy(run, trust, config_dir, seed, agent, best, overrides)
    game = saved.experiment.game
    q = saved.experiment.agent.q_function(game, saved.weights, "cpu")
    return GreedyPolicy(game, saved.player, q, saved.seed)


class SavedPolicy(NamedTuple):
    experiment: Experiment
    seed: int
    player: int
    weights: Weights
    """That player's."""


def saved_policy(
    run: SavedRun,
    trust: bool,
    config_dir: str | Path | None,
    seed: int | None,
    agent: str | None,
    best: bool,
    overrides: Iterable[str] = (),
) -> SavedPolicy:
    experiment = saved_experiment(run, trust, config_dir, overrides)
    game, seed = experiment.game, run.usable_seed(experiment.kept_seeds, seed)
    weights = run.weights(seed, experiment.agent.weight_shapes(game), best=best)
    policies = {player: each for each in trainable_policies(game) for player in each.players}
    learned = {game.player_names[player]: player for player in policies}
    if agent is not None and agent not in learned:
        raise InputError(f"{run.folder} has no policy for {agent}, only for {', '.join(learned)}.")
    player = lead_of(game) if agent is None else learned[agent]
    return SavedPolicy(experiment, seed, player, policies[player].own(weights))
