"""The cliff and the windy gridworld: examples 6.6 and 6.5 of Sutton and Barto."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Dynamics, Game, Model, within
from rlcli.envs.layout import DIRECTIONS
from rlcli.envs.limits import Limits, episode_limits
from rlcli.envs.maze_file import GOAL, START, TRAP
from rlcli.envs.outside import listed
from rlcli.kernels import Array, Record
from rlcli.schema import Key

STEP_REWARD, FALL_REWARD = -1.0, -100.0
DIAGONALS = ((-1, 1), (1, 1), (1, -1), (-1, -1))


@dataclass(frozen=True)
class Gridworld(Game):
    """Each move costs 1, until the goal. A fall into an `X` costs 100 and leads to the start."""

    max_steps: Annotated[int, Key("cap on one episode", least=1, most=10**9)]

    ground: ClassVar[tuple[str, ...]]
    action_names = ("up", "right", "down", "left")
    state_type = listed.new_states(0).dtype

    @abstractmethod
    def shifts(self, column: int, action: int) -> list[tuple[int, int]]:
        """The changes of row and column that an action may bring, all equally likely."""

    @cached_property
    def rules(self) -> listed.Table:
        symbols, shape = np.array(list("".join(self.ground))), self._shape
        ahead = np.array(
            [
                [np.add((row, column), self.shifts(column, a)) for a in range(self.actions)]
                for row, column in np.ndindex(shape)
            ]
        )
        cells = np.ravel_multi_index((ahead[..., 0], ahead[..., 1]), shape, mode="clip")
        falls, start, ways = (
            symbols[cells] == TRAP,
            np.flatnonzero(symbols == START),
            cells.shape[2],
        )
        return listed.Table(
            bounds=np.ones(cells.shape).cumsum(2) / ways,
            successors=np.where(falls, start, cells),
            rewards=np.where(falls, FALL_REWARD, STEP_REWARD),
            ends=symbols[cells] == GOAL,
            start_bounds=np.ones(1),
            starts=start,
        )

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.ground), len(self.ground[0])

    @property
    def dynamics(self) -> Dynamics:
        return listed.LISTED

    @cached_property
    def observation_space(self) -> spaces.Discrete:
        return spaces.Discrete(len(self.rules.bounds))

    @property
    def return_limits(self) -> list[Limits]:
        paid = np.unique(self.rules.rewards).tolist()
        return [episode_limits(paid, [(STEP_REWARD, 1)], self.max_steps)]

    def facts(self) -> dict[str, Any]:
        return {"slippery": self.rules.bounds.shape[2] > 1}

    def statistics(self, last_states: Array) -> dict[str, float]:
        goal = "".join(self.ground).index(GOAL)
        return {"goal_rate": float(np.mean(last_states["number"] == goal))}

    def admits(self, states: Array) -> bool:
        return within(states["number"], 0, self.table_rows)

    def picture(self, state: Record) -> list[str]:
        rows = list(self.ground)
        down, across = divmod(int(state.number), self._shape[1])
        rows[down] = rows[down][:across] + "A" + rows[down][across + 1 :]
        return rows

    def model(self, *, every_start: bool) -> Model:
        return listed.model(self.rules)


@dataclass(frozen=True)
class Cliff(Gridworld):
    """Walk along a cliff, where the shortest way is the most dangerous."""

    ground = (*["." * 12] * 3, "SXXXXXXXXXXG")

    def shifts(self, column: int, action: int) -> list[tuple[int, int]]:
        return [DIRECTIONS[action]]


@dataclass(frozen=True)
class Windy(Gridworld):
    """Cross a grid whose middle columns blow upwards."""

    king_moves: Annotated[bool, Key("add the four diagonal moves")]
    gusts: Annotated[bool, Key("where there is wind, it is 1 less, as usual or 1 more, at random")]

    ground = (*["." * 10] * 3, "S......G..", *["." * 10] * 3)
    wind: ClassVar[tuple[int, ...]] = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)

    @property
    def action_names(self) -> tuple[str, ...]:  # type: ignore[override]
        diagonals = "up-right", "down-right", "down-left", "up-left"
        return Gridworld.action_names + diagonals * self.king_moves

    @property
    def observation_shape(self) -> str:
        return f"the cells of the windy gridworld, with {self.actions} moves"

    def shifts(self, column: int, action: int) -> list[tuple[int, int]]:
        (down, right), wind = (DIRECTIONS + DIAGONALS)[action], self.wind[column]
        gusts = (-1, 0, 1) if self.gusts else (0,)
        return [(down - wind - gust * (wind > 0), right) for gust in gusts]
