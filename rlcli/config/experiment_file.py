"""Reads the YAML file given with `--config`. It is data: no class or interpolation in it is run."""

import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcli.config.catalog import FORMULAS, GROUPS, SPACE, flatten, take_section
from rlcli.errors import InputError
from rlcli.runner.format1 import migrated_config

LARGEST_FILE = 20_000_000
MOST_NODES = 200_000
_HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "The file has no-break spaces: type ordinary ones in their place.",
    "```": "Remove the lines of backticks.",
}
_OTHER_BASE = re.compile(r"[+-]?0[\d_]+$|.*:")


@dataclass(frozen=True)
class ExperimentFile:
    path: Path = field(default_factory=Path)
    choices: dict[str, list[str]] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    space: dict[str, Any] = field(default_factory=dict)
    formulas: dict[str, Any] = field(default_factory=dict)
    """In a saved config, what some of the values were worked out from."""
    by_hand: tuple[str, ...] = ()
    """The keys that someone chose to write. A saved config has every key, needed or not."""
    text: str = ""


def read_experiment_file(path: Path) -> ExperimentFile:
    text, tree = load_yaml(path)
    chosen: dict[str, Any] = {}
    listed = tree.pop("defaults", None) or []
    for entry in listed if isinstance(listed, list) else [listed]:  # Hydra's way to choose options
        if isinstance(entry, dict):
            for group, name in entry.items():  # as in `override /env: maze`
                chosen[str(group).rpartition(" ")[2].lstrip("/")] = name
        elif entry not in ("_self_", "config"):
            raise InputError(f"{path}: `defaults` can only choose options, not include {entry}.")
    values: dict[str, Any] = {}
    for key, value in flatten(tree):
        if key in values:
            raise InputError(f"{path}: {key} is set twice.")
        values[key] = value
    for group in GROUPS:
        for key in (group, f"{group}.name"):
            if (name := values.pop(key, None)) is not None:
                chosen[group] = name
    if unknown := [group for group in chosen if group not in GROUPS]:
        raise InputError(
            f"{path}: there is no group {unknown[0]}. The groups are {', '.join(GROUPS)}."
        )
    choices = {
        group: [str(name) for name in names] if isinstance(names, list) else str(names).split(",")
        for group, names in chosen.items()
        if names is not None
    }
    values = migrated_config(values)
    space = take_section(values, SPACE)
    formulas = take_section(values, FORMULAS)
    return ExperimentFile(
        path, choices, values, space, formulas, () if FORMULAS in tree else tuple(values), text
    )


def load_yaml(path: Path) -> tuple[str, dict[Any, Any]]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(LARGEST_FILE + 1)
        if len(text) > LARGEST_FILE:
            raise InputError(f"{path}: a config file may have at most {LARGEST_FILE:,} characters.")
        root = yaml.compose(text, yaml.SafeLoader)
        if not isinstance(root, yaml.MappingNode):
            raise InputError(
                f"{path} must hold lines of `key: value`, with a space after the colon."
            )
        _check_nodes(path, root)
        tree: Any = OmegaConf.to_container(OmegaConf.load(io.StringIO(text)), resolve=False)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = next((hint for mark, hint in _HINTS.items() if mark in text), "")
        raise InputError(f"{path}{line}: {error.problem}. {hint}".strip()) from None
    except (yaml.YAMLError, OmegaConfBaseException, RecursionError) as error:
        raise InputError(f"{path} is not YAML in UTF-8: {str(error).splitlines()[0]}") from None
    return text, dict(tree)


def _check_nodes(path: Path, root: yaml.Node) -> None:
    """Aliases of aliases let a few lines stand for billions of values, and YAML reads 010 as 8 and
    1:30 as 90."""
    waiting, count = [root], 0
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.CollectionNode):
            waiting += [item[1] if isinstance(item, tuple) else item for item in node.value]
            count += len(node.value)
        elif node.tag.endswith((":int", ":float")) and _OTHER_BASE.match(node.value):
            raise InputError(
                f"{path}, line {node.start_mark.line + 1}: YAML would not read {node.value} as a "
                "decimal number. Write it with no leading zero or colon, or quote it if it is text."
            )
        if count > MOST_NODES:
            raise InputError(f"{path} expands to more than {MOST_NODES:,} values.")
