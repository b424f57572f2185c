"""What a learner gives to the runner, and the bookkeeping that all learners share."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from rlcli.agents.lineup import Minds, QFunction, Weights, brains_of
from rlcli.envs.game import Game
from rlcli.kernels import Array, Record, Stream, records, rule, stream_key, uniform
from rlcli.policies.policy import Policy
from rlcli.policies.schedules import SCHEDULE, make_schedule
from rlcli.schema import Settings

NEVER = np.iinfo(np.int64).max


class Member(NamedTuple):
    """One set of hyperparameters with one seed."""

    agent: "Agent"
    policy: Policy
    limit: int
    seed: int
    episodes: int | None = None
    """If given, training ends after so many episodes, unless `limit` comes first."""


class Learner(Protocol):
    """A block of members in training, on one game and with one kind of policy."""

    members: Array
    """One `MEMBER` record for each. Lowering a limit between calls stops that member there."""

    def advance(self, until: int) -> None:
        """Train towards `until` steps each, but no member past its limit, and return within a
        fraction of a second, or as soon as a member's episodes reach its `episode_mark`. Where
        the calls fall must not change the result."""

    def weights(self, member: int) -> Weights:
        """Those of all its brains."""

    def state(self) -> dict[str, Array]:
        """All that training depends on but the replay's observations. The arrays may be the
        learner's own, so they are good only until the next `advance`."""

    def replayed(self, *, only_new: bool) -> tuple[Array, Array]:
        """Row numbers and the replay's observations there: all of them, or those that were stored
        since the last call."""

    def restore(self, state: Mapping[str, Array], replayed: Iterable[tuple[Array, Array]]) -> None:
        """Go on from a saved state and its replay's parts, oldest first. Limits may be raised
        before the next `advance`, if every member has come equally far. An environment in Python
        starts a new episode."""


@dataclass(frozen=True)
class Agent(Settings, ABC):
    """A learner's settings."""

    uses_device: ClassVar[bool]
    """PyTorch learners do, and take a process for each block. Compiled ones take a thread."""
    step_effort: ClassVar[int]
    """Roughly what one step of training costs, in the solver's units."""

    @property
    @abstractmethod
    def block_capacity(self) -> int:
        """The most members that train together."""

    @abstractmethod
    def block_key(self) -> Hashable:
        """Members can share a block only if this is equal."""

    @abstractmethod
    def check(self, game: Game) -> None:
        """Raise `InputError` if these settings do not suit the game."""

    @abstractmethod
    def brain_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        """The tensors of one table or network."""

    def weight_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        shapes = self.brain_shapes(game).items()
        return {brain.prefix + name: shape for brain in brains_of(game) for name, shape in shapes}

    @abstractmethod
    def training_bytes(self, game: Game, limit: int) -> int:
        """The memory that one member needs while it trains."""

    @abstractmethod
    def learner(self, game: Game, members: Sequence[Member], frozen: Minds, device: str) -> Learner:
        """A learner with its kernels compiled, before its first step."""

    @abstractmethod
    def q_function(self, game: Game, weights: Weights, device: str) -> QFunction:
        """From one brain's weights."""

    def minds(self, game: Game, weights: Weights, device: str) -> dict[int, QFunction]:
        """Each learning player's Q-function."""
        found: dict[int, QFunction] = {}
        for brain in brains_of(game):
            found |= dict.fromkeys(brain.players, self.q_function(game, brain.own(weights), device))
        return found

    def has_memory(self, game: Game) -> bool:
        return False

    @abstractmethod
    def rates(self) -> tuple[float, float, float]:
        """The first learning rate, the last one, and the discount."""

    def aids(self) -> dict[str, object]:
        """The keys in force that depart from the textbook algorithm, for the run to print."""
        return {}


TALLY = np.dtype(
    [
        ("episodes", np.int64),
        ("return_sum", np.float64),
        ("return_min", np.float64),
        ("return_max", np.float64),
        ("updates", np.int64),
        ("loss_sum", np.float64),
    ]
)
"""What has happened since the last row of metrics."""
EMPTY_TALLY = (0, 0.0, np.inf, -np.inf, 0, 0.0)

MEMBER = np.dtype(
    [
        ("key", np.uint64),
        ("limit", np.int64),
        ("episode_limit", np.int64),
        ("episode_mark", np.int64),
        ("gamma", np.float64),
        ("alpha", (np.record, SCHEDULE)),
        ("exploration", (np.record, SCHEDULE)),
        ("steps", np.int64),
        ("episodes", np.int64),
        ("updates", np.int64),
        ("tally", (np.record, TALLY)),
    ]
)
"""A member's hyperparameters and progress. Its steps are also its random generator's state."""

EPISODE = np.dtype([("steps", np.int64), ("total", np.float64)])
"""An episode under way."""

CHOICE, MOVE, RESTART = range(3)
"""What each step draws a number for."""


def member_records(members: Sequence[Member]) -> Array:
    table = records(len(members), MEMBER)
    for record, (agent, policy, limit, seed, episodes) in zip(table, members, strict=True):
        first_rate, last_rate, record["gamma"] = agent.rates()
        record["alpha"] = make_schedule(
            "linear", first_rate, last_rate, episodes or limit, by_episode=bool(episodes)
        )
        record["exploration"], record["tally"] = policy.exploration(), EMPTY_TALLY
        record["key"], record["limit"] = stream_key(seed, Stream.TRAINING), limit
        record["episode_limit"] = record["episode_mark"] = episodes or NEVER
    return table


def plain(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The same memory, with records as bytes, which any file format can hold."""
    return {
        name: part.view(np.uint8) if part.dtype.names else part for name, part in arrays.items()
    }


def overwrite(
    own: Mapping[str, Array], saved: Mapping[str, Array], game: Game, states: Array
) -> None:
    """Put saved arrays into a learner's own, of which `states` is one."""
    for name, part in own.items():
        part[...] = saved[name]
    if not game.admits(states):
        raise ValueError("it has a state that the game cannot be in")


@rule
def draw_for(key: np.uint64, step: int, purpose: int, player: int = 0) -> float:
    return uniform(key + np.uint64(player) * np.uint64(0xD1B54A32D192ED03), 3 * step + purpose)


@rule
def finish_episode(member: Record, episode: Record, from_true_start: bool) -> None:
    """Count an episode and clear it. Only the task's own episodes go into the training return."""
    member.episodes += 1
    if member.episodes >= member.episode_limit:
        member.limit = member.steps
    if from_true_start:
        tally = member.tally
        tally.episodes += 1
        tally.return_sum += episode.total
        tally.return_min = min(tally.return_min, episode.total)
        tally.return_max = max(tally.return_max, episode.total)
    episode.steps, episode.total = 0, 0.0
