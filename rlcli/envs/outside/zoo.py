"""`env=pettingzoo`: any PettingZoo parallel environment with discrete actions."""

import re
from collections.abc import Generator
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count, islice
from typing import Annotated, Any

from rlcli.envs.game import PLAYING, TERMINATED, TRUNCATED
from rlcli.envs.outside import atari, modules
from rlcli.envs.outside.contract import RESET, STEP, Breach, returned, reward_of
from rlcli.envs.outside.encoding import list_actions
from rlcli.envs.outside.habits import Moment
from rlcli.envs.outside.hosted import Port
from rlcli.envs.outside.isolation import isolated, making
from rlcli.envs.outside.outside import NO_TIME_LIMIT, Outside, Survey
from rlcli.envs.sides import Side, role_key
from rlcli.errors import InputError
from rlcli.schema import Arguments, Key


def _names_module(name: str) -> bool:
    return ":" in name or all(part.isidentifier() for part in name.split("."))


def _from_module(name: str, options: dict[str, Any]) -> Any:
    import pettingzoo

    module, _, rest = name.partition(":")
    if maker := getattr(modules.import_named(module), rest or "parallel_env", None):
        return maker(**options)
    if not rest:
        raise InputError(f"env.id={name} is a module with no function parallel_env.")
    modules.import_entry_point(pettingzoo.spec("parallel", rest))
    return pettingzoo.make("parallel", rest, **options)


def _shows_atari_screen(name: str, kwargs: Arguments) -> bool:
    return name.startswith("atari/") and kwargs.get("obs_type") != "ram"


def _team(agent: Any) -> str:
    return re.sub(r"_?\d+$", "", str(agent)) or "agent"


def _in_teams(agents: list[Any]) -> list[Any]:
    teams = list(map(_team, agents))
    return sorted(agents, key=lambda agent: teams.index(_team(agent)))


@lru_cache(maxsize=16)
def _survey(name: str, kwargs: Arguments) -> Survey:
    with making(name), closing(Zoo.make(name, kwargs)) as env:
        agents, is_atari = _in_teams(env.possible_agents), name.startswith("atari/")
        limit = kwargs.get("max_cycles", atari.MOST_FRAMES if is_atari else None)
        if limit and _shows_atari_screen(name, kwargs):
            limit = -(-limit // atari.FRAME_SKIP)
        layers = env, env.unwrapped, getattr(env.unwrapped, "env", None)
        limits = limit, *(getattr(layer, "max_cycles", None) for layer in layers)
        return Survey(
            list(map(str, agents)),
            [env.observation_space(agent) for agent in agents],
            [list_actions(env.action_space(agent)) for agent in agents],
            limit,
            next((each for each in limits if isinstance(each, int) and each > 0), None),
            _shows_atari_screen(name, kwargs),
            is_atari,
        )


@dataclass(frozen=True)
class Zoo(Outside):
    """Any PettingZoo parallel environment with discrete actions."""

    id: Annotated[
        str,
        Key("a registered id, a module, module:function or module:id", names_code=_names_module),
    ]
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
    def make(cls, name: str, kwargs: Arguments, render_mode: str | None = None) -> Any:
        import pettingzoo

        options = {**deepcopy(kwargs), **({"render_mode": render_mode} if render_mode else {})}
        with making(name):
            if _names_module(name):
                env = _from_module(name, options)
            elif name.startswith("atari/"):
                roms, is_screen = str(atari.load_emulator()), _shows_atari_screen(name, kwargs)
                options = {"auto_rom_install_path": roms, "max_cycles": atari.MOST_FRAMES} | options
                options |= {"obs_type": "grayscale_image"} if is_screen else {}
                env = atari.RandomStart(pettingzoo.make("parallel", name, **options))
                return atari.Preprocessed(env) if is_screen else env
            else:
                env = pettingzoo.make("parallel", name, **options)
        if not isinstance(env, pettingzoo.ParallelEnv):
            raise InputError(
                f"env.id={name} is not a parallel environment. For one whose agents take turns, "
                "see pettingzoo.utils.turn_based_aec_to_parallel."
            )
        return env

    @classmethod
    def wander(cls, env: Any, seed: int) -> Generator[Moment]:
        first = env.possible_agents[0]
        choices = {agent: deepcopy(env.action_space(agent)) for agent in env.possible_agents}
        for number, space in enumerate(choices.values()):
            space.seed(seed + number)
        for episode in count(seed):
            yield Moment(returned(env.reset(seed=episode), RESET)[0].get(first))
            while env.agents:
                result = env.step({agent: choices[agent].sample() for agent in env.agents})
                seen, paid, terminated, truncated, _ = returned(result, STEP)
                is_cut = bool(truncated) and all(truncated.values())
                yield Moment(seen.get(first), (seen, paid, terminated), is_cut)

    def connect(self, env: Any, port: Port) -> "_Connection":
        return _Connection(self, env, port)

    @cached_property
    def own_limit(self) -> int | None:
        """A limit that the game does not declare may still show in an episode of random play."""
        if self.survey.own_limit or self.max_steps == NO_TIME_LIMIT:
            return self.survey.own_limit
        # What goes wrong here will be reported by the run, with its step.
        env = self.make(self.id, self.kwargs)
        with isolated(), closing(env), suppress(Exception, SystemExit):
            moments = islice(self.wander(env, 0), 1, min(self.max_steps, NO_TIME_LIMIT))
            for step, moment in enumerate(moments, 1):
                if moment.truncated or not env.agents:
                    return step if moment.truncated else None
        return None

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

    def __init__(self, game: Zoo, env: Any, port: Port) -> None:
        self._game, self.env, self._port = game, env, port
        self._players = {agent: n for n, agent in enumerate(_in_teams(env.possible_agents))}

    def reset(self, seed: int | None) -> None:
        self._port.seen[:] = 0
        self._take(returned(self.env.reset(seed=seed), RESET)[0])

    def step(self) -> None:
        players, rho, (actions, rewards, _, standings) = self._players, self._game.rho, self._port
        chosen = {
            a: self._game.action_for(actions[players[a]], players[a]) for a in self.env.agents
        }
        observations, paid, terminated, truncated, _ = returned(self.env.step(chosen), STEP)
        self._take(observations)
        for agent, player in players.items():
            reward = paid.get(agent, 0.0)
            reward = reward if isinstance(reward, float | int) else reward_of(reward)
            rewards[player] = reward * rho if rho is not None and reward > 0 else reward
            if terminated.get(agent) or truncated.get(agent):
                standings[player] = TERMINATED if terminated.get(agent) else TRUNCATED

    def _take(self, observations: dict[Any, Any]) -> None:
        seen, standings = self._port.seen, self._port.standings
        standings[:] = TRUNCATED
        for agent in self.env.agents:
            if agent not in self._players:
                raise Breach(f"the agent {agent!r} is not among possible_agents")
            if agent not in observations:
                raise Breach(f"the agent {agent!r} is in play, and has no observation")
            standings[self._players[agent]] = PLAYING
        for agent, player in self._players.items():
            if agent in observations:
                self._game.write(observations[agent], player, seen[player])
