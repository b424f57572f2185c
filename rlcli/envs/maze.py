"""The maze: walk from the start to a goal, past traps, on ground that may be slippery."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Dynamics, Model, reward_key, within
from rlcli.envs.laid_out import LaidOut, paint
from rlcli.envs.limits import Limits, episode_limits
from rlcli.envs.maze_file import GOAL, TRAP, WALL
from rlcli.kernels import Array, Record, rule
from rlcli.schema import Key

AGENT_CHANNEL, WALL_CHANNEL = 0, 1


class MazeRules(NamedTuple):
    moves: Array
    rewards: Array
    ends: Array
    floor: Array
    scenery: Array
    rows: Array
    """For a partial view: cells that look alike have the same row."""
    start: int
    slip: float


@rule
def reset(rules: MazeRules, state: Record, draw: float) -> None:
    state.cell = rules.start


@rule
def scatter(rules: MazeRules, state: Record, draw: float) -> None:
    state.cell = rules.floor[int(draw * len(rules.floor))]


@rule
def step(rules: MazeRules, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    turn = 0
    if rules.slip > 0:  # on firm ground the compiler then never works out the draw
        turn = (draw < rules.slip) + 2 * (draw < rules.slip / 2)  # 0, or 1 right, or 3 left
    state.cell = rules.moves[state.cell, (actions[0] + turn) & 3]
    rewards[0] = rules.rewards[state.cell]
    return bool(rules.ends[state.cell])


@rule
def number(rules: MazeRules, state: Record) -> int:
    return int(state.cell)


@rule
def row(rules: MazeRules, state: Record, player: int) -> int:
    return number(rules, state)


@rule
def view_row(rules: MazeRules, state: Record, player: int) -> int:
    return int(rules.rows[state.cell])


@rule
def observe_view(rules: MazeRules, state: Record, player: int, out: Array) -> None:
    # Here the scenery has a border of walls, as wide as the view reaches.
    side = len(out)
    top, left = divmod(int(state.cell), rules.scenery.shape[1] - side + 1)
    for down in range(side):
        for across in range(side):
            for channel in range(out.shape[2]):
                out[down, across, channel] = rules.scenery[top + down, left + across, channel]
    out[side // 2, side // 2, AGENT_CHANNEL] = 255


@rule
def observe_index(rules: MazeRules, state: Record, player: int, out: Array) -> None:
    out[0] = state.cell


@rule
def observe_image(rules: MazeRules, state: Record, player: int, out: Array) -> None:
    paint(rules.scenery, out)
    width = out.shape[1]
    out[state.cell // width, state.cell % width, AGENT_CHANNEL] = 255


def _number_views(scenery: Array, side: int) -> Array:
    """For each cell, the first cell from which the view is the same."""
    kinds = np.packbits(scenery, -1)[..., 0]
    views = np.lib.stride_tricks.sliding_window_view(kinds, (side, side))
    first: dict[bytes, int] = {}
    seen = (view.tobytes() for row in views for view in row)
    return np.array([first.setdefault(view, cell) for cell, view in enumerate(seen)])


@dataclass(frozen=True)
class Maze(LaidOut):
    """Reach the goal of a maze, avoiding its traps."""

    slip: Annotated[float, Key("chance that a move goes to one side", least=0, most=1)]
    step_reward: Annotated[float, reward_key("reward for a move that ends on the floor")]
    goal_reward: Annotated[float, reward_key("reward for entering a goal")]
    trap_reward: Annotated[float, reward_key("reward for entering a trap")]
    observation: Annotated[
        Literal["index", "image", "view"],
        Key("index of the cell, image of the whole maze, or view of the cells around"),
    ]
    sight: Annotated[int, Key("cells that the view reaches in each direction", least=1, most=15)]
    max_steps: Annotated[int, Key("cap on one episode", least=1, most=10**9)]

    action_names = ("up", "right", "down", "left")
    state_type = np.dtype([("cell", np.uint32)])

    def idle_keys(self) -> dict[str, str]:
        unseen = {} if self.is_partly_seen else {"sight": "it is for env.observation=view"}
        return super().idle_keys() | unseen

    @cached_property
    def rules(self) -> MazeRules:
        plan = self.plan
        walls, goals, traps = plan.mask(WALL), plan.mask(GOAL), plan.mask(TRAP)
        scenery = np.stack([np.zeros_like(walls), walls, goals, traps], -1) * np.uint8(255)
        scenery, rows = scenery.reshape(plan.height, plan.width, -1), np.zeros(0, np.int64)
        if self.is_partly_seen:
            scenery = np.pad(scenery, [(self.sight,) * 2] * 2 + [(0, 0)])
            scenery[..., WALL_CHANNEL] = 255 * np.pad(
                walls.reshape(plan.height, -1), self.sight, constant_values=True
            )
            rows = _number_views(scenery, 2 * self.sight + 1)
        return MazeRules(
            moves=plan.moves,
            rewards=np.select(
                [goals, traps], [self.goal_reward, self.trap_reward], self.step_reward
            ),
            ends=goals | traps,
            floor=plan.floor,
            scenery=scenery,
            rows=rows,
            start=plan.start,
            slip=self.slip,
        )

    @property
    def dynamics(self) -> Dynamics:
        if self.is_partly_seen:
            return Dynamics(reset, scatter, step, observe_view, view_row)
        observe = observe_image if self.observation == "image" else observe_index
        return Dynamics(reset, scatter, step, observe, row)

    @cached_property
    def observation_space(self) -> spaces.Discrete | spaces.Box:
        if self.observation == "image":
            return spaces.Box(0, 255, self.rules.scenery.shape, np.uint8)
        if self.is_partly_seen:
            return spaces.Box(0, 255, (2 * self.sight + 1, 2 * self.sight + 1, 4), np.uint8)
        return spaces.Discrete(self.table_rows)

    @property
    def is_partly_seen(self) -> bool:
        return self.observation == "view"

    @property
    def observation_shape(self) -> str:
        if self.is_partly_seen:
            return f"a view of a maze at env.sight={self.sight}"
        return f"the {self.observation} of a {self.plan.height}×{self.plan.width} maze"

    @property
    def table_rows(self) -> int:
        return len(self.plan.symbols)

    @property
    def return_limits(self) -> list[Limits]:
        return self.limits_with(self.plan.route or 1)

    def limits_with(self, route: int) -> list[Limits]:
        endings = [(self.goal_reward, route)]
        endings += [(self.trap_reward, 1)] if TRAP in self.plan.symbols else []
        return [episode_limits([self.step_reward], endings, self.max_steps)]

    def facts(self) -> dict[str, Any]:
        return {
            "floor": len(self.plan.floor),
            "slippery": self.slip > 0,
            "image": self.observation == "image",
            "view": self.is_partly_seen,
        }

    def row_seen(self, observation: Array) -> int:
        if self.is_partly_seen:
            if (row := self._rows_by_view.get(observation.tobytes())) is None:
                raise ValueError("No cell of the maze has this view.")
            return row
        image = self.observation == "image"
        return int(observation[..., AGENT_CHANNEL].argmax() if image else observation.item())

    @cached_property
    def _rows_by_view(self) -> dict[bytes, int]:
        states = self.new_states(self.table_rows)
        states["cell"] = self.rules.rows
        return {self.observation_of(each).tobytes(): int(each.cell) for each in np.unique(states)}

    def statistics(self, last_states: Array) -> dict[str, float]:
        cells = last_states["cell"]
        goals, traps = (int(np.count_nonzero(mask[cells])) for mask in self._endings)
        return {"goal_rate": goals / len(cells), "trap_rate": traps / len(cells)}

    @cached_property
    def _endings(self) -> tuple[Array, Array]:
        return self.plan.mask(GOAL), self.plan.mask(TRAP)

    def admits(self, states: Array) -> bool:
        return within(states["cell"], 0, self.table_rows)

    def picture(self, state: Record) -> list[str]:
        rows = list(self.plan.rows)
        down, across = divmod(int(state.cell), self.plan.width)
        rows[down] = rows[down][:across] + "A" + rows[down][across + 1 :]
        return rows

    def chart(self, states: Array, entries: list[Any]) -> list[list[Any]]:
        """Each state's entry at its row and column, and `None` in the other cells."""
        cells = np.full(self.table_rows, None)
        cells[states["cell"]] = entries
        return [list(row) for row in cells.reshape(-1, self.plan.width)]

    def model(self, *, every_start: bool) -> Model:
        start = self.new_states(1)
        reset(self.rules, start[0], 0.0)
        draws = np.array([0, self.slip / 2, self.slip])
        chances = np.diff(draws, append=1)
        possible = chances > 0
        return Model(number, self.table_rows, start, np.ones(1), draws[possible], chances[possible])
