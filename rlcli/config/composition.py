"""Hydra's composition and OmegaConf's interpolation."""

import copy
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcli.errors import InputError

CONF = Path(str(resources.files("rlcli.conf")))
_PRIMARY = "rlcli_primary"
_UNUSED = ("output", "launcher", "sweeper", "help", "hydra_help", "hydra_logging", "job_logging")
"""Hydra's own groups, which take longer to compose than rlcli's."""
_ONE_AT_A_TIME = threading.Lock()


def compose(
    choices: Mapping[str, str], config_dir: Path | None, policy: str | None = None
) -> tuple[Any, dict[str, Any]]:
    """The chosen options' files as nested dicts, still unresolved and without the presets, and the
    option that each group ends with. `policy` is that group's option unless another is chosen."""
    groups = yaml.safe_load((CONF / "option_groups.yaml").read_bytes())["defaults"]
    groups = [{"policy": policy} if policy and "policy" in each else each for each in groups]
    groups += [{f"override hydra/{group}": None} for group in _UNUSED]
    primary: dict[str, Any] = {"defaults": groups}
    if config_dir:
        primary["hydra"] = {"searchpath": ["pkg://rlcli.conf"]}
    overrides = [f"{group}='{option}'" for group, option in choices.items()]
    try:
        with _ONE_AT_A_TIME, _own_hydra(config_dir or CONF):
            ConfigStore.instance().store(_PRIMARY, primary)
            composed = hydra.compose(_PRIMARY, overrides, return_hydra_config=True)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        cause = str(error.__cause__ or error)
        raise InputError(cause.split("\nConfig search path")[0].strip()) from None
    tree: Any = OmegaConf.to_container(composed)
    return tree, tree.pop("hydra")["runtime"]["choices"]


@contextmanager
def _own_hydra(folder: Path) -> Iterator[None]:
    """Hydra's state is global, and a caller's own application may be using it."""
    Plugins.instance()  # they add to the store when they are found, which happens only once
    store, running = ConfigStore.instance(), GlobalHydra.instance().hydra
    schemas, version = store.repo, copy.copy(VersionBase.instance())
    job = JobRuntime().get("name") if running else "rlcli"
    store.repo = {"hydra": schemas["hydra"]}
    GlobalHydra.instance().clear()
    try:
        hydra.initialize_config_dir(str(folder.absolute()), job, version_base="1.3")
        yield
    finally:
        store.repo, GlobalHydra.instance().hydra = schemas, running
        VersionBase.set_instance(version)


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
