"""How an environment is made: its id, its arguments and its wrappers."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from importlib import import_module
from typing import Any, NamedTuple

from rlcli.envs.outside import modules
from rlcli.errors import InputError, nearest_spelling
from rlcli.schema import Arguments

Wrappers = tuple[Any, ...]
"""Each is a name, or `Arguments` that map one name to its arguments."""

_NAME = re.compile(r"[\w.]+(:[\w.]+(@\d+)?)?")


class Source(NamedTuple):
    id: str
    kwargs: Arguments
    wrappers: Wrappers = ()
    masks: bool = True
    registration: str = ""

    def wrap(self, env: Any, library: str) -> Any:
        """A bare name is one of the library's own wrappers."""
        for wrapper in self.wrappers:
            name, arguments = (
                (wrapper, {}) if isinstance(wrapper, str) else next(iter(wrapper.items()))
            )
            own = import_module(library)
            is_bare = name.isidentifier()
            if not (make := getattr(own, name, None) if is_bare else modules.find(name)):
                hint = nearest_spelling(name, own.__all__) or " Write your own as module:Name."
                raise InputError(f"env.wrappers: there is no {name}.{hint if is_bare else ''}")
            env = make(env, **deepcopy(arguments))
        return env


def read_wrappers(value: Any) -> Wrappers:
    return tuple(map(_read_wrapper, value if isinstance(value, list | tuple) else [value]))


def _read_wrapper(given: Any) -> Any:
    name, arguments = given, None
    if isinstance(given, Mapping) and "_target_" in given:  # Hydra's way
        arguments = dict(given)
        name = arguments.pop("_target_")
    elif isinstance(given, Mapping):
        ((name, arguments),) = given.items()
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise ValueError
    if arguments is not None and not isinstance(arguments, Mapping):
        raise ValueError
    return Arguments({name: dict(arguments)}) if arguments else name


def read_names(value: Any) -> tuple[str, ...]:
    names: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(name, str) and name for name in names):
        raise ValueError
    return tuple(dict.fromkeys(names))
