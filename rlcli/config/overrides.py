"""Reads `key=value` as typed."""

import os
import re
from collections.abc import Iterable
from typing import Any

from rlcli.config.grammar import parse_value
from rlcli.config.ranges import Choices
from rlcli.errors import InputError
from rlcli.schema import Key

_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_WORD_OR_NUMBER = re.compile(r"[\w.+-]*")


def split_overrides(overrides: Iterable[str]) -> dict[str, str]:
    """Keys and their unread values. As in Hydra, the last of a repeated key counts."""
    typed = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        key = key.strip().lstrip("+")
        if key.startswith("~"):
            raise InputError(f"{override}: keys cannot be removed. Set {key[1:]} to a value.")
        if not equals or not key:
            hint = f" For a config file, use --config {key}." if key.endswith("yaml") else ""
            raise InputError(f"Expected key=value, with no spaces, and got {override!r}.{hint}")
        if key.partition(".")[0].partition("/")[0] == "hydra":
            raise InputError(
                f"{key}: Hydra's own keys do not apply. For the folder, use --out DIR."
            )
        own, dot, argument = key.partition("kwargs.")  # an environment's names keep their case
        typed[own.lower().replace("-", "_") + dot + argument] = text
    return typed


def read_options(group: str, text: str) -> list[str]:
    value = _parse(group, text)
    value = value.values if isinstance(value, Choices) else value
    if value == []:
        raise InputError(f"{group}: the list of values is empty.")
    return [str(item) for item in (value if isinstance(value, list | tuple) else [value])]


def read_value(name: str, key: Key, text: str) -> Any:
    """A plain value, `Choices` or an `Interval`; none of them checked against the key yet."""
    if key.kind is Any:
        return parse_value(name, text)
    if text.startswith("[") and text.endswith("]") and not (key.load and os.path.exists(text)):  # noqa: PTH110
        return as_grid(key, parse_value(name, text))
    is_name = key.names_code and key.kind is str and text != "null"
    if is_name and "," not in text and not text.startswith(("'", '"', "choice(")):
        return text.strip()
    if text.lstrip().startswith("=") and key.kind is not str:
        return text.strip()
    if key.load and not text.startswith(("'", '"', "choice(")) and text != "null":
        # Hydra's grammar refuses much of what a file's name may hold.
        whole = "," not in text or "\n" in text or os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
        return text if whole else Choices(tuple(text.split(",")))
    value = _parse(name, text)
    if key.kind in (int, float) and isinstance(value, Choices):
        _refuse_comma_in_number(name, key, text.strip(), value)
    if key.takes_list and re.fullmatch(r"\d+(, *\d+)+", text.strip()):
        raise InputError(
            f"{name}={text} could be one list or a grid. Write [{text}] for a list, "
            f"or [{text.replace(',', '],[')}] for a grid."
        )
    return value


def as_grid(key: Key, value: Any) -> Any:
    """A list of values is a grid. For a key that takes a list, a list of lists is."""
    if not isinstance(value, list):
        return value
    is_one_value = key.takes_list and not any(isinstance(item, list) for item in value)
    return value if is_one_value else Choices(tuple(value))


def _refuse_comma_in_number(name: str, key: Key, text: str, grid: Choices) -> None:
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text) and ",0" in text and not text.startswith("0"):
        raise InputError(
            f"{name}={text} reads as a grid of values. "
            f"For one number, write {name}={text.replace(',', '_')}."
        )
    if key.kind is float and _DECIMAL_COMMA.fullmatch(text):
        whole, fraction = text.split(",")
        try:
            suspect = int(whole) == 0 or re.match(r"0\d", fraction) is not None
            for value in grid.values:
                key.check(name, value)
        except InputError:
            suspect = True
        if suspect:
            raise InputError(
                f"{name}={text} reads as a grid of {whole} and {fraction}. If that is a decimal "
                f"comma, write {name}={whole}.{fraction}; for a grid, write {whole}.0,{fraction}. "
                f"It must be {key.admits}."
            )


def _parse(name: str, text: str) -> Any:
    if _WORD_OR_NUMBER.fullmatch(text):
        return None if text.lower() == "null" else text
    return parse_value(name, text)
