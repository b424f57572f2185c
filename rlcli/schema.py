"""Config keys as annotated dataclass fields: their meaning, type and range, never their default."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from rlcli.errors import InputError, nearest_spelling

LARGEST_COUNT = 10**15
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


class Arguments(dict[str, Any]):
    """Keyword arguments for other people's code. As part of frozen settings, they are hashable."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))


@dataclass(frozen=True)
class Key:
    """What a field means and admits: `size: Annotated[int, Key("...", least=3)]`."""

    meaning: str
    least: float | None = None
    above: float | None = None
    most: float | None = None
    load: Callable[[str], str] | None = None
    """For a key that may name a file: turns the name into a value that needs no file."""
    is_private: bool = False
    """Never saved with a run or taken from a `--config` file, which may be a stranger's."""
    names_code: Callable[[Any], bool] | None = None
    """Whether a value makes Python import something. A file may give one only if it is trusted."""
    reader: tuple[Callable[[Any], Any], str] | None = None
    """For a type of its own: what converts a value or raises `ValueError`, and its description."""
    kind: Any = None
    optional: bool = False

    def check(self, name: str, value: Any) -> Any:
        """`value` as this key's type, or an error that names the key and what it admits."""
        if value is None and self.optional:
            return None
        try:
            checked = self._convert(value)
        except (ValueError, KeyError, InvalidOperation, OverflowError) as error:
            choices = get_args(self.kind) if get_origin(self.kind) is Literal else ()
            hint = nearest_spelling(str(value), choices)
            if self.kind is int and isinstance(error, OverflowError):
                hint = f" No count may be above {LARGEST_COUNT:.0e}."
            shown = "null" if value is None else value if value != "" else "nothing"
            raise InputError(f"{name} must be {self.admits}, not {shown}.{hint}") from None
        return self.load(checked) if self.load else checked

    @property
    def admits(self) -> str:
        """The type and range in words."""
        if self.reader:
            return self.reader[1]
        if get_origin(self.kind) is Literal:
            return "one of " + ", ".join(get_args(self.kind))
        nouns = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
        nouns |= {Arguments: "names and values like {a:1}", Any: "anything"}
        nouns |= {tuple[float, ...]: "a list of numbers like [0.5,2]"}
        noun = nouns.get(self.kind, "a list of whole numbers like [64,64], each")
        limits = {"at least": self.least, "above": self.above, "at most": self.most}
        bounds = [f"{word} {limit:,.15g}" for word, limit in limits.items() if limit is not None]
        return f"{noun} {' and '.join(bounds)}".strip()

    @property
    def takes_list(self) -> bool:
        return get_origin(self.kind) is tuple

    def _convert(self, value: Any) -> Any:
        if self.reader:
            return self.reader[0](value)
        if self.kind in (int, float):
            return self._number(value, self.kind)
        if self.kind is bool:
            return _TRUTH[str(value).lower()]
        if self.takes_list:
            items = value if isinstance(value, list | tuple) else [value]
            return tuple(self._number(item, get_args(self.kind)[0]) for item in items)
        if self.kind is Any:
            return value
        if self.kind is Arguments and isinstance(value, Mapping):
            return Arguments({str(name): item for name, item in value.items()})
        if not isinstance(value, str) or not value:
            raise ValueError
        if self.kind is str:
            return value
        return {choice: choice for choice in get_args(self.kind)}[plain_name(value)]

    def _number(self, value: Any, kind: type) -> Any:
        # Decimal reads 1e5 and 100_000 alike, and keeps a large whole number exact.
        exact = Decimal(str(value))
        number = float(exact)
        if kind is int and number > LARGEST_COUNT:
            raise OverflowError
        if (
            not math.isfinite(number)
            or (kind is int and (number < -LARGEST_COUNT or exact != int(exact)))
            or (self.least is not None and number < self.least)
            or (self.above is not None and number <= self.above)
            or (self.most is not None and number > self.most)
        ):
            raise ValueError
        return kind(exact)


@dataclass(frozen=True)
class Settings:
    """One section of a config. `__post_init__` is the place for checks across its keys."""

    @classmethod
    def measure(cls, earlier: Mapping[str, Any]) -> dict[str, Any]:
        """Further names for this section's formulas, given the keys declared above them."""
        return {}

    def idle_keys(self) -> dict[str, str]:
        """Keys that the other settings leave without effect, each with the reason."""
        return {}


def keys_of(settings: type) -> dict[str, Key]:
    """The config keys that a class declares, in order."""
    return _declared_keys(settings)


@cache
def _declared_keys(settings: type) -> dict[str, Key]:
    keys = {}
    for name, hint in get_type_hints(settings, include_extras=True).items():
        if get_origin(hint) is Annotated:
            kind, key = get_args(hint)
            optional = get_origin(kind) in (Union, UnionType) and NoneType in get_args(kind)
            keys[name] = replace(
                key, kind=get_args(kind)[0] if optional else kind, optional=optional
            )
    return keys


def plain_name(name: str) -> str:
    """`Epsilon-Greedy` as `epsilon_greedy`."""
    return name.strip().lower().replace("-", "_")
