"""What the Gymnasium and PettingZoo games share."""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Copies, Dynamics, Game, Rules
from rlcli.envs.outside import atari, modules
from rlcli.envs.outside.bins import bin_range
from rlcli.envs.outside.connection import Connection, Port, Wiring, baseline_policy
from rlcli.envs.outside.encoding import Bins, Encoder, common_space
from rlcli.envs.outside.habits import Habits, Moment, habits_of
from rlcli.envs.outside.hosted import HostedCopies, Hosting
from rlcli.envs.outside.isolation import isolated
from rlcli.envs.outside.mailbox import STATE, hosted_dynamics
from rlcli.envs.outside.source import Source, Wrappers, read_names, read_wrappers
from rlcli.envs.outside.survey import Survey
from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.schema import Arguments, Key

NO_TIME_LIMIT = 10_000
"""The cap on an episode of an environment that has none."""
SAMPLED_STEPS = 2_000
"""Random play for this long gives the bins their range."""
MARKER_STEPS, SMALL_IMAGE = 60, 2_500


@dataclass(frozen=True)
class Outside(Game):
    id: Annotated[str, Key("a registered id, or one that names a module")]
    kwargs: Annotated[Arguments, Key("its arguments: env.kwargs={a:1}, or env.kwargs.a=1")]
    wrappers: Annotated[
        Wrappers | None,
        Key(
            "applied in order; a bare name is the library's own",
            names_code=bool,
            reader=(read_wrappers, "a list like [Name,module:Name,{module.Name:{argument:1}}]"),
        ),
    ]
    masks: Annotated[bool, Key("obey the action mask, if it gives one")]
    bins: Annotated[
        tuple[int, ...] | None,
        Key("equal bins for each continuous part of an observation", least=1, most=10**6),
    ]
    bin_low: Annotated[tuple[float, ...] | None, Key("where each part's first bin starts")]
    bin_high: Annotated[tuple[float, ...] | None, Key("where each part's last bin ends")]
    channels: Annotated[
        Literal["auto", "first", "last"], Key("the axis of an image that holds its channels")
    ]
    flatten: Annotated[bool, Key("make one vector of a Dict or Tuple, even if it holds an image")]
    max_steps: Annotated[int, Key("cap on one episode", least=1, most=10**9)]
    processes: Annotated[bool, Key("give each instance a process of its own")]
    stats: Annotated[
        tuple[str, ...] | None,
        Key(
            "keys of info to report; null for the numbers that random play meets",
            reader=(read_names, "a list of names like [cost,is_success]"),
        ),
    ]
    baseline: Annotated[
        str | None, Key("module:function, your own policy to compare with", names_code=bool)
    ]

    state_type = STATE
    for_tables = "Add env.bins=8 to cut continuous values into bins, or use agent=dqn."

    @classmethod
    @abstractmethod
    def look_at(cls, source: Source) -> Survey: ...

    @classmethod
    @abstractmethod
    def make(cls, source: Source, render_mode: str | None = None) -> Any: ...

    @classmethod
    @abstractmethod
    def wander(cls, source: Source, env: Any, seed: int) -> Generator[Moment]:
        """Seeded random play among the legal actions, without end."""

    @property
    @abstractmethod
    def connection(self) -> Callable[[Any, Port, Wiring], Connection]: ...

    @classmethod
    def measure(cls, earlier: Mapping[str, Any]) -> dict[str, Any]:
        if "bins" not in earlier:
            return {}
        survey = cls.look_at(source := _source_in(earlier))
        low = high = None
        if earlier["bins"] and None in (earlier.get("bin_low"), earlier.get("bin_high")):
            low, high = cls._bin_range(source)
        first, *others = survey.observation_spaces[0].shape or (1,)
        is_own = "max_steps" in earlier and not survey.is_library
        return {
            "time_limit": survey.time_limit or NO_TIME_LIMIT,
            "low": low,
            "high": high,
            "thin_first_axis": first <= 4 < min(others, default=0),
            "slow": is_own and survey.sample.is_slow,
            "one_instance": is_own and cls._habits(source).is_alone,
        }

    @classmethod
    @lru_cache(maxsize=16)
    def _bin_range(cls, source: Source) -> list[tuple[float, ...]]:
        """The ends of each continuous part's bins."""
        encoder = Encoder(cls.look_at(source).observation_spaces[0], flatten=True)
        if not encoder.continuous.any():
            return [(), ()]
        parts = cls._sampled(source, encoder.parts, SAMPLED_STEPS)
        columns = np.reshape(parts, (-1, len(encoder.continuous))).T[encoder.continuous]
        bounds = (end.tolist() for end in encoder.bounds)
        return list(zip(*map(bin_range, columns, *bounds), strict=True))

    @classmethod
    @lru_cache(maxsize=16)
    def _marker(cls, source: Source, channels: str) -> int | None:
        """The first channel of an image that marks one moving place, as an avatar's does."""
        encoder = Encoder(cls.look_at(source).observation_spaces[0], channels=channels)
        shape = encoder.space.shape or ()
        parts = cls._sampled(source, encoder.read, MARKER_STEPS)
        lit = np.reshape(parts, (-1, shape[0] * shape[1], shape[2])) != 0
        marks = (lit.sum(1) == 1).all(0) & (lit.any(0).sum(0) > 1)
        return int(marks.argmax()) if marks.any() else None

    @classmethod
    def _sampled(cls, source: Source, read: Callable[[Any], Array], steps: int) -> list[Array]:
        """The first player's observations in random play."""
        parts = []
        # What goes wrong here will be reported by the run, with its step.
        with isolated(), closing(cls.make(source)) as env, suppress(Exception, SystemExit):
            for moment in islice(cls.wander(source, env, 0), steps):
                if moment.seen is not None:
                    parts.append(read(moment.seen).astype(float))
        return parts

    def __post_init__(self) -> None:
        if self.bins and not any(encoder.continuous.any() for encoder in self.encoders):
            raise InputError(f"env.bins would have no effect: {self.id} has no continuous values.")
        if self.baseline:
            with isolated():
                baseline_policy(self.baseline)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker must find the user's modules where this process did."""
        keys = {field.name: getattr(self, field.name) for field in fields(self)}
        return _rebuilt, (type(self), keys, modules.FOLDERS, modules.given_in(repr(keys)))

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
        return {
            "Left out of the observation, as text": ", ".join(names),
            "Action masks": "obeyed" * self.is_masked,
            "Instances": "each in a process of its own" * self.processes,
        }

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
        return Habits() if self.survey.is_standard else self._habits(self.source)

    @classmethod
    @lru_cache(maxsize=16)
    def _habits(cls, source: Source) -> Habits:
        return habits_of(partial(cls.make, source), partial(cls.wander, source))

    @property
    def source(self) -> Source:
        return _source_in(vars(self))

    @property
    def is_contest(self) -> bool:
        return False

    @property
    def is_masked(self) -> bool:
        return self.survey.sample.is_masked

    @property
    def figures(self) -> tuple[str, ...]:
        """The keys of `info` that are reported."""
        return self.survey.sample.figures if self.stats is None else self.stats

    @property
    def figure_names(self) -> list[str]:
        words = (re.sub(r"\W+", "_", key) for key in self.figures)
        return [f"{kind}_{word}" for word in words for kind in ("final", "total")]

    @property
    def is_replayable(self) -> bool:
        is_seeded = not (self.habits.remembers or self.habits.draws_globally)
        return self.is_compiled or (is_seeded and not self._is_costly_to_seed)

    @property
    def _is_costly_to_seed(self) -> bool:
        return atari.is_atari(self.id)

    @cached_property
    def survey(self) -> Survey:
        return self.look_at(self.source)

    @cached_property
    def encoders(self) -> list[Encoder]:
        bins = self.bins and Bins(self.bins, self.bin_low or (), self.bin_high or ())
        sources = self.survey.observation_spaces
        return [Encoder(space, bins or None, self.channels, self.flatten) for space in sources]

    @property
    def rules(self) -> Rules:
        raise TypeError("An environment in Python has rules only in its `open` copies.")

    @property
    def dynamics(self) -> Dynamics:
        return hosted_dynamics(self.is_masked, self.processes)

    @property
    def is_compiled(self) -> bool:
        return False

    def open(self, count: int) -> Copies:
        if self.habits.is_alone and not self.processes:
            raise InputError(
                f"{self.id} cannot be trained with env.processes=false: only one instance can be "
                "open in a process, or its instances share their state."
            )
        return self.host(count, is_scored=False)

    def in_python(self) -> "Outside":
        """The same game, played by the environment itself."""
        return self

    def as_scored(self) -> "Outside":
        """The same game, in a form that is known to give the environment's real returns."""
        return self

    def wiring(self) -> Wiring:
        return Wiring(self.encoders, self.survey.actions, self.masks, self.figures)

    def host(
        self,
        count: int,
        render_mode: str | None = None,
        *,
        is_scored: bool = True,
        baseline_players: tuple[int, ...] = (),
    ) -> HostedCopies:
        digits = self.digits if self.digits and math.prod(self.digits) < 2**62 else ()
        strides = np.array([math.prod(digits[at + 1 :]) for at in range(len(digits))], np.int64)
        wiring = self.wiring() if is_scored else self.wiring()._replace(figures=())
        if baseline_players:
            wiring = wiring._replace(baseline=self.baseline, baseline_players=baseline_players)

        def connect(port: Port) -> Connection:
            if not self.processes:
                return self.connection(self.make(self.source, render_mode), port, wiring)
            from rlcli.envs.outside.workers import Remote

            maker = self.make, self.source, render_mode
            return Remote(maker, self.connection, port, wiring, not self.habits.remembers)

        masked, is_once = self.actions * self.is_masked, self._is_costly_to_seed and not is_scored
        manner = self.survey.is_standard, is_once, is_scored
        hosting = Hosting(self.id, wiring, masked, self.horizon, strides, *manner)
        return HostedCopies(connect, count, hosting)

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
        return actions[choice % len(actions)]

    @property
    def can_list_states(self) -> bool:
        is_board = self.has_images and all(encoder.is_board for encoder in self.encoders)
        return not self.is_compiled and (is_board or self.digits is not None)

    def encode(self, observation: Any, player: int = 0) -> Any:
        if self.survey.is_atari and np.shape(observation)[0] != atari.SIDE:
            observation = atari.shrink(observation)
        seen, encoded = self.new_observations(), self.encoders[player].encode(observation)
        seen.reshape(-1)[: len(encoded)] = encoded
        return seen if self.observation_space.shape else seen[0]

    def admits(self, states: Array) -> bool:
        return np.array_equal(states["copy"], np.arange(len(states)))

    def facts(self) -> dict[str, Any]:
        features = math.prod(self.observation_space.shape or ())
        is_small = self.has_images and features <= SMALL_IMAGE and not self.takes_turns
        is_sampled = is_small and not (self.survey.is_atari or self.habits.is_exclusive)
        return {
            "marker": self._marker(self.source, self.channels) if is_sampled else None,
            "atari": self.survey.is_atari,
            "image": self.has_images,
            "finite": self.digits is not None and sum(self.digits) <= 10_000,
            "states": min(math.prod(self.digits or (10**9,)), 10**9),
            "features": features,
            "id": self.id,
            "tiny": features <= 4 and self.digits is None,
            "compiled": self.is_compiled,
            "one_instance": self.processes and self.habits.is_alone,
        }


def _source_in(keys: Mapping[str, Any]) -> Source:
    name, wrappers = keys["id"], keys["wrappers"] or ()
    return Source(name, keys["kwargs"], wrappers, keys["masks"], modules.registration(name))


def _rebuilt(kind: type[Outside], keys: dict[str, Any], *places: Any) -> Outside:
    modules.allow(*places)
    return kind(**keys)
