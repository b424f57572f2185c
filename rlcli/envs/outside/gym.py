"""`env=gym`: any Gymnasium environment with discrete actions."""

from collections.abc import Generator
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from importlib.metadata import entry_points
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import AtariPreprocessing, OrderEnforcing

from rlcli.envs.game import PLAYING, TERMINATED, TRUNCATED, Copies, Dynamics, Model, Rules, within
from rlcli.envs.limits import Limits, episode_limits
from rlcli.envs.outside import atari, listed, modules
from rlcli.envs.outside.contract import RESET, STEP, returned, reward_of
from rlcli.envs.outside.encoding import list_actions
from rlcli.envs.outside.habits import Moment
from rlcli.envs.outside.hosted import Port
from rlcli.envs.outside.isolation import making
from rlcli.envs.outside.outside import Outside, Survey
from rlcli.kernels import Array
from rlcli.schema import Arguments, Key


def _module_of(name: str) -> str:
    """The module that an id has imported, if any."""
    return name.removeprefix("ale_py:").rpartition(":")[0]


def _load_plugins(registered: str, module: str) -> None:
    """An installed package may register its environments through an entry point, which Gymnasium
    no longer loads. It is known by the id's namespace or module."""
    if registered not in gymnasium.registry:
        names = registered.partition("/")[0], module.partition(".")[0]
        for plugin in entry_points(group="gymnasium.envs"):
            if plugin.name == names[0] or plugin.module.partition(".")[0] == names[1]:
                loaded = plugin.load()
                if plugin.attr and registered not in gymnasium.registry:
                    loaded()


def _is_atari(name: str) -> bool:
    return name.startswith(("ALE/", "ale_py:")) or "NoFrameskip-v" in name


def _shows_atari_screen(name: str, kwargs: Arguments) -> bool:
    return _is_atari(name) and kwargs.get("obs_type") != "ram"


def _is_standard(env: Any) -> bool:
    """Whether it is one of the libraries' own classes, unchanged and unwrapped."""
    env = env.env if type(env) is AtariPreprocessing else env
    module = type(env).__module__
    homes = {getattr(each, "__globals__", {}).get("__name__") for each in (env.reset, env.step)}
    return module.startswith(("gymnasium.envs.", "ale_py.")) and homes == {module}


def _bare(env: Any) -> Any:
    """Without the check that `reset` comes first, which costs time at every step."""
    return env.env if type(env) is OrderEnforcing else env


@lru_cache(maxsize=16)
def _survey(name: str, kwargs: Arguments) -> Survey:
    with making(name), closing(Gym.make(name, kwargs)) as env:
        spec = gymnasium.registry.get(env.unwrapped.spec.id if env.unwrapped.spec else "")
        given = spec.kwargs | {"max_episode_steps": spec.max_episode_steps} if spec else {}
        is_same = all(key in given and given[key] == value for key, value in kwargs.items())
        own_limit = _atari_limit(env, given | kwargs) if _is_atari(name) else None
        return Survey(
            ["player"],
            [env.observation_space],
            [list_actions(env.action_space)],
            kwargs.get("max_episode_steps", own_limit or given.get("max_episode_steps")),
            own_limit,
            _shows_atari_screen(name, kwargs),
            _is_standard(env),
            spec.reward_threshold if spec and is_same else None,
        )


