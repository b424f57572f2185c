"""The runner: groups members into blocks that train together."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager

from rlcli.errors import InputError
from rlcli.runner.entries import Entry, Outcome, Wanted
from rlcli.runner.experiment import Experiment, Pool, Report


def open_pool(experiments: Sequence[Experiment]) -> AbstractContextManager[Pool]:
    first = experiments[0]
    if len({(experiment.launcher, experiment.run.workers) for experiment in experiments}) > 1:
        raise InputError("workers and launcher change no result, so they cannot make a grid.")
    return first.launcher.open(first.run.workers, any(e.device == "cuda" for e in experiments))


def train_entries(
    pool: Pool, entries: Sequence[Entry], wanted: Wanted, report: Report
) -> list[Outcome]:
    """The runner: each entry's outcome, in order."""
    plan = plan_blocks(entries)
    results = pool.run(
        [[entries[position] for position in block] for block in plan], wanted, report
    )
    placed = {
        position: outcome
        for block, outcomes in zip(plan, results, strict=True)
        for position, outcome in zip(block, outcomes, strict=True)
    }
    return [placed[position] for position in range(len(entries))]


def plan_blocks(entries: Sequence[Entry]) -> list[list[int]]:
    """Positions in `entries` that train together. Batched arithmetic depends on the batch, so this
    looks at the entries alone, never at the number of workers."""
    families: dict[Hashable, list[int]] = defaultdict(list)
    for position, entry in enumerate(entries):
        experiment = entry.experiment
        kind = experiment.agent.block_key(), type(experiment.policy), experiment.device
        families[entry.population, experiment.game, kind].append(position)
    blocks = []
    for family in families.values():
        family.sort(key=lambda position: -entries[position].experiment.run.limit)
        count = math.ceil(len(family) / entries[family[0]].experiment.agent.block_capacity)
        cuts = [len(family) * part // count for part in range(count + 1)]
        blocks += [family[cuts[part] : cuts[part + 1]] for part in range(count)]
    return blocks
