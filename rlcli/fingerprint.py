"""A name for everything that Numba would freeze into a compiled function."""

import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = {"numpy", "numba", "llvmlite", "scipy", *sys.stdlib_module_names} - {"__main__"}
_CONSTANTS = (int, float, complex, str, bytes, Enum, np.generic, np.dtype, type(None))


def fingerprint(function: Any, signature: Iterable[Any] = ()) -> str:
    """It changes with any function or constant that this one reaches, by whatever import.

    Numba imports every class in a cache entry's signatures in order to read it. So it also changes
    with the modules that they come from, or one user's game would spoil the entry for all others.
    """
    digest = hashlib.sha256(repr([*map(_spelled_out, signature)]).encode())
    for part in _parts(function, (), set()):
        digest.update(part)
    return digest.hexdigest()[:16]


def _spelled_out(kind: Any) -> Any:
    """A Numba type. Its own name leaves out the modules of named tuples."""
    home = getattr(getattr(kind, "instance_class", None), "__module__", "")
    return str(kind), home, [*map(_spelled_out, getattr(kind, "types", ()))]


def _parts(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[bytes]:
    """`names` are those that the code at hand could look up in a module or a class."""
    if isinstance(value, _CONSTANTS):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape)).encode() + value.tobytes()
    elif isinstance(value, tuple):
        yield repr((len(value), getattr(value, "_fields", ()))).encode()
        for item in value:
            yield from _parts(item, names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code + repr(value.co_names).encode()
        yield from _parts(value.co_consts, names, seen)
    elif isinstance(value, ModuleType | type):
        home = value.__module__ if isinstance(value, type) else value.__name__
        yield repr((home, value.__name__, getattr(value, "_fields", ()))).encode()
        if _is_new((value, names), home, seen):
            defaults = vars(value).get("_field_defaults", {}).values()
            yield from _parts((*map(vars(value).get, names), *defaults), names, seen)
    elif callable(value) and isinstance(function := inspect.unwrap(value), FunctionType):
        yield f"{function.__module__}.{function.__qualname__}".encode()
        if _is_new(function, function.__module__ or "", seen):
            yield from _function_parts(function, seen)


def _function_parts(function: FunctionType, seen: set[Any]) -> Iterator[bytes]:
    code, names = function.__code__, tuple(_names_in(function.__code__))
    # An overload gives a function another body, which no name leads to.
    if (file := Path(code.co_filename)) not in seen and file.is_file():
        seen.add(file)
        yield file.read_bytes()
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    used = code, function.__defaults__, *cells, *map(function.__globals__.get, names)
    yield from _parts(used, names, seen)


def _is_new(key: Any, home: str, seen: set[Any]) -> bool:
    is_new = key not in seen and home.partition(".")[0] not in _LIBRARIES
    seen.add(key)
    return is_new


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
