"""`env=gym`: any Gymnasium environment with discrete actions."""

from collections.abc import Generator
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from importlib.metadata import entry_points
from itertools import count
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import AtariPreprocessing, OrderEnforcing

from rlcli.envs.game import PLAYING, TERMINATED, TRUNCATED, Copies, Dynamics, Model, Rules, within
from rlcli.envs.limits import Limits, episode_limits
from rlcli.envs.outside import atari, listed, modules
from rlcli.envs.outside.actions import MASK, Actions, mask_in
from rlcli.envs.outside.connection import Connection, Port, Wiring, late_mask
from rlcli.envs.outside.contract import RESET, STEP, returned, reward_of
from rlcli.envs.outside.habits import Moment
from rlcli.envs.outside.isolation import making
from rlcli.envs.outside.outside import Outside
from rlcli.envs.outside.source import Source
from rlcli.envs.outside.survey import MOST_STEPS, Sample, Survey, sample_of
from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.schema import Arguments, Key

_LIBRARIES = ("gymnasium.envs.", "ale_py.")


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


def _shows_atari_screen(name: str, kwargs: Arguments) -> bool:
    return atari.is_atari(name) and kwargs.get("obs_type") != "ram"


def _is_standard(env: Any) -> bool:
    """Whether it is one of the libraries' own classes, unchanged and unwrapped."""
    env = env.env if type(env) is AtariPreprocessing else env
    module = type(env).__module__
    homes = {getattr(each, "__globals__", {}).get("__name__") for each in (env.reset, env.step)}
    return module.startswith(_LIBRARIES) and homes == {module}


def _bare(env: Any) -> Any:
    """Without the check that `reset` comes first, which costs time at every step."""
    return env.env if type(env) is OrderEnforcing else env


def _mask_method(env: Any) -> Any:
    """As sb3-contrib's MaskablePPO asks for it."""
    has_it = env.has_wrapper_attr("action_masks")
    return method if has_it and callable(method := env.get_wrapper_attr("action_masks")) else None


@lru_cache(maxsize=16)
def _survey(source: Source) -> Survey:
    name, kwargs = source[:2]
    with making(name), closing(Gym.make(source)) as env:
        spec = gymnasium.registry.get(env.unwrapped.spec.id if env.unwrapped.spec else "")
        given = spec.kwargs | {"max_episode_steps": spec.max_episode_steps} if spec else {}
        is_same = all(key in given and given[key] == value for key, value in kwargs.items())
        own_limit = _atari_limit(env, given | kwargs) if atari.is_atari(name) else None
        actions, is_standard = Actions(env.action_space), _is_standard(env)
        steps = 0 if atari.is_atari(name) else 1 if is_standard else MOST_STEPS
        sample = sample_of(Gym.wander(source, env, 0), steps)
        return Survey(
            ["player"],
            [env.observation_space],
            [actions],
            kwargs.get("max_episode_steps", own_limit or given.get("max_episode_steps")),
            own_limit,
            _shows_atari_screen(name, kwargs) and not source.wrappers,
            is_standard,
            type(env.unwrapped).__module__.startswith(_LIBRARIES),
            dict(env.metadata),
            Sample(sample.is_masked) if is_standard else sample,
            spec.reward_threshold if spec and is_same and not source.wrappers else None,
            state_masks=listed.masks_of(env) if is_standard and sample.is_masked else None,
        )


