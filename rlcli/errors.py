"""The ways in which a command can end early on purpose."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user gave is wrong, and nothing has run. Exit status 2."""


class RunError(RuntimeError):
    """Work started and could not be finished. Exit status 1."""


class StorageError(RunError):
    """The run folder could not be written or read back, which is never one trial's fault."""


class SeedError(RunError):
    """One seed cannot go on. It is reported as failed, and the others count."""


class Interrupted(KeyboardInterrupt):
    """Work was stopped and saved. The message says how to go on. Exit status 130."""


def describe(error: Exception) -> str:
    """An error in one phrase. Those not raised on purpose keep their type's name."""
    on_purpose = isinstance(error, InputError | RunError)
    return str(error) if on_purpose else f"{type(error).__name__}: {error}"


def nearest_spelling(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers what `word` was probably meant to be, or nothing."""
    names = list(valid)
    by_ending = {name.rpartition(".")[2]: name for name in reversed(names)}
    ending = word.rpartition(".")[2]
    close = (
        ([by_ending[ending]] if ending in by_ending else [])
        or difflib.get_close_matches(word, names, n=1, cutoff=0.75)
        or [by_ending[match] for match in difflib.get_close_matches(ending, by_ending, n=1)]
    )
    return f" Did you mean {close[0]}?" if close else ""
