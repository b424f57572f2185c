"""Finds the runs and sweeps in a folder, whether or not they have finished."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from rlcli.errors import InputError
from rlcli.runs.reader import read_document, read_summary, require_folder
from rlcli.runs.writer import CONFIG, PLAN, SUMMARY, safe_name

GRID_MEMBER = re.compile(r"\d+_")
STAMPED = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_")
"""How the names begin that rlcli gives to a grid's folders, and to those in `outputs/`."""


class Found(NamedTuple):
    folder: Path
    summary: dict[str, Any] | None
    """Nothing until it has finished."""


class Survey(NamedTuple):
    found: list[Found]
    missing: list[str]
    """The runs that a grid lists, and that are not in it under any name."""


def survey(folder: Path) -> Survey:
    """The run or sweep in a folder, or each one that a grid has started, whatever its name."""
    require_folder(folder)
    if (folder / CONFIG).is_file():
        return Survey([_found(folder)], [])
    inside, listed = sorted(path.parent for path in folder.glob(f"*/{CONFIG}")), _listed(folder)
    if not inside or not (listed or any(GRID_MEMBER.match(each.name) for each in inside)):
        hint = f" For the runs inside it, name {folder / '*'}." if inside else ""
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}.{hint}")
    found = [_found(member) for member in inside]
    renamed = {_label(each) for each in found if each.folder.name not in listed}
    gone = [name for name in listed if folder / name not in inside]
    return Survey(found, [name for name in gone if name.partition("_")[2] not in renamed])


def _found(folder: Path) -> Found:
    return Found(folder, read_summary(folder) if (folder / SUMMARY).is_file() else None)


def _listed(grid: Path) -> list[str]:
    """The names of its runs, from its summary or, until it has one, from its plan."""
    path = grid / (SUMMARY if (grid / SUMMARY).is_file() else PLAN)
    document = read_document(path) if path.is_file() else {}
    try:
        names = document.get("runs") or [part["folder"] for part in document.get("parts", ())]
        return [str(name) for name in names]
    except (LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not rlcli's: {error!r}") from None


def _label(run: Found) -> str | None:
    """What followed the number in the name that its folder was given."""
    label = (run.summary or {}).get("label")
    if not isinstance(label, dict):
        return None
    return safe_name(",".join(f"{key}={value}" for key, value in label.items()))
