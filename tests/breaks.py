"""Ways to break off a job, and to compare what it leaves with an unbroken one's."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from rlcli.errors import Interrupted
from rlcli.runner.watcher import Watcher


def files_in(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != "lock")
    return {path.relative_to(folder): path.read_bytes() for path in found}


def results_in(folder):
    """Every curve, policy, trial and figure, but no timing."""

    def untimed(fields):
        return {name: value for name, value in fields.items() if not name.endswith("seconds")}

    return {
        path: json.loads(content, object_hook=untimed) if path.suffix == ".json" else content
        for path, content in files_in(folder).items()
        if "resume" not in path.parts and path.suffix != ".log" and path.name != "times.csv"
    }


class Progress(Watcher):
    """Counts the reports of progress, and calls `then` with each count."""

    def __init__(self, then=lambda count: None):
        self.then, self.count, self.said = then, 0, []

    def say(self, text):
        self.said.append(text)

    def advance(self, amount):
        if amount:
            self.count += 1
            self.then(self.count)


def interrupt(job, *arguments, at, **options):
    """Press Ctrl-C, twice, at that report of progress. Gives the message."""

    def press(count):
        for _ in range(2 * (count == at)):
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(Interrupted) as stopped:
            job(*arguments, watcher=Progress(press), **options)
    finally:
        signal.signal(signal.SIGINT, before)
    return str(stopped.value)


def copies_during(job, overrides, *moments):
    """Run a job in `whole`, and copy that folder at these reports: what SIGKILL would leave."""
    watcher = Progress(lambda n: n in moments and shutil.copytree("whole", f"killed{n}"))
    job(f"{overrides} workers=1 checkpoint.seconds=0", out="whole", watcher=watcher)
    return [Path(f"killed{moment}") for moment in moments], watcher.count
