"""Imports a module that the user names from the working folder, and nothing else from there.

With that folder on `sys.path`, any library's optional import could run a file in it, here and in
every worker.
"""

import inspect
import itertools
import re
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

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


def allow(folders: dict[str, str], given: dict[str, Callable[..., Any]] | None = None) -> None:
    FOLDERS.update(folders)
    GIVEN.update(given or {})
    if _Named not in sys.meta_path:
        sys.meta_path.append(_Named)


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


def given_in(text: str) -> dict[str, Callable[..., Any]]:
    """Those of `GIVEN` that another process needs for the names in this text."""
    return {name: given for name, given in GIVEN.items() if name in text}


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
