"""Checkpoints one seed, from whichever thread or process trains it.

A seed's folder has `state<serial>` for its last two checkpoints, and `replay<serial>` for the
observations that were new at a checkpoint, for as long as one of the two needs any of them.
"""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from rlcli.core.learner import Learner
from rlcli.errors import SeedError, StorageError, describe
from rlcli.kernels import Array
from rlcli.runner import stop_signal
from rlcli.runner.entries import Outcome
from rlcli.runner.snapshots import Snapshot, write_snapshots
from rlcli.runs.tensors import Sealed, write_sealed
from rlcli.runs.writer import remove

STATE, REPLAY = "state", "replay"
WAIT_PER_COST = 200
"""So a timer takes at most 0.5% of a long run. Three can be running."""


class Timer:
    """Falls due after so many seconds, or later if the work that it times is slow."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = math.inf if seconds is None else seconds
        self._due, self.cost = time.perf_counter() + self._seconds, 0.0

    @property
    def is_due(self) -> bool:
        return time.perf_counter() >= self._due

    @contextmanager
    def timing(self) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        finally:
            self.cost = time.perf_counter() - began
            self._due = began + max(self._seconds, WAIT_PER_COST * self.cost)


def numbered(folder: Path, stem: str, number: int) -> Path:
    return folder / f"{stem}{number}.safetensors"


def numbers_in(folder: Path, stem: str, suffix: str = ".safetensors") -> list[int]:
    names = (
        path.name[len(stem) :].removesuffix(suffix) for path in folder.glob(f"{stem}*{suffix}")
    )
    return sorted(int(name) for name in names if name.isdecimal())


def open_replay(folder: Path, serial: int) -> Sealed:
    way_out = f"Remove {folder}, and its seed trains again from its start."
    return Sealed(numbered(folder, REPLAY, serial), way_out)


def prune(folder: Path, states: Iterable[int], replay: Iterable[int]) -> None:
    """Remove all but these files."""
    kept = {numbered(folder, STATE, serial) for serial in states}
    kept |= {numbered(folder, REPLAY, serial) for serial in replay}
    for path in set(folder.iterdir()) - kept:
        remove(path)


def write_replay(folder: Path, serial: int, rows: Array, frames: Array) -> None:
    write_sealed(numbered(folder, REPLAY, serial), None, {"rows": rows, "frames": frames})


class Checkpointer:
    """Without a folder it saves nothing. The `spared` files of the replay buffer are those from
    before an extension, which may yet be withdrawn."""

    def __init__(
        self,
        start: Snapshot,
        folder: Path | None = None,
        seconds: float | None = None,
        keeps_state: bool = False,
        spared: Iterable[int] = (),
    ) -> None:
        self._last, self._folder, self._keeps_state = start, folder, keeps_state
        self.task, self._seconds, self._spared = start.task, seconds if folder else None, [*spared]
        self._serials = np.zeros(0, np.int32)
        """For each row of the replay buffer, the latest file that has it, or 0."""

    @property
    def outcome(self) -> Outcome:
        return self._last.outcome

    def restore(self, learner: Learner) -> None:
        """Bring a new learner to where the seed was."""
        self._timer, start = Timer(self._seconds), self._last
        if start.state:
            try:
                learner.restore(start.state, map(self._read_replay, start.replay))
            except SeedError:
                raise
            except (LookupError, ValueError, RuntimeError) as error:
                raise StorageError(
                    f"The checkpoint for {self._folder} does not fit this run: {describe(error)}."
                ) from error
        self._last = replace(start, state={})

    @contextmanager
    def guarding(self, learner: Learner) -> Iterator[None]:
        """Around training: a signal waits for `stop_signal.check`, and the seed is saved there."""
        with stop_signal.deferred():
            try:
                yield
            except stop_signal.Stopped:
                self._save(learner)
                raise
            if self._keeps_state and self._folder:
                self._last = self._capture(self._folder, learner)

    def save_if_due(self, learner: Learner) -> None:
        if self._timer.is_due:
            with self._timer.timing():
                self._save(learner)

    def finished(self) -> Snapshot:
        return self._last if self._last.state else replace(self._last, replay=[])

    def _save(self, learner: Learner) -> None:
        if folder := self._folder:
            before, now = self._last, self._capture(folder, learner)
            write_snapshots(numbered(folder, STATE, now.serial), [now])
            prune(folder, (before.serial, now.serial), before.replay + now.replay + self._spared)
            self._last = replace(now, state={})

    def _capture(self, folder: Path, learner: Learner) -> Snapshot:
        serial, (rows, frames) = self._last.serial + 1, learner.new_observations()
        if len(rows):
            write_replay(folder, serial, rows, frames)
            self._note(rows, serial)
        rows_in_file = np.bincount(self._serials).tolist()
        replay = [file for file, count in enumerate(rows_in_file) if file and count]
        return replace(self._last, state=learner.state(), serial=serial, replay=replay)

    def _read_replay(self, serial: int) -> tuple[Array, Array]:
        assert self._folder
        file = open_replay(self._folder, serial)
        self._note(rows := file.tensor("rows"), serial)
        return rows, file.tensor("frames")

    def _note(self, rows: Array, serial: int) -> None:
        self._serials = np.pad(self._serials, (0, max(0, rows.max() + 1 - len(self._serials))))
        self._serials[rows] = serial
