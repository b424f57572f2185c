"""Writes run folders. Each file appears whole or not at all, and `summary.json` comes last."""

import csv
import itertools
import json
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml
from safetensors import SafetensorError

from rlcli.errors import InputError, StorageError
from rlcli.runs import own
from rlcli.runs.hold import check_hold

FORMAT_VERSION = 2
CONFIG, SUMMARY, METRICS = "config.yaml", "summary.json", "metrics.csv"
CHECKPOINT, TRIALS, BEST = "checkpoint.safetensors", "trials.csv", "best.yaml"
JOURNAL, BEST_WEIGHTS, FROZEN = "optuna.log", "best.safetensors", "frozen"
EPISODES, SNAPSHOTS = "episodes.safetensors", "snapshots.safetensors"
TIMES, EVENTS = "times.csv", "tensorboard"
RESUME, PLAN = "resume", "resume/plan.json"
_CLAIM = ".rlcli"
_PACKAGES = ("rlcli", "numpy", "numba", "gymnasium", "torch")


def claim_folders(
    out: str | Path | None, title: str, labels: Sequence[Mapping[str, Any]]
) -> list[Path]:
    """A folder for each configuration: `out` itself for one, and folders inside it for a grid.

    `out` must be new or empty. Without it, a new folder is made under `outputs/`.
    """
    try:
        root = _claim_root(out, title if len(labels) == 1 else "grid")
        if len(labels) == 1:
            return [root]
        digits, folders = len(str(len(labels) - 1)), []
        for number, label in enumerate(labels):
            name = ",".join(f"{key}={value}" for key, value in label.items())
            folders.append(root / f"{number:0{digits}}_{safe_name(name)}")
            folders[-1].mkdir()
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot make the run folder: {error}. Name another with --out.") from None
    return folders


def _claim_root(out: str | Path | None, title: str) -> Path:
    if out is not None:
        folder = Path(out).expanduser().absolute()
        if not _claim(folder):
            raise InputError(f"{folder} is not empty, and --out never overwrites. Name another.")
        return folder
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{safe_name(title)}"
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(filter(_claim, (Path("outputs", name).absolute() for name in names)))


def _claim(folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        return False
    try:  # of several processes that found the folder empty, only one can create this file
        (folder / _CLAIM).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def safe_name(text: str) -> str:
    """Text that every file system takes as a name."""
    return re.sub(r"[^\w.=,+-]+", "_", text).strip("._")[:100]


def root_of(folders: Sequence[Path]) -> Path:
    """The folder that holds all that `claim_folders` made."""
    return folders[0].parent if len(folders) > 1 else folders[0]


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`. If it is `durable`, it reaches the
    disk first, so that even a power cut leaves the old file or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    check_hold(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if durable:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        check_hold(path)
        partial.replace(path)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise StorageError(f"Cannot write {path}: {cause}.") from error
    finally:
        with suppress(OSError, StorageError):
            remove(partial)


def remove(path: Path) -> None:
    """A file, or a folder with all that is in it."""
    check_hold(path)
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


class _Dumper(yaml.SafeDumper):
    """Writes a maze as a block of rows, and a list of numbers on one line."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)
_Dumper.add_representer(
    tuple, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)
_Dumper.ignore_aliases = lambda *_: True  # type: ignore[method-assign]


def config_text(config: Mapping[str, Any]) -> str:
    return yaml.dump(dict(config), Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_config(path: Path, config: Mapping[str, Any]) -> None:
    write_text(path, text := config_text(config))
    if "id" in config["env"]:  # only an outside environment's keys can name code
        own.remember(path, text)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(columns)
        table.writerows(rows)


def write_json_lines(path: Path, lines: Iterable[Any]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)


def write_summary(folder: Path, kind: str, summary: Mapping[str, Any]) -> None:
    versions: dict[str, str | None] = {"python": platform.python_version()}
    versions |= {name: _version(name) for name in _PACKAGES}
    document = {"format_version": FORMAT_VERSION, "kind": kind, **summary, "versions": versions}
    write_text(folder / SUMMARY, json.dumps(document, indent=2) + "\n")


def write_grid_summary(folders: Sequence[Path], origin: Mapping[str, Any]) -> None:
    """List the runs in the folder that holds them, if `claim_folders` made a grid."""
    if len(folders) > 1:
        write_summary(root_of(folders), "grid", {"runs": [f.name for f in folders], **origin})


@cache
def _version(package: str) -> str | None:
    try:
        return str(
            getattr(sys.modules.get(package), "__version__", "") or metadata.version(package)
        )
    except metadata.PackageNotFoundError:
        return None
