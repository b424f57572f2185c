"""`resume/plan.json`: what a command set out to do, beyond its configs. And the folder's lock."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from rlcli.errors import InputError
from rlcli.runs import own
from rlcli.runs.hold import holding
from rlcli.runs.reader import read_document, require_folder
from rlcli.runs.writer import CONFIG, FORMAT_VERSION, PLAN, RESUME, config_text, write_text

_LIMIT = re.compile(r"^limit: \d+$", re.MULTILINE)


@dataclass
class Part:
    """One run or one search."""

    folder: str
    """Its name in a grid; otherwise empty."""
    label: dict[str, Any]
    limit: int
    """Before any extension."""
    device: str
    """The value of `device` that resumes it."""
    checksum: int
    """Of its config, but for the limit."""
    earlier_checksum: int | None = None
    """Of the config that an extension replaces, which a kill may leave in place."""


@dataclass
class Plan:
    kind: str
    origin: dict[str, Any]
    """What its summaries record of how it was asked for."""
    needs_config_dir: bool
    needs_trust: bool
    parts: list[Part]
    keeps_state: bool = False
    extensions: list[int] = field(default_factory=list)
    """Each limit that it has been extended to."""

    def write(self, root: Path) -> None:
        write_text(root / PLAN, json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}))

    def rewrite_configs(self, root: Path, changes: list[dict[str, Any]]) -> None:
        """Give each part's `config.yaml` these values, by dotted key."""
        texts = {}
        for part, values in zip(self.parts, changes, strict=True):
            config = yaml.safe_load(_config_text(folder := root / part.folder))
            for section in (each for each in config.values() if isinstance(each, dict)):
                # Tuples are written on one line, as they were.
                section |= {k: tuple(v) for k, v in section.items() if isinstance(v, list)}
            for key, value in values.items():
                group, _, name = key.rpartition(".")
                (config[group] if group else config)[name] = value
            config.get("formulas", {}).pop("limit", None)
            text = texts[folder / CONFIG] = config_text(config)
            part.earlier_checksum, part.checksum = config_checksum(folder), _checksum(text)
        self.write(root)
        for path, text in texts.items():
            is_own = own.claim(path, _config_text(path.parent))
            write_text(path, text)
            if is_own:
                own.remember(path, text)


def read_plan(root: Path) -> Plan:
    require_folder(root)
    if not (root / PLAN).is_file():
        if (root.parent / PLAN).is_file():
            raise InputError(f"{root} is part of a grid. Resume all of it: {root.parent}.")
        raise InputError(f"{root} is not a run or sweep that began training: it has no {PLAN}.")
    saved = read_document(root / PLAN)
    try:
        del saved["format_version"]
        saved.pop("blocks", None)  # format 1's, which follow from its configs
        saved["parts"] = [Part(**part) for part in saved["parts"]]
        plan = Plan(**saved)
        folders = [root / part.folder for part in plan.parts]
    except (LookupError, TypeError) as error:
        raise InputError(f"{root / PLAN} is damaged: {error!r}") from None
    # Resuming writes and removes files, and the folder may be a stranger's.
    for path in (*folders, *(each for each in root.rglob("*") if each.is_symlink())):
        if not path.resolve().is_relative_to(root.resolve()):
            raise InputError(f"{path} leads out of {root}, so the folder cannot be resumed.")
    return plan


def config_checksum(folder: Path) -> int:
    return _checksum(_config_text(folder))


def _checksum(text: str) -> int:
    return zlib.crc32(_LIMIT.sub("", text).encode())


def _config_text(folder: Path) -> str:
    try:
        return (folder / CONFIG).read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {folder / CONFIG}: {error.strerror}.") from None


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """The system lets go of this lock when its process ends, however that happens."""
    lock = FileLock(root / RESUME / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another rlcli is working in {root}. Wait for it to end, or stop it."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write in {root}: {error.strerror}. Copy it to where you can, and resume that."
        ) from None
    try:
        with holding(root, RESUME):
            yield
    finally:
        lock.release()
