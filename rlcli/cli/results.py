"""The closing tables of runs and grids."""

import math
import os
import statistics
from collections.abc import Callable, Sequence
from functools import partial

from rich.console import Console

from rlcli.cli.running import Result
from rlcli.cli.terminal import console, counted, figure, printable, setting, show_path, table
from rlcli.envs.pong import Pong
from rlcli.report.formats import in_words
from rlcli.runner.intervals import measured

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
    show_path(out, "Folder", result["dir"])


def _run_rows(result: Result) -> list[tuple[str, str]]:
    rows = [
        ("return", figure(result["return_mean"], "none")),
        uncertainty_of([result], result),
    ]
    if bounds := result["return_median_ci"]:
        rows.append(("median", f"{figure(result['return_median'])}; 95% interval {_span(bounds)}"))
    if noise := result["evaluation_noise"]:
        episodes = counted(result["evaluation_episodes"], "episode")
        rows.append(("evaluation noise", f"{figure(noise)} (standard error; {episodes} a seed)"))
    rows.append(("optimum", optimum_of(result)))
    if result["regret"] is not None:
        rows.append(("regret", figure(result["regret"])))
    rows.append(("random policy", random_of(result)))
    for name, agent in (result["agents"] or {}).items():
        within = "; {} {}".format(*uncertainty_of([agent], agent, 3))
        within = "" if agent["return_se"] is None else within
        label = printable(f"{name} ({agent['role']})")
        rows.append((label, figure(agent["return_mean"], "none") + within))
    for name, value in result["stats"].items():
        shown = f"{value:.1%}" if name.endswith("_rate") else _statistic(value)
        rows.append((_STAT_NAMES.get(name, in_words(name)), shown))
    if online := measured(result.get("train_returns") or ()):
        rows.append(("return in training", figure(statistics.fmean(online))))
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
    if "random" not in columns and any(len(result["seeds"]) > 1 for result in results):
        out.print("± is the standard deviation over seeds.", style="dim")
    for result in results:
        _show_failures(out, result)
    show_path(out, "Folder", os.path.commonpath([result["dir"] for result in results]))


def _grid_columns(results: list[Result]) -> dict[str, Callable[[Result], str]]:
    columns: dict[str, Callable[[Result], str]] = {
        "return": lambda result: figure(result["return_mean"], "none", 3)
    }
    if all(set(Pong.paper_statistics) <= result["stats"].keys() for result in results):
        for name in Pong.paper_statistics:
            columns[name.replace("_per_", "\nper ").replace("_", " ")] = partial(_spread, name)
    else:
        heading, _ = uncertainty_of(results, results[0])
        columns[heading] = lambda result: uncertainty_of(results, result, 3)[1]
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


def title_of(result: Result, detail: str) -> str:
    return printable(", ".join([*(result[group] for group in ("env", "agent", "policy")), detail]))


def label_of(result: Result) -> str:
    return " ".join(f"{printable(key)}={setting(value)}" for key, value in result["label"].items())


def uncertainty_of(alike: Sequence[Result], result: Result, digits: int = 4) -> tuple[str, str]:
    """A heading that is true of all these results, and one result's cell under it."""
    if any(each["return_se"] is not None and not each["return_ci"] for each in alike):
        return "standard error", figure(result["return_se"], "none", digits)
    if result["return_ci"]:
        return "95% interval", _span(result["return_ci"], digits)
    alone = len(alike) == 1 and len(result["returns"]) == 1
    return "95% interval", "none from one seed; try seeds=10" if alone else "none"


def _span(bounds: Sequence[float], digits: int = 4) -> str:
    return " to ".join(figure(end, digits=digits) for end in bounds)


def optimum_of(result: Result, digits: int = 4) -> str:
    return figure(result["optimal_return"], "unknown", digits)


def random_of(result: Result, digits: int = 4) -> str:
    if result["random_return_exact"]:
        return figure(result["random_return"], digits=digits)
    if noise := result.get("random_return_noise"):  # no digit that is all noise
        digits = min(digits, max(0, -math.floor(math.log10(2 * noise))))
    return f"{figure(result['random_return'], digits=digits)} (simulated)"


def _show_failures(out: Console, result: Result) -> None:
    if result["failed"]:
        count = f"{result['failed']} of {counted(len(result['seeds']), 'seed')} failed"
        out.print(f"{label_of(result)} {count}, and the means leave them out:".strip(), style="red")
    for failure in result["failures"][:_MOST_FAILURES_SHOWN]:
        out.print(printable(f"  seed {failure['seed']}: {failure['cause']}"), style="red")
