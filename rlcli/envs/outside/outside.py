"""What the Gymnasium and PettingZoo games share."""

import math
import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Copies, Dynamics, Game, Rules
from rlcli.envs.outside import atari
from rlcli.envs.outside.encoding import Bins, Encoder, common_space
from rlcli.envs.outside.hosted import HOSTED, STATE, Connection, HostedCopies
from rlcli.errors import InputError, describe
from rlcli.kernels import Array
from rlcli.schema import Arguments, Key

NO_TIME_LIMIT = 10_000
"""The cap on an episode of an environment that has none."""
SAMPLED_STEPS = 2_000
"""Random play for this long gives the bins their range, where a space is unbounded."""


class Survey(NamedTuple):
    """What one look at an environment tells. The lists have an entry for each player."""

    names: list[str]
    observation_spaces: list[spaces.Space[Any]]
    actions: list[list[Any]]
    time_limit: int | None
    is_atari: bool


@contextmanager
def making(name: str) -> Iterator[None]:
    """Around making an environment: its module may be in the working folder, and its failure
    is a fault of the input."""
    if names_code(name) and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot make env.id={name}: {describe(error)}") from error


def names_code(name: str) -> bool:
    """Any id that is not a registry's plain `namespace/Name-v0` makes Python import something."""
    return ":" in name.removeprefix("ale_py:") or ("." in name and "-v" not in name)


@dataclass(frozen=True)
class Outside(Game):
    id: Annotated[str, Key("a registered id, or module:Id", names_code=names_code)]
    kwargs: Annotated[Arguments, Key("its arguments: env.kwargs={a:1}, or env.kwargs.a=1")]
    bins: Annotated[
        tuple[int, ...] | None,
        Key("equal bins for each continuous part of an observation", least=1, most=10**6),
    ]
    bin_low: Annotated[tuple[float, ...] | None, Key("where each part's first bin starts")]
    bin_high: Annotated[tuple[float, ...] | None, Key("where each part's last bin ends")]
    max_steps: Annotated[int, Key("cap on one episode", least=1, most=10**9)]

    state_type = STATE
    for_tables = "Add env.bins=8 to cut continuous values into bins, or use agent=dqn."

    @classmethod
    @abstractmethod
    def look_at(cls, name: str, kwargs: Arguments) -> Survey: ...

    @classmethod
    @abstractmethod
    def sample(cls, name: str, kwargs: Arguments) -> Iterator[Any]:
        """The first player's observations in seeded random play, without end."""

    @abstractmethod
    def connect(self, render_mode: str | None = None) -> Connection: ...

    @classmethod
    def measure(cls, earlier: Mapping[str, Any]) -> dict[str, Any]:
        if "bins" not in earlier:
            return {}
        survey = cls.look_at(earlier["id"], earlier["kwargs"])
        low = high = None
        if earlier["bins"] and None in (earlier.get("bin_low"), earlier.get("bin_high")):
            low, high = cls._bin_range(earlier["id"], earlier["kwargs"])
        return {"time_limit": survey.time_limit or NO_TIME_LIMIT, "low": low, "high": high}

    @classmethod
    @lru_cache(maxsize=16)
    def _bin_range(cls, name: str, kwargs: Arguments) -> list[tuple[float, ...]]:
        """The space's bounds, or for an unbounded part the greatest size that random play meets."""
        encoder = Encoder(cls.look_at(name, kwargs).observation_spaces[0])
        low, high = encoder.bounds
        if (unbounded := high - low > 1e9).any():
            parts = list(map(encoder.parts, islice(cls.sample(name, kwargs), SAMPLED_STEPS)))
            reach = np.abs(parts).max(0)[encoder.continuous][unbounded].clip(1e-3)
            low[unbounded] = np.maximum(low[unbounded], -reach)
            high[unbounded] = np.minimum(high[unbounded], reach)
        return [tuple(float(f"{value:.4g}") for value in end) for end in (low, high)]

    def __post_init__(self) -> None:
        if self.bins and not any(encoder.continuous.any() for encoder in self.encoders):
            raise InputError(f"env.bins would have no effect: {self.id} has no continuous values.")

    def idle_keys(self) -> dict[str, str]:
        return {} if self.bins else dict.fromkeys(("bin_low", "bin_high"), "env.bins is not set")

    @cached_property
    def survey(self) -> Survey:
        return self.look_at(self.id, self.kwargs)

    @cached_property
    def encoders(self) -> list[Encoder]:
        bins = self.bins and Bins(self.bins, self.bin_low or (), self.bin_high or ())
        return [Encoder(space, bins or None) for space in self.survey.observation_spaces]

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
        return self.host(count)

    def in_python(self) -> "Outside":
        """The same game, played by the environment itself."""
        return self

    def host(self, count: int, render_mode: str | None = None) -> HostedCopies:
        digits = self.digits if self.digits and math.prod(self.digits) < 2**62 else ()
        strides = [math.prod(digits[place + 1 :]) for place in range(len(digits))]
        return HostedCopies(
            [self.connect(render_mode) for _ in range(count)],
            self.new_observations(count, self.players),
            np.array(strides, np.int64),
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
    def actions(self) -> int:
        return max(map(len, self.survey.actions))

    def actions_of(self, player: int) -> int:
        return len(self.survey.actions[player])

    def action_for(self, choice: int, player: int = 0) -> Any:
        # The learners have as many actions as the player with the most. For others they repeat.
        actions = self.survey.actions[player]
        return actions[choice % len(actions)]

    def encode(self, observation: Any, player: int = 0) -> Any:
        if self.survey.is_atari and np.shape(observation)[0] != atari.SIDE:
            observation = atari.shrink(observation)
        seen = self.new_observations()
        self.write(observation, player, seen.reshape(-1))
        return seen if self.observation_space.shape else seen[0]

    def write(self, observation: Any, player: int, out: Array) -> None:
        """Copy an observation, so that the environment is free to change its own array."""
        encoded = self.encoders[player].encode(observation).ravel()
        out[: len(encoded)] = encoded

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
            "tiny": features <= 4 and self.digits is None,
            "compiled": self.is_compiled,
        }
