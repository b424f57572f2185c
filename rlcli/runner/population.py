"""The runner: seeds that train each on its own, and whose outcomes wait in a store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager

from rlcli.errors import InputError
from rlcli.runner.entries import Entry, Metrics, News, Outcome, Stamp, Wanted
from rlcli.runner.experiment import Experiment
from rlcli.runner.snapshots import Snapshot
from rlcli.runner.store import Store
from rlcli.runner.training import Pool, Task
from rlcli.runner.watcher import Watcher


def open_pool(experiments: Sequence[Experiment]) -> AbstractContextManager[Pool]:
    first = experiments[0]
    if len({(experiment.launcher, experiment.run.workers) for experiment in experiments}) > 1:
        raise InputError("workers and launcher change no result, so they cannot make a grid.")
    if len({experiment.checkpoints.seconds for experiment in experiments}) > 1:
        raise InputError("checkpoint.seconds changes no result, so it cannot make a grid.")
    return first.launcher.open(first.run.workers, any(e.device == "cuda" for e in experiments))


class Recorder:
    """Follows the learning curves as they grow, and by default ignores them. Seeds are known by
    their positions. Each one's calls come from one thread at a time."""

    def start(self, outcomes: Iterable[tuple[int, Outcome]]) -> None:
        """Those that were saved before."""

    def add(self, position: int, metrics: Metrics, stamp: Stamp) -> None:
        """A new row. From a worker, it may come after the seed's `finish`, or never."""

    def finish(self, position: int, outcome: Outcome) -> None:
        """With all its rows."""


class Population:
    def __init__(self, entries: Sequence[Entry], store: Store) -> None:
        self._store, self._numbers = store, store.enrol(entries)
        self._entries = dict(zip(self._numbers, entries, strict=True))

    def train(
        self,
        pool: Pool,
        wanted: Wanted,
        watcher: Watcher,
        shrink: Callable[[Entry, Outcome], None] | None = None,
        recorder: Recorder | None = None,
    ) -> None:
        """Train what the store lacks, and tell `watcher` of the steps. `shrink` may change an
        outcome before it is stored."""
        store, entries, first = self._store, self._entries, self._numbers.start
        store.inherit(entries, needs_weights=Wanted.WEIGHTS in wanted)
        recorder = recorder or Recorder()
        saved = (store.outcome(number, weights=False) for number in entries)
        recorder.start((at, outcome) for at, outcome in enumerate(saved) if outcome)
        limits = {number: entry.experiment.run.limit for number, entry in entries.items()}
        # The longest first, so that no core is left with one at the end.
        waiting = sorted(
            (n for n in entries if not store.has_finished(n)), key=lambda n: -limits[n]
        )
        if len(waiting) < len(entries):
            watcher.advance(sum(limits.values()) - sum(map(limits.__getitem__, waiting)))

        def report_and_save(news: News) -> None:
            greedy = None
            if news.row and news.task in entries:
                recorder.add(news.task - first, *news.row)
                greedy = news.row[0].eval_return
            else:
                watcher.advance(news.steps)
            watcher.returns(news.train_return, greedy)
            store.save_if_due()

        def finish(snapshot: Snapshot) -> None:
            if shrink:
                shrink(entries[snapshot.task], snapshot.outcome)
            store.add(snapshot)
            recorder.finish(snapshot.task - first, snapshot.outcome)
            score = snapshot.outcome.score
            watcher.returns(None, score.mean if score else None)

        if waiting:
            tasks = (
                Task(entries[n], wanted, store.checkpointer(n, entries[n], pool.saves_state))
                for n in waiting
            )
            pool.run([entries[n].experiment for n in waiting], tasks, report_and_save, finish)

    def outcomes(self, positions: Iterable[int], *, weights: bool = True) -> Iterator[Outcome]:
        """Those of these entries, as far as they have come. One is in memory at a time."""
        found = (self._store.outcome(self._numbers[at], weights=weights) for at in positions)
        return filter(None, found)
