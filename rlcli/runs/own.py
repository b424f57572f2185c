"""The record of which runs this user made. It is kept outside their folders, which anyone could
have written, and holds for one text at one path."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from rlcli.envs.outside import modules


def _record(path: Path) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    state = state if state.is_absolute() else Path.home() / ".local/state"
    return state / "rlcli/own" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def remember(path: Path, text: str) -> None:
    """Without a home to write in, the run will need `--trust` as a stranger's does."""
    with suppress(OSError, RuntimeError):
        record = _record(path)
        record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        record.write_text(json.dumps({"digest": _digest(text), "folders": modules.FOLDERS}))


def claim(path: Path, text: str) -> bool:
    """Whether this user put this text there. If so, its modules are from now on taken from where
    they were then, and never from the working folder, which may be a stranger's."""
    with suppress(OSError, RuntimeError, ValueError, LookupError, TypeError):
        record = json.loads(_record(path).read_text())
        if record["digest"] == _digest(text):
            modules.allow(record["folders"] | modules.FOLDERS)
            return True
    return False
