"""The runner: groups members into blocks that train together."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager

from rlcli.errors import InputError
from rlcli.runner.entries import Entry, Outcome, Wanted
from rlcli.runner.experiment import Experiment, Pool, Report
from rlcli.runner.snapshots import Snapshot
from rlcli.runner.store import Store
from rlcli.runner.training import Task


def open_pool(experiments: Sequence[Experiment]) -> AbstractContextManager[Pool]:
    first = experiments[0]
    if len({(experiment.launcher, experiment.run.workers) for experiment in experiments}) > 1:
        raise InputError("workers and launcher change no result, so they cannot make a grid.")
    if len({experiment.checkpoints.seconds for experiment in experiments}) > 1:
        raise InputError("checkpoint.seconds changes no result, so it cannot make a grid.")
    return first.launcher.open(first.run.workers, any(e.device == "cuda" for e in experiments))


class Batch:
    """The runner: entries that train in blocks, and whose outcomes wait in a store."""

    def __init__(
        self, entries: Sequence[Entry], store: Store, plan: list[list[int]] | None = None
    ) -> None:
        self._entries, self._store, plan = entries, store, plan or plan_blocks(entries)
        self._blocks = {store.enrol([entries[at] for at in block]): block for block in plan}
        self._places = {
            position: (number, place)
            for number, block in self._blocks.items()
            for place, position in enumerate(block)
        }

    def train(
        self,
        pool: Pool,
        wanted: Wanted,
        report: Report,
        shrink: Callable[[Entry, Outcome], None] | None = None,
    ) -> None:
        """Train what the store lacks. `shrink` may change an outcome before it is stored."""
        store = self._store
        waiting = [number for number in self._blocks if not store.has_finished(number)]
        if finished := self._blocks.keys() - set(waiting):
            report(sum(e.experiment.run.limit for n in finished for e in self._members(n)))

        def tasks() -> Iterator[Task]:
            for number in waiting:
                members = self._members(number)
                yield Task(members, wanted, store.keeper(number, members, pool.saves_state))

        def report_and_save(steps: int) -> None:
            report(steps)
            store.save_if_due()

        def finish(snapshot: Snapshot) -> None:
            if shrink:
                for pair in zip(self._members(snapshot.block), snapshot.outcomes, strict=True):
                    shrink(*pair)
            store.add(snapshot)

        if waiting:
            experiments = [self._entries[self._blocks[n][0]].experiment for n in waiting]
            pool.run(experiments, tasks(), report_and_save, finish)

    def outcomes(self, positions: Iterable[int], *, weights: bool = True) -> Iterator[Outcome]:
        """Those of these entries, as far as they have come. One block is in memory at a time."""
        held, outcomes = -1, []
        for number, place in map(self._places.__getitem__, positions):
            if number != held:
                held, outcomes = number, self._store.outcomes(number, weights=weights)
            if outcomes:
                yield outcomes[place]

    def _members(self, number: int) -> list[Entry]:
        return [self._entries[position] for position in self._blocks[number]]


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
