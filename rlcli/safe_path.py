"""Keeps the working folder, which may be a stranger's, off the import path of a new Python."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_VARIABLE, _OURS = "PYTHONSAFEPATH", "rlcli"


@contextmanager
def safe_path() -> Iterator[dict[str, str]]:
    """Around a library's call of `python -m` or `python -c`. Gives the setting that does it."""
    if os.environ.get(_VARIABLE):
        yield {_VARIABLE: os.environ[_VARIABLE]}
        return
    os.environ[_VARIABLE] = _OURS
    try:
        yield {_VARIABLE: _OURS}
    finally:
        end_safe_path()


def end_safe_path() -> None:
    """A script that a user's environment starts must still find the modules beside it."""
    if os.environ.get(_VARIABLE) == _OURS:
        del os.environ[_VARIABLE]
