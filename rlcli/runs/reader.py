"""Reads run folders. Nothing in one is ever run as code."""

import json
import logging
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.runs.tensors import Shapes, WeightsFile
from rlcli.runs.writer import BEST, BEST_WEIGHTS, CHECKPOINT, CONFIG, FORMAT_VERSION, PLAN, SUMMARY


@dataclass(frozen=True)
class SavedRun:
    """Trained policies: a run's, or those of a sweep's winner."""

    folder: Path
    summary: dict[str, Any]
    config_file: Path

    @cached_property
    def failures(self) -> dict[int, str]:
        """The cause, for each seed that failed."""
        return {each["seed"]: each["cause"] for each in self.summary.get("failures", ())}

    def usable_seed(self, seeds: range, asked: int | None) -> int:
        """The seed that was asked for, or the first of its seeds that did not fail."""
        usable = [each for each in seeds if each not in self.failures]
        if asked is None and not usable:
            raise InputError(f"Every seed in {self.folder} failed, so it has no policy.")
        if asked is not None and asked not in usable:
            cause = self.failures.get(asked, f"it keeps seeds {seeds[0]} to {seeds[-1]}")
            raise InputError(f"{self.folder} has no policy for seed {asked}: {cause}.")
        return usable[0] if asked is None else asked

    def weights(self, seed: int, shapes: Shapes, *, best: bool = False) -> dict[str, Array]:
        """One seed's last or best tensors, which must have these shapes."""
        return next(self.weights_of([seed], shapes, best=best))

    def weights_of(
        self, seeds: Iterable[int], shapes: Shapes, *, best: bool = False
    ) -> Iterator[dict[str, Array]]:
        """A file is opened once for all the seeds, because opening it reads all of it."""
        last, path = WeightsFile(self.folder / CHECKPOINT), self.folder / BEST_WEIGHTS
        earlier = WeightsFile(path) if best and path.exists() else last
        peaked_earlier = earlier.seeds()
        for seed in seeds:
            yield (earlier if str(seed) in peaked_earlier else last).read(seed, shapes)


def open_run(path: str | Path) -> SavedRun:
    run, *others = open_runs(path)
    if others:
        raise InputError(f"{path} holds a grid. Name one of its runs, such as {run.folder}.")
    return run


def open_runs(path: str | Path) -> list[SavedRun]:
    """The run in a folder, or each run of a grid."""
    folder = Path(path).expanduser().absolute()
    summary = read_summary(folder)
    if summary["kind"] == "grid":
        return [run for member in _members(folder, summary["runs"]) for run in open_runs(member)]
    if summary["kind"] == "sweep":
        if not summary.get("test"):
            raise InputError(f"{folder} has no trained policy: every trial of the sweep failed.")
        return [SavedRun(folder, summary["test"] | _origin(summary), folder / BEST)]
    return [SavedRun(folder, summary, folder / CONFIG)]


def _members(grid: Path, names: list[str]) -> list[Path]:
    """A grid's runs, renamed or not. Those that are not under their own names are reported."""
    inside = {
        child.name: child
        for child in sorted(grid.iterdir())
        if (child / CONFIG).is_file() and not child.is_symlink()
    }
    missing = [name for name in names if name not in inside]
    members = [inside.pop(name) for name in names if name in inside]
    if missing:
        renamed = [child for child in inside.values() if _is_trained(child)]
        members += renamed
        found = f" Also read: {[child.name for child in renamed]}." if renamed else ""
        logging.getLogger("rlcli").warning("Missing from %s: %s.%s", grid, missing, found)
    if not members:
        raise InputError(f"{grid} is a grid, and none of its runs is in it.")
    return members


def _is_trained(folder: Path) -> bool:
    path = folder / SUMMARY
    return path.is_file() and read_document(path)["kind"] in ("train", "sweep")


def _origin(summary: dict[str, Any]) -> dict[str, Any]:
    return {name: summary.get(name) for name in ("config_dir", "own_code")}


def require_folder(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name the run's folder.")
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")


def read_summary(folder: Path) -> dict[str, Any]:
    require_folder(folder)
    if not (folder / SUMMARY).is_file():
        if roots := [each for each in (folder, folder.parent) if (each / PLAN).is_file()]:
            command = shlex.join(["rlcli", "resume", str(roots[0])])
            raise InputError(f"{folder} did not finish. To go on: {command}")
        state = "did not finish" if (folder / CONFIG).is_file() else "is not a run folder"
        raise InputError(f"{folder} {state}: it has no {SUMMARY}.")
    summary = read_document(folder / SUMMARY)
    if summary["kind"] not in ("train", "grid", "sweep"):
        raise InputError(f"{folder} holds no trained policy.")
    return summary


def read_document(path: Path) -> dict[str, Any]:
    """A JSON file that has a `kind` and a format version."""
    try:
        document: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        newer = document["format_version"] > FORMAT_VERSION
        if "kind" not in document:
            raise KeyError("kind")
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not rlcli's: {error!r}") from None
    if newer:
        raise InputError(f"{path} was written by a newer rlcli. Upgrade to open it.")
    return document
