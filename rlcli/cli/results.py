"""The closing tables of runs, grids and solutions."""

import statistics
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from rlcli.cli.maze_view import show_arrows, show_route, show_values
from rlcli.cli.terminal import console, counted, figure, printable, setting, table
from rlcli.envs.maze import Maze
from rlcli.envs.pong import Pong
from rlcli.errors import InputError
from rlcli.jobs.load import policy_of
from rlcli.runs.reader import open_run

Result = dict[str, Any]
_STAT_NAMES = {"goal_rate": "goal reached", "trap_rate": "trap entered", "enemy_rate": "enemy met"}
_STAT_NAMES |= {"capture_rate": "evaders caught", "point_rate": "points won"}
_MOST_FAILURES_SHOWN = 5


def show_runs(results: list[Result]) -> None:
    out = console()
    if len(results) > 1:
        _show_grid(out, results)
        return
    (result,) = results
    out.print(title_of(result, counted(len(result["seeds"]), "seed")), style="bold")
    rows = table("", "")
    for row in _run_rows(result):
        rows.add_row(*row)
    out.print(rows)
    _show_failures(out, result)
    show_folder(out, result["dir"])


def show_route_of(results: list[Result], trust: bool, config_dir: Path | None) -> None:
    """For a lone run on a maze."""
    result, *others = results
    if others or "trap_rate" not in result["stats"]:
        return
    with suppress(InputError):  # it has no policy to show, or needs code that is not trusted
        policy = policy_of(open_run(result["dir"]), trust, config_dir)
        if isinstance(policy.game, Maze):
            whose = f" of seed {policy.seed}" if len(result["seeds"]) > 1 else ""
            show_route(console(), policy.game, policy, whose)


def _run_rows(result: Result) -> list[tuple[str, str]]:
    rows = [
        ("return", figure(result["return_mean"], "none")),
        ("95% interval", interval_of(result)),
        ("optimum", optimum_of(result)),
        *[("regret", figure(result["regret"]))] * (result["regret"] is not None),
        ("random policy", random_of(result)),
    ]
    for name, agent in (result["agents"] or {}).items():
        within = f"; 95% interval {interval_of(agent, brief=True)}" if agent["return_ci"] else ""
        label = printable(f"{name} ({agent['role']})")
        rows.append((label, figure(agent["return_mean"], "none") + within))
    if noise := result["evaluation_noise"]:
        episodes = counted(result["evaluation_episodes"], "episode")
        rows.insert(2, ("evaluation noise", f"{figure(noise)} (standard error; {episodes} a seed)"))
    for name, value in result["stats"].items():
        shown = f"{value:.1%}" if name.endswith("_rate") else _statistic(value)
        rows.append((_STAT_NAMES.get(name, printable(name).replace("_", " ")), shown))
    steps, seconds = counted(result["steps"], "step"), result["train_seconds"]
    return [*rows, ("training", f"{steps} in {seconds:.3g} s on {result['device']}")]


def _show_grid(out: Console, results: list[Result]) -> None:
    columns = _grid_columns(results)
    rows = table("", *columns, numbers_from=1)
    rows.padding, rows.collapse_padding = (0, 0, 0, 1), True
    keys = list(dict.fromkeys(key for result in results for key in result["label"]))
    rows.columns[0].header = printable("\n".join(keys))
    for column in rows.columns[1:]:
        column.no_wrap = True
    for result in results:
        label = result["label"]
        name = " ".join(setting(label[key]) if key in label else "-" for key in keys)
        rows.add_row(name, *(cell(result) for cell in columns.values()))
    out.print(rows)
    if "95% interval" not in columns and any(len(result["seeds"]) > 1 for result in results):
        out.print("± is the standard deviation over seeds.", style="dim")
    for result in results:
        _show_failures(out, result)
    folders = {result["dir"] for result in results}
    show_folder(out, folders.pop() if len(folders) == 1 else Path(folders.pop()).parent)


