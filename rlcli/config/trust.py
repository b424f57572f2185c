"""Which values in a file could run code, and so need `--trust`."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rlcli.errors import InputError
from rlcli.schema import Arguments, Key

_PLACE = re.compile(r"[:/\\]|\w\.[^\W\d]")
"""An environment may import or load an argument that reads like a module, a path or an address."""


def could_run_code(key: Key, value: Any) -> bool:
    """Whatever the form of the value: text, a list, or a grid written as text."""
    if key.names_code:
        return any(map(key.names_code, str(value).split(",")))
    if key.kind is Arguments and isinstance(value, str):
        return True  # in Hydra's syntax, which is still to be read
    return key.kind in (Arguments, Any) and any(map(_PLACE.search, _texts(value)))


def refuse_code(path: Path, name: str, key: Key, value: Any) -> None:
    if could_run_code(key, value):
        effect = "imports that module" if key.names_code else "could name a module or a file"
        raise InputError(
            f"{path} has {name}={value}, which {effect}. If you trust its code, pass "
            "--trust (in Python, trust=True)."
        )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str | bytes):
        yield value if isinstance(value, str) else value.decode(errors="replace")
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
