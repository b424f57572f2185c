"""Hydra's composition and OmegaConf's interpolation. Slow to import, and most runs need neither."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcli.errors import InputError


def compose(choices: Mapping[str, str], config_dir: Path | None) -> tuple[Any, dict[str, Any]]:
    """The config as nested dicts, still unresolved, and the option that each group ends with."""
    loader = _own_loader(config_dir)
    overrides = [f"{group}='{option}'" for group, option in choices.items()]
    try:
        # `load_configuration` would also compose Hydra's own logging and launcher settings, which
        # nothing here uses and which take most of its time.
        parsed = OverridesParser.create().parse_overrides(overrides)
        files = CachingConfigRepository(loader.repository)
        listed = create_defaults_list(files, "config", parsed, False, False)
        composed = loader._compose_config_from_defaults_list(listed.defaults, files)
        return OmegaConf.to_container(composed), listed.overrides.known_choices
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        cause = str(error.__cause__ or error)
        raise InputError(cause.split("\nConfig search path")[0].strip()) from None


def _own_loader(config_dir: Path | None) -> ConfigLoaderImpl:
    """Hydra's public loader and its store of schemas are globals, which a caller's own Hydra
    application may be using."""
    Plugins.instance()  # registers the file:// and pkg:// sources
    path = ConfigSearchPathImpl()
    if config_dir:
        path.append("user", f"file://{config_dir}")
    path.append("main", "pkg://rlcli.conf")
    path.append("schema", "structured://")
    loader = ConfigLoaderImpl(path)
    schemas: Any = loader.repository.get_schema_source()
    schemas.store = copy.copy(schemas.store)
    schemas.store.repo = {}
    return loader


def interpolate(values: Mapping[str, Any], keys: list[str]) -> dict[str, Any]:
    """Resolve OmegaConf's `${...}` in these keys alone. In all others it stays text."""
    tree = DictConfig({})
    try:
        for key, value in values.items():
            inert = key not in keys and "${" in str(value)
            OmegaConf.update(tree, key, None if inert else value)
        found = {key: OmegaConf.select(tree, key) for key in keys}
    except OmegaConfBaseException as error:
        raise InputError(f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from None
    return {key: list(v) if OmegaConf.is_list(v) else v for key, v in found.items()}
