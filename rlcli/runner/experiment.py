"""One configuration, checked and ready to run."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

from rlcli.agents.agent import Agent, Member
from rlcli.envs.game import Game
from rlcli.policies.policy import Policy
from rlcli.schema import Key, Settings

if TYPE_CHECKING:
    from rlcli.runner.entries import Entry, Outcome, Wanted

MOST_MEMBERS = 100_000


@dataclass(frozen=True)
class Run(Settings):
    """The keys outside every section."""

    limit: Annotated[int, Key("environment steps of training for each seed", least=1)]
    seed: Annotated[int, Key("the first seed", least=0)]
    seeds: Annotated[int, Key("how many seeds", least=1, most=MOST_MEMBERS)]
    device: Annotated[
        Literal["auto", "cpu", "cuda"], Key("auto, cpu or cuda; tables always use the CPU")
    ]
    workers: Annotated[int | None, Key("cores to use; null for all that are granted", least=1)]


@dataclass(frozen=True)
class Evaluation(Settings):
    """How the greedy policy is scored."""

    episodes: Annotated[int, Key("episodes that score a final policy", least=1, most=10**7)]
    every: Annotated[int, Key("steps between rows of metrics.csv; 0 for the last only", least=0)]
    curve_episodes: Annotated[
        int, Key("greedy episodes for each of those rows; 0 for none", least=0, most=10**7)
    ]


Report = Callable[[int], None]
"""Is told of each stretch of training steps, and may raise to stop the work."""


class Pool(Protocol):
    def run(
        self, blocks: list[list["Entry"]], wanted: "Wanted", report: Report
    ) -> list[list["Outcome"]]:
        """`train_block` for each block."""


@dataclass(frozen=True)
class Launcher(Settings, ABC):
    """Where blocks run."""

    @property
    def is_remote(self) -> bool:
        """Whether blocks run on other machines than this one."""
        return False

    @abstractmethod
    def open(self, workers: int | None, needs_gpu: bool) -> AbstractContextManager[Pool]:
        """Raises `InputError` if the work could not run there."""


@dataclass(frozen=True)
class Experiment:
    game: Game
    agent: Agent
    policy: Policy
    run: Run
    evaluation: Evaluation
    launcher: Launcher
    device: str
    """Where the learner really runs: `cpu` or `cuda`."""
    config: dict[str, Any]
    """Every key with its final value, nested as in `config.yaml`."""

    @property
    def title(self) -> str:
        return " ".join(self.config[group]["name"] for group in ("env", "agent", "policy"))

    @property
    def seeds(self) -> range:
        return range(self.run.seed, self.run.seed + self.run.seeds)

    def value(self, key: str) -> Any:
        section, _, name = key.rpartition(".")
        return (self.config[section] if section else self.config)[name]

    def member(self, seed: int) -> Member:
        return Member(self.agent, self.policy, self.run.limit, seed)
