"""Checkpoints one block, from whichever thread or process trains it.

A block's folder has `state<serial>` for its last two checkpoints, and `replay<serial>` for the
observations that were new at a checkpoint, for as long as one of the two needs any of them.
"""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from rlcli.agents.agent import Learner
from rlcli.errors import StorageError, describe
from rlcli.kernels import Array
from rlcli.runner import halt
from rlcli.runner.entries import Outcome
from rlcli.runner.snapshots import Snapshot, write_snapshots
from rlcli.runs.tensors import Sealed, write_sealed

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
    way_out = f"Remove {folder}, and its seeds train again from their start."
    return Sealed(numbered(folder, REPLAY, serial), way_out)


def prune(folder: Path, states: Iterable[int], replay: Iterable[int]) -> None:
    """Remove all but these files."""
    kept = {numbered(folder, STATE, serial) for serial in states}
    kept |= {numbered(folder, REPLAY, serial) for serial in replay}
    for path in set(folder.iterdir()) - kept:
        path.unlink()


class Keeper:
    """Without a folder it saves nothing."""

    def __init__(
        self,
        start: Snapshot | None = None,
        folder: Path | None = None,
        seconds: float | None = None,
        keeps_state: bool = False,
    ) -> None:
        self._last, self._folder, self._keeps_state = start or Snapshot(), folder, keeps_state
        self.block, self._seconds = self._last.block, seconds if folder else None
        self._serials = np.zeros(0, np.int32)
        """For each row of the replay, the latest file that has it, or 0."""

    def restore(self, learner: Learner) -> list[Outcome]:
        """Bring a new learner to where the block was, and give its outcomes so far, if any."""
        self._timer, start = Timer(self._seconds), self._last
        if start.outcomes:
            try:
                learner.restore(start.state, map(self._read_replay, start.replay))
            except (LookupError, ValueError, RuntimeError) as error:
                raise StorageError(
                    f"The checkpoint for {self._folder} does not fit this run: {describe(error)}."
                ) from error
        self._last = replace(start, state={})
        return start.outcomes

    @contextmanager
    def guarding(self, learner: Learner, outcomes: list[Outcome]) -> Iterator[None]:
        """Around training: a signal waits for `halt.check`, and the block is saved there."""
        with halt.deferred():
            try:
                yield
            except halt.Halted:
                self._save(learner, outcomes)
                raise
            if self._keeps_state and self._folder:
                self._last = self._capture(self._folder, learner, outcomes)

    def save_if_due(self, learner: Learner, outcomes: list[Outcome]) -> None:
        if self._timer.is_due:
            with self._timer.timing():
                self._save(learner, outcomes)

    def finished(self, outcomes: list[Outcome]) -> Snapshot:
        if self._last.state:
            return self._last
        return replace(self._last, outcomes=outcomes, replay=[])

    def _save(self, learner: Learner, outcomes: list[Outcome]) -> None:
        if folder := self._folder:
            before, now = self._last, self._capture(folder, learner, outcomes)
            write_snapshots(numbered(folder, STATE, now.serial), [now])
            prune(folder, (before.serial, now.serial), before.replay + now.replay)
            self._last = replace(now, state={})

    def _capture(self, folder: Path, learner: Learner, outcomes: list[Outcome]) -> Snapshot:
        serial, (rows, frames) = self._last.serial + 1, learner.replayed(only_new=True)
        if len(rows):
            write_sealed(numbered(folder, REPLAY, serial), None, {"rows": rows, "frames": frames})
            self._note(rows, serial)
        rows_in_file = np.bincount(self._serials).tolist()
        replay = [file for file, count in enumerate(rows_in_file) if file and count]
        state = learner.state()
        return replace(self._last, outcomes=outcomes, state=state, serial=serial, replay=replay)

    def _read_replay(self, serial: int) -> tuple[Array, Array]:
        assert self._folder
        file = open_replay(self._folder, serial)
        self._note(rows := file.tensor("rows"), serial)
        return rows, file.tensor("frames")

    def _note(self, rows: Array, serial: int) -> None:
        self._serials = np.pad(self._serials, (0, max(0, rows.max() + 1 - len(self._serials))))
        self._serials[rows] = serial
