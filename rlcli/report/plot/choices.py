"""What a user can choose about a figure, by option, keyword or file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from rlcli.config.experiment_file import load_yaml
from rlcli.errors import InputError, nearest_spelling
from rlcli.report.canvas import WIDTH
from rlcli.schema import Key, Settings, keys_of

CLOCKS = {"steps": "step", "episodes": "episodes", "seconds": "seconds"}
"""The columns that a curve can be drawn against."""
Limits = tuple[float | None, float | None]


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else str(value).split(",")


def _read_x(value: Any) -> tuple[str, ...]:
    keys = tuple(str(item).strip() for item in _items(value))
    if not (all(keys) and 0 < len(set(keys)) == len(keys) <= 2):
        raise ValueError
    return keys


def _read_limits(value: Any) -> Limits:
    low, high = (None if str(end).strip() in ("", "None") else float(end) for end in _items(value))
    known = [end for end in (low, high) if end is not None]
    if not all(map(math.isfinite, known)) or (len(known) == 2 and known[0] >= known[1]):
        raise ValueError
    return low, high


def _read_names(value: Any) -> dict[str, str]:
    """A mapping, or a list of `which: name`. A `which` with no name only sets the order."""
    if isinstance(value, Mapping):
        return {str(which): "" if name is None else str(name) for which, name in value.items()}
    names: dict[str, str] = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        which, _, name = str(item).partition(": ")
        names |= _read_names(item) if isinstance(item, Mapping) else {which.strip(): name.strip()}
    return names


_LIMITS = (_read_limits, "LOW,HIGH with LOW below HIGH; either may be left out")
_TEXT = (str, "text")


@dataclass(frozen=True)
class Choices(Settings):
    x: Annotated[
        tuple[str, ...], Key("", reader=(_read_x, "steps, episodes, seconds, or one or two keys"))
    ] = ()
    y: Annotated[str, Key("")] = ""
    names: Annotated[dict[str, str], Key("", reader=(_read_names, "pairs like 'dqn: DQN'"))] = (
        field(default_factory=dict)
    )
    only: Annotated[bool, Key("")] = False
    band: Annotated[Literal["se", "ci", "range", "none"], Key("")] = "se"
    smooth: Annotated[int, Key("", least=1)] = 1
    optimum: Annotated[bool, Key("")] = True
    xlim: Annotated[Limits, Key("", reader=_LIMITS)] = (None, None)
    ylim: Annotated[Limits, Key("", reader=_LIMITS)] = (None, None)
    logx: Annotated[bool, Key("")] = False
    logy: Annotated[bool, Key("")] = False
    title: Annotated[str | None, Key("", reader=_TEXT)] = None
    xlabel: Annotated[str | None, Key("", reader=_TEXT)] = None
    ylabel: Annotated[str | None, Key("", reader=_TEXT)] = None
    width: Annotated[float, Key("", least=1.5, most=30)] = WIDTH
    height: Annotated[float | None, Key("", least=1, most=50)] = None
    columns: Annotated[int | None, Key("", least=1)] = None
    font_size: Annotated[float, Key("", least=4, most=40)] = 8.5

    def __post_init__(self) -> None:
        if self.only and not self.names:
            raise InputError("`only` keeps what is named, and nothing is. Add --name.")
        if self.smooth > 1 and self.keys:
            raise InputError("`smooth` is for curves: x must be steps, episodes or seconds.")
        if len(self.x) == 2 and (self.logx or self.xlim != (None, None)):
            raise InputError("A heat map has a cell for each value, so no `logx` or `xlim`.")
        for name, is_log, ends in (("x", self.logx, self.xlim), ("y", self.logy, self.ylim)):
            if is_log and any(end is not None and end <= 0 for end in ends):
                raise InputError(f"With `log{name}`, `{name}lim` must be above 0.")

    @property
    def keys(self) -> tuple[str, ...]:
        """Those that final results are drawn against; none for curves."""
        return () if len(self.x) == 1 and self.x[0] in CLOCKS else self.x


def checked_choices(given: Mapping[str, Any], source: str = "") -> dict[str, Any]:
    """Without those that are `None`."""
    keys, checked = keys_of(Choices), {}
    for typed, value in given.items():
        if (name := str(typed).replace("-", "_")) not in keys:
            hint = nearest_spelling(name, [*keys, "runs", "out"]) or " See rlcli plot --help."
            raise InputError(f"{source}A figure has no choice {typed}.{hint}")
        if value is not None:
            checked[name] = keys[name].check(source + name, value)
    return checked


def read_figure_file(path: Path) -> tuple[list[Path], list[Path], dict[str, Any]]:
    """Its runs and its files to write, which start from its own folder, and its choices."""
    _, tree = load_yaml(path)
    runs, outs = (
        [
            path.parent / Path(str(item)).expanduser()
            for item in (listed if isinstance(listed, list) else [listed])
        ]
        for listed in (tree.pop("runs", None) or [], tree.pop("out", None) or [])
    )
    return runs, outs, checked_choices(tree, f"{path}: ")
