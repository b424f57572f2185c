"""`env=pettingzoo`: any PettingZoo environment with discrete actions."""

import re
from collections.abc import Generator
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Annotated, Any

from rlcli.envs.outside import atari, modules
from rlcli.envs.outside.actions import Actions
from rlcli.envs.outside.connection import Connection, Wiring
from rlcli.envs.outside.habits import Moment
from rlcli.envs.outside.isolation import isolated, making
from rlcli.envs.outside.outside import NO_TIME_LIMIT, Outside
from rlcli.envs.outside.players import AtOnce, InTurn, in_teams, team_of
from rlcli.envs.outside.source import Source
from rlcli.envs.outside.survey import MOST_STEPS, Survey, sample_of
from rlcli.envs.sides import HUMAN, Side, role_key
from rlcli.errors import InputError
from rlcli.schema import Arguments, Key


def _names_module(name: str) -> bool:
    return ":" in name or all(part.isidentifier() for part in name.split("."))


def _registered(name: str, options: dict[str, Any], is_named: bool = False) -> Any:
    """Its parallel form, if it has one."""
    import pettingzoo

    bare = {each.rpartition("-v")[0] for each in pettingzoo.parallel_registry}
    kind: Any = "parallel" if name in pettingzoo.parallel_registry or name in bare else "aec"
    if is_named:
        modules.import_entry_point(pettingzoo.spec(kind, name))
    return pettingzoo.make(kind, name, **options)


def _from_module(name: str, options: dict[str, Any]) -> Any:
    module, _, rest = name.partition(":")
    for each in [rest] if rest else ["parallel_env", "env"]:
        if maker := modules.find(f"{module}:{each}"):
            return maker(**options)
    if not rest:
        raise InputError(f"env.id={name} is a module with no function parallel_env or env.")
    return _registered(rest, options, is_named=True)


def _shows_atari_screen(name: str, kwargs: Arguments) -> bool:
    return name.startswith("atari/") and kwargs.get("obs_type") != "ram"


def _takes_turns(env: Any) -> bool:
    import pettingzoo

    return isinstance(env, pettingzoo.AECEnv)


def _bare(env: Any, obeys_masks: bool) -> Any:
    """Without the checks on the caller, which take most of a board game's step."""
    from pettingzoo.utils import wrappers

    checks: list[type] = [wrappers.OrderEnforcingWrapper, wrappers.AssertOutOfBoundsWrapper]
    checks += [wrappers.TerminateIllegalWrapper] * obeys_masks
    while type(env) in checks:
        env = env.env
    return env


