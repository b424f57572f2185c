"""What the Gymnasium and PettingZoo games share."""

import math
from abc import abstractmethod
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Copies, Dynamics, Game, Rules
from rlcli.envs.outside import atari, modules
from rlcli.envs.outside.bins import bin_range
from rlcli.envs.outside.encoding import Bins, Encoder, common_space
from rlcli.envs.outside.habits import Habits, Moment, habits_of
from rlcli.envs.outside.hosted import (
    HOSTED,
    STATE,
    Connection,
    HostedCopies,
    Hosting,
    Port,
    explained,
)
from rlcli.envs.outside.isolation import isolated
from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.schema import Arguments, Key

NO_TIME_LIMIT = 10_000
"""The cap on an episode of an environment that has none."""
SAMPLED_STEPS = 2_000
"""Random play for this long gives the bins their range."""


class Survey(NamedTuple):
    """What one look at an environment tells. The lists have an entry for each player."""

    names: list[str]
    observation_spaces: list[spaces.Space[Any]]
    actions: list[list[Any]]
    time_limit: int | None
    own_limit: int | None
    """A limit inside the environment, which `max_steps` cannot raise."""
    is_atari: bool
    is_standard: bool
    """Whether it is all Gymnasium's own code, or an Atari game."""
    reward_threshold: float | None = None


