"""Shell completion of groups, options and keys.

It reads the YAML files itself: composing them imports Hydra and Numba, a second for each Tab.
"""

from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import typer

_NOT_KEYS = ("default_policy", "_target_", "name", "defaults", "presets", "variants", "search")


def complete_override(ctx: typer.Context, incomplete: str) -> list[str]:
    options = _options(ctx)
    # Bash cuts words at "=", and wants back only what follows it.
    before = [word for word in ctx.params.get("overrides") or () if word != "="]
    if before and before[-1] in options and "=" not in incomplete:
        return _values(list(options[before[-1]]), "", incomplete)
    group, equals, typed = incomplete.partition("=")
    if equals:
        return _values(list(options.get(group, ())), f"{group}=", typed)
    words = [f"{group}={option}" for group, files in options.items() for option in files]
    words += [f"{key}=" for key in _keys(options)]
    matches = sorted({word for word in words if word.startswith(incomplete)})
    if len(matches) == 1 and matches[0].endswith("="):
        # After a lone match the shell would add a space, just where the value goes.
        matches.append(f"{matches[0]}VALUE")
    return matches


def complete_group(ctx: typer.Context, incomplete: str) -> list[str]:
    return [name for name in (*_options(ctx), "general", "sweep") if name.startswith(incomplete)]


def _values(options: list[str], head: str, typed: str) -> list[str]:
    """The last of a grid's `a,b,c`."""
    earlier, comma, last = typed.rpartition(",")
    return [head + earlier + comma + option for option in options if option.startswith(last)]


def _built_in() -> Path:
    return Path(str(resources.files("rlcli.conf")))


def _options(ctx: typer.Context) -> dict[str, dict[str, Path]]:
    """The file of each option of each group, with those of `--config-dir`."""
    options: dict[str, dict[str, Path]] = {}
    for path in sorted(_built_in().glob("*/*.yaml")):
        options.setdefault(path.parent.name, {})[path.stem] = path
    del options["preset"]
    if own := ctx.params.get("config_dir"):
        for group, files in options.items():
            files |= {path.stem: path for path in sorted(Path(own, group).glob("*.yaml"))}
    return options


def _keys(options: dict[str, dict[str, Path]]) -> Iterator[str]:
    for path in (_built_in() / "config.yaml", *_built_in().glob("preset/**/*.yaml")):
        for name, value in _settings(path).items():
            yield from (f"{name}.{key}" for key in value) if isinstance(value, dict) else [name]
    for group, files in options.items():
        for path in files.values() if group != "experiment" else ():
            yield from (f"{group}.{key}" for key in _settings(path))


def _settings(path: Path) -> dict[str, Any]:
    import yaml

    try:
        tree = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError):  # the command will say what is wrong; a Tab should not
        return {}
    found = tree if isinstance(tree, dict) else {}
    return {key: value for key, value in found.items() if key not in _NOT_KEYS}
