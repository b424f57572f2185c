"""Live progress with an ETA, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

from rlcli.cli.terminal import console, printable
from rlcli.runner.watcher import Watcher

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class _Log(Watcher):
    def __init__(self, errors: Console) -> None:
        self._errors = errors

    def say(self, text: str) -> None:
        self._errors.print(printable(text), style="dim")


class _Bar(_Log):
    def __init__(self, progress: "Progress") -> None:
        super().__init__(progress.console)
        self._progress = progress
        self._task: TaskID | None = None

    def begin(self, stage: str, total: int, unit: str) -> None:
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
    if not errors.is_terminal:
        yield _Log(errors)
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    with Progress(
        TextColumn("{task.description}"),
        BarColumn(bar_width=20),
        TextColumn("{task.completed:,.0f}/{task.total:,} {task.fields[unit]}  ETA"),
        TimeRemainingColumn(compact=True),
        console=errors,
        transient=True,
        redirect_stdout=False,
    ) as progress:
        yield _Bar(progress)
