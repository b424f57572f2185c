"""`rlcli list` and `rlcli config`: what can be set, and what a command line comes to."""

import inspect
from pathlib import Path
from typing import Any

from rlcli.config.catalog import GROUPS, Defaults, flatten
from rlcli.config.formulas import is_formula
from rlcli.config.request import Overrides, Request
from rlcli.config.variant import Variant
from rlcli.errors import InputError, nearest_spelling
from rlcli.schema import plain_name
from rlcli.search.study import Study

_GENERAL = {"general": ("", "eval", "checkpoint"), "sweep": ("sweep",)}


def list_options(group: str | None, config_dir: str | Path | None) -> list[dict[str, Any]]:
    """Each option of a group, or of every group, with its keys."""
    groups = [*GROUPS, *_GENERAL]
    if group is not None and plain_name(group) not in groups:
        raise InputError(
            f"There is no group {group}.{nearest_spelling(group, groups)} "
            f"The groups are {', '.join(groups)}."
        )
    catalog = Request(config_dir=config_dir).catalog
    listed = []
    for name in groups if group is None else [plain_name(group)]:
        for option in [None] if name in _GENERAL else catalog.options(name):
            defaults = catalog.defaults({name: option} if option else {})
            variant = Variant(defaults, {}, {}, {}, {"device": "cpu"})
            if name == "experiment":
                shown = catalog.set_by_experiment({name: str(option)})
                meaning = " ".join(f"{key}={defaults.values[key]}" for key in shown)
            else:
                sections = _GENERAL.get(name, (name,))
                shown = [key for key in defaults.keys if key.rpartition(".")[0] in sections]
                meaning = (inspect.getdoc(defaults.classes[sections[0]]) or "").partition("\n")[0]
            is_default = name in GROUPS and option == catalog.defaults({}).names.get(name)
            listed.append(
                {"group": name, "option": option, "default": is_default, "meaning": meaning}
                | {"keys": _describe_keys(defaults, variant, shown)}
            )
    return listed


def _describe_keys(defaults: Defaults, variant: Variant, shown: list[str]) -> list[dict[str, Any]]:
    variant.ranges.clear()  # an experiment's grid is shown as it is written
    config = dict(flatten(Study(variant).config())) | {"device": defaults.values["device"]}
    config |= {key: value for key, value in defaults.values.items() if isinstance(value, list)}
    config["eval.opponent"] = defaults.values["eval.opponent"]
    described = []
    for key in shown:
        written = defaults.values[key]
        described.append(
            {
                "key": key,
                "default": config.get(key, written),
                "formula": written if is_formula(written) else None,
                "meaning": defaults.keys[key].meaning,
                "admits": defaults.keys[key].admits,
            }
        )
    return described


def composed_configs(
    overrides: Overrides,
    config: str | Path | None,
    config_dir: str | Path | None,
    trust: bool = False,
) -> list[dict[str, Any]]:
    """The `config.yaml` of each run; or of each sweep, if anything asks for one."""
    request = Request(overrides, config, config_dir, trust)
    if request.is_sweep:
        return [Study(variant).config() for variant in request.variants]
    return [experiment.config for _, experiment in request.grid()]
