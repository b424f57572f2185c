"""`rlcli solve`: a game's exact optimum, values and policy."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from rlcli.config.request import Overrides, Request
from rlcli.envs.game import Game
from rlcli.envs.maze import Maze
from rlcli.envs.solver import Solution, Transitions, list_transitions
from rlcli.errors import InputError
from rlcli.jobs.notebook import shown
from rlcli.kernels import Array
from rlcli.runner.watcher import Watcher
from rlcli.runner.yardstick import random_return
from rlcli.runs import writer
from rlcli.runs.hold import holding

EFFORT = 60_000_000_000
"""For each figure: about half a minute."""


@shown
def solve(
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    config_dir: str | Path | None = None,
    trust: bool = False,
    watcher: Watcher | None = None,
) -> list[dict[str, Any]]:
    """What `--json` prints: a dict for each configuration.

    Returns are undiscounted, within `env.max_steps`. So are the values of the states, unless
    `agent.gamma` is given: then they are discounted, with no time limit.
    """
    watcher = watcher or Watcher()
    request = Request(overrides, config, config_dir, trust)
    grid = request.grid()
    for _, experiment in grid:
        if not experiment.game.is_compiled or experiment.game.players > 1:
            raise InputError(
                "rlcli solve needs a one-player game with a model: the maze, blob, or a Gymnasium "
                "environment with a transition table. For one of your own, add env.use_table=true."
            )
    labels = [label for label, _ in grid]
    claimed = [] if out is None else writer.claim_folders(out, "", labels)
    folders: Sequence[Path | None] = claimed or [None for _ in grid]
    watcher.begin("solving", len(grid), "games")
    results = []
    with holding(writer.root_of(claimed)) if claimed else nullcontext():
        for (label, experiment), folder in zip(grid, folders, strict=True):
            gamma = experiment.value("agent.gamma") if "agent.gamma" in request.typed else 1.0
            result = {"label": label, **_solve(experiment.game, gamma, folder)}
            if folder:
                writer.write_config(folder / writer.CONFIG, {"env": experiment.config["env"]})
                writer.write_summary(folder, "solve", result)
            results.append({"dir": folder and str(folder), **result})
            watcher.advance(1)
    return results


def _solve(game: Game, gamma: float, folder: Path | None) -> dict[str, Any]:
    transitions = list_transitions(game, EFFORT, every_start=folder is not None)
    best = transitions and transitions.best(game.horizon, EFFORT)
    random, noise = random_return(game, transitions, EFFORT / 10)
    result: dict[str, Any] = {
        "optimal_return": transitions.from_start(best.values) if transitions and best else None,
        "random_return": random,
        "random_return_exact": noise is None,
        "random_return_noise": noise,
        "max_steps": game.horizon,
        "gamma": gamma,
        "layout": None,
        "values": None,
        "policy": None,
    }
    if transitions and gamma < 1:
        best = transitions.best(sys.maxsize, EFFORT, gamma)
    if transitions and best:
        if isinstance(game, Maze):
            actions = [game.action_names[action] for action in best.actions]
            result |= {
                "layout": list(game.plan.rows),
                "values": game.chart(transitions.states, best.values.tolist()),
                "policy": game.chart(transitions.states, actions),
            }
        if folder:
            _write_solution(folder, transitions, best)
    return result


def _write_solution(folder: Path, transitions: Transitions, best: Solution) -> None:
    columns = dict(_fields(transitions.states)) | {"value": best.values, "action": best.actions}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    writer.write_table(folder / "solution.csv", list(columns), rows)


def _fields(states: Array, prefix: str = "") -> Iterator[tuple[str, Array]]:
    if not states.dtype.names:
        yield prefix.rstrip("_"), states
    for name in states.dtype.names or ():
        yield from _fields(states[name], f"{prefix}{name}_")
