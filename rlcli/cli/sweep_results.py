"""The closing tables of sweeps."""

import itertools
import math
import statistics
from collections.abc import Iterator

from rich.console import Console

from rlcli.cli.results import label_of, optimum_of, random_of, title_of, uncertainty_of
from rlcli.cli.running import Result
from rlcli.cli.terminal import console, counted, figure, printable, setting, show_path, table
from rlcli.report.findings import findings_of, verdict_of


def show_sweeps(results: list[Result]) -> None:
    out, waiting = console(), iter(results)
    for first in waiting:
        tasks = [first, *itertools.islice(waiting, first.get("tasks", 1) - 1)]
        _show_search(out, first)
        for result in tasks:
            if len(tasks) > 1:
                out.print(f"\n{label_of(result)}", style="bold")
            if result["best"]:
                _show_winner(out, result)
            if len(tasks) > 1:
                show_path(out, "Folder", result["dir"])
        if first["best"]:
            out.print()
            for line in (*_overall(tasks), *findings_of(first)):
                out.print(printable(line))
            _show_trade_off(out, first["trade_off"] or [], first["test"]["optimal_return"])
        if len(tasks) == 1:
            show_path(out, "Folder", first["dir"])


def _show_search(out: Console, result: Result) -> None:
    runs = f", {counted(result['runs'], 'run')}" if "runs" in result else ""
    work = f"{counted(result['trials'], 'trial')} by {result['optimizer']}{runs}"
    work += f" in {result['seconds']:.1f} s"
    tasks = result.get("tasks", 1)
    title = f"One setting for {tasks} tasks, {work}" if tasks > 1 else title_of(result, work)
    out.print(printable(title), style="bold")
    if result["failed"]:
        message = f"{counted(result['failed'], 'trial')} failed: {result['first_failure']}"
        out.print(printable(message), style="red")
    if result["stopped"]:
        out.print(f"{counted(result['stopped'], 'trial')} stopped early.", style="dim")


def _show_winner(out: Console, result: Result) -> None:
    rows = table("", "winner", "defaults", numbers_from=1)
    for key, value in result["best"].items():
        rows.add_row(key, setting(value), setting(result["default"][key]))
    rows.add_section()
    tests, seeds = (result["test"], result["default_test"]), len(result["test_seeds"])
    returns = (figure(test["return_mean"], "none") for test in tests)
    rows.add_row(f"return on {counted(seeds, 'held-out seed')}", *returns, style="bold")
    headings, cells = zip(*(uncertainty_of(tests, test, 3) for test in tests), strict=True)
    rows.add_row(f"  {headings[0]}", *cells)
    rows.add_row("  regret", *(figure(test["regret"]) for test in tests))
    rows.add_row("  steps of training", *(f"{test['steps'] / seeds:,.0f}" for test in tests))
    if all("goal_rate" in test["stats"] for test in tests):
        rows.add_row("  goal reached", *(f"{test['stats']['goal_rate']:.1%}" for test in tests))
    if any(test["failed"] for test in tests):
        rows.add_row("  failed seeds", *(str(test["failed"]) for test in tests))
    if result["objective"] not in ("regret", "final_return") and result.get("tasks", 1) == 1:
        costs = (figure(result[name], "failed") for name in ("test_cost", "default_test_cost"))
        rows.add_row(printable(f"  cost (objective={result['objective']})"), *costs)
    out.print(rows)
    out.print(f"\nOptimum {optimum_of(tests[0])}, random policy {random_of(tests[0])}.")
    if "baseline_return" in tests[0]:
        out.print(f"Your baseline's return is {figure(tests[0]['baseline_return'])}.")
    if result["opponent"]:
        out.print(printable(f"Scored against a fixed opponent: {result['opponent']}."))
    if verdict := verdict_of(result):
        out.print(verdict, style="bold")


def _overall(tasks: list[Result]) -> Iterator[str]:
    first, names = tasks[0], ("test", "default_test")
    scores = [[each[name].get("normalised_score") for each in tasks] for name in names]
    if len(tasks) > 1 and None not in itertools.chain(*scores):
        tuned, untuned = (figure(statistics.fmean(each), digits=3) for each in scores)
        yield f"Mean normalised score on held-out seeds: winner {tuned}, defaults {untuned}."
    winner, defaults = first["test_cost"], first["default_test_cost"]
    if first.get("defaults_won"):
        yield "No trial beat the defaults in the race, so best.yaml has them."
    elif defaults is not None and (winner is None or winner >= defaults):
        yield "The winner did not beat the defaults on held-out seeds."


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
