"""Hydra's config groups: which options there are, and the defaults that a choice of them gives."""

import sys
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml

from rlcli.agents.agent import Agent
from rlcli.config.composition import CONF, compose
from rlcli.config.presets import Presets
from rlcli.config.sweep_settings import SweepSettings
from rlcli.errors import InputError, nearest_spelling
from rlcli.runner.evaluation import Evaluation
from rlcli.runner.experiment import Checkpoints, Run
from rlcli.schema import Arguments, Key, Settings, keys_of, plain_name

GROUPS = ("env", "agent", "policy", "optimizer", "objective", "launcher", "experiment")
FIXED_SECTIONS: dict[str, type[Settings]] = {
    "": Run,
    "eval": Evaluation,
    "checkpoint": Checkpoints,
    "sweep": SweepSettings,
}
SWEEP_SECTIONS = ("optimizer", "objective", "sweep")
SPACE, FORMULAS = "sweep.space", "formulas"


class _Keys(dict[str, Key]):
    """Under a key that takes arguments, such as `env.kwargs`, any name is a key too."""

    def __contains__(self, name: object) -> bool:
        above = self.get(str(name).rpartition(".")[0])
        return super().__contains__(name) or (above is not None and above.kind is Arguments)

    def __missing__(self, name: str) -> Key:
        if name not in self:
            raise KeyError(name)
        return Key("an argument", kind=Any)


@dataclass(frozen=True)
class Defaults:
    """One choice of options, composed. Keys are dotted; values may still be formulas."""

    chosen: dict[str, str]
    """The file of each group."""
    names: dict[str, str]
    classes: dict[str, type[Settings]]
    values: dict[str, Any]
    search: dict[str, Any]
    """The default search space."""
    space: dict[str, Any]
    """The search space that an experiment's file sets."""
    compared: list[str]
    """The configurations that an experiment's file compares, each as overrides."""

    @cached_property
    def keys(self) -> dict[str, Key]:
        return _Keys(
            (dotted(section, name), key)
            for section, settings in self.classes.items()
            for name, key in keys_of(settings).items()
        )


def dotted(section: str, name: str) -> str:
    return f"{section}.{name}" if section else name


