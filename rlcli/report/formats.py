"""Numbers, config values and users' text as they are shown, in the terminal and in reports."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: object) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def one_line(text: object) -> str:
    return printable(text).replace("\n", r"\n")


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
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{printable(k)}:{setting(v)}" for k, v in value.items()) + "}"
    return f"{value:.6g}" if isinstance(value, float) else printable(value)


def from_here(path: Path) -> Path:
    """Relative to the working folder, if it is inside that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(name: str) -> str:
    """A statistic's name as a heading."""
    return one_line(name).replace("_", " ")
