"""Value-based reinforcement learning from the command line, and the same from Python.

Importing rlcli registers `rlcli/Maze-v0` and `rlcli/Blob-v0` with Gymnasium.
"""

import sys

# `python -m rlcli` puts the working folder first on the path, and comes here before `__main__`.
if sys.argv[:1] == ["-m"] and not sys.flags.safe_path:  # noqa: SIM102
    if sys.orig_argv[-len(sys.argv)] in ("rlcli", "-mrlcli"):
        del sys.path[0]

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from rlcli.errors import InputError, RunError

if TYPE_CHECKING:
    from rlcli.jobs.curves import curves
    from rlcli.jobs.environments import parallel_env
    from rlcli.jobs.evaluate import evaluate
    from rlcli.jobs.export import export
    from rlcli.jobs.load import load
    from rlcli.jobs.plot import plot
    from rlcli.jobs.report import compare
    from rlcli.jobs.resume import resume
    from rlcli.jobs.solve import solve
    from rlcli.jobs.sweep import sweep
    from rlcli.jobs.train import train

__all__ = [
    "InputError",
    "RunError",
    "compare",
    "curves",
    "evaluate",
    "export",
    "load",
    "parallel_env",
    "plot",
    "resume",
    "solve",
    "sweep",
    "train",
]

for _game in ("maze", "blob"):
    gymnasium.register(f"rlcli/{_game.title()}-v0", f"rlcli.jobs.environments:{_game}")


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]


if not TYPE_CHECKING:  # or a type checker would accept every misspelt name

    def __getattr__(name: str) -> Any:
        # Numba and Hydra take longer to import than `rlcli --help` should take.
        if name in __all__:
            # `rlcli.report` is a package, so that command's function has another name.
            job = {"compare": "report", "parallel_env": "environments"}.get(name, name)
            return getattr(import_module(f"rlcli.jobs.{job}"), name)
        raise AttributeError(f"module 'rlcli' has no attribute {name!r}")
