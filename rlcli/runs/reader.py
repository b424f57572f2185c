"""Reads run folders. Nothing in one is ever run as code."""

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.runs.writer import BEST, BEST_WEIGHTS, CHECKPOINT, CONFIG, FORMAT_VERSION, PLAN, SUMMARY

Shapes = Mapping[str, tuple[int, ...]]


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
        """A file is opened once for all the seeds, because opening it reads every seed's entry."""
        last, earlier = _Weights(self.folder / CHECKPOINT), _Weights(self.folder / BEST_WEIGHTS)
        peaked_earlier = earlier.seeds() if best and earlier.path.exists() else set()
        for seed in seeds:
            yield (earlier if str(seed) in peaked_earlier else last).read(seed, shapes)


@dataclass
class _Weights:
    """A file whose tensors are named `seed/name`."""

    path: Path

    @cached_property
    def _file(self) -> Any:
        return safe_open(self.path, "numpy")

    def seeds(self) -> set[str]:
        try:
            return {name.partition("/")[0] for name in self._file.keys()}  # noqa: SIM118
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read {self.path}: {error}") from None

    def read(self, seed: int, shapes: Shapes) -> dict[str, Array]:
        try:
            weights = {name: self._file.get_tensor(f"{seed}/{name}") for name in shapes}
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read seed {seed} from {self.path}: {error}") from None
        for name, shape in shapes.items():
            if weights[name].shape != shape:
                raise InputError(
                    f"{self.path} does not fit its config: {name} has the shape "
                    f"{weights[name].shape}, where {shape} is needed."
                )
        return weights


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
        inside = {child.name: child for child in folder.iterdir() if not child.is_symlink()}
        members = [inside[name] for name in summary["runs"] if name in inside]
        if not members:
            raise InputError(f"{folder} is a grid, and none of its runs is in it.")
        return [run for member in members for run in open_runs(member)]
    if summary["kind"] == "sweep":
        if not summary.get("test"):
            raise InputError(f"{folder} has no trained policy: every trial of the sweep failed.")
        return [SavedRun(folder, summary["test"] | _origin(summary), folder / BEST)]
    return [SavedRun(folder, summary, folder / CONFIG)]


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
