"""Learning curves and a sweep's trials as TensorBoard event files."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rlcli.errors import InputError, StorageError
from rlcli.runner.entries import Metrics, Outcome, Stamp
from rlcli.runner.experiment import Experiment
from rlcli.runner.population import Recorder
from rlcli.runner.saving import metrics_columns
from rlcli.runs.hold import check_hold
from rlcli.runs.records import read_curves, timed
from rlcli.runs.writer import EVENTS, METRICS

_FILE = "events.out.tfevents.{}.rlcli"

Point = tuple[int, float, Mapping[str, Any]]
"""A step, its time, and values by tag."""


def wants_events(is_asked: bool, folders: Iterable[Path] = ()) -> bool:
    """Event files that are already there are kept up to date."""
    is_wanted = is_asked or any((folder / EVENTS).is_dir() for folder in folders)
    is_possible = is_wanted and find_spec("tensorboard") is not None
    if is_asked and not is_possible:
        raise InputError(
            "--tensorboard needs TensorBoard: pip install '.[tensorboard]' in rlcli's clone."
        )
    return is_possible


class EventFile:
    """It takes the place of any earlier one in its folder, and is open only while it is written,
    since there may be thousands."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _FILE.format(f"{time.time():.6f}")
        self.last_step: int | None = None

    def add(self, points: Iterable[Point]) -> None:
        """Those beyond its last step."""
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.record_writer import RecordWriter

        events, is_new = [], self.last_step is None
        for step, moment, values in points:
            if self.last_step is None:
                # The start of a session makes a running TensorBoard drop the points that it has.
                start = SessionLog(status=SessionLog.START)
                events.append(Event(wall_time=moment, file_version="brain.Event:2"))
                events.append(Event(wall_time=moment, step=0, session_log=start))
            elif step <= self.last_step:
                continue
            self.last_step, event = step, Event(wall_time=moment, step=step)
            for tag, value in values.items():
                if value is not None and math.isfinite(value):
                    event.summary.value.add(tag=tag, simple_value=value)
            events.append(event)
        if not events:
            return
        check_hold(self._path)
        try:
            if is_new:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                for earlier in self._path.parent.glob(_FILE.format("*")):
                    earlier.write_bytes(b"")  # a reader that is running would not get past its loss
            with self._path.open("ab") as file:
                for event in events:
                    RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            raise StorageError(f"Cannot write {self._path}: {error.strerror}.") from error


class LiveEvents(Recorder):
    """A TensorBoard run for each seed, with a scalar for each column of `metrics.csv`."""

    def __init__(self, folders: Sequence[Path], experiments: Sequence[Experiment]) -> None:
        self._seeds = [
            (EventFile(folder / EVENTS / f"seed_{seed}"), columns)
            for folder, experiment in zip(folders, experiments, strict=True)
            for columns in [metrics_columns(experiment)[2:]]
            for seed in experiment.seeds
        ]

    def start(self, outcomes: Iterable[tuple[int, Outcome]]) -> None:
        """A resumed seed does again what came after its checkpoint, so that is left out."""
        for position, outcome in outcomes:
            self.finish(position, outcome)

    def add(self, position: int, metrics: Metrics, stamp: Stamp) -> None:
        self._write(position, [metrics], [stamp])

    def finish(self, position: int, outcome: Outcome) -> None:
        self._write(position, outcome.metrics, outcome.stamps)

    def _write(self, position: int, rows: Sequence[Metrics], stamps: Sequence[Stamp]) -> None:
        (file, columns), times = self._seeds[position], {s.step: s.unix_time for s in stamps}
        now = time.time()
        file.add(
            (r.step, times.get(r.step, now), dict(zip(columns, r[2:-1] + r.details, strict=False)))
            for r in rows
        )


def write_events(run: Path, destination: Path) -> None:
    """The same from a folder's files. A row with no time of its own has that of its file."""
    for seed, columns in timed(read_curves(run), run).items():
        written, _ = (run / METRICS).stat().st_mtime, columns.pop("seconds")
        steps, times = columns.pop("step"), columns.pop("unix_time")
        EventFile(destination / f"seed_{seed}").add(
            (
                int(steps[row]),
                written if math.isnan(times[row]) else times[row],
                {tag: values[row] for tag, values in columns.items()},
            )
            for row in range(len(steps))
        )
