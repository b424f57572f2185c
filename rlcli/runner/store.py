"""What the blocks of a run, a grid or a sweep have come to, in memory and under `resume/`.

Finished blocks wait in memory, and go to disk together as `done<number>`, because a file for each
would cost more than training a small table does. A block under way has a folder of its own.
"""

import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from rlcli.errors import InputError, StorageError
from rlcli.runner import halt
from rlcli.runner.entries import Entry, Outcome
from rlcli.runner.keeper import STATE, Keeper, Timer, numbered, numbers_in, open_replay, prune
from rlcli.runner.snapshots import Snapshot, SnapshotFile, write_snapshots

MOST_WAITING_BYTES = 2**22
QUICK_SECONDS = 0.1
"""Tables that took longer to publish are not published again on the way out."""
_DONE, _BLOCK = "done", "block"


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
        """The latest file that has each block."""
        self._signatures: dict[int, int] = {}
        """Of the blocks on disk that have reached the present limit, until they are enrolled."""
        self._finished: set[int] = set()
        self._begun: set[int] = set()
        self._waiting_bytes = self._enrolled = self._last_file = 0
        self._clock: list[float] = []
        self._saved_readings, self._has_trained, self._began = 0, False, time.perf_counter()
        # Twice as often as the blocks, so that tables follow soon after a block's checkpoint.
        self._saving, self._publishing = (Timer(seconds and seconds / 2) for _ in range(2))
        self._publish: Callable[[], None] = lambda: None
        self._open = lru_cache(maxsize=2)(self._open_done)
        if folder:
            self._survey()

    def _survey(self) -> None:
        """Find what has been saved. Any damage shows now, before more work is built on it."""
        for number in numbers_in(self._folder, _DONE):
            file, self._last_file = self._open(number), number
            file.verify()
            self._clock += file.clock
            self._began = time.perf_counter() - file.seconds
            for snapshot in map(file.snapshot, file.blocks):
                self._files[snapshot.block] = self._last_file
                if snapshot.extension == self._extension:
                    self._signatures[snapshot.block] = snapshot.signature
        self._saved_readings, self._finished = len(self._clock), set(self._signatures)
        self._begun = set(numbers_in(self._folder, _BLOCK, ""))
        for block in self._begun - self._finished:
            if file_so_far := self._latest(block):
                file_so_far.verify()
                for serial in file_so_far.snapshot(block).replay:
                    open_replay(self._place(block), serial).verify()

    @property
    def seconds(self) -> float:
        """The time spent on its work, before a resume too."""
        return time.perf_counter() - self._began

    def enrol(self, entries: Sequence[Entry]) -> int:
        """The next block's number."""
        block, self._enrolled = self._enrolled, self._enrolled + 1
        if block in self._signatures and self._signatures.pop(block) != _signature(entries):
            raise InputError(
                f"{self._folder} holds other trials than those that come up now. To be resumed, a "
                "sweep needs the same settings, and an optimizer whose only source of chance is "
                "the generator that it is given."
            )
        return block

    def has_finished(self, block: int) -> bool:
        return block in self._finished

    def keeper(self, block: int, entries: Sequence[Entry], saves_state: bool) -> Keeper:
        self._has_trained, start = True, Snapshot(block, _signature(entries), self._extension)
        if not (self._is_on_disk and saves_state):
            return Keeper(start)
        if (block in self._begun or block in self._files) and (file := self._latest(block)):
            saved = file.snapshot(block, weights=True, state=True)
            if saved.extension < self._extension:
                saved.extension = self._extension
                for outcome in saved.outcomes:
                    outcome.reopen()
            # After a kill, a sweep against the clock may go another way from its last reading.
            if saved.state and saved.signature == start.signature:
                start = saved
        return Keeper(start, self._place(block), self._seconds, self._keeps_state)

    def add(self, snapshot: Snapshot) -> None:
        with halt.deferred():
            self._waiting[snapshot.block] = snapshot
            self._finished.add(snapshot.block)
            self._waiting_bytes += snapshot.size
            if self._waiting_bytes > MOST_WAITING_BYTES:
                self.save()

    def outcomes(self, block: int, *, weights: bool) -> list[Outcome]:
        """As far as the block has come; none if it has not been saved."""
        if block in self._waiting:
            return self._waiting[block].outcomes
        halt.check()
        file = self._open(self._files[block]) if block in self._finished else self._latest(block)
        return file.snapshot(block, weights=weights).outcomes if file else []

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
            halt.obey(halt.never)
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
            with self._publishing.timing():
                self._publish()

    def save(self) -> None:
        readings = self._clock[self._saved_readings :]
        if not (self._is_on_disk and (self._waiting or readings)):
            return
        with halt.deferred():
            path = numbered(self._folder, _DONE, self._last_file + 1)
            write_snapshots(path, self._waiting.values(), readings, self.seconds)
            self._last_file, self._saved_readings = self._last_file + 1, len(self._clock)
            self._files |= dict.fromkeys(self._waiting, self._last_file)
            for block in self._waiting.keys() & numbers_in(self._folder, _BLOCK, ""):
                if replay := self._waiting[block].replay:
                    prune(self._place(block), (), replay)
                else:
                    shutil.rmtree(self._place(block))
            self._waiting, self._waiting_bytes = {}, 0

    def tidy(self) -> None:
        """When the results are written: keep only what an extension would need."""
        self._open.cache_clear()
        needed = set(self._files.values()) if self._keeps_state else set()
        for number in set(numbers_in(self._folder, _DONE)) - needed:
            numbered(self._folder, _DONE, number).unlink()
        for block in () if self._keeps_state else numbers_in(self._folder, _BLOCK, ""):
            shutil.rmtree(self._place(block))

    def _place(self, block: int) -> Path:
        return self._folder / f"{_BLOCK}{block}"

    def _open_done(self, number: int) -> SnapshotFile:
        way_out = "Remove it, and the seeds that it holds train again."
        return SnapshotFile(numbered(self._folder, _DONE, number), way_out)

    def _latest(self, block: int) -> SnapshotFile | None:
        """An unfinished block's last checkpoint, or else its end before the run was extended."""
        if serials := numbers_in(self._place(block), STATE):
            back = "the checkpoint before it" if len(serials) > 1 else "their start"
            way_out = f"Remove it, and its seeds go on from {back}."
            file = SnapshotFile(numbered(self._place(block), STATE, serials[-1]), way_out)
            if file.snapshot(block).extension == self._extension:
                return file
        return self._open(self._files[block]) if block in self._files else None


def _signature(entries: Sequence[Entry]) -> int:
    # Unlike that of text, the hash of whole numbers is the same in every process.
    return hash(
        tuple(
            (e.experiment.signature, e.seed, e.first_limit or e.experiment.run.limit)
            for e in entries
        )
    )
