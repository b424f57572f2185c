"""The folders that a report was asked for, as plain data. Nothing that they name is loaded."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlcli.config.catalog import take_section
from rlcli.config.experiment_file import read_experiment_file
from rlcli.config.request import user_path
from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.report.formats import one_line
from rlcli.runs.records import Columns, Curves, read_curves, read_trials
from rlcli.runs.survey import GRID_MEMBER, STAMPED, Found, survey
from rlcli.runs.writer import CONFIG

PAGE = "report.html"

_LAID_OUT = ("maze", "changing_maze", "pursuit")
_HOW_IT_IS_LEARNED = (
    "observation",
    "sight",
    "bins",
    "bin_low",
    "bin_high",
    "use_table",
    "share",
    "channels",
)


@dataclass(frozen=True, eq=False)
class Source:
    """One run or one sweep."""

    folder: Path
    name: str
    """Of the folder that was asked for, which may be a grid."""
    is_named: bool
    """Whether the user chose that name."""
    settings: dict[str, Any]
    """By dotted key, with each group's option under the group's name; no searched key."""
    derived: frozenset[str]
    """The keys whose values came from formulas."""
    space: dict[str, Any]
    summary: dict[str, Any] | None
    curves: Curves
    trials: Columns
    missing: list[str]
    """The runs that its grid should also hold."""

    @property
    def is_sweep(self) -> bool:
        return "sweep.trials" in self.settings

    @property
    def complete_costs(self) -> Array:
        """Each trial's cost; NaN for one that failed or was stopped, and so cannot win."""
        complete = np.array(self.trials.text("status"), str) == "complete"
        return np.where(complete, self.trials.numbers("cost"), np.nan)

    @property
    def task(self) -> dict[str, Any]:
        """The settings that must agree for returns to be comparable."""
        aside = [f"env.{name}" for name in _HOW_IT_IS_LEARNED]
        if self.settings["env"] in _LAID_OUT and self.settings.get("env.layout"):
            aside += ["env.size", "env.layout_seed", "env.loops"]  # they describe a generated maze
        return {
            key: value
            for key, value in self.settings.items()
            if key == "eval.opponent" or (key.partition(".")[0] == "env" and key not in aside)
        }


def read_sources(paths: Sequence[str | Path]) -> list[Source]:
    """Each run once. Earlier reports are passed over, so that `outputs/*` can be named."""
    given = [Path(os.path.normpath(user_path(path).absolute())) for path in paths]
    folders = [folder for folder in given if not _is_report(folder)]
    if not folders:
        cause = f"{given[0]} is a report, not a run folder. " if given else ""
        raise InputError(f"{cause}Name at least one run, grid or sweep folder.")
    sources: dict[Path, Source] = {}
    for folder, name in zip(folders, _names(folders), strict=True):
        is_named = not (STAMPED.match(folder.name) or GRID_MEMBER.match(folder.name))
        members, missing = survey(folder)
        for found in members:
            sources.setdefault(found.folder.resolve(), _read(found, name, is_named, missing))
    return list(sources.values())


def _is_report(folder: Path) -> bool:
    return (folder / PAGE).is_file() and not any(folder.rglob(CONFIG))


def _names(folders: Sequence[Path]) -> list[str]:
    """Paths from the working folder or, if any lies outside it, from their common parent."""
    base = Path.cwd()
    if not all(base in folder.parents for folder in folders):
        base = Path(os.path.commonpath([folder.parent for folder in folders]))
    return [one_line(folder.relative_to(base).as_posix()) for folder in folders]


def _read(found: Found, name: str, is_named: bool, missing: list[str]) -> Source:
    file = read_experiment_file(found.folder / CONFIG)
    options = {group: ",".join(names) for group, names in file.choices.items()}
    if not {"env", "agent", "policy"} <= options.keys() or "seeds" not in file.values:
        raise InputError(f"{found.folder} is not a run folder: its {CONFIG} is not a run's.")
    values = dict(file.values)
    for section in ("launcher", "checkpoint"):
        take_section(values, section)
    options.pop("launcher", None)
    return Source(
        folder=found.folder,
        name=name,
        is_named=is_named,
        settings=options | {key: value for key, value in values.items() if key not in file.space},
        derived=frozenset(file.formulas),
        space=file.space,
        summary=found.summary,
        curves=read_curves(found.folder),
        trials=read_trials(found.folder),
        missing=missing,
    )