def flatten(tree: Mapping[Any, Any], section: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values. A range written as `{low: ..., high: ...}` is one value,
    and so are `kwargs`."""
    for name, value in tree.items():
        is_arguments = str(name).rpartition(".")[2] == "kwargs"
        if isinstance(value, Mapping) and not (is_arguments or {"low", "high"} & value.keys()):
            yield from flatten(value, dotted(section, str(name)))
        else:
            yield dotted(section, str(name)), value


def take_section(values: dict[str, Any], section: str) -> dict[str, Any]:
    """Remove the keys under `section`, and return them without that prefix."""
    inside = [key for key in values if key.startswith(section + ".")]
    return {key.removeprefix(section + "."): values.pop(key) for key in inside}


class Catalog:
    """The built-in groups, behind those of the user's `--config-dir`."""

    def __init__(self, config_dir: Path | None = None) -> None:
        self.config_dir = config_dir
        if config_dir:
            if not config_dir.is_dir():
                raise InputError(f"--config-dir: there is no folder {config_dir}.")
            for name in ("config.yaml", "option_groups.yaml"):
                if (config_dir / name).exists():
                    raise InputError(
                        f"{config_dir / name} would hide rlcli's own {name}. "
                        "Rename it, and pass it with --config."
                    )
            if str(config_dir) not in sys.path:
                sys.path.append(str(config_dir))
        self._composed: list[tuple[Mapping[str, str], Defaults]] = []

    def options(self, group: str) -> list[str]:
        folders = filter(None, (self.config_dir, CONF))
        return sorted({path.stem for each in folders for path in (each / group).glob("*.yaml")})

    def option(self, group: str, typed: str) -> str:
        """The option that was meant, whatever its case and hyphens."""
        options = {plain_name(option): option for option in self.options(group)}
        if plain_name(typed) not in options:
            raise InputError(
                f"There is no {group}={typed}.{nearest_spelling(plain_name(typed), options)} "
                f"The choices are {', '.join(options.values())}."
            )
        return options[plain_name(typed)]

    def defaults(self, choices: Mapping[str, str]) -> Defaults:
        for asked, defaults in self._composed:
            # To name an option that was chosen anyway, as a saved config does, changes nothing.
            if asked.items() <= choices.items() <= defaults.chosen.items():
                return defaults
        try:
            defaults = self._defaults_of(choices)
        except (ValueError, yaml.YAMLError) as error:
            options = " ".join(map("=".join, choices.items()))
            raise InputError(f"In the options {options}: {error}") from None
        self._composed.append((dict(choices), defaults))
        return defaults

    def set_by_experiment(self, choices: Mapping[str, str]) -> list[str]:
        """The keys that the chosen experiment, if any, moves from their defaults."""
        if "experiment" not in choices:
            return []
        changed = self.defaults(choices)
        named = {g: name for g, name in changed.names.items() if name in self.options(g)}
        usual = self.defaults(named | {g: o for g, o in choices.items() if g != "experiment"})
        return [key for key, value in changed.values.items() if usual.values.get(key) != value]

    def _defaults_of(self, choices: Mapping[str, str], policy: str | None = None) -> Defaults:
        tree, chosen = compose(choices, self.config_dir, policy)
        values = dict(flatten(tree))
        _refuse_tuned(values, chosen["env"])
        names = {group: values.pop(f"{group}.name", chosen[group]) for group in GROUPS[:-1]}
        classes = {
            group: _load_class(group, values.pop(f"{group}._target_", "")) for group in names
        }
        games = dict.fromkeys([values.pop("env.presets", chosen["env"]), chosen["env"]])
        values = self._preset_values(classes, games, values) | values
        usual = values.pop("agent.default_policy", values.pop("default_policy", chosen["policy"]))
        if not (policy or "policy" in choices or usual == chosen["policy"]):
            return self._defaults_of(choices, usual)
        for group, name in names.items():
            # An option that inherits a name but brings its own class must be saved under its own.
            inherited = name != chosen[group] and name in self.options(group)
            if inherited and self.defaults({group: name}).classes[group] is not classes[group]:
                names[group] = str(chosen[group])
        search = {
            dotted(section, name): written
            for section in ("agent", "policy", "")
            for name, written in take_section(values, dotted(section, "search")).items()
        }
        space = take_section(values, SPACE)
        compared = values.pop("compare", [""])
        if not (compared and isinstance(compared, list) and set(map(type, compared)) == {str}):
            raise InputError("`compare` must be a list with a line of overrides for each run.")
        classes |= FIXED_SECTIONS
        defaults = Defaults(chosen, names, classes, values, search, space, compared)
        _check_keys(defaults)
        return defaults

    def _preset_values(
        self, classes: Mapping[str, type[Settings]], games: Iterable[str], own: Container[str]
    ) -> dict[str, Any]:
        """For the keys that the options' own files leave open."""
        if not issubclass(agent := classes["agent"], Agent):
            raise InputError("agent._target_ must be a subclass of Agent.")

        def wanted(tree: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
            for key, value in flatten(tree):
                group, _, name = key.partition(".")
                # A preset is for one game, but for many algorithms, policies and optimizers.
                lacks = group in classes and group != "env" and name not in keys_of(classes[group])
                if key not in own and not lacks:
                    yield key, value

        return Presets(self.config_dir, wanted).values(agent.family, games)


@cache
def built_in_catalog() -> Catalog:
    return Catalog()


def _check_keys(defaults: Defaults) -> None:
    """The files must give values to the keys that the classes declare, and to no others."""
    if unknown := min(defaults.values.keys() - defaults.keys.keys(), default=None):
        raise InputError(f"there is no key {unknown}.{nearest_spelling(unknown, defaults.keys)}")
    if unset := min(defaults.keys.keys() - defaults.values.keys(), default=None):
        raise InputError(f"{unset} has no default. Start from a built-in option with `defaults:`.")


def _refuse_tuned(values: Mapping[str, Any], game: str) -> None:
    for key, value in values.items():
        if key.startswith("env.tuned."):
            raise InputError(
                "presets have replaced the `tuned` section. In your --config-dir, move what is "
                f"under `tabular` to preset/{game}/table.yaml, and what is under `dqn` to "
                f"preset/{game}/network.yaml."
            )
        if "${tuned:" in str(value):
            raise InputError(
                f"{key} is {value}, but presets have replaced ${{tuned:}}. Delete that line to "
                "take the preset's value, or write a plain value."
            )


def _load_class(group: str, target: str) -> type[Settings]:
    module, _, name = target.rpartition(".")
    try:
        found = resolve_name(f"{module}:{name}")
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"cannot load {group}._target_ {target!r}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Settings)):
        raise InputError(f"{group}._target_ {target} is not one of rlcli's kinds of class.")
    return found
