"""Which values in a file could run code, and so need `--trust`."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from rlcli.config.ranges import Choices
from rlcli.config.variant import Variant
from rlcli.config.written import read_range
from rlcli.errors import InputError
from rlcli.schema import Arguments, Key

_PLACE = re.compile(r"[:/\\]|\w\.[^\W\d]")
"""An environment may import or load an argument that reads like a module, a path or an address."""


class GuardedVariant(Variant):
    """Every game is built from `_values_at`, so whatever form a value had in a file, it is judged
    there, as the one checked value that the game is about to get."""

    source = Path()
    untrusted: Collection[str] = ()

    def distrust(self, source: Path, names: Collection[str]) -> None:
        self.source = source
        self.untrusted = [name for name in names if _may_run_code(self.defaults.keys[name])]
        for name in self.untrusted:  # so that a sweep is refused before its first trial
            for value in self._candidates(name):
                self._refuse_code(name, value)

    @property
    def names_code(self) -> bool:
        """Whether its saved configs will need `--trust`."""
        keys = self.defaults.keys
        return any(
            _runs_code(name, keys[name], value)
            for name in {*self.values, *self.ranges, *self.space}
            if name in keys and _may_run_code(keys[name])
            for value in self._candidates(name)
        )

    def _candidates(self, name: str) -> Iterator[Any]:
        ranges = [self.ranges.get(name)]
        if name in self.space:
            ranges.append(read_range(name, self.defaults.keys[name], self.space[name], {}))
        for each in ranges:
            yield from each.values if isinstance(each, Choices) else ()
        if name in self.values and name not in self.ranges:
            yield super()._values_at({})[name]

    def _values_at(self, point: Mapping[str, Any]) -> dict[str, Any]:
        values = super()._values_at(point)
        for name in values.keys() & self.untrusted:
            self._refuse_code(name, values[name])
        return values

    def _refuse_code(self, name: str, value: Any) -> None:
        if _runs_code(name, key := self.defaults.keys[name], value):
            effect = "imports that module" if key.names_code else "could name a module or a file"
            raise InputError(
                f"{self.source} has {name}={value}, which {effect}. If you trust its code, pass "
                "--trust (in Python, trust=True)."
            )


def _may_run_code(key: Key) -> bool:
    return key.names_code is not None or key.kind in (Arguments, Any)


def _runs_code(name: str, key: Key, value: Any) -> bool:
    checked = key.check(name, value)
    if key.names_code:
        return checked is not None and key.names_code(checked)
    return any(map(_PLACE.search, _texts(checked)))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple | set):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _texts(item)
    elif not isinstance(value, int | float):
        yield value.decode(errors="replace") if isinstance(value, bytes) else str(value)
