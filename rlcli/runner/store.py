"""What the seeds of a run, a grid or a sweep have come to, in memory and under `resume/`.

Finished seeds wait in memory, and go to disk together as `finished<number>`, because a file for
each would cost more than training a small table does. A seed under way has a folder of its own.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from rlcli.errors import InputError, StorageError
from rlcli.runner import format1, stop_signal
from rlcli.runner.checkpointer import (
    STATE,
    Checkpointer,
    Timer,
    numbered,
    numbers_in,
    open_replay,
    prune,
    write_replay,
)
from rlcli.runner.entries import Entry, Outcome
from rlcli.runner.snapshots import Snapshot, SnapshotFile, write_snapshots
from rlcli.runs.writer import remove

MOST_WAITING_BYTES = 2**22
QUICK_SECONDS = 0.1
"""Tables that took longer to publish are not published again on the way out."""
_DONE, _TASK = "finished", "task"


class Store:
    """Without a folder, everything stays in memory."""

    def __init__(
        self,
        folder: Path | None = None,
        seconds: float | None = None,
        *,
        keeps_state: bool = False,
        extension: int = 0,
    ) -> None:
        self._folder, self._seconds = folder or Path(), seconds
        self._is_on_disk, self._keeps_state = folder is not None, keeps_state
        self._extension, self._thread = extension, threading.get_ident()
        self._waiting: dict[int, Snapshot] = {}
        self._files: dict[int, int] = {}
        """The latest file that has each task."""
        self._signatures: dict[int, int] = {}
        """Of the tasks on disk that will train no more, until they are enrolled."""
        self._finished: set[int] = set()
        self._begun: set[int] = set()
        self._waiting_bytes = self._enrolled = self._last_file = 0
        self._clock: list[float] = []
        self._saved_readings, self._has_trained, self._began = 0, False, time.perf_counter()
        # Twice as often as the seeds, so that tables follow soon after a seed's checkpoint.
        self._saving, self._publishing = (Timer(seconds and seconds / 2) for _ in range(2))
        self._publish: Callable[[], None] = lambda: None
        self._open = lru_cache(maxsize=2)(self._open_done)
        self._earlier = format1.Format1(folder) if folder and format1.paths_in(folder) else None
        if folder:
            self._survey()

    def _survey(self) -> None:
        """Find what has been saved. Any damage shows now, before more work is built on it."""
        for file in self._earlier.done if self._earlier else ():
            self._read_clock(file)
        for number in numbers_in(self._folder, _DONE):
            file, self._last_file = self._open(number), number
            file.verify()
            self._read_clock(file)
            for snapshot in map(file.snapshot, file.tasks):
                self._files[snapshot.task] = self._last_file
                if snapshot.extension == self._extension or snapshot.outcome.failure:
                    self._signatures[snapshot.task] = snapshot.signature
        self._finished = set(self._signatures)
        self._begun = set(numbers_in(self._folder, _TASK, ""))
        for task in self._begun - self._finished:
            if file_so_far := self._latest(task):
                file_so_far.verify()
                for serial in file_so_far.snapshot(task).replay:
                    open_replay(self._place(task), serial).verify()

    def _read_clock(self, file: SnapshotFile) -> None:
        self._clock += file.clock
        self._began, self._saved_readings = time.perf_counter() - file.seconds, len(self._clock)

    @property
    def seconds(self) -> float:
        """The time spent on its work, before a resume too."""
        return time.perf_counter() - self._began

    def enrol(self, entries: Sequence[Entry]) -> range:
        """The next tasks' numbers."""
        tasks = range(self._enrolled, self._enrolled + len(entries))
        self._enrolled = tasks.stop
        for task, entry in zip(tasks, entries, strict=True):
            if task in self._signatures and self._signatures.pop(task) != entry.signature:
                raise InputError(
                    f"{self._folder} holds other trials than those that come up now. To be "
                    "resumed, a sweep needs the same settings, and an optimizer whose only source "
                    "of chance is the generator that it is given."
                )
        return tasks

    def inherit(self, entries: Mapping[int, Entry], needs_weights: bool) -> None:
        """Take over what format 1 has saved of these tasks."""
        if not self._earlier:
            return
        tasks = list(entries)
        new = {at for at, task in enumerate(tasks) if not self._has_saved(task)}
        for at, is_done, snapshot, stored in self._earlier.seeds([*entries.values()], new):
            entry, outcome = entries[tasks[at]], snapshot.outcome
            # A sweep's defaults could not win then, so their policies were not kept.
            is_bare = is_done and outcome.score and not outcome.weights and outcome.measured is None
            if not (is_bare and needs_weights and entry.keeps_weights):
                snapshot.task, snapshot.signature = tasks[at], entry.signature
                self._adopt(snapshot, is_done, stored)

    def _has_saved(self, task: int) -> bool:
        is_begun = task in self._begun and numbers_in(self._place(task), STATE)
        return task in self._finished or bool(is_begun)

    def _adopt(self, snapshot: Snapshot, is_done: bool, stored: format1.Observations) -> None:
        place = self._place(snapshot.task)
        if len(stored[0]):
            write_replay(place, snapshot.serial, *stored)
            snapshot.replay = [snapshot.serial]
        if not is_done:
            write_snapshots(numbered(place, STATE, snapshot.serial), [snapshot])
            self._begun.add(snapshot.task)
            return
        if snapshot.extension == self._extension:
            self.add(snapshot)
            return
        self.save()  # it needs a file of its own, which outlasts a withdrawal of the extension
        self.add(snapshot)
        self.save()
        if not snapshot.outcome.failure:
            self._finished.remove(snapshot.task)

    def has_finished(self, task: int) -> bool:
        return task in self._finished

    def checkpointer(self, task: int, entry: Entry, saves_state: bool) -> Checkpointer:
        start = Snapshot(Outcome(entry.seed), task, entry.signature, self._extension)
        self._has_trained = True
        if not (self._is_on_disk and saves_state):
            return Checkpointer(start)
        spared = self._open(self._files[task]).snapshot(task).replay if task in self._files else []
        if (task in self._begun or task in self._files) and (file := self._latest(task)):
            saved = file.snapshot(task, weights=True, state=True)
            if saved.extension < self._extension:
                saved.extension = self._extension
                saved.outcome.reopen()
            # After a kill, a sweep against the clock may go another way from its last reading.
            if saved.state and saved.signature == start.signature:
                start = saved
        return Checkpointer(start, self._place(task), self._seconds, self._keeps_state, spared)

    def add(self, snapshot: Snapshot) -> None:
        with stop_signal.deferred():
            self._waiting[snapshot.task] = snapshot
            self._finished.add(snapshot.task)
            self._waiting_bytes += snapshot.size
            if self._waiting_bytes > MOST_WAITING_BYTES:
                self.save()

    def outcome(self, task: int, *, weights: bool) -> Outcome | None:
        """As far as the seed has come; none if it has not been saved."""
        if task in self._waiting:
            return self._waiting[task].outcome
        stop_signal.check()
        file = self._open(self._files[task]) if task in self._finished else self._latest(task)
        return file.snapshot(task, weights=weights).outcome if file else None

    def stopwatch(self) -> Callable[[], float]:
        """Seconds since the search began. Readings are saved, and a resumed search gets them again,
        so that it takes the same turns."""
        readings, origin = iter(list(self._clock)), time.monotonic()

        def read() -> float:
            nonlocal origin
            if (reading := next(readings, None)) is None:
                self._clock.append(reading := time.monotonic() - origin)
            else:
                origin = time.monotonic() - reading
            return reading

        return read

    @contextmanager
    def working(self, publish: Callable[[], None]) -> Iterator[None]:
        """`publish` writes the tables of the work so far: now and then, and if it ends early."""
        self._publish = lambda: publish() if self._has_trained else None
        try:
            yield
        except BaseException:
            stop_signal.obey(stop_signal.never)
            self.save()
            if self._publishing.cost < QUICK_SECONDS:
                with suppress(StorageError):  # the checkpoints are safe, and they are what counts
                    self._publish()
            raise

    def save_if_due(self) -> None:
        if threading.get_ident() != self._thread:
            return
        if self._saving.is_due:
            with self._saving.timing():
                self.save()
        if self._publishing.is_due:
            # On Windows, a table that a spreadsheet has open cannot be replaced.
            with self._publishing.timing(), suppress(StorageError):
                self._publish()

    def save(self) -> None:
        readings = self._clock[self._saved_readings :]
        if not (self._is_on_disk and (self._waiting or readings)):
            return
        with stop_signal.deferred():
            path = numbered(self._folder, _DONE, self._last_file + 1)
            write_snapshots(path, self._waiting.values(), readings, self.seconds)
            self._last_file, self._saved_readings = self._last_file + 1, len(self._clock)
            for task in self._waiting.keys() & numbers_in(self._folder, _TASK, ""):
                if task not in self._files:  # an extension's are left until it is done
                    self._keep_only(task, self._waiting[task].replay)
            self._files |= dict.fromkeys(self._waiting, self._last_file)
            self._waiting, self._waiting_bytes = {}, 0

    def tidy(self) -> None:
        """When the results are written: keep only what an extension would need."""
        files = self._files if self._keeps_state else {}
        for task in numbers_in(self._folder, _TASK, ""):
            file = self._open(files[task]) if task in files else None
            self._keep_only(task, file.snapshot(task).replay if file else [])
        self._open.cache_clear()
        for number in set(numbers_in(self._folder, _DONE)) - set(files.values()):
            remove(numbered(self._folder, _DONE, number))
        self.drop_format1()

    def drop_format1(self) -> None:
        if self._earlier:
            self._earlier.remove()
            self._earlier = None

    def withdraw(self) -> None:
        """Remove what has been trained towards the present extension."""
        found = [numbered(self._folder, _DONE, n) for n in numbers_in(self._folder, _DONE)]
        self._open.cache_clear()
        for path in (*found, *self._folder.glob(f"{_TASK}*/{STATE}*")):
            tasks = SnapshotFile(path, "Remove it.").tasks.values()
            if any(each["extension"] == self._extension for each in tasks):
                remove(path)

    def _keep_only(self, task: int, replay: list[int]) -> None:
        if replay:
            prune(self._place(task), (), replay)
        else:
            remove(self._place(task))

    def _place(self, task: int) -> Path:
        return self._folder / f"{_TASK}{task}"

    def _open_done(self, number: int) -> SnapshotFile:
        way_out = "Remove it, and the seeds that it holds train again."
        return SnapshotFile(numbered(self._folder, _DONE, number), way_out)

    def _latest(self, task: int) -> SnapshotFile | None:
        """An unfinished seed's last checkpoint, or else its end before the run was extended."""
        if serials := numbers_in(self._place(task), STATE):
            back = "the checkpoint before it" if len(serials) > 1 else "its start"
            way_out = f"Remove it, and its seed goes on from {back}."
            file = SnapshotFile(numbered(self._place(task), STATE, serials[-1]), way_out)
            if file.snapshot(task).extension == self._extension:
                return file
        return self._open(self._files[task]) if task in self._files else None
