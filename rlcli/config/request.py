"""Lays a config file and the command line over the defaults."""

import itertools
import shlex
from collections import ChainMap
from collections.abc import Container, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.override_parser.types import Quote, QuotedString

from rlcli.agents.frozen import Frozen
from rlcli.config.catalog import GROUPS, SWEEP_SECTIONS, Catalog, Defaults, built_in_catalog
from rlcli.config.experiment_file import ExperimentFile, read_experiment_file
from rlcli.config.formulas import is_formula
from rlcli.config.overrides import read_options, read_value, split_overrides
from rlcli.config.ranges import Interval, Range
from rlcli.config.run_folder import config_dir_for, frozen_policy
from rlcli.config.trust import GuardedVariant
from rlcli.envs.game import Game
from rlcli.envs.outside import modules
from rlcli.errors import InputError, nearest_spelling
from rlcli.runner.experiment import MOST_SEEDS, Experiment
from rlcli.runs import own
from rlcli.runs.reader import open_run
from rlcli.runs.writer import SUMMARY
from rlcli.schema import Arguments, Key

Overrides = Iterable[str] | Mapping[str, Any] | str
MOST_CONFIGURATIONS = 10_000
_EVERY_OUTSIDE_KEY = {f"env.{name}" for name in ("id", "kwargs", "bins", "bin_low", "bin_high")}
_EARLIER_OUTSIDE = {
    "env.channels": '= "first" if thin_first_axis else "last"',
    "env.masks": False,
    "env.flatten": True,
    "env.stats": [],
}
"""What held for a run that was saved without these keys."""


