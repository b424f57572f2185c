"""The values beneath the chosen options: `config.yaml`, and the presets over it.

They are read here, in the order in which `config.yaml` lists them for Hydra, as a merged config
would not tell a preset's key from an option's: only the first may vary with the game's facts, or be
one that the algorithm lacks.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from rlcli.config.composition import CONF
from rlcli.config.formulas import is_formula
from rlcli.errors import InputError

Values = dict[str, Any]


@dataclass(frozen=True)
class Presets:
    config_dir: Path | None
    wanted: Callable[[Mapping[str, Any]], Iterator[tuple[str, Any]]]
    """The dotted keys and values to take from a file."""

    def values(self, family: str, games: Iterable[str]) -> Values:
        values = dict(self.wanted(_read(CONF / "config.yaml")))
        for name in (family, *(f"{game}/{family}" for game in games)):
            if file := self._file(name):
                values = self._laid_over(values, file, ())
        return values

    def _file(self, name: str) -> Path | None:
        files = (each / f"preset/{name}.yaml" for each in (self.config_dir, CONF) if each)
        return next(filter(Path.is_file, files), None)

    def _laid_over(self, below: Values, file: Path, within: tuple[Path, ...]) -> Values:
        if file in within:
            raise InputError(f"{file} is a variant of itself.")
        tree = _read(file)
        variants = tree.pop("variants", {})
        if not isinstance(variants, dict):
            raise InputError(f"{file}: `variants` must hold lines of `fact: preset`.")
        values = below | dict(self.wanted(tree))
        for fact, names in variants.items():
            varied = values
            for name in names if isinstance(names, list) else [names]:
                if not (variant := self._file(name)):
                    raise InputError(f"{file}: there is no preset {name}.")
                varied = self._laid_over(varied, variant, (*within, file))
            for key, value in varied.items():
                if key not in values:
                    raise InputError(f"{file}: {key} has a value only in the variant {fact}.")
                if value != values[key]:
                    values[key] = _either(fact, value, values[key])
        return values


def _read(file: Path) -> dict[Any, Any]:
    try:
        tree = yaml.safe_load(file.read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read {file}: {' '.join(str(error).split())}") from None
    if not isinstance(tree, dict):
        raise InputError(f"{file} must hold lines of `key: value`.")
    if file.parent == CONF:
        del tree["defaults"]
    return tree


def _either(fact: str, varied: Any, usual: Any) -> str:
    """A game's facts may differ from one point of a grid to the next, and a saved config must
    follow an override of them. Formulas do both."""
    then, otherwise = (v[1:].strip() if is_formula(v) else repr(v) for v in (varied, usual))
    return f"= {f'({then})' if ' if ' in then else then} if {fact} else {otherwise}"
