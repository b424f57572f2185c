"""Imports a module that the user names from the working folder, and nothing else from there.

With that folder on `sys.path`, any library's optional import could run a file in it, here and in
every worker.
"""

import inspect
import itertools
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

FOLDERS: dict[str, str] = {}
"""Where each named module is looked for, if it is not installed."""
GIVEN: dict[str, Callable[..., Any]] = {}
"""Callables from Python that no import would find again, by the names that configs have."""


class _Named:
    """Asked last, so that it never hides an installed package."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        folder = None if path else FOLDERS.get(name) or _folder_of_importer()
        spec = PathFinder.find_spec(name, [folder]) if folder else None
        if spec and folder:
            FOLDERS[name] = folder
        return spec


def _folder_of_importer() -> str | None:
    """The user's own code names a module too, by importing it."""
    frame = inspect.currentframe()
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if frame.f_globals is not globals() and "importlib" not in package:
            folder, file = FOLDERS.get(package), Path(frame.f_code.co_filename)
            is_own = folder and Path(folder, package) in (file.with_suffix(""), *file.parents)
            return folder if is_own else None
        frame = frame.f_back
    return None


def allow(folders: dict[str, str], given: dict[str, Any] | None = None) -> None:
    FOLDERS.update(folders)
    if _Named not in sys.meta_path:
        sys.meta_path.append(_Named)
    for name, each in (given or {}).items():
        if not isinstance(each, EnvSpec):
            GIVEN[name] = each
        elif name not in gymnasium.registry:
            if isinstance(each.entry_point, str):  # its package may register it again, and warn
                load_env_creator(each.entry_point)
            gymnasium.registry.setdefault(name, each)


def import_named(module: str) -> ModuleType:
    package = module.partition(".")[0]
    allow({package: FOLDERS.get(package) or str(Path.cwd())})
    try:
        return import_module(module)
    finally:
        if package not in sys.modules:
            del FOLDERS[package]


def name_of(given: Callable[..., Any]) -> str:
    """As `module:name`. A notebook's second class of one name is not taken for its first."""
    module = getattr(given, "__module__", None) or "__main__"
    path = getattr(given, "__qualname__", type(given).__name__)
    stem = module + ":" + re.sub(r"[^\w.]", "", path)
    names = itertools.chain([stem], (f"{stem}@{number}" for number in itertools.count(2)))
    return next(name for name in names if GIVEN.setdefault(name, given) is given)


def given_in(text: str) -> dict[str, Any]:
    """What another process needs for the names in this text, which has them in quotes: those of
    `GIVEN`, and what this process has registered with Gymnasium."""
    specs = map(_registered, set(re.findall(r"'([\w./-]+)'", text)))
    named = {name: given for name, given in GIVEN.items() if name in text}
    return named | {spec.id: spec for spec in specs if spec}


def _registered(name: str) -> EnvSpec | None:
    spec = gymnasium.registry.get(name)
    if spec and isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        maker: Any = load_env_creator(spec.entry_point)
        return replace(spec, entry_point=maker)
    return spec


def registration(name: str) -> str:
    """It changes when a notebook registers another environment under the same id."""
    spec = _registered(name)
    if spec is None or not callable(spec.entry_point):
        return ""
    return f"{name_of(spec.entry_point)} {spec.kwargs} {spec.max_episode_steps}"


def find(name: str) -> Callable[..., Any] | None:
    """The callable at `module:name` or `module.name`, if the module has one."""
    if name in GIVEN:
        return GIVEN[name]
    module, _, path = name.partition(":") if ":" in name else name.rpartition(".")
    found: Any = import_named(module)
    for step in path.partition("@")[0].split("."):
        found = getattr(found, step, None)
    return found if callable(found) else None


def import_entry_point(spec: Any) -> None:
    """A named module may register its environment by the name of another beside it."""
    if spec and isinstance(spec.entry_point, str):
        import_named(spec.entry_point.partition(":")[0])
