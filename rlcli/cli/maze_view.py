"""Draws a maze with a policy's arrows or the exact values on it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from rlcli.cli.running import Result
from rlcli.cli.terminal import console, figure
from rlcli.envs.maze import Maze
from rlcli.envs.maze_file import FLOOR, GOAL, START, TRAP, WALL
from rlcli.errors import InputError
from rlcli.jobs.load import GreedyPolicy, policy_of
from rlcli.runs.reader import open_run

_STYLES = {WALL: "bright_black", START: "bold cyan", GOAL: "bold green", TRAP: "bold red"}
_ARROWS = dict(zip(Maze.action_names, "↑→↓←", strict=True))
_PLAIN_ARROWS = dict(zip(Maze.action_names, "^>v<", strict=True))
_VALUE_WIDTH = 7


def show_route_of(result: Result, trust: bool, config_dir: Path | None) -> None:
    """If it is a run on a maze."""
    if "trap_rate" not in result["stats"]:
        return
    with suppress(InputError):  # it has no policy to show, or needs code that is not trusted
        policy = policy_of(open_run(result["dir"]), trust, config_dir)
        if isinstance(policy.game, Maze):
            whose = f" of seed {policy.seed}" if len(result["seeds"]) > 1 else ""
            _show_route(console(), policy.game, policy, whose)


def _show_route(out: Console, maze: Maze, policy: GreedyPolicy, whose: str) -> None:
    """Follow the greedy moves from the start, as they go when nothing slips."""
    plan, state = maze.plan, maze.new_states(1)[0]
    cell, taken, moves = plan.start, {}, 0
    while moves < 4 * len(plan.floor) and plan.symbols[cell] in (FLOOR, START):
        if cell in taken and not policy.has_memory:
            break
        state.cell = cell
        action = policy.act(maze.observation_of(state))
        taken[cell] = maze.action_names[action]
        cell, moves = int(plan.moves[cell, action]), moves + 1
    ending = {GOAL: "to the goal", TRAP: "into a trap"}.get(plan.symbols[cell])
    if ending:
        how = f"{moves} moves {ending}; the shortest route has {plan.route}"
    else:
        how = "it waits for a slip" if maze.slip else "it never reaches the goal"
    out.print(f"\nLearned route{whose}: {how}.")
    del taken[plan.start]
    show_arrows(out, plan.rows, taken)


def show_arrows(out: Console, rows: Sequence[str], actions: Mapping[int, str]) -> None:
    width = len(rows[0])
    if not _fits(out, width):
        return
    unicode = out.encoding.startswith("utf")
    arrows, wall = (_ARROWS, "█") if unicode else (_PLAIN_ARROWS, WALL)
    size = 2 if 2 * width <= out.width else 1
    for down, row in enumerate(rows):
        line = Text()
        for cell, symbol in enumerate(row, down * width):
            if symbol == WALL:
                line.append(wall * size, _STYLES[WALL])
            else:
                shown = arrows[actions[cell]] if cell in actions else symbol
                style = _STYLES.get(symbol, "bold yellow" if cell in actions else "bright_black")
                line.append(shown.ljust(size), style)
        out.print(line, soft_wrap=True)


def show_values(out: Console, rows: Sequence[str], values: Sequence[Sequence[Any]]) -> None:
    if not _fits(out, _VALUE_WIDTH * len(rows[0])):
        return
    for row, numbers in zip(rows, values, strict=True):
        line = Text()
        for symbol, value in zip(row, numbers, strict=True):
            shown = symbol if value is None else figure(value, digits=3 if abs(value) < 10 else 1)
            line.append(" " + shown.rjust(_VALUE_WIDTH - 1), _STYLES.get(symbol, ""))
        out.print(line, soft_wrap=True)


def _fits(out: Console, columns: int) -> bool:
    if columns > out.width:
        out.print(f"(Not drawn: it needs {columns} columns.)", style="dim")
    return columns <= out.width
