"""What training and sweeping do so that they can be resumed."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlcli.config.request import Request
from rlcli.errors import Interrupted, StorageError
from rlcli.report.formats import from_here
from rlcli.runner import stop_signal
from rlcli.runner.experiment import Experiment
from rlcli.runs import own
from rlcli.runs.hold import check_hold
from rlcli.runs.plan import Part, Plan, config_checksum
from rlcli.runs.writer import root_of


def new_plan(
    kind: str,
    request: Request,
    folders: Sequence[Path],
    labels: Sequence[dict[str, Any]],
    experiments: Sequence[Experiment],
) -> Plan:
    """For folders whose configs have been written."""
    parts = [
        Part(
            "" if folder == root_of(folders) else folder.name,
            label,
            experiment.run.limit,
            _device_to_resume(experiment),
            config_checksum(folder),
        )
        for folder, label, experiment in zip(folders, labels, experiments, strict=True)
    ]
    origin = request.origin
    needs_config_dir = origin["own_code"] or (kind == "sweep" and request.has_own_search)
    for folder in folders if needs_config_dir else ():
        own.remember(folder, origin["config_dir"] or "")
    return Plan(kind, origin, needs_config_dir, needs_config_dir or request.names_code, parts)


def _device_to_resume(experiment: Experiment) -> str:
    """A network stays on the CPU, where it repeats exactly. One from a GPU goes where it can."""
    is_bound = experiment.agent.family == "network" or experiment.run.device == "cpu"
    return "cpu" if is_bound and experiment.device == "cpu" else "auto"


@contextmanager
def resumable(root: Path, plan: Plan) -> Iterator[None]:
    """Around work that saves itself: if it ends early, say how to go on."""
    name = str(from_here(root))
    if name.startswith("-"):  # it would be read as an option
        name = os.curdir + os.sep + name
    command = shlex.join(["rlcli", "resume", name]) + (" --trust" if plan.needs_trust else "")
    with stop_signal.on_signals():
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            check_hold(root)  # if the folder is gone, that is the cause, and nothing can go on
            if isinstance(error, KeyboardInterrupt):
                raise Interrupted(f"To go on: {command}") from error
            if isinstance(error, StorageError):
                raise StorageError(
                    f"{error} What was saved before is intact. When that is mended: {command}"
                ) from error
            raise
