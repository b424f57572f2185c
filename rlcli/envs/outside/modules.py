"""Imports a module that the user names from the working folder, and nothing else from there.

With that folder on `sys.path`, any library's optional import could run a file in it, here and in
every worker.
"""

import inspect
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

FOLDERS: dict[str, str] = {}
"""Where each named module is looked for, if it is not installed."""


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


def allow(folders: dict[str, str]) -> None:
    FOLDERS.update(folders)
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


def import_entry_point(spec: Any) -> None:
    """A named module may register its environment by the name of another beside it."""
    if spec and isinstance(spec.entry_point, str):
        import_named(spec.entry_point.partition(":")[0])