def _grid_columns(results: list[Result]) -> dict[str, Callable[[Result], str]]:
    columns: dict[str, Callable[[Result], str]] = {
        "return": lambda result: figure(result["return_mean"], "none", 3)
    }
    if all(set(Pong.paper_statistics) <= result["stats"].keys() for result in results):
        for name in Pong.paper_statistics:
            columns[name.replace("_per_", "\nper ").replace("_", " ")] = partial(_spread, name)
    else:
        columns["95% interval"] = partial(interval_of, brief=True)
        if any(result["optimal_return"] is not None for result in results):
            columns["optimum"] = lambda result: figure(result["optimal_return"], digits=3)
            columns["regret"] = lambda result: figure(result["regret"], digits=3)
        columns["random"] = lambda result: figure(result["random_return"], digits=2)
    for header, name in {"goal": "goal_rate", "caught": "capture_rate"}.items():
        if any(name in result["stats"] for result in results):
            columns[header] = partial(_rate, name)
    if any(result["failed"] for result in results):
        columns["failed"] = lambda result: f"{result['failed']}/{len(result['seeds'])}"
    return columns


def _statistic(value: float) -> str:
    return figure(value, digits=2 if abs(value) < 10 else 1)


def _rate(name: str, result: Result) -> str:
    return f"{result['stats'][name]:.0%}" if name in result["stats"] else ""


def _spread(name: str, result: Result) -> str:
    values = [value for value in result["seed_stats"][name] if value is not None]
    spread = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{result['stats'][name]:.2f}{spread}"


def show_solutions(results: list[Result]) -> None:
    out = console()
    for result in results:
        if result["label"]:
            out.print(_label(result), style="bold")
        rows = table("", "")
        rows.add_row("optimum", optimum_of(result, digits=6))
        rows.add_row("random policy", random_of(result, digits=6))
        out.print(rows)
        out.print(f"Undiscounted, within {counted(result['max_steps'], 'step')}.", style="dim")
        if result["values"]:
            out.print("\nBest moves:")
            moves = [action for row in result["policy"] for action in row]
            show_arrows(out, result["layout"], {i: move for i, move in enumerate(moves) if move})
            out.print(f"\nValues at γ {result['gamma']:g}:")
            show_values(out, result["layout"], result["values"])
        if result["dir"]:
            show_folder(out, result["dir"])


def title_of(result: Result, detail: str) -> str:
    return printable(", ".join([*(result[group] for group in ("env", "agent", "policy")), detail]))


def _label(result: Result) -> str:
    return " ".join(f"{printable(key)}={setting(value)}" for key, value in result["label"].items())


def interval_of(result: Result, *, brief: bool = False) -> str:
    if result["return_ci"] is None:
        return "none" if brief else "none from one seed; try seeds=10"
    low, high = result["return_ci"]
    if high - low < 1e-12:
        return "seeds agree" if brief else "no spread: every seed gave this return"
    digits = 3 if brief else 4
    return f"{figure(low, digits=digits)} to {figure(high, digits=digits)}"


def optimum_of(result: Result, digits: int = 4) -> str:
    return figure(result["optimal_return"], "unknown", digits)


def random_of(result: Result, digits: int = 4) -> str:
    if result["random_return_exact"]:
        return figure(result["random_return"], digits=digits)
    return f"{figure(result['random_return'], digits=1)} (simulated)"


def _show_failures(out: Console, result: Result) -> None:
    if result["failed"]:
        count = f"{result['failed']} of {counted(len(result['seeds']), 'seed')} failed"
        out.print(f"{_label(result)} {count}, and the means leave them out:".strip(), style="red")
    for failure in result["failures"][:_MOST_FAILURES_SHOWN]:
        out.print(printable(f"  seed {failure['seed']}: {failure['cause']}"), style="red")


def show_folder(out: Console, folder: str | Path) -> None:
    path = Path(folder)
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    out.print(f"Folder: {printable(shown)}", soft_wrap=True)
