"""Live progress with an ETA, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from rlcli.cli.terminal import console, printable
from rlcli.runner.watcher import Watcher


class _Bar(Watcher):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task: TaskID | None = None

    def say(self, text: str) -> None:
        self._progress.console.print(printable(text), style="dim")

    def begin(self, stage: str, total: int, unit: str) -> None:
        if self._progress.disable:
            return
        if self._task is not None:
            self._progress.remove_task(self._task)
        self._task = self._progress.add_task(stage, total=total, unit=unit)

    def advance(self, amount: float) -> None:
        if self._task is not None:
            self._progress.advance(self._task, amount)


@contextmanager
def progress_display() -> Iterator[Watcher]:
    """In a pipe or a log there is no bar, only what the job says."""
    errors = console(stderr=True)
    progress = Progress(
        TextColumn("{task.description}"),
        BarColumn(bar_width=20),
        TextColumn("{task.completed:,.0f}/{task.total:,} {task.fields[unit]}  ETA"),
        TimeRemainingColumn(compact=True),
        console=errors,
        transient=True,
        redirect_stdout=False,
        disable=not errors.is_terminal,
    )
    if progress.disable:
        yield _Bar(progress)
        return
    with progress:
        yield _Bar(progress)
