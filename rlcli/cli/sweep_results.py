"""The closing tables of sweeps."""

import math

from rich.console import Console

from rlcli.cli.results import optimum_of, random_of, title_of, uncertainty_of
from rlcli.cli.running import Result
from rlcli.cli.terminal import console, counted, figure, printable, setting, show_path, table


def show_sweeps(results: list[Result]) -> None:
    out = console()
    for result in results:
        trials = f"{counted(result['trials'], 'trial')} by {result['optimizer']}"
        out.print(title_of(result, f"{trials} in {result['seconds']:.1f} s"), style="bold")
        if result["failed"]:
            message = f"{counted(result['failed'], 'trial')} failed: {result['first_failure']}"
            out.print(printable(message), style="red")
        if result["stopped"]:
            out.print(f"{counted(result['stopped'], 'trial')} stopped early.", style="dim")
        if result["best"]:
            _show_winner(out, result)
            _show_trade_off(out, result["trade_off"] or [], result["test"]["optimal_return"])
        show_path(out, "Folder", result["dir"])


def _show_winner(out: Console, result: Result) -> None:
    rows = table("", "winner", "defaults", numbers_from=1)
    for key, value in result["best"].items():
        rows.add_row(key, setting(value), setting(result["default"][key]))
    tuning = counted(len(result["tuning_seeds"]), "tuning seed")
    rows.add_row(f"cost on {tuning}", figure(result["tuning_cost"]), "")
    raced = (figure(result[name], "failed") for name in ("race_cost", "default_race_cost"))
    rows.add_row("cost in the race", *raced, end_section=True)
    costs = (figure(result[name], "failed") for name in ("test_cost", "default_test_cost"))
    held_out = counted(len(result["test_seeds"]), "held-out seed")
    rows.add_row(f"cost on {held_out}", *costs, style="bold")
    tests = result["test"], result["default_test"]
    rows.add_row("  return", *(figure(test["return_mean"], "none") for test in tests))
    headings, cells = zip(*(uncertainty_of(tests, test, 3) for test in tests), strict=True)
    rows.add_row(f"  {headings[0]}", *cells)
    rows.add_row("  regret", *(figure(test["regret"]) for test in tests))
    if all("goal_rate" in test["stats"] for test in tests):
        rows.add_row("  goal reached", *(f"{test['stats']['goal_rate']:.1%}" for test in tests))
    if any(test["failed"] for test in tests):
        rows.add_row("  failed seeds", *(str(test["failed"]) for test in tests))
    out.print(rows)
    out.print(f"\nOptimum {optimum_of(tests[0])}, random policy {random_of(tests[0])}.")
    if "baseline_return" in tests[0]:
        out.print(f"Your baseline's return is {figure(tests[0]['baseline_return'])}.")
    if result["opponent"]:
        out.print(printable(f"Scored against a fixed opponent: {result['opponent']}."))
    winner, untuned = result["test_cost"], result["default_test_cost"]
    if result["defaults_won"]:
        out.print("No trial beat the defaults in the race, so best.yaml has them.", style="yellow")
    elif untuned is not None and (winner is None or winner >= untuned):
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