def _atari_limit(env: Any, options: dict[str, Any]) -> int:
    """The emulator's limit, which is in frames, in steps."""
    is_preprocessed = isinstance(env, AtariPreprocessing)
    skip = env.frame_skip if is_preprocessed else np.min(options.get("frameskip", atari.FRAME_SKIP))
    return -int(-(options.get("max_num_frames_per_episode") or atari.MOST_FRAMES) // skip)


@lru_cache(maxsize=16)
def _table(name: str, kwargs: Arguments) -> listed.Table | None:
    with making(name), closing(Gym.make(name, kwargs)) as env:
        return listed.table_of(env)


@dataclass(frozen=True)
class Gym(Outside):
    """Any Gymnasium environment with discrete actions."""

    id: Annotated[
        str, Key("a registered id, or module:Id", names_code=lambda name: bool(_module_of(name)))
    ]
    use_table: Annotated[
        bool | None, Key("train from its transition table, P; null does for Gymnasium's own")
    ]

    @classmethod
    def look_at(cls, name: str, kwargs: Arguments) -> Survey:
        return _survey(name, kwargs)

    @classmethod
    def make(cls, name: str, kwargs: Arguments, render_mode: str | None = None) -> Any:
        """The environment without its time limit, which the game's `max_steps` stands for."""
        options = {**deepcopy(kwargs), "max_episode_steps": -1, "disable_env_checker": True}
        options |= {"render_mode": render_mode} if render_mode else {}
        registered = name.rpartition(":")[2]  # so that Gymnasium imports nothing for the id
        with making(name):
            if module := _module_of(name):
                modules.import_named(module)
                modules.import_entry_point(gymnasium.registry.get(registered))
            _load_plugins(registered, module)
            if _is_atari(name):
                atari.load_emulator()
            if not _shows_atari_screen(name, kwargs):
                return _bare(gymnasium.make(registered, **options))
            skip = options.pop("frameskip", atari.FRAME_SKIP)
            env = _bare(gymnasium.make(registered, frameskip=1, **options))
            return AtariPreprocessing(env, frame_skip=skip, screen_size=atari.SIDE)

    @classmethod
    def wander(cls, env: Any, seed: int) -> Generator[Moment]:
        choices = deepcopy(env.action_space)
        choices.seed(seed)
        yield Moment(returned(env.reset(seed=seed), RESET)[0])
        while True:
            seen, reward, terminated, truncated, _ = returned(env.step(choices.sample()), STEP)
            if terminated or truncated:
                seed += 1
                seen = returned(env.reset(seed=seed), RESET)[0]
            yield Moment(seen, (reward, terminated), bool(truncated))

    def connect(self, env: Any, port: Port) -> "_Connection":
        return _Connection(self, env, port)

    @cached_property
    def table(self) -> listed.Table | None:
        is_wanted = self.survey.is_standard if self.use_table is None else self.use_table
        is_listed = isinstance(self.survey.observation_spaces[0], spaces.Discrete)
        return _table(self.id, self.kwargs) if is_wanted and is_listed else None

    @property
    def is_compiled(self) -> bool:
        return self.table is not None

    @property
    def rules(self) -> Rules:
        return self.table or super().rules

    @property
    def dynamics(self) -> Dynamics:
        return listed.LISTED if self.table else super().dynamics

    def open(self, count: int) -> Copies:
        if self.table:
            return Copies(self.table, self.new_states(count))
        return super().open(count)

    def new_states(self, shape: int | tuple[int, ...]) -> Array:
        return listed.new_states(shape) if self.table else super().new_states(shape)

    def admits(self, states: Array) -> bool:
        return (
            within(states["number"], 0, self.table_rows) if self.table else super().admits(states)
        )

    def in_python(self) -> "Gym":
        return replace(self, use_table=False)

    def as_scored(self) -> "Gym":
        return self.in_python() if self.table and not self.survey.is_standard else self

    def model(self, *, every_start: bool) -> Model | None:
        return listed.model(self.table) if self.table else None

    @property
    def return_limits(self) -> list[Limits] | None:
        if not ((table := self.table) and self.survey.is_standard):
            return None
        possible = np.diff(table.bounds, prepend=0) > 0
        steps, endings = (np.unique(table.rewards[possible & (table.ends == e)]) for e in (0, 1))
        lasts = [(reward, 1) for reward in endings.tolist()]
        return [episode_limits(steps.tolist() or [0.0], lasts, self.horizon)]

    def facts(self) -> dict[str, Any]:
        by_chance = self.table is None or self.table.bounds.shape[2] > 1
        largest = float(abs(self.table.rewards).max()) if self.table else 0.0
        return super().facts() | {
            "slippery": by_chance,
            "largest_reward": largest,
            "exact": self.table is not None and self.survey.is_standard,
            "one_start": self.table is not None and len(self.table.starts) == 1,
        }


class _Writer:
    """Takes an observation of any form, as a memoryview takes a plain one."""

    def __init__(self, game: Gym, out: Array) -> None:
        self._read, self._out = game.encoders[0].read, out

    def __setitem__(self, _: object, observation: Any) -> None:
        self._out[:] = self._read(observation)


class _Connection:
    """A memoryview checks a value's shape and type while it copies it, several times as fast as
    NumPy. What it refuses takes the long way, which converts it or names the fault."""

    def __init__(self, game: Gym, env: Any, port: Port) -> None:
        self.env, self._step, source = env, env.step, game.encoders[0].source
        self._chosen, self._reward = port.actions.data, port.rewards.data
        self._standing, self._writer = port.standings.data, _Writer(game, port.seen[0])
        is_number = isinstance(source, spaces.Discrete)
        is_vector = source.shape == port.seen[0].shape and source.dtype == port.seen.dtype
        self._seen: Any = port.seen[0].data if is_number or is_vector else self._writer
        self._place = 0 if is_number else slice(None)
        self._actions = game.survey.actions[0]
        self._are_arrays = not isinstance(self._actions[0], int)

    def reset(self, seed: int | None) -> None:
        observation = returned(self.env.reset(seed=seed), RESET)[0]
        try:
            self._seen[self._place] = observation
        except (TypeError, ValueError):
            self._writer[:] = observation
        self._standing[0] = PLAYING

    def step(self) -> None:
        action = self._actions[self._chosen[0]]
        result = self._step(action.copy() if self._are_arrays else action)
        try:
            self._seen[self._place], self._reward[0], terminated, truncated, _ = result
        except (TypeError, ValueError):
            self._writer[:], reward, terminated, truncated, _ = returned(result, STEP)
            self._reward[0] = reward_of(reward)  # type: ignore[call-overload]
        if terminated or truncated:
            self._standing[0] = TERMINATED if terminated else TRUNCATED