class Request:
    """All that a user asked for: one `Variant` for each combination of options."""

    def __init__(
        self,
        overrides: Overrides = (),
        config: str | Path | None = None,
        config_dir: str | Path | None = None,
        trust: bool = False,
        *,
        formulas: bool = True,
    ) -> None:
        """Without `formulas`, no value in a saved config follows an override."""
        self.overrides, self._trusts_all = as_list(overrides), trust
        self.catalog = (
            Catalog(user_path(config_dir).absolute()) if config_dir else built_in_catalog()
        )
        self.typed = split_overrides(self.overrides)
        self._file = read_experiment_file(user_path(config)) if config else ExperimentFile()
        self._trust = trust or (bool(config) and own.claim(self._file.path, self._file.text))
        if not formulas:
            self._file.formulas.clear()

        choices = dict(self._file.choices)
        choices |= {g: read_options(g, text) for g, text in self.typed.items() if g in GROUPS}
        options = {
            group: list(dict.fromkeys(self.catalog.option(group, name) for name in names))
            for group, names in choices.items()
        }
        self.variants = []
        for combination in itertools.product(*options.values()):
            chosen = dict(zip(options, combination, strict=True))
            label = {group: name for group, name in chosen.items() if len(options[group]) > 1}
            for line in self._compared(chosen):
                named = {g: self.catalog.option(g, line.pop(g)) for g in GROUPS if g in line}
                self.variants.append(self._variant(chosen | named, label | named, line))
        self._refuse_unknown_keys()

    @property
    def origin(self) -> dict[str, Any]:
        """What a run folder records of how it was asked for."""
        folder = self.catalog.config_dir
        private = {k for v in self.variants for k, key in v.defaults.keys.items() if key.is_private}
        return {
            "overrides": [o for o in self.overrides if private.isdisjoint(split_overrides([o]))],
            "config_dir": folder and str(folder),
            "own_code": self._has_own(("env", "agent", "policy")),
        }

    @property
    def has_own_search(self) -> bool:
        return self._has_own(("optimizer", "objective"))

    def _has_own(self, groups: tuple[str, ...]) -> bool:
        """Whether it takes more than rlcli to rebuild one of these from a saved config."""
        return not all(
            variant.defaults.classes[group].__module__.startswith("rlcli.")
            and variant.defaults.names[group] in built_in_catalog().options(group)
            for variant in self.variants
            for group in groups
        )

    @property
    def names_code(self) -> bool:
        """Whether its saved configs will need `--trust`."""
        return any(variant.names_code for variant in self.variants)

    @property
    def is_sweep(self) -> bool:
        """Whether anything here makes sense only for a sweep."""
        keys = [*self.typed, *self._file.choices, *self._file.values]
        ranges = [each for variant in self.variants for each in variant.ranges.values()]
        return (
            any(key.partition(".")[0] in SWEEP_SECTIONS for key in keys)
            or any(isinstance(each, Interval) for each in ranges)
            or any(variant.space for variant in self.variants)
        )

    def refuse(self, prefixes: Iterable[str], reason: str, *, in_file: bool = False) -> None:
        """Refuse keys that this command would otherwise ignore."""
        for key in [*self.typed, *(self._file.by_hand if in_file else ())]:
            if key.partition(".")[0] in prefixes:
                source = "" if key in self.typed else f"{self._file.path}: "
                raise InputError(f"{source}{key} {reason}")

    def grid(self) -> list[tuple[dict[str, Any], Experiment]]:
        """Each configuration, beside the values that set it apart."""
        if (size := sum(variant.grid_size() for variant in self.variants)) > MOST_CONFIGURATIONS:
            raise InputError(
                f"This grid has {size:,} configurations, and the limit is {MOST_CONFIGURATIONS:,}."
            )
        grid = [
            (variant.label | point, variant.experiment(point))
            for variant in self.variants
            for point in variant.grid_points()
        ]
        if (members := sum(experiment.run.seeds for _, experiment in grid)) > MOST_SEEDS:
            raise InputError(f"This grid has {members:,} seeds, and the limit is {MOST_SEEDS:,}.")
        self.refuse_idle_keys([experiment for _, experiment in grid])
        return grid

    def refuse_idle_keys(self, experiments: list[Experiment]) -> None:
        games = [experiment.game for experiment in experiments]
        refuse_idle(games, self.typed)
        if self._file.by_hand and not any(key.partition(".")[0] == "env" for key in self.typed):
            refuse_idle(games, self._file.by_hand, f"{self._file.path}: ")

    def _compared(self, chosen: dict[str, str]) -> list[dict[str, str]]:
        """The experiment's lines of overrides, less what the user has given, each once."""
        given, found = {*self.typed, *self._file.values, *chosen}, []
        for text in self.catalog.defaults(chosen).compared:
            line = split_overrides(as_list(text))
            replaced = line.keys() & chosen.keys()
            line = {k: line[k] for k in line if k not in given and k.split(".")[0] not in replaced}
            found += [line] * (line not in found)
        return found

    def _variant(
        self, chosen: dict[str, str], label: dict[str, Any], line: dict[str, str]
    ) -> GuardedVariant:
        defaults = self.catalog.defaults(chosen)
        keys = defaults.keys
        saved, space, formulas = self._file_sections(defaults)
        if unknown := [k for k in line if k not in keys and k.split(".")[0] not in self.typed]:
            raise InputError(f"The experiment compares {unknown[0]}, and there is no such key.")
        typed = {k: read_value(k, keys[k], v) for k, v in (line | self.typed).items() if k in keys}
        for name in (k for k in line if k in keys and not isinstance(typed[k], Range)):
            value = typed[name]
            label[name] = value if is_formula(value) else keys[name].check(name, value)
        if formulas:
            # A typed value of a key that names code replaces the file's before anything is built.
            named = {k: typed[k] for k in typed if keys[k].names_code and not self._trust}
            saved |= self._formulas_in_force(defaults, saved, named, formulas)
        preset = self.catalog.set_by_experiment(chosen)
        if "experiment" in self.typed and (both := [key for key in preset if key in saved]):
            raise InputError(f"{both[0]} is set by both the experiment and {self._file.path}.")
        variant = GuardedVariant(defaults, label, saved, defaults.space | space, typed)
        variant.distrust(self._file.path, () if self._trust else {*saved, *space} - typed.keys())
        if private := [name for name in variant.ranges if keys[name].is_private]:
            raise InputError(f"{private[0]} takes one value, since a grid would save its values.")
        variant.load_frozen = cache(
            partial(_load_frozen, self._trusts_all, self.catalog.config_dir)
        )
        variant.pinned |= set(preset)
        if folder := self.catalog.config_dir:
            for name in variant.values.keys() - saved.keys() - typed.keys():
                variant.values[name] = _beside(folder, keys[name], variant.values[name])
        return variant

    def _file_sections(self, defaults: Defaults) -> tuple[dict[str, Any], ...]:
        """The file's values, space and formulas that apply to these options and may be used."""
        file, keys, replaced = self._file, defaults.keys, self._replaced_groups(defaults)
        saved, space, formulas = (
            {k: v for k, v in part.items() if k in keys and k.partition(".")[0] not in replaced}
            for part in (file.values, file.space, file.formulas)
        )
        for name in [*saved, *space]:
            if keys[name].is_private:
                raise InputError(f"{file.path}: {name} can be given only on the command line.")
        if saved.keys() >= _EVERY_OUTSIDE_KEY:
            saved = _EARLIER_OUTSIDE | saved
        saved = {k: _beside(file.path.parent, keys[k], value) for k, value in saved.items()}
        formulas = {
            name: text
            for name, text in formulas.items()
            if name in saved and is_formula(text) and keys[name].kind not in (str, Any, Arguments)
        }
        return saved, space, formulas

    def _formulas_in_force(
        self,
        defaults: Defaults,
        saved: dict[str, Any],
        typed: dict[str, Any],
        formulas: dict[str, Any],
    ) -> dict[str, Any]:
        """The formulas that still give the values in a saved config, so that those values can
        follow an override. A value that was edited by hand stays as it is."""
        try:
            variant = GuardedVariant(defaults, {}, saved | formulas, {}, typed | {"device": "cpu"})
            variant.distrust(self._file.path, () if self._trust else saved.keys() - typed.keys())
            worked_out = variant.experiment({}, with_frozen=False)
        except InputError:  # they were written for another game
            return {}
        return {
            key: formula
            for key, formula in formulas.items()
            if key.partition(".")[0] not in SWEEP_SECTIONS
            and worked_out.value(key)
            == (tuple(saved[key]) if isinstance(saved[key], list) else saved[key])
        }

    def _replaced_groups(self, defaults: Defaults) -> set[str]:
        """As in Hydra, choosing another option replaces the whole of the file's section."""
        return {
            group
            for group, names in self._file.choices.items()
            if group in self.typed
            and defaults.names.get(group) not in [self.catalog.option(group, n) for n in names]
        }

    def _refuse_unknown_keys(self) -> None:
        """A key need only suit one variant: `policy=greedy,boltzmann policy.temperature=1`."""
        known = [*GROUPS, *(key for variant in self.variants for key in variant.defaults.keys)]

        def is_known(key: str) -> bool:
            return key in GROUPS or any(key in variant.defaults.keys for variant in self.variants)

        for key in self.typed:
            if not is_known(key):
                raise InputError(self._unknown(key, known))
        replaced = set.intersection(*(self._replaced_groups(v.defaults) for v in self.variants))
        for key in [*self._file.values, *self._file.space]:
            if not is_known(key) and key.partition(".")[0] not in replaced:
                raise InputError(f"{self._file.path}: {self._unknown(key, known)}")

    def _unknown(self, key: str, known: list[str]) -> str:
        group = key.partition(".")[0]
        if group not in self.variants[0].defaults.names:
            return f"There is no key {key}.{nearest_spelling(key, known)}"
        owners = [
            f"{group}={option}"
            for option in self.catalog.options(group)
            if key in self.catalog.defaults({group: option}).keys
        ]
        chosen = f"{group}={self.variants[0].defaults.names[group]}"
        if owners:
            return f"{key} is not a key of {chosen}. It belongs to {' and '.join(owners)}."
        hint = nearest_spelling(key, known) or f" See rlcli list {group}."
        return f"There is no key {key} in {chosen}.{hint}"


