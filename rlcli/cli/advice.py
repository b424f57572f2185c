"""The next command, after a run that was too short."""

import shlex
from pathlib import Path

from rlcli.cli.running import Results
from rlcli.cli.terminal import console, printable
from rlcli.config.experiment_file import read_experiment_file
from rlcli.report.formats import from_here
from rlcli.runner.verdict import IMPROVING, NOT_LEARNING
from rlcli.runs.plan import read_plan
from rlcli.runs.writer import CONFIG

LONGER = 4
_SAID = {NOT_LEARNING: "no better than random play", IMPROVING: "still improving steeply"}


def show_advice(results: Results) -> None:
    """Of a grid, for its first such run."""
    short = [result for result in results if result.get("verdict")]
    if not short:
        return
    folder, is_grid = Path(short[0]["dir"]), len(results) > 1
    plan = read_plan(folder.parent if is_grid else folder)
    values = read_experiment_file(folder / CONFIG).values
    budget = "episodes" if values["episodes"] else "limit"
    words = ["train", "--config", str(from_here(folder / CONFIG))]
    if plan.keeps_state and budget == "limit" and not is_grid:
        words = ["resume", str(from_here(folder))]
    words += [f"{budget}={LONGER * values[budget]}", *["--trust"] * plan.needs_trust]
    which = f"{len(short)} of these runs may need longer. The first" if is_grid else "This run"
    out = console(stderr=True)
    out.print(f"{which} is {_SAID[short[0]['verdict']]}. To train for longer:", style="yellow")
    out.print(printable(shlex.join(["rlcli", *words])), soft_wrap=True)
