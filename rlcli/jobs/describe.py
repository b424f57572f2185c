"""`rlcli list` and `rlcli config`: what can be set, and what a command line comes to."""

import inspect
from pathlib import Path
from typing import Any

from rlcli.config.catalog import GROUPS, Catalog, Defaults, flatten
from rlcli.config.formulas import is_formula
from rlcli.config.request import Overrides, Request
from rlcli.config.variant import Variant
from rlcli.errors import InputError, nearest_spelling
from rlcli.schema import plain_name
from rlcli.search.study import Study, studies_of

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
    return [
        _describe_option(catalog, name, option)
        for name in (groups if group is None else [plain_name(group)])
        for option in ([None] if name in _GENERAL else catalog.options(name))
    ]


def _describe_option(catalog: Catalog, group: str, option: str | None) -> dict[str, Any]:
    choice = {group: option} if option else {}
    defaults = catalog.defaults(choice)
    if group == "experiment":
        # As written: to work them out would build its network, and so import PyTorch.
        values = {key: defaults.values[key] for key in catalog.set_by_experiment(choice)}
        meaning = " ".join(f"{key}={value}" for key, value in values.items())
    else:
        sections, worked_out = _GENERAL.get(group, (group,)), _worked_out(defaults)
        keys = [key for key in defaults.keys if key.rpartition(".")[0] in sections]
        values = {key: worked_out[key] for key in keys}
        meaning = (inspect.getdoc(defaults.classes[sections[0]]) or "").partition("\n")[0]
    return {
        "group": group,
        "option": option,
        "default": group in GROUPS and option == catalog.defaults({}).names.get(group),
        "meaning": meaning,
        "keys": [_describe_key(defaults, key, value) for key, value in values.items()],
    }


def _worked_out(defaults: Defaults) -> dict[str, Any]:
    """Each key's value, with its formula applied."""
    written = defaults.values
    variant = Variant(defaults, {}, {}, {}, {"device": "cpu"})
    variant.ranges.clear()
    # A grid has no one value, the device was fixed just above, and a study picks an opponent.
    kept = {
        key: value
        for key, value in written.items()
        if isinstance(value, list) or key in ("device", "eval.opponent")
    }
    study = Study(variant)
    return written | dict(flatten(study.config(study.tasks[0]))) | kept


def _describe_key(defaults: Defaults, key: str, value: Any) -> dict[str, Any]:
    written = defaults.values[key]
    return {
        "key": key,
        "default": value,
        "formula": written if is_formula(written) else None,
        "meaning": defaults.keys[key].meaning,
        "admits": defaults.keys[key].admits,
    }


def composed_configs(
    overrides: Overrides,
    config: str | Path | None,
    config_dir: str | Path | None,
    trust: bool = False,
) -> list[dict[str, Any]]:
    """The `config.yaml` of each run; or of each sweep, if anything asks for one."""
    request = Request(overrides, config, config_dir, trust)
    if request.is_sweep:
        return [study.config(t) for study in studies_of(request.variants) for t in study.tasks]
    return [experiment.config for _, experiment in request.grid()]
