"""Finds the runs and sweeps in a folder, whether or not they have finished."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from rlcli.errors import InputError
from rlcli.runs.reader import read_summary, require_folder
from rlcli.runs.writer import CONFIG, SUMMARY

GRID_MEMBER = re.compile(r"\d+_")
STAMPED = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_")
"""How the names begin that rlcli gives to a grid's folders, and to those in `outputs/`."""


class Found(NamedTuple):
    folder: Path
    summary: dict[str, Any] | None
    """Nothing until it has finished."""


def survey(folder: Path) -> list[Found]:
    """The run or sweep in a folder, or each one that a grid has started."""
    require_folder(folder)
    if (folder / CONFIG).is_file():
        return [_found(folder)]
    inside = sorted(path.parent for path in folder.glob(f"*/{CONFIG}"))
    members = [each for each in inside if GRID_MEMBER.match(each.name)]
    if not members:
        hint = f" For the runs inside it, name {folder / '*'}." if inside else ""
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}.{hint}")
    return [_found(member) for member in members]


def _found(folder: Path) -> Found:
    return Found(folder, read_summary(folder) if (folder / SUMMARY).is_file() else None)
