"""Consoles and formats. Users' text is never read as markup or as escape codes."""

import re
import sys
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="replace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: object) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], str(text))


def table(*headers: str, numbers_from: int | None = None) -> Table:
    """Columns from `numbers_from` on are set to the right."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headers))
    for position, header in enumerate(headers):
        is_number = numbers_from is not None and position >= numbers_from
        made.add_column(header, justify="right" if is_number else "left", overflow="fold")
    return made


def figure(value: float | None, missing: str = "unknown", digits: int = 4) -> str:
    if value is None:
        return missing
    return f"{value:z,.{digits}f}" if abs(value) < 1e9 else f"{value:.{digits}e}"


def setting(value: Any) -> str:
    """A config value as it would be typed."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, list | tuple):
        return f"[{','.join(map(setting, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else printable(value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
