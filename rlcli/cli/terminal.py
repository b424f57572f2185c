"""Consoles and tables. Users' text is never read as markup or as escape codes."""

import sys
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from rlcli.report.formats import counted, figure, from_here, printable, setting

__all__ = ["console", "counted", "figure", "printable", "setting", "show_path", "table"]


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="replace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def table(*headers: str, numbers_from: int | None = None) -> Table:
    """Columns from `numbers_from` on are set to the right."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headers))
    for position, header in enumerate(headers):
        is_number = numbers_from is not None and position >= numbers_from
        made.add_column(header, justify="right" if is_number else "left", overflow="fold")
    return made


def show_path(out: Console, what: str, path: str | Path) -> None:
    """On one line, so that it can be copied."""
    out.print(f"{what}: {printable(from_here(Path(path)))}", soft_wrap=True)
