"""Refuses work that cannot fit in memory, before it starts."""

import math
from collections.abc import Sequence

import psutil

from rlcli.errors import InputError
from rlcli.runner.experiment import Experiment
from rlcli.runner.launcher import granted_workers


def check_memory(experiments: Sequence[Experiment]) -> None:
    """Blocks in training must fit beside the last and best weights of every finished member."""
    members = sum(experiment.run.seeds for experiment in experiments)
    kept = training = 0
    for experiment in experiments:
        agent, game, run = experiment.agent, experiment.game, experiment.run
        kept += 2 * 8 * run.seeds * sum(map(math.prod, agent.weight_shapes(game).values()))
        each = agent.training_bytes(game, run.limit)
        if experiment.launcher.is_remote:
            continue
        if experiment.device == "cuda":
            import torch

            room = torch.cuda.get_device_properties(0).total_memory
            _require(each * min(members, agent.block_capacity), room, "the GPU")
        else:
            together = min(members, agent.block_capacity * granted_workers(run.workers))
            training = max(training, each * together)
    _require(kept + training, psutil.virtual_memory().total, "this machine")


def _require(needed: int, room: int, place: str) -> None:
    if needed > room:
        raise InputError(
            f"This needs {needed / 1e9:,.1f} GB of memory, and {place} has {room / 1e9:,.1f} GB. "
            "Use fewer seeds, a smaller game or, for DQN, a smaller agent.replay_size."
        )
