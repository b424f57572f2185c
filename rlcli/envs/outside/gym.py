"""`env=gym`: any Gymnasium environment with discrete actions."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Annotated, Any

import gymnasium
from gymnasium.wrappers import AtariPreprocessing

from rlcli.envs.game import CUT_OFF, FINISHED, PLAYING, Copies, Dynamics, Model, Rules, within
from rlcli.envs.outside import atari, listed
from rlcli.envs.outside.encoding import list_actions
from rlcli.envs.outside.outside import Outside, Survey, making
from rlcli.kernels import Array
from rlcli.schema import Arguments, Key


def make(name: str, kwargs: Arguments, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    """The environment without its time limit, which the game's `max_steps` stands for."""
    options = {**kwargs, "max_episode_steps": -1, "disable_env_checker": True}
    options |= {"render_mode": render_mode} if render_mode else {}
    with making(name):
        if _is_atari(name):
            atari.load_emulator()
        if not _shows_atari_screen(name, kwargs):
            return gymnasium.make(name, **options)
        skip = options.pop("frameskip", atari.FRAME_SKIP)
        env = gymnasium.make(name, frameskip=1, **options)
        return AtariPreprocessing(env, frame_skip=skip, screen_size=atari.SIDE)


def _is_atari(name: str) -> bool:
    return name.startswith(("ALE/", "ale_py:")) or "NoFrameskip-v" in name


def _shows_atari_screen(name: str, kwargs: Arguments) -> bool:
    return _is_atari(name) and kwargs.get("obs_type") != "ram"


@lru_cache(maxsize=16)
def _survey(name: str, kwargs: Arguments) -> Survey:
    with closing(make(name, kwargs)) as env:
        registered = gymnasium.registry.get(env.unwrapped.spec.id if env.unwrapped.spec else "")
        limit = atari.TIME_LIMIT if _is_atari(name) else registered and registered.max_episode_steps
        return Survey(
            ["player"],
            [env.observation_space],
            [list_actions(env.action_space)],
            kwargs.get("max_episode_steps", limit),
            _shows_atari_screen(name, kwargs),
        )


@lru_cache(maxsize=16)
def _table(name: str, kwargs: Arguments) -> listed.Table | None:
    with closing(make(name, kwargs)) as env, making(name):
        return listed.faithful_table(env)


@dataclass(frozen=True)
class Gym(Outside):
    """Any Gymnasium environment with discrete actions."""

    use_table: Annotated[
        bool, Key("play from the environment's own transition table, if it has a faithful one")
    ]

    @classmethod
    def look_at(cls, name: str, kwargs: Arguments) -> Survey:
        return _survey(name, kwargs)

    @classmethod
    def sample(cls, name: str, kwargs: Arguments) -> Iterator[Any]:
        with closing(make(name, kwargs)) as env:
            env.action_space.seed(0)
            yield env.reset(seed=0)[0]
            while True:
                observation, _, ended, cut, _ = env.step(env.action_space.sample())
                yield env.reset()[0] if ended or cut else observation

    def connect(self, render_mode: str | None = None) -> "_Connection":
        return _Connection(self, make(self.id, self.kwargs, render_mode))

    @cached_property
    def table(self) -> listed.Table | None:
        return _table(self.id, self.kwargs) if self.use_table and self.digits else None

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

    def model(self, *, every_start: bool) -> Model | None:
        return listed.model(self.table) if self.table else None

    def facts(self) -> dict[str, Any]:
        by_chance = self.table is None or self.table.bounds.shape[2] > 1
        largest = float(abs(self.table.rewards).max()) if self.table else 0.0
        return super().facts() | {"slippery": by_chance, "largest_reward": largest}


class _Connection:
    def __init__(self, game: Gym, env: gymnasium.Env[Any, Any]) -> None:
        self._game, self.env = game, env

    def reset(self, seed: int, seen: Array, standings: Array) -> None:
        self._game.write(self.env.reset(seed=seed)[0], 0, seen[0])
        standings[0] = PLAYING

    def step(self, actions: Array, seen: Array, standings: Array, rewards: Array) -> None:
        action = self._game.action_for(actions.item())
        observation, rewards[0], ended, cut, _ = self.env.step(action)
        self._game.write(observation, 0, seen[0])
        standings[0] = FINISHED if ended else CUT_OFF if cut else PLAYING
