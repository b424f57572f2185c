"""A maze whose walls move once during training: examples 8.2 and 8.3 of Sutton and Barto."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np

from rlcli.envs import maze
from rlcli.envs.game import Dynamics, Model
from rlcli.envs.layout import embed_layout, find_layout
from rlcli.envs.limits import Limits
from rlcli.envs.maze import Maze, MazeRules
from rlcli.envs.maze_file import FLOOR, WALL
from rlcli.errors import InputError
from rlcli.kernels import Array, Record, rule
from rlcli.schema import Key, keys_of


class Mazes(NamedTuple):
    first: MazeRules
    last: MazeRules
    change_at: int


@rule
def tick(rules: Mazes, state: Record, steps: int) -> None:
    state.is_early = steps < rules.change_at


@rule
def reset(rules: Mazes, state: Record, draw: float) -> None:
    maze.reset(rules.last, state, draw)


@rule
def scatter(rules: Mazes, state: Record, draw: float) -> None:
    maze.scatter(rules.first if state.is_early else rules.last, state, draw)


@rule
def step(rules: Mazes, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    return maze.step(rules.first if state.is_early else rules.last, state, actions, draw, rewards)


@dataclass(frozen=True)
class ChangingMaze(Maze):
    """A maze that has other walls early in training. Policies are scored on its last ones."""

    observation: Annotated[Literal["index"], Key("index of the cell")]
    first_layout: Annotated[str, Key("the maze before the change", load=embed_layout)]
    change_at: Annotated[int, Key("steps of training after which it is env.layout", least=0)]

    state_type = np.dtype([("cell", np.uint32), ("is_early", np.bool_)], align=True)

    def __post_init__(self) -> None:
        first, last = (
            [row.replace(WALL, FLOOR) for row in plan.rows]
            for plan in (find_layout(self.first_layout), self.plan)
        )
        if first != last:
            raise InputError("env.first_layout and env.layout may differ only in their walls.")

    @cached_property
    def _mazes(self) -> tuple[Maze, Maze]:
        last = Maze(**{name: getattr(self, name) for name in keys_of(Maze)})
        return replace(last, layout=self.first_layout), last

    @cached_property
    def rules(self) -> Mazes:  # type: ignore[override]
        first, last = self._mazes
        return Mazes(first.rules, last.rules, self.change_at)

    @property
    def dynamics(self) -> Dynamics:
        return Dynamics(reset, scatter, step, maze.observe_index, maze.row, tick=tick)

    @property
    def return_limits(self) -> list[Limits]:
        """An episode may span the change, so its route may be shorter than either maze's."""
        return self.limits_with(route=1)

    def model(self, *, every_start: bool) -> Model:
        model, starts = self._mazes[1].model(every_start=every_start), self.new_states(1)
        starts["cell"] = model.starts["cell"]
        return model._replace(starts=starts)
