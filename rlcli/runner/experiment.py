"""One configuration, checked and ready to run."""

import zlib
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal

from rlcli.agents.agent import Agent, Seed
from rlcli.agents.frozen import Frozen
from rlcli.backends.q_network import Weights
from rlcli.core.mapping import QFunction, trainable_policies
from rlcli.envs.game import Game
from rlcli.errors import InputError
from rlcli.policies.policy import Policy
from rlcli.runner.evaluation import Evaluation
from rlcli.schema import Key, Settings

MOST_SEEDS = 100_000


@dataclass(frozen=True)
class Run(Settings):
    """The keys outside every section."""

    episodes: Annotated[
        int | None, Key("episodes of training for each seed; null to count only steps", least=1)
    ]
    limit: Annotated[int, Key("environment steps of training for each seed", least=1)]
    seed: Annotated[int, Key("the first seed", least=0)]
    seeds: Annotated[int, Key("how many seeds", least=1, most=MOST_SEEDS)]
    device: Annotated[
        Literal["auto", "cpu", "cuda"], Key("auto, cpu or cuda; tables always use the CPU")
    ]
    workers: Annotated[int | None, Key("cores to use; null for all that are granted", least=1)]


@dataclass(frozen=True)
class Checkpoints(Settings):
    """What is saved, and when."""

    seconds: Annotated[
        float | None, Key("least time between checkpoints; null for one only on Ctrl-C", least=0)
    ]
    keep: Annotated[
        int | None, Key("the first so many seeds keep their policies; null for all", least=1)
    ]
    megabytes: Annotated[
        float, Key("most that a finished run keeps so that resume can extend it", least=0)
    ]
    snapshots: Annotated[
        int, Key("copies of the first seed's policy through training, for a GIF", 0, most=1000)
    ]


@dataclass(frozen=True)
class Launcher(Settings, ABC):
    """Where seeds train."""

    @property
    def is_remote(self) -> bool:
        """Whether they train on other machines than this one."""
        return False

    @abstractmethod
    def open(self, workers: int | None, needs_gpu: bool) -> AbstractContextManager[Any]:
        """Gives a `Pool`. Raises `InputError` if the work could not run there."""


@dataclass(frozen=True)
class Experiment:
    game: Game
    agent: Agent
    policy: Policy
    run: Run
    evaluation: Evaluation
    checkpoints: Checkpoints
    launcher: Launcher
    device: str
    """Where the learner really runs: `cpu` or `cuda`."""
    config: dict[str, Any]
    """Every key with its final value, nested as in `config.yaml`."""
    frozen: dict[str, Frozen] = field(default_factory=dict)
    """The policy in each run folder that plays a side."""

    @cached_property
    def test_game(self) -> Game:
        """The game in which policies are scored."""
        opponent = self.evaluation.opponent
        return self.game.against(opponent) if opponent else self.game

    def frozen_q_functions(self, game: Game) -> dict[int, QFunction]:
        found: dict[int, QFunction] = {}
        for side in game.sides:
            found |= (
                self.frozen[side.role].q_functions(game, side, self.device)
                if side.is_frozen
                else {}
            )
        return found

    def q_functions(self, weights: Weights) -> dict[int, QFunction]:
        """For the test game, with these weights for its learning players."""
        game = self.test_game
        return self.frozen_q_functions(game) | self.agent.q_functions(game, weights, self.device)

    def check_trainable(self) -> None:
        if not trainable_policies(self.game):
            keys = " or ".join(dict.fromkeys(f"env.{side.key}=learn" for side in self.game.sides))
            raise InputError(
                f"No side learns: set {keys}. To score fixed players against each other, give "
                "their roles to rlcli eval."
            )
        for side in self.game.sides:
            frozen = self.frozen.get(side.role)
            if frozen and frozen.agent.has_memory(self.game) and self.agent.family == "table":
                raise InputError(f"{side.role} has a memory, so only agent=dqn can train with it.")

    @property
    def title(self) -> str:
        return " ".join(self.config[group]["name"] for group in ("env", "agent", "policy"))

    @property
    def seeds(self) -> range:
        return range(self.run.seed, self.run.seed + self.run.seeds)

    @property
    def kept_seeds(self) -> range:
        """Those whose policies are saved."""
        return self.seeds[: self.checkpoints.keep]

    @cached_property
    def signature(self) -> int:
        """Tells trials apart."""
        return zlib.crc32(
            repr((self.config["agent"], self.config["policy"], self.run.limit)).encode()
        )

    def value(self, key: str) -> Any:
        section, _, name = key.rpartition(".")
        return (self.config[section] if section else self.config)[name]

    def with_limit(self, limit: int) -> "Experiment":
        """Nothing else follows the new limit."""
        return replace(self, run=replace(self.run, limit=limit))

    def training(self, seed: int) -> Seed:
        game, run = self.game.for_seed(seed), self.run
        frozen = self.frozen_q_functions(game)
        return Seed(seed, game, self.policy, run.limit, run.episodes, frozen, self.device)
