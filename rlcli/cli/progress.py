"""Progress on standard error: a live bar in a terminal, and otherwise a plain line now and then."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, RenderableType

from rlcli.cli.terminal import console, printable
from rlcli.runner.watcher import Tracker, Watcher

SECONDS_PER_LINE = 15.0


class _Shown(Tracker):
    def __init__(self, errors: Console) -> None:
        super().__init__()
        self._errors = errors

    def say(self, text: str) -> None:
        self._errors.print(printable(text), style="dim")

    def bar(self) -> RenderableType:
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(1, self.share, width=10), self.line())
        return row

    def log_until(self, ended: threading.Event) -> None:
        """By the clock, so that a long evaluation or a slow step does not hold a line back."""
        with suppress(OSError):
            while not ended.wait(SECONDS_PER_LINE):
                self._errors.print(self.line(), soft_wrap=True)


@contextmanager
def progress_display() -> Iterator[Watcher]:
    errors = console(stderr=True)
    shown, ended = _Shown(errors), threading.Event()
    if errors.is_terminal and not errors.is_dumb_terminal:
        from rich.live import Live

        with Live(console=errors, get_renderable=shown.bar, transient=True, redirect_stdout=False):
            yield shown
        return
    threading.Thread(target=shown.log_until, args=(ended,), daemon=True).start()
    try:
        yield shown
    finally:
        ended.set()
