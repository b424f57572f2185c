"""The closing tables."""

import math
from pathlib import Path
from typing import Any

from rich.console import Console

from rlcli.cli.maze_view import show_arrows, show_route, show_values
from rlcli.cli.terminal import console, counted, figure, printable, setting, table
from rlcli.envs.maze import Maze
from rlcli.jobs.load import load

Result = dict[str, Any]
_STAT_NAMES = {"goal_rate": "goal reached", "trap_rate": "trap entered", "enemy_rate": "enemy met"}
_MOST_FAILURES_SHOWN = 5


def show_runs(results: list[Result], config_dir: Path | None, *, with_route: bool) -> None:
    out = console()
    if len(results) > 1:
        _show_grid(out, results)
        return
    (result,) = results
    out.print(_title(result, counted(len(result["seeds"]), "seed")), style="bold")
    rows = table("", "")
    for row in _run_rows(result):
        rows.add_row(*row)
    out.print(rows)
    _show_failures(out, result)
    _show_folder(out, result["dir"])
    if with_route and result["return_mean"] is not None:
        policy = load(result["dir"], trust=config_dir is not None)
        if isinstance(policy.game, Maze):
            whose = f" of seed {policy.seed}" if len(result["seeds"]) > 1 else ""
            show_route(out, policy.game, policy, whose)


def _run_rows(result: Result) -> list[tuple[str, str]]:
    rows = [
        ("return", figure(result["return_mean"], "none")),
        ("95% interval", _interval(result)),
        ("optimum", _optimum(result)),
        ("regret", figure(result["regret"])),
        ("random policy", _random(result)),
    ]
    if noise := result["evaluation_noise"]:
        episodes = counted(result["evaluation_episodes"], "episode")
        rows.insert(2, ("evaluation noise", f"{figure(noise)} (standard error; {episodes} a seed)"))
    for name, value in result["stats"].items():
        shown = f"{value:.1%}" if name.endswith("_rate") else figure(value, digits=1)
        rows.append((_STAT_NAMES.get(name, printable(name).replace("_", " ")), shown))
    steps, seconds = counted(result["steps"], "step"), result["train_seconds"]
    return [*rows, ("training", f"{steps} in {seconds:.3g} s on {result['device']}")]


def _show_grid(out: Console, results: list[Result]) -> None:
    any_failed = any(result["failed"] for result in results)
    headers = ["return", "95% interval", "optimum", "regret", "random", "goal"]
    rows = table("", *headers, *["failed"] * any_failed, numbers_from=1)
    rows.padding, rows.collapse_padding = (0, 0, 0, 1), True
    keys = list(dict.fromkeys(key for result in results for key in result["label"]))
    rows.columns[0].header = printable("\n".join(keys))
    for column in rows.columns[1:]:
        column.no_wrap = True
    for result in results:
        label, goal_rate = result["label"], result["stats"].get("goal_rate")
        rows.add_row(
            " ".join(setting(label[key]) if key in label else "-" for key in keys),
            figure(result["return_mean"], "none", 3),
            _interval(result, brief=True),
            *(figure(result[name], digits=3) for name in ("optimal_return", "regret")),
            figure(result["random_return"], digits=2),
            "" if goal_rate is None else f"{goal_rate:.0%}",
            *[f"{result['failed']}/{len(result['seeds'])}"] * any_failed,
        )
    out.print(rows)
    for result in results:
        _show_failures(out, result)
    folders = {result["dir"] for result in results}
    _show_folder(out, folders.pop() if len(folders) == 1 else Path(folders.pop()).parent)


def show_sweeps(results: list[Result]) -> None:
    out = console()
    for result in results:
        trials = f"{counted(result['trials'], 'trial')} by {result['optimizer']}"
        out.print(_title(result, f"{trials} in {result['seconds']:.1f} s"), style="bold")
        if result["failed"]:
            message = f"{counted(result['failed'], 'trial')} failed: {result['first_failure']}"
            out.print(printable(message), style="red")
        if result["stopped"]:
            out.print(f"{counted(result['stopped'], 'trial')} stopped early.", style="dim")
        if result["best"]:
            _show_winner(out, result)
            _show_trade_off(out, result["trade_off"] or [], result["test"]["optimal_return"])
        _show_folder(out, result["dir"])


