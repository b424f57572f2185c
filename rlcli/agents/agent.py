"""What every algorithm's settings give to the runner."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from rlcli.backends.q_network import Weights
from rlcli.core.learner import Learner
from rlcli.core.mapping import QFunction, QFunctions, trainable_policies
from rlcli.core.progress import new_progress
from rlcli.core.update_rule import Target
from rlcli.envs.game import Game
from rlcli.errors import InputError
from rlcli.kernels import Array, Stream, stream_key
from rlcli.policies.policy import Policy
from rlcli.policies.schedules import make_schedule
from rlcli.policies.ucb import Ucb
from rlcli.schema import Settings


class Seed(NamedTuple):
    """One seed's training, but for the agent's own keys."""

    number: int
    game: Game
    policy: Policy
    limit: int
    episodes: int | None
    """If given, training ends after so many episodes, unless `limit` comes first."""
    frozen: QFunctions
    device: str


@dataclass(frozen=True)
class Agent(Settings, ABC):
    """An algorithm's keys, `alpha`, `alpha_decay` and `gamma` among them, and its update rule."""

    family: ClassVar[str]
    """`table` or `network`. It chooses the presets."""
    step_effort: ClassVar[int]
    """Roughly what one step of training costs, in the solver's units."""
    target: ClassVar[Target]
    """The update rule."""
    textbook: ClassVar[dict[str, object]] = {"alpha_decay": 0}
    """The values of its switches in the algorithm as it was published."""

    @abstractmethod
    def check(self, game: Game) -> None:
        """Raise `InputError` if these settings do not suit the game."""

    def check_policy(self, policy: Policy) -> None:
        if isinstance(policy, Ucb):
            raise InputError("policy=ucb counts the visits to each state, so it needs a table.")

    def view_of(self, game: Game) -> Game:
        """The game with the observation that this learner is given."""
        return game

    @abstractmethod
    def policy_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        """The tensors of one table or network."""

    def weight_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        shapes, policies = self.policy_shapes(game).items(), trainable_policies(game)
        return {policy.prefix + name: shape for policy in policies for name, shape in shapes}

    @abstractmethod
    def training_bytes(self, game: Game, limit: int) -> int:
        """The memory that one seed needs while it trains."""

    @abstractmethod
    def learner(self, seed: Seed) -> Learner:
        """With its kernels compiled, before its first step."""

    @abstractmethod
    def q_function(self, game: Game, weights: Weights, device: str) -> QFunction:
        """From one policy's weights."""

    def q_functions(self, game: Game, weights: Weights, device: str) -> dict[int, QFunction]:
        """Each learning player's."""
        found: dict[int, QFunction] = {}
        for policy in trainable_policies(game):
            q = self.q_function(game, policy.own(weights), device)
            found |= dict.fromkeys(policy.players, q)
        return found

    def has_memory(self, game: Game) -> bool:
        return False

    def uses_torch(self, game: Game, device: str) -> bool:
        return False

    def gains_from_gpu(self, game: Game) -> bool:
        return False

    def most_steps(self, episodes: int, game: Game) -> int:
        """That so many episodes of training can take."""
        return episodes * game.horizon

    def aids(self) -> dict[str, object]:
        """The keys in force that help with a game in a way that its task does not offer."""
        return {}

    def departures(self) -> dict[str, object]:
        """The keys in force, aids among them, that depart from the textbook algorithm."""
        usual = self.textbook.items()
        return {
            name: getattr(self, name) for name, value in usual if getattr(self, name) != value
        } | self.aids()

    def describe_inputs(self, game: Game) -> str:
        """How observations are encoded, if they are."""
        return ""

    def progress(self, seed: Seed) -> Array:
        keys: Any = self
        training = stream_key(seed.number, Stream.TRAINING)
        progress = new_progress(training, seed.policy.exploration(), seed.limit, seed.episodes)
        rates, budget = (
            (keys.alpha, keys.alpha * (1 - keys.alpha_decay)),
            seed.episodes or seed.limit,
        )
        progress[0]["alpha"] = make_schedule(
            "linear", *rates, budget, by_episode=bool(seed.episodes)
        )
        progress[0]["gamma"] = keys.gamma
        return progress