@dataclass(frozen=True)
class Outside(Game):
    id: Annotated[str, Key("a registered id, or one that names a module")]
    kwargs: Annotated[Arguments, Key("its arguments: env.kwargs={a:1}, or env.kwargs.a=1")]
    bins: Annotated[
        tuple[int, ...] | None,
        Key("equal bins for each continuous part of an observation", least=1, most=10**6),
    ]
    bin_low: Annotated[tuple[float, ...] | None, Key("where each part's first bin starts")]
    bin_high: Annotated[tuple[float, ...] | None, Key("where each part's last bin ends")]
    channels: Annotated[
        Literal["auto", "first", "last"], Key("the axis of an image that holds its channels")
    ]
    max_steps: Annotated[int, Key("cap on one episode", least=1, most=10**9)]

    state_type = STATE
    for_tables = "Add env.bins=8 to cut continuous values into bins, or use agent=dqn."

    @classmethod
    @abstractmethod
    def look_at(cls, name: str, kwargs: Arguments) -> Survey: ...

    @classmethod
    @abstractmethod
    def make(cls, name: str, kwargs: Arguments, render_mode: str | None = None) -> Any: ...

    @classmethod
    @abstractmethod
    def wander(cls, env: Any, seed: int) -> Generator[Moment]:
        """Seeded random play, without end."""

    @abstractmethod
    def connect(self, env: Any, port: Port) -> Connection: ...

    @classmethod
    def measure(cls, earlier: Mapping[str, Any]) -> dict[str, Any]:
        if "bins" not in earlier:
            return {}
        survey = cls.look_at(earlier["id"], earlier["kwargs"])
        low = high = None
        if earlier["bins"] and None in (earlier.get("bin_low"), earlier.get("bin_high")):
            low, high = cls._bin_range(earlier["id"], earlier["kwargs"])
        first, *others = survey.observation_spaces[0].shape or (1,)
        return {
            "time_limit": survey.time_limit or NO_TIME_LIMIT,
            "low": low,
            "high": high,
            "thin_first_axis": first <= 4 < min(others, default=0),
        }

    @classmethod
    @lru_cache(maxsize=16)
    def _bin_range(cls, name: str, kwargs: Arguments) -> list[tuple[float, ...]]:
        """The ends of each continuous part's bins."""
        encoder = Encoder(cls.look_at(name, kwargs).observation_spaces[0])
        if not encoder.continuous.any():
            return [(), ()]
        parts = []
        with isolated(), closing(cls.make(name, kwargs)) as env:
            try:
                moments = islice(cls.wander(env, 0), SAMPLED_STEPS)
                for moment in (each for each in moments if each.seen is not None):
                    parts.append(encoder.parts(moment.seen).astype(float))
            except (Exception, SystemExit) as error:
                raise explained(error, f"{name}, at step {len(parts):,}") from error
        columns = np.reshape(parts, (-1, len(encoder.continuous))).T[encoder.continuous]
        bounds = (end.tolist() for end in encoder.bounds)
        return list(zip(*map(bin_range, columns, *bounds), strict=True))

    def __post_init__(self) -> None:
        if self.bins and not any(encoder.continuous.any() for encoder in self.encoders):
            raise InputError(f"env.bins would have no effect: {self.id} has no continuous values.")

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker must find the user's modules where this process did."""
        keys = {field.name: getattr(self, field.name) for field in fields(self)}
        return _rebuilt, (type(self), keys, modules.FOLDERS)

    def idle_keys(self) -> dict[str, str]:
        idle = {} if self.bins else dict.fromkeys(("bin_low", "bin_high"), "env.bins is not set")
        if not self.has_images:
            idle["channels"] = "the observation is not an image"
        if self.max_steps > (limit := self.own_limit or math.inf):
            idle["max_steps"] = (
                f"{self.id} stops itself after {limit:,} steps. Raise that limit in env.kwargs, "
                "where PettingZoo's games call it max_cycles"
            )
        return idle

    def remarks(self) -> dict[str, str]:
        names = dict.fromkeys(name for encoder in self.encoders for name in encoder.left_out)
        return {"Left out of the observation, as text": ", ".join(names)}

    @property
    def own_limit(self) -> int | None:
        return self.survey.own_limit

    @property
    def reward_threshold(self) -> float | None:
        """The registered return that counts as solved, if this is still the registered task."""
        is_same = self.max_steps == (self.survey.time_limit or NO_TIME_LIMIT)
        return self.survey.reward_threshold if is_same else None

    @property
    def habits(self) -> Habits:
        return Habits() if self.survey.is_standard else self._habits(self.id, self.kwargs)

    @classmethod
    @lru_cache(maxsize=16)
    def _habits(cls, name: str, kwargs: Arguments) -> Habits:
        return habits_of(partial(cls.make, name, kwargs), cls.wander)

    @cached_property
    def survey(self) -> Survey:
        return self.look_at(self.id, self.kwargs)

    @cached_property
    def encoders(self) -> list[Encoder]:
        bins = self.bins and Bins(self.bins, self.bin_low or (), self.bin_high or ())
        sources = self.survey.observation_spaces
        return [Encoder(space, bins or None, self.channels) for space in sources]

    @property
    def rules(self) -> Rules:
        raise TypeError("An environment in Python has rules only in its `open` copies.")

    @property
    def dynamics(self) -> Dynamics:
        return HOSTED

    @property
    def is_compiled(self) -> bool:
        return False

    def open(self, count: int) -> Copies:
        if self.habits.shares_state:
            raise InputError(
                f"{self.id} cannot be trained: its instances share their state, so a step in one "
                "changes another. Keep the state in each instance, or in a process for each."
            )
        return self.host(count, is_scored=False)

    def in_python(self) -> "Outside":
        """The same game, played by the environment itself."""
        return self

    def as_scored(self) -> "Outside":
        """The same game, in a form that is known to give the environment's real returns."""
        return self

    def host(
        self, count: int, render_mode: str | None = None, *, is_scored: bool = True
    ) -> HostedCopies:
        digits = self.digits if self.digits and math.prod(self.digits) < 2**62 else ()
        strides = np.array([math.prod(digits[at + 1 :]) for at in range(len(digits))], np.int64)
        return HostedCopies(
            lambda port: self.connect(self.make(self.id, self.kwargs, render_mode), port),
            count,
            Hosting(self.id, self.encoders, strides, self.survey.is_standard, is_scored),
        )

    @cached_property
    def observation_space(self) -> spaces.Discrete | spaces.Box:
        return common_space(self.encoders)

    @property
    def observation_shape(self) -> str:
        space = self.survey.observation_spaces[0]
        kind = f"{space.dtype}{list(space.shape)}" if isinstance(space, spaces.Box) else space
        bins = f" in {self.bins} bins from {self.bin_low} to {self.bin_high}" if self.bins else ""
        return f"observations of {kind}{bins}, with {self.actions} actions"

    @cached_property
    def digits(self) -> tuple[int, ...] | None:
        space = self.observation_space
        if isinstance(space, spaces.Box) and space.dtype == np.int64:
            return tuple((space.high + 1).tolist())
        return super().digits

    @property
    def binned(self) -> tuple[bool, ...]:
        own, *others = (tuple(each.scales["is_binned"] > 0) for each in self.encoders)
        return own if all(other == own for other in others) else ()

    @property
    def actions(self) -> int:
        return max(map(len, self.survey.actions))

    def actions_of(self, player: int) -> int:
        return len(self.survey.actions[player])

    def action_for(self, choice: int, player: int = 0) -> Any:
        # The learners have as many actions as the player with the most. For others they repeat.
        actions = self.survey.actions[player]
        action = actions[choice % len(actions)]
        return action if isinstance(action, int) else action.copy()

    def encode(self, observation: Any, player: int = 0) -> Any:
        if self.survey.is_atari and np.shape(observation)[0] != atari.SIDE:
            observation = atari.shrink(observation)
        seen, encoded = self.new_observations(), self.encoders[player].encode(observation)
        seen.reshape(-1)[: len(encoded)] = encoded
        return seen if self.observation_space.shape else seen[0]

    def write(self, observation: Any, player: int, out: Array) -> None:
        """Copy an observation, so that the environment is free to change its own array."""
        parts = self.encoders[player].read(observation)
        out[: len(parts)] = parts

    def admits(self, states: Array) -> bool:
        return np.array_equal(states["copy"], np.arange(len(states)))

    def facts(self) -> dict[str, Any]:
        features = math.prod(self.observation_space.shape or ())
        return {
            "atari": self.survey.is_atari,
            "image": self.has_images,
            "finite": self.digits is not None and sum(self.digits) <= 10_000,
            "states": min(math.prod(self.digits or (10**9,)), 10**9),
            "features": features,
            "id": self.id,
            "tiny": features <= 4 and self.digits is None,
            "compiled": self.is_compiled,
        }


def _rebuilt(kind: type[Outside], keys: dict[str, Any], folders: dict[str, str]) -> Outside:
    modules.allow(folders)
    return kind(**keys)