@lru_cache(maxsize=16)
def _survey(source: Source) -> Survey:
    name, kwargs = source[:2]
    with making(name), closing(Zoo.make(source)) as env:
        agents, is_atari = in_teams(env.possible_agents), name.startswith("atari/")
        limit = kwargs.get("max_cycles", atari.MOST_FRAMES if is_atari else None)
        if limit and _shows_atari_screen(name, kwargs):
            limit = -(-limit // atari.FRAME_SKIP)
        layers = env, env.unwrapped, getattr(env.unwrapped, "env", None)
        limits = limit, *(getattr(layer, "max_cycles", None) for layer in layers)
        own_limit = next((each for each in limits if isinstance(each, int) and each > 0), None)
        takes_turns = _takes_turns(env)
        moves = len(agents) if takes_turns else 1  # in a cycle
        is_library = type(env.unwrapped).__module__.startswith("pettingzoo.")
        steps = 0 if is_atari else 1 if is_library and not takes_turns else MOST_STEPS
        return Survey(
            list(map(str, agents)),
            [env.observation_space(agent) for agent in agents],
            [Actions(env.action_space(agent)) for agent in agents],
            limit and limit * moves,
            own_limit and own_limit * moves,
            _shows_atari_screen(name, kwargs) and not source.wrappers,
            is_atari and not source.wrappers,
            is_library,
            dict(getattr(env, "metadata", {})),
            sample_of(Zoo.wander(source, env, 0), steps),
            takes_turns=takes_turns,
        )


@dataclass(frozen=True)
class Zoo(Outside):
    """Any PettingZoo environment with discrete actions, parallel or turn-based."""

    id: Annotated[
        str,
        Key("a registered id, a module, module:callable or module:id", names_code=_names_module),
    ]
    first: Annotated[str, role_key("the first team or seat", HUMAN)]
    others: Annotated[str, role_key("the other teams or seats", HUMAN)]
    teams: Annotated[bool, Key("whether agents whose names differ only in a number are a team")]
    share: Annotated[bool, Key("whether a team, or all seats, learn one table or network")]
    rho: Annotated[
        float | None, Key("for Atari's Pong: the scorer's reward; null leaves it 1", -1, most=1)
    ]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rho is not None and not re.match(r"atari/\w*pong", self.id):
            raise InputError("env.rho is for two-player Pong: add env.id=atari/pong-v3.")

    def idle_keys(self) -> dict[str, str]:
        reason = "all its agents are one team; env.teams=false makes each a side of its own"
        idle = {"teams": "each agent that takes turns is a side"} if self.takes_turns else {}
        return super().idle_keys() | idle | ({} if len(self.sides) > 1 else {"others": reason})

    @classmethod
    def look_at(cls, source: Source) -> Survey:
        return _survey(source)

    @classmethod
    def make(cls, source: Source, render_mode: str | None = None) -> Any:
        import pettingzoo

        name, kwargs = source[:2]
        options = {**deepcopy(kwargs), **({"render_mode": render_mode} if render_mode else {})}
        with making(name):
            if name.startswith("atari/"):
                roms, is_screen = str(atari.load_emulator()), _shows_atari_screen(name, kwargs)
                options = {"auto_rom_install_path": roms, "max_cycles": atari.MOST_FRAMES} | options
                options |= {"obs_type": "grayscale_image"} if is_screen else {}
                env: Any = atari.RandomStart(pettingzoo.make("parallel", name, **options))
                env = atari.Preprocessed(env) if is_screen else env
            else:
                env = (_from_module if _names_module(name) else _registered)(name, options)
                if not isinstance(env, pettingzoo.ParallelEnv | pettingzoo.AECEnv):
                    raise InputError(
                        f"env.id={name} gives a {type(env).__name__}, which is neither a "
                        "ParallelEnv nor an AECEnv. For a Gymnasium environment, use env=gym."
                    )
            return source.wrap(_bare(env, source.masks), "pettingzoo.utils.wrappers")

    @classmethod
    def wander(cls, source: Source, env: Any, seed: int) -> Generator[Moment]:
        return (InTurn.wander if _takes_turns(env) else AtOnce.wander)(env, seed, source.masks)

    @property
    def connection(self) -> type[Connection]:
        return InTurn if self.takes_turns else AtOnce

    def wiring(self) -> Wiring:
        return super().wiring()._replace(rho=self.rho)

    @property
    def takes_turns(self) -> bool:
        return self.survey.takes_turns

    @cached_property
    def own_limit(self) -> int | None:
        """A limit that the game does not declare may still show in an episode of random play."""
        if self.survey.own_limit or self.max_steps == NO_TIME_LIMIT:
            return self.survey.own_limit
        # What goes wrong here will be reported by the run, with its step.
        with isolated(), suppress(Exception, SystemExit), closing(self.make(self.source)) as env:
            most = min(self.max_steps, NO_TIME_LIMIT)
            for step, moment in enumerate(islice(self.wander(self.source, env, 0), 1, most), 1):
                if moment.truncated or moment.is_last:
                    return step if moment.truncated else None
        return None

    @cached_property
    def sides(self) -> tuple[Side, ...]:
        teams: dict[str, list[str]] = {}
        for name in self.survey.names:
            has_team = self.teams and not self.takes_turns
            teams.setdefault(team_of(name) if has_team else name, []).append(name)
        keys = ["first"] + ["others"] * (len(teams) - 1)
        common = "all" if self.share and self.sides_are_alike else ""
        return tuple(
            Side(team, tuple(names), role, key, (HUMAN,) * (role == HUMAN), self.share, common)
            for (team, names), key in zip(teams.items(), keys, strict=True)
            for role in [getattr(self, key)]
        )

    @cached_property
    def sides_are_alike(self) -> bool:  # type: ignore[override]
        survey = self.survey
        kinds = survey.observation_spaces, [each.space for each in survey.actions]
        return self.takes_turns and all(space == each[0] for each in kinds for space in each)

    @property
    def is_contest(self) -> bool:
        """Whether its seats take turns, and play to beat each other."""
        return self.takes_turns and self.players > 1 and self.survey.sample.is_rivalry

    @property
    def fixed_opponent(self) -> str | None:
        return None if self.takes_turns else super().fixed_opponent

    def facts(self) -> dict[str, Any]:
        facts = {"sisl_pursuit": self.id.startswith("sisl/pursuit"), "turns": self.takes_turns}
        facts["team"] = len(self.sides) < self.players
        facts["binary"] = max(self.digits or (3,)) <= 2
        return super().facts() | facts

    @property
    def has_one_view(self) -> bool:
        return self.survey.is_atari
