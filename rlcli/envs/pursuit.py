"""Pursuit-evasion: evaders head for the goal of a maze, and pursuers try to meet them first."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium import spaces

from rlcli.envs import pursuit_rules as moves
from rlcli.envs.game import Dynamics, reward_key, within
from rlcli.envs.laid_out import LaidOut, size_key
from rlcli.envs.layout import Layout
from rlcli.envs.limits import Limits, episode_limits
from rlcli.envs.maze_file import GOAL, TRAP, WALL
from rlcli.envs.pursuit_rules import CAUGHT, ESCAPED, MOST_IN_A_TEAM, RUNNING, SIGHT, PursuitRules
from rlcli.envs.sides import LEARN, SCRIPTED, Side, role_key
from rlcli.errors import InputError
from rlcli.kernels import Array, Record
from rlcli.schema import Key

MOST_CELLS = 10_000
"""The scripts look up the distance between any two cells."""
_EVADER_SCRIPTS = (SCRIPTED, "blind")


@dataclass(frozen=True)
class Pursuit(LaidOut):
    """Evaders make for a maze's goal, past pursuers. Either team or both can learn."""

    size: Annotated[int, size_key(99)]
    loops: Annotated[float, Key("share of its inner walls that are opened", least=0, most=1)]
    evaders: Annotated[int, Key("how many evaders", least=1, most=MOST_IN_A_TEAM)]
    pursuers: Annotated[int, Key("how many pursuers", least=1, most=MOST_IN_A_TEAM)]
    evader: Annotated[str, role_key("the evaders", *_EVADER_SCRIPTS)]
    pursuer: Annotated[str, role_key("the pursuers", SCRIPTED)]
    share: Annotated[bool, Key("whether a team learns one table or network")]
    head_start: Annotated[int, Key("fewest moves between the teams at the start", least=1)]
    step_reward: Annotated[float, reward_key("every player's reward for a step")]
    goal_reward: Annotated[float, reward_key("an evader's for the goal; pursuers lose as much")]
    caught_reward: Annotated[float, reward_key("an evader's when caught; pursuers gain as much")]
    observation: Annotated[
        Literal["image", "compact"], Key("image of the maze, or compact: the nearest players")
    ]
    max_steps: Annotated[int, Key("cap on one episode", least=1, most=10**9)]

    generator_keys = (*LaidOut.generator_keys, "loops")
    action_names = ("up", "right", "down", "left", "stay")
    state_type = np.dtype(
        [(name, np.int32, (2 * MOST_IN_A_TEAM,)) for name in ("cells", "previous", "fates")]
    )
    player_channel = moves.SELF
    for_tables = "Use env.observation=compact."

    def __post_init__(self) -> None:
        plan, players = self.plan, self.evaders + self.pursuers
        if len(plan.symbols) > MOST_CELLS:
            raise InputError(f"A maze for pursuit may have at most {MOST_CELLS:,} cells.")
        if players > len(plan.floor):
            raise InputError(
                f"env.evaders and env.pursuers make {players} players, and the maze has "
                f"{len(plan.floor)} free cells. Use fewer, or a larger maze."
            )
        if self.pursuers > (far := len(self.rules.lairs)):
            raise InputError(
                f"env.pursuers is {self.pursuers}, and only {far} free cells are {self.head_start} "
                "moves from the evaders. Use fewer, a larger maze or a smaller env.head_start."
            )

    @classmethod
    def plan_for(cls, values: Mapping[str, Any]) -> Layout:
        return Layout(tuple(row.replace(TRAP, WALL) for row in super().plan_for(values).rows))

    @cached_property
    def rules(self) -> PursuitRules:
        plan, goals = self.plan, self.plan.mask(GOAL)
        distances, floor = plan.distances(), plan.floor
        starts = floor[np.argsort(distances[plan.start, floor], kind="stable")[: self.evaders]]
        scenery = np.zeros((len(goals), moves.CHANNELS), np.uint8)
        scenery[plan.mask(WALL), moves.WALLS] = scenery[goals, moves.GOALS] = 255
        return PursuitRules(
            moves=np.column_stack([plan.moves, np.arange(len(goals))]).astype(np.int32),
            distances=distances,
            to_goal=distances[goals].min(0).astype(np.int64),  # signed, for the script to negate
            floor=floor,
            starts=starts,
            lairs=floor[distances[starts][:, floor].min(0) >= self.head_start],
            scenery=scenery.ravel(),
            places=np.column_stack(np.divmod(np.arange(len(goals)), plan.width)),
            players=self.evaders + self.pursuers,
            step_reward=self.step_reward,
            goal_reward=self.goal_reward,
            caught_reward=self.caught_reward,
        )

    @property
    def dynamics(self) -> Dynamics:
        observe = moves.observe_image if self.observation == "image" else moves.observe_compact
        return Dynamics(
            moves.reset, moves.scatter, moves.step, observe, moves.row, moves.script, moves.standing
        )

    @cached_property
    def sides(self) -> tuple[Side, ...]:
        teams = ("evader", self.evaders, _EVADER_SCRIPTS), ("pursuer", self.pursuers, (SCRIPTED,))
        return tuple(
            Side(
                name,
                tuple(f"{name}_{number}" for number in range(count)),
                getattr(self, name),
                name,
                scripts,
                self.share,
            )
            for name, count, scripts in teams
        )

    @cached_property
    def observation_space(self) -> spaces.Box:
        if self.observation == "image":
            return spaces.Box(0, 255, (self.plan.height, self.plan.width, moves.CHANNELS), np.uint8)
        high = np.array([len(self.plan.symbols) - 1, *[SIGHT] * 4])
        return spaces.Box(np.array([0, *[-SIGHT] * 4]), high, dtype=np.int64)

    @property
    def observation_shape(self) -> str:
        return f"the {self.observation} view of a {self.plan.height}×{self.plan.width} pursuit"

    @property
    def digits(self) -> tuple[int, ...] | None:
        compact = (len(self.plan.symbols), *[2 * SIGHT + 1] * 4)
        return None if self.observation == "image" else compact

    @property
    def return_limits(self) -> list[Limits]:
        fates = self.goal_reward, self.caught_reward
        evader = episode_limits([self.step_reward], [(fate, 1) for fate in fates], self.max_steps)
        walks = self.step_reward, self.step_reward * self.max_steps
        pursuer = (
            min(walks) - self.evaders * max(0.0, *fates),
            max(walks) - self.evaders * min(0.0, *fates),
        )
        return [evader] * self.evaders + [pursuer] * self.pursuers

    def facts(self) -> dict[str, Any]:
        return {
            "floor": len(self.plan.floor),
            "image": self.observation == "image",
            "chasing": self.pursuer == LEARN,
        }

    def statistics(self, last_states: Array) -> dict[str, float]:
        fates = last_states["fates"][:, : self.evaders]
        return {
            "goal_rate": float((fates == ESCAPED).mean()),
            "capture_rate": float((fates == CAUGHT).mean()),
        }

    def admits(self, states: Array) -> bool:
        return within(states["cells"], 0, len(self.plan.symbols))

    def picture(self, state: Record) -> list[str]:
        cells = np.array(list(self.plan.symbols.replace("S", ".")))
        for player in range(self.players):
            if state.fates[player] == RUNNING:
                cells[state.cells[player]] = "A" if player < self.evaders else "B"
        return list(map("".join, cells.reshape(-1, self.plan.width)))
