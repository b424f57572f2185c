"""`env=pettingzoo`: any PettingZoo parallel environment with discrete actions."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from typing import Annotated, Any

from rlcli.envs.game import CUT_OFF, FINISHED, PLAYING
from rlcli.envs.outside import atari
from rlcli.envs.outside.encoding import list_actions
from rlcli.envs.outside.outside import Outside, Survey, making, names_code
from rlcli.envs.sides import Side, role_key
from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.schema import Arguments, Key


def make(name: str, kwargs: Arguments, render_mode: str | None = None) -> Any:
    """From a registered id, `module:id`, `module:function`, or a module with `parallel_env`."""
    import pettingzoo

    options = {**kwargs, **({"render_mode": render_mode} if render_mode else {})}
    module, _, rest = name.partition(":")
    with making(name):
        if name.startswith("atari/"):
            options = {"auto_rom_install_path": str(atari.load_emulator())} | options
        if _shows_atari_screen(name, kwargs):
            options["obs_type"] = "grayscale_image"
            return atari.Preprocessed(pettingzoo.make("parallel", name, **options))
        if names_code(name):
            maker = getattr(import_module(module), rest or "parallel_env", None)
            env = maker(**options) if maker else pettingzoo.make("parallel", rest, **options)
        else:
            env = pettingzoo.make("parallel", name, **options)
    if not isinstance(env, pettingzoo.ParallelEnv):
        raise InputError(
            f"env.id={name} is not a parallel environment. For one whose agents take turns, see "
            "pettingzoo.utils.turn_based_aec_to_parallel."
        )
    return env


def _shows_atari_screen(name: str, kwargs: Arguments) -> bool:
    return name.startswith("atari/") and kwargs.get("obs_type") != "ram"


def _team(agent: Any) -> str:
    return re.sub(r"_?\d+$", "", str(agent)) or "agent"


def _in_teams(agents: list[Any]) -> list[Any]:
    teams = list(map(_team, agents))
    return sorted(agents, key=lambda agent: teams.index(_team(agent)))


@lru_cache(maxsize=16)
def _survey(name: str, kwargs: Arguments) -> Survey:
    with closing(make(name, kwargs)) as env, making(name):
        agents = _in_teams(env.possible_agents)
        return Survey(
            list(map(str, agents)),
            [env.observation_space(agent) for agent in agents],
            [list_actions(env.action_space(agent)) for agent in agents],
            atari.TIME_LIMIT if name.startswith("atari/") else kwargs.get("max_cycles"),
            _shows_atari_screen(name, kwargs),
        )


@dataclass(frozen=True)
class Zoo(Outside):
    """Any PettingZoo parallel environment with discrete actions."""

    first: Annotated[str, role_key("the first team")]
    others: Annotated[str, role_key("the other teams")]
    teams: Annotated[bool, Key("whether agents whose names differ only in a number are a team")]
    share: Annotated[bool, Key("whether a team learns one table or network")]
    rho: Annotated[
        float | None, Key("for Atari's Pong: the scorer's reward; null leaves it 1", -1, most=1)
    ]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rho is not None and not re.match(r"atari/\w*pong", self.id):
            raise InputError("env.rho is for two-player Pong: add env.id=atari/pong-v3.")

    def idle_keys(self) -> dict[str, str]:
        reason = "all its agents are one team; env.teams=false makes each a side of its own"
        return super().idle_keys() | ({} if len(self.sides) > 1 else {"others": reason})

    @classmethod
    def look_at(cls, name: str, kwargs: Arguments) -> Survey:
        return _survey(name, kwargs)

    @classmethod
    def sample(cls, name: str, kwargs: Arguments) -> Iterator[Any]:
        with closing(make(name, kwargs)) as env:
            first, episodes = env.possible_agents[0], 0
            choices = {agent: env.action_space(agent) for agent in env.possible_agents}
            for number, space in enumerate(choices.values()):
                space.seed(number)
            while True:
                observations, episodes = env.reset(seed=episodes)[0], episodes + 1
                while env.agents:
                    if first in observations:
                        yield observations[first]
                    observations = env.step({a: choices[a].sample() for a in env.agents})[0]

    def connect(self, render_mode: str | None = None) -> "_Connection":
        return _Connection(self, make(self.id, self.kwargs, render_mode))

    @cached_property
    def sides(self) -> tuple[Side, ...]:
        teams: dict[str, list[str]] = {}
        for name in self.survey.names:
            teams.setdefault(_team(name) if self.teams else name, []).append(name)
        keys = ["first"] + ["others"] * (len(teams) - 1)
        return tuple(
            Side(team, tuple(names), getattr(self, key), key, shares=self.share)
            for (team, names), key in zip(teams.items(), keys, strict=True)
        )

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"sisl_pursuit": self.id.startswith("sisl/pursuit")}

    @property
    def has_one_view(self) -> bool:
        return self.survey.is_atari


class _Connection:
    """An agent that is absent, whether it has left or is yet to come, is cut off."""

    def __init__(self, game: Zoo, env: Any) -> None:
        self._game, self.env = game, env
        self._players = {agent: n for n, agent in enumerate(_in_teams(env.possible_agents))}

    def reset(self, seed: int, seen: Array, standings: Array) -> None:
        seen[:] = 0
        self._take(self.env.reset(seed=seed)[0], seen, standings)

    def step(self, actions: Array, seen: Array, standings: Array, rewards: Array) -> None:
        players, rho = self._players, self._game.rho
        chosen = {
            a: self._game.action_for(actions[players[a]], players[a]) for a in self.env.agents
        }
        observations, paid, ended, _, _ = self.env.step(chosen)
        self._take(observations, seen, standings)
        rewards[:] = 0
        for agent in chosen:
            reward = paid.get(agent, 0)
            rewards[players[agent]] = reward * rho if rho is not None and reward > 0 else reward
            if ended.get(agent):
                standings[players[agent]] = FINISHED

    def _take(self, observations: dict[Any, Any], seen: Array, standings: Array) -> None:
        standings[:] = CUT_OFF
        standings[[self._players[agent] for agent in self.env.agents]] = PLAYING
        for agent, player in self._players.items():
            if agent in observations:
                self._game.write(observations[agent], player, seen[player])
