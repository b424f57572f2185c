"""A job's hold on its folder, which may be deleted under it and its name given to another job."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from rlcli.errors import StorageError

_MARK = ".held_"


class Hold(NamedTuple):
    root: Path
    mark: Path
    """An empty file with a random name. While it is there, `root` is the job's own folder."""


HOLD: ContextVar[Hold | None] = ContextVar("hold", default=None)
"""A launcher hands this on to the threads and processes that write for the job."""


@contextmanager
def holding(root: Path, inside: str = "") -> Iterator[None]:
    """For the one job that has claimed or locked `root`. The mark goes in that folder inside it."""
    mark = root / inside / f"{_MARK}{secrets.token_hex(8)}"
    try:
        for stale in mark.parent.glob(f"{_MARK}*"):
            stale.unlink()
        mark.touch()
    except OSError as error:
        raise StorageError(f"Cannot write in {root}: {error.strerror}.") from error
    before = HOLD.set(Hold(root, mark))
    try:
        yield
    finally:
        HOLD.reset(before)
        with suppress(OSError):
            mark.unlink()


def check_hold(path: Path) -> None:
    """Before anything is written or removed at `path`."""
    hold = HOLD.get()
    if hold and path.is_relative_to(hold.root) and not hold.mark.exists():
        raise StorageError(
            f"{hold.root} was deleted or moved while this job was running. The job has stopped, "
            "and leaves alone whatever has that name now."
        )