def _show_winner(out: Console, result: Result) -> None:
    rows = table("", "winner", "defaults", numbers_from=1)
    for key, value in result["best"].items():
        rows.add_row(key, setting(value), setting(result["default"][key]))
    tuning = counted(len(result["tuning_seeds"]), "tuning seed")
    rows.add_row(f"cost on {tuning}", figure(result["tuning_cost"]), "", end_section=True)
    costs = (figure(result[name], "failed") for name in ("test_cost", "default_test_cost"))
    held_out = counted(len(result["test_seeds"]), "held-out seed")
    rows.add_row(f"cost on {held_out}", *costs, style="bold")
    tests = result["test"], result["default_test"]
    rows.add_row("  return", *(figure(test["return_mean"], "none") for test in tests))
    rows.add_row("  95% interval", *(_interval(test, brief=True) for test in tests))
    rows.add_row("  regret", *(figure(test["regret"]) for test in tests))
    if all("goal_rate" in test["stats"] for test in tests):
        rows.add_row("  goal reached", *(f"{test['stats']['goal_rate']:.1%}" for test in tests))
    if any(test["failed"] for test in tests):
        rows.add_row("  failed seeds", *(str(test["failed"]) for test in tests))
    out.print(rows)
    out.print(f"\nOptimum {_optimum(tests[0])}, random policy {_random(tests[0])}.")
    winner, untuned = result["test_cost"], result["default_test_cost"]
    if untuned is not None and (winner is None or winner >= untuned):
        out.print("The winner did not beat the defaults on held-out seeds.", style="yellow")


def _show_trade_off(out: Console, front: list[Result], optimal: float | None) -> None:
    """The best trial within each doubling of the steps."""
    shown = {int(math.log2(each["limit"] / front[0]["limit"])): each for each in front}
    if len(shown) < 2:
        return
    out.print("\nWhat more steps buy (the best trials, on tuning seeds, so with their luck):")
    rows = table("limit", "return", "regret", "trial", numbers_from=0)
    for each in shown.values():
        regret = None if optimal is None else optimal - each["return_mean"]
        rows.add_row(
            f"{each['limit']:,}", figure(each["return_mean"]), figure(regret), str(each["trial"])
        )
    out.print(rows)


def show_solutions(results: list[Result]) -> None:
    out = console()
    for result in results:
        if result["label"]:
            out.print(_label(result), style="bold")
        rows = table("", "")
        rows.add_row("optimum", _optimum(result, digits=6))
        rows.add_row("random policy", _random(result, digits=6))
        out.print(rows)
        out.print(f"Undiscounted, within {counted(result['max_steps'], 'step')}.", style="dim")
        if result["values"]:
            out.print("\nBest moves:")
            moves = [action for row in result["policy"] for action in row]
            show_arrows(out, result["layout"], {i: move for i, move in enumerate(moves) if move})
            out.print(f"\nValues at γ {result['gamma']:g}:")
            show_values(out, result["layout"], result["values"])
        if result["dir"]:
            _show_folder(out, result["dir"])


def _title(result: Result, detail: str) -> str:
    return printable(", ".join([*(result[group] for group in ("env", "agent", "policy")), detail]))


def _label(result: Result) -> str:
    return " ".join(f"{printable(key)}={setting(value)}" for key, value in result["label"].items())


def _interval(result: Result, *, brief: bool = False) -> str:
    if result["return_ci"] is None:
        return "none" if brief else "none from one seed; try seeds=10"
    low, high = result["return_ci"]
    if high - low < 1e-12:
        return "seeds agree" if brief else "no spread: every seed gave this return"
    digits = 3 if brief else 4
    return f"{figure(low, digits=digits)} to {figure(high, digits=digits)}"


def _optimum(result: Result, digits: int = 4) -> str:
    return figure(result["optimal_return"], "unknown (too large to solve in time)", digits)


def _random(result: Result, digits: int = 4) -> str:
    if result["random_return_exact"]:
        return figure(result["random_return"], digits=digits)
    return f"{figure(result['random_return'], digits=1)} (simulated)"


def _show_failures(out: Console, result: Result) -> None:
    if result["failed"]:
        count = f"{result['failed']} of {counted(len(result['seeds']), 'seed')} failed"
        out.print(f"{_label(result)} {count}, and the means leave them out:".strip(), style="red")
    for failure in result["failures"][:_MOST_FAILURES_SHOWN]:
        out.print(printable(f"  seed {failure['seed']}: {failure['cause']}"), style="red")


def _show_folder(out: Console, folder: str | Path) -> None:
    path = Path(folder)
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    out.print(f"Folder: {printable(shown)}", soft_wrap=True)