def _atari_limit(env: Any, options: dict[str, Any]) -> int:
    """The emulator's limit, which is in frames, in steps."""
    is_preprocessed = isinstance(env, AtariPreprocessing)
    skip = env.frame_skip if is_preprocessed else np.min(options.get("frameskip", atari.FRAME_SKIP))
    return -int(-(options.get("max_num_frames_per_episode") or atari.MOST_FRAMES) // skip)


@lru_cache(maxsize=16)
def _table(source: Source) -> listed.Table | None:
    with making(source.id), closing(Gym.make(source)) as env:
        return listed.table_of(env, _survey(source).sample.is_masked)


def _unwrapped(source: Source, render_mode: str | None) -> Any:
    name, options = source.id, dict(deepcopy(source.kwargs))
    options |= {"render_mode": render_mode} if render_mode else {}
    registered = name.rpartition(":")[2]  # so that Gymnasium imports nothing for the id
    if module := _module_of(name):
        maker = modules.find(name)
        if maker and (name in modules.GIVEN or registered not in gymnasium.registry):
            options.pop("max_episode_steps", None)
            return maker(**options)
        modules.import_entry_point(gymnasium.registry.get(registered))
    _load_plugins(registered, module)
    if module and "-v" not in registered and registered not in _registered_names():
        raise InputError(
            f"env.id={name}: {module} has no class or function {registered}, and registers no such "
            "id. If Python gave it as a callable, give it again."
        )
    options |= {"max_episode_steps": -1, "disable_env_checker": True}
    if atari.is_atari(name):
        atari.load_emulator()
    if not _shows_atari_screen(name, source.kwargs):
        return _bare(gymnasium.make(registered, **options))
    skip = options.pop("frameskip", atari.FRAME_SKIP)
    env = _bare(gymnasium.make(registered, frameskip=1, **options))
    return AtariPreprocessing(env, frame_skip=skip, screen_size=atari.SIDE)


def _registered_names() -> set[str]:
    """Without their versions, which Gymnasium lets an id leave out."""
    return {name.partition("-v")[0] for name in gymnasium.registry}


@dataclass(frozen=True)
class Gym(Outside):
    """Any Gymnasium environment with discrete actions."""

    id: Annotated[
        str,
        Key(
            "a registered id, module:Id, or module:callable",
            names_code=lambda name: bool(_module_of(name)),
        ),
    ]
    use_table: Annotated[
        bool | None, Key("train from its transition table, P; null does for Gymnasium's own")
    ]

    @classmethod
    def look_at(cls, source: Source) -> Survey:
        return _survey(source)

    @classmethod
    def make(cls, source: Source, render_mode: str | None = None) -> Any:
        """The environment without its time limit, which the game's `max_steps` stands for."""
        with making(source.id):
            env = _unwrapped(source, render_mode)
            if not isinstance(env, gymnasium.Env):
                raise InputError(
                    f"env.id={source.id} gives a {type(env).__name__}, which is not a "
                    "gymnasium.Env. For a PettingZoo game, use env=pettingzoo."
                )
            return source.wrap(env, "gymnasium.wrappers")

    @classmethod
    def wander(cls, source: Source, env: Any, seed: int) -> Generator[Moment]:
        actions, method = Actions(env.action_space), _mask_method(env)
        generator = np.random.default_rng(seed)
        for episode in count(seed):
            seen, info = returned(env.reset(seed=episode), RESET)
            mask, is_over = mask_in(seen, info, method) if source.masks else None, False
            yield Moment(seen, mask=mask)
            while not is_over and (action := actions.draw(generator, mask)) is not None:
                seen, reward, terminated, truncated, info = returned(env.step(action), STEP)
                is_over = bool(terminated or truncated)
                mask = mask_in(seen, info, method) if source.masks and not is_over else None
                yield Moment(seen, (reward, terminated), bool(truncated), is_over, info, mask)

    @property
    def connection(self) -> type[Connection]:
        return _Connection

    @cached_property
    def table(self) -> listed.Table | None:
        is_wanted = self.survey.is_standard if self.use_table is None else self.use_table
        is_listed = isinstance(self.survey.observation_spaces[0], spaces.Discrete)
        return _table(self.source) if is_wanted and is_listed else None

    @property
    def is_compiled(self) -> bool:
        return self.table is not None

    @property
    def rules(self) -> Rules:
        return self.table or super().rules

    @property
    def dynamics(self) -> Dynamics:
        return listed.dynamics_of(self.table) if self.table else super().dynamics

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
        is_exact = self.survey.is_standard and not self.stats
        return self.in_python() if self.table and not is_exact else self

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


class _Connection(Connection):
    """A memoryview checks a value's shape and type while it copies it, several times as fast as
    NumPy. What it refuses takes the long way, which converts it or names the fault."""

    def __init__(self, env: Any, port: Port, wiring: Wiring) -> None:
        super().__init__(env, port, wiring)
        self._step, self.mask_method, source = (
            env.step,
            _mask_method(env),
            wiring.encoders[0].source,
        )
        self._chosen, self._reward = port.actions.data, port.rewards.data
        self._standing, self._seen = port.standings.data, port.seen[0].data
        is_number = isinstance(source, spaces.Discrete)
        is_vector = source.shape == port.seen[0].shape and source.dtype == port.seen.dtype
        self._place: Any = 0 if is_number else slice(None)
        self._actions, self._wants_masks = wiring.actions[0].listed, wiring.wants_masks
        is_plain = not (port.masks.size or wiring.figures or wiring.baseline)
        self._is_quick = is_plain and (is_number or is_vector) and wiring.actions[0].are_numbers

    def reset(self, seed: int | None) -> None:
        self.port.figures[:] = 0
        self.take(0, *returned(self.env.reset(seed=seed), RESET))
        self._standing[0] = PLAYING

    def step(self) -> None:
        if self._is_quick:
            result = self._step(self._actions[self._chosen[0]])
            try:
                self._seen[self._place], self._reward[0], terminated, truncated, info = result
            except (TypeError, ValueError):
                terminated, truncated = self._take_step(result)
            else:
                if info and self._wants_masks and MASK in info and not (terminated or truncated):
                    raise late_mask()
        else:
            terminated, truncated = self._take_step(self._step(self.action(0)))
        if terminated or truncated:
            self._standing[0] = TERMINATED if terminated else TRUNCATED

    def _take_step(self, result: Any) -> tuple[Any, Any]:
        observation, reward, terminated, truncated, info = returned(result, STEP)
        self.take(0, observation, info, is_over=bool(terminated))
        self.port.rewards[0] = reward_of(reward)
        self.tally(info)
        return terminated, truncated
