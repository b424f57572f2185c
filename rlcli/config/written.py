"""Reads the values and ranges of a YAML file, and checks a range against its key."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rlcli.config.formulas import calculate, is_formula
from rlcli.config.overrides import as_grid, read_value
from rlcli.config.ranges import Choices, Interval, Range
from rlcli.errors import InputError
from rlcli.schema import Arguments, Key

_BOUND, _FLAG = Key("", kind=float), Key("", kind=bool)


def read_written(name: str, key: Key, value: Any) -> Any:
    """A value as the command line would give it. A list for a plain key is a grid."""
    if key.kind is Any or (key.kind is Arguments and isinstance(value, Mapping)):
        return value
    if isinstance(value, list):
        return as_grid(key, value)
    if isinstance(value, Mapping):
        return read_range(name, key, value, {})
    return read_value(name, key, value) if isinstance(value, str) else value


def read_range(name: str, key: Key, written: Any, names: Mapping[str, Any]) -> Range:
    """Hydra's syntax, a list, or `{low, high, scale, integer}`, whose bounds may be formulas."""
    if isinstance(written, Mapping):
        found: Any = _read_interval(name, key, written, names)
    elif isinstance(written, list):
        found = Choices(tuple(written))
    else:
        found = read_value(name, key, str(written))
    return checked_range(name, key, found if isinstance(found, Range) else Choices((found,)))


def _read_interval(
    name: str, key: Key, written: Mapping[str, Any], names: Mapping[str, Any]
) -> Interval:
    if not {"low", "high"} <= written.keys() <= {"low", "high", "scale", "integer"}:
        raise InputError(f"{name}: a range has low and high, and may have scale and integer.")

    def bound(value: Any) -> Any:
        if not is_formula(value):
            return _BOUND.check(name, value)
        number = _BOUND.check(name, calculate(name, value, names))
        return math.ceil(number) if key.kind is int else number

    integer = _FLAG.check(f"{name}'s integer", written.get("integer", False))
    scale = written.get("scale", "linear")
    return Interval(bound(written["low"]), bound(written["high"]), scale, integer)


def checked_range(name: str, key: Key, found: Range) -> Range:
    if isinstance(found, Choices):
        if not found.values:
            raise InputError(f"{name}: the list of values is empty.")
        # A file keeps its name here, to label the run; it is read when the game is built.
        unloaded = replace(key, load=None)
        values = (unloaded.check(name, value) for value in found.values)
        return Choices(tuple({repr(value): value for value in values}.values()))
    if key.kind not in (int, float):
        raise InputError(f"{name} must be {key.admits}, so it cannot take an interval.")
    try:
        found.check(name)
    except InputError as error:
        raise InputError(f"{error} It must be {key.admits}.") from None
    low, high = key.check(name, found.low), key.check(name, found.high)
    return Interval(low, high, found.scale, found.integer or key.kind is int)
