"""Sends seeds to a Ray cluster. Ray is imported only when one is opened."""

import importlib.util
import logging
import math
import os
import pickle
import secrets
import site
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import patch

import cloudpickle

from rlcli.errors import InputError, RunError
from rlcli.runner import stop_signal
from rlcli.runner.entries import News
from rlcli.runner.experiment import Experiment, Launcher
from rlcli.runner.launcher import POLL_SECONDS, granted_workers
from rlcli.runner.snapshots import Snapshot
from rlcli.runner.training import Pool, Report, Task
from rlcli.schema import Key

_TOKEN = secrets.token_hex(32)
"""Ray reads its token once in a process."""
TASKS_PER_CORE = 2
"""A table's seed can take less time than sending it does, so seeds travel in bundles."""
LARGEST_BUNDLE = 16
"""Nothing of a bundle is saved until all of it is back."""
_confined_ray: object = None
"""The module, if it was first imported in `confined_to_this_machine`."""


@dataclass(frozen=True)
class Ray(Launcher):
    """A Ray cluster, or a Ray on this machine alone. Needs the extra `ray`."""

    address: Annotated[
        str | None,
        Key("host:port of the cluster, or auto; null starts a local Ray", is_private=True),
    ]
    retries: Annotated[int, Key("times that work is sent again after its worker is lost", least=0)]

    @property
    def is_remote(self) -> bool:
        return self.address not in (None, "local")  # Ray's own word for starting one here

    @contextmanager
    def open(self, workers: int | None, needs_gpu: bool) -> Iterator[Pool]:
        if importlib.util.find_spec("ray") is None:
            raise InputError(
                "launcher=ray needs Ray: install rlcli's extra, as in pip install '.[ray]'."
            )
        with ExitStack() as stack:
            # Under `uv run`, Ray would send the working folder to its workers, to import from.
            stack.enter_context(patch.dict(os.environ, RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"))
            if not self.is_remote:
                stack.enter_context(confined_to_this_machine())
            import ray

            if not ray.is_initialized():
                stack.callback(ray.shutdown)
                with chdir(_stand_in_home().name):  # Ray puts this first on its workers' path
                    self._connect(workers)
            if needs_gpu and not ray.cluster_resources().get("GPU"):
                raise InputError("device=cuda, but the Ray cluster has no GPU. Use device=cpu.")
            yield _RayPool(self.retries, None if self.is_remote else Path.cwd())

    def _connect(self, workers: int | None) -> None:
        import ray

        quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if not self.is_remote:
            with without_cloud_detection():
                ray.init(
                    "local", num_cpus=granted_workers(workers), include_dashboard=False, **quiet
                )
            return
        try:
            ray.init(self.address, **quiet)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach Ray at {self.address}: {error}") from None


@contextmanager
def confined_to_this_machine() -> Iterator[None]:
    """A Ray started in here listens on loopback alone, asks for a token, and reports no usage."""
    global _confined_ray
    if sys.modules.get("ray") is not _confined_ray:
        raise InputError(
            "Ray was imported before rlcli could hold it to this machine, which it decides on "
            "import. Leave `import ray` to rlcli, or start a Ray yourself and give "
            "launcher.address."
        )
    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
    }
    with patch.dict(os.environ, settings):
        _confined_ray = importlib.import_module("ray")
        yield


@contextmanager
def without_cloud_detection() -> Iterator[None]:
    """Even with usage reports off, Ray's head asks the cloud providers' metadata addresses where
    it is, unless it finds a cluster description in its home folder. So it gets such a home."""
    home = Path(_stand_in_home().name)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    settings = {"HOME": str(home), "USERPROFILE": str(home), "PYTHONUSERBASE": site.getuserbase()}
    settings["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    with patch.dict(os.environ, settings):
        yield


@cache
def _stand_in_home() -> tempfile.TemporaryDirectory[str]:
    """It lasts until exit, because Ray looks there some time after it has started."""
    return tempfile.TemporaryDirectory(prefix="rlcli-ray-")


class _RayPool:
    saves_state = False
    """A worker may not see the run folder."""

    def __init__(self, retries: int, folder: Path | None) -> None:
        import ray

        self._task, self._retries, self._folder = ray.remote(_train_bundle), retries, folder

    def run(
        self,
        experiments: Sequence[Experiment],
        tasks: Iterable[Task],
        report: Report,
        finish: Callable[[Snapshot], None],
    ) -> None:
        import ray

        window = math.ceil(TASKS_PER_CORE * ray.cluster_resources().get("CPU", 1))
        size, unsent = min(math.ceil(len(experiments) / window), LARGEST_BUNDLE), iter(tasks)
        steps: dict[Any, int] = {}
        paths = [str(Path(path).absolute()) for path in sys.path]
        while True:
            while len(steps) < window and (bundle := list(islice(unsent, size))):
                bundled = [task.entry.experiment for task in bundle]
                gpus = any(each.device == "cuda" for each in bundled)
                task = self._task.options(max_retries=self._retries, num_gpus=int(gpus))
                sent = task.remote(paths, self._folder, cloudpickle.dumps(bundle))
                steps[sent] = sum(each.run.limit for each in bundled)
            if not steps:
                return
            ready, _ = ray.wait(list(steps), timeout=POLL_SECONDS)
            for snapshot in _fetch(ready[0]) if ready else ():
                finish(snapshot)
            report(News(steps.pop(ready[0]) if ready else 0))
            stop_signal.check()


def _fetch(result: Any) -> Any:
    import ray

    try:
        return pickle.loads(ray.get(result))
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise RunError(f"Ray could not finish a seed: {error}") from None


def _train_bundle(paths: list[str], folder: Path | None, work: bytes) -> bytes:
    """Takes bytes, so that the user's own classes can be found before they are loaded."""
    sys.path += [path for path in paths if path not in sys.path]
    if folder:
        os.chdir(folder)
    return pickle.dumps([task.run(lambda _: None) for task in pickle.loads(work)])