def refuse_idle(games: list[Game], given: Container[str], source: str = "") -> None:
    """Refuse a given key that has no effect in any of these games."""
    idle = [game.idle_keys() for game in games]
    for name, reason in ChainMap(*idle).items():
        # A cap that is idle in even one game would be a wrong label on that run.
        if f"env.{name}" in given and (name == "max_steps" or all(name in keys for keys in idle)):
            raise InputError(f"{source}env.{name} would have no effect: {reason}.")


def _load_frozen(trust: bool, config_dir: Path | None, folder: str) -> Frozen:
    run = open_run(folder)
    code = config_dir_for(run, trust, config_dir)
    (variant,) = Request(["launcher=local", "device=cpu"], run.config_file, code, trust).variants
    return frozen_policy(run, variant.experiment({}, with_frozen=False))


def _beside(folder: Path, key: Key, value: Any) -> Any:
    """A file or a run that a config names is looked for in the config's own folder first."""
    if key.load and isinstance(value, str) and "\n" not in value and len(value) < 256:
        is_there = (folder / value).is_file() or (folder / value / SUMMARY).is_file()
        return str(folder / value) if is_there else value
    return value


def as_list(overrides: Overrides) -> list[str]:
    if isinstance(overrides, str):
        words = shlex.shlex(overrides, posix=True)
        words.whitespace_split, words.commenters = True, ""
        words.escape = ""  # a backslash belongs to a Windows path
        return list(words)
    if isinstance(overrides, Mapping):
        return [word for key, value in overrides.items() for word in _as_words(key, value)]
    return list(overrides)


def _as_words(key: str, value: Any) -> list[str]:
    """A section's keys may be nested under its name."""
    if isinstance(value, Mapping) and "." not in key:
        inner = {key if k == "name" else f"{key}.{k}": item for k, item in value.items()}
        return [word for name, item in inner.items() for word in _as_words(name, item)]
    return [f"{key}={_as_typed(value)}"]


def _as_typed(value: Any) -> str:
    if callable(value):
        return modules.name_of(value)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_as_item(item)}" for key, item in value.items()) + "}"
    if isinstance(value, np.ndarray | np.generic):
        return _as_typed(value.tolist())
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_as_item, value))}]"
    return "null" if value is None else str(value)


def _as_item(value: Any) -> str:
    if not (isinstance(value, str | Path) or callable(value)):
        return _as_typed(value)
    return QuotedString(_as_typed(value), Quote.single).with_quotes()


def user_path(name: str | Path) -> Path:
    try:
        return Path(name).expanduser()
    except RuntimeError:
        raise InputError(f"There is no home folder for {name}.") from None
