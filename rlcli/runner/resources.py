"""Refuses work that cannot fit in memory or on the disk, before it starts."""

import math
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import psutil

from rlcli.core.episode_log import LOG
from rlcli.errors import InputError
from rlcli.runner.experiment import Experiment
from rlcli.runner.launcher import granted_workers

ROW_BYTES = 400
"""A row of metrics, in its table and in a checkpoint."""
MOST_TENSORS = 500_000
"""Safetensors refuses a header of more than 100 MB."""
_SMALLER = "a smaller game or, for DQN, a smaller agent.replay_size"


def check_memory(experiments: Sequence[Experiment]) -> None:
    """The seeds in training must fit, with each one's last and best weights."""
    seeds = sum(experiment.run.seeds for experiment in experiments)
    for experiment in (each for each in experiments if not each.launcher.is_remote):
        each, room = (
            _state_bytes(experiment)
            + (2 + experiment.checkpoints.snapshots) * _policy_bytes(experiment),
            psutil.virtual_memory(),
        )
        if (needed := each * _together(experiment, seeds)) > room.total:
            raise InputError(
                f"This needs {needed / 1e9:,.1f} GB of memory, and this machine has "
                f"{room.total / 1e9:,.1f} GB. Use fewer workers, {_SMALLER}."
            )


def can_be_extended(experiments: Sequence[Experiment]) -> bool:
    """Whether every budget is in steps, and every seed's last state is small enough to keep."""
    if any(each.run.episodes for each in experiments):
        return False
    states = sum(each.run.seeds * _state_bytes(each) for each in experiments)
    return states <= 1e6 * min(each.checkpoints.megabytes for each in experiments)


def check_disk(experiments: Sequence[Experiment], out: str | Path | None) -> None:
    """At the end, the last and best policies are on disk twice: as checkpoints and as results."""
    seeds, needed, training = sum(each.run.seeds for each in experiments), 0, 0
    keeps_state = can_be_extended(experiments)
    for each in experiments:
        run, kept = each.run, len(each.kept_seeds)
        if kept * len(each.agent.weight_shapes(each.game)) > MOST_TENSORS:
            raise InputError(
                f"One run can keep at most {MOST_TENSORS:,} tensors. Lower checkpoint.keep."
            )
        rows = 1 + (run.episodes or run.limit) // (each.evaluation.every or math.inf)
        needed += kept * _policy_bytes(each) * (4 if each.evaluation.curve_episodes else 2)
        needed += run.seeds * (int(rows) * ROW_BYTES + keeps_state * _state_bytes(each))
        needed += 2 * (run.seeds * LOG.itemsize + each.checkpoints.snapshots * _policy_bytes(each))
        training = max(training, _state_bytes(each) * _together(each, seeds))
    folder = Path(os.path.expanduser(out or "outputs")).absolute()  # noqa: PTH111
    free = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
    if needed + training > free:
        raise InputError(
            f"This needs up to {(needed + training) / 1e9:,.1f} GB of disk, and {folder} has "
            f"{free / 1e9:,.1f} GB free. Keep fewer policies with checkpoint.keep=1, name another "
            f"disk with --out, or use a larger eval.every, {_SMALLER}."
        )


def _state_bytes(experiment: Experiment) -> int:
    return experiment.agent.training_bytes(experiment.game, experiment.run.limit)


def _policy_bytes(experiment: Experiment) -> int:
    shapes = experiment.agent.weight_shapes(experiment.game).values()
    return (8 if experiment.agent.family == "table" else 4) * sum(map(math.prod, shapes))


def _together(experiment: Experiment, seeds: int) -> int:
    workers = 1 if experiment.device == "cuda" else granted_workers(experiment.run.workers)
    return min(seeds, workers)
