"""The output of `rlcli report`."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console

from rlcli.cli.terminal import console, show_path, table
from rlcli.jobs.report import Report
from rlcli.report.tables import Table

_GAP = 2
_ROOM_FOR_NAMES = 32


def show_report(report: Report) -> None:
    out = console()
    sections = [(task.title, sheets) for task, sheets in report.tables.items()]
    if report.aggregate:
        sections.append((report.aggregate.title, report.aggregate.tables()))
    for title, sheets in sections:
        _show_text(out, title, "bold underline")
        for sheet in sheets:
            _show_sheet(out, sheet)
        out.print()
    for note in report.notes:
        _show_text(out, note, "yellow")
    show_path(out, "Report", report.page)


def _show_sheet(out: Console, sheet: Table) -> None:
    out.print()
    out.print(sheet.title, style="bold")
    headers = sheet.stacked_headers()
    widths = [
        max(map(cell_len, (*lines, *cells)))
        for lines, *cells in zip(headers, *sheet.rows, strict=True)
    ]
    for part, columns in enumerate(_parts(widths, out.width)):
        rows = table(*("\n".join(headers[column]) for column in columns), numbers_from=1)
        rows.padding = (0, 0, 0, _GAP - 1)
        for column in rows.columns[1:]:
            column.no_wrap = True
        for row in sheet.rows:
            rows.add_row(*(row[column] for column in columns))
        if part:
            out.print()
        out.print(rows)
    for note in sheet.notes:
        _show_text(out, note, "dim")


def _show_text(out: Console, text: str, style: str) -> None:
    """Rich's own wrapping would leave a space at the end of each line, and cut a long path."""
    lines = textwrap.fill(text, out.width, break_long_words=False, break_on_hyphens=False)
    out.print(lines, style=style, soft_wrap=True)


def _parts(widths: list[int], width: int) -> Iterator[list[int]]:
    """The columns in as many tables as the width needs, each led by the names."""
    room = width - min(widths[0], _ROOM_FOR_NAMES)
    part: list[int] = []
    for column in range(1, len(widths)):
        if part and sum(widths[each] + _GAP for each in (*part, column)) > room:
            yield [0, *part]
            part = []
        part.append(column)
    yield [0, *part]
