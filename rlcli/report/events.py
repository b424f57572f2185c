"""Learning curves as TensorBoard event files."""

import math
from importlib.util import find_spec
from pathlib import Path

from rlcli.errors import InputError
from rlcli.runs.records import read_curves
from rlcli.runs.writer import METRICS

FOLDER = "tensorboard"
_FILE = "events.out.tfevents.{}.rlcli"


def require_tensorboard() -> None:
    if find_spec("tensorboard") is None:
        raise InputError(
            "--tensorboard needs TensorBoard: pip install '.[tensorboard]' in rlcli's clone."
        )


def write_events(run: Path, destination: Path) -> None:
    """A TensorBoard run for each seed, with a scalar for each column of `metrics.csv`."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    for seed, columns in read_curves(run).items():
        written = (run / METRICS).stat().st_mtime  # rows carry no time of their own
        steps, folder = columns.pop("step"), destination / f"seed_{seed}"
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in folder.glob(_FILE.format("*")):  # a resumed run writes all its rows again
            earlier.unlink()
        with (folder / _FILE.format(round(written))).open("wb") as file:
            records = RecordWriter(file)
            records.write(
                Event(wall_time=written, file_version="policy.Event:2").SerializeToString()
            )
            for row, step in enumerate(steps):
                event = Event(wall_time=written, step=int(step))
                for tag, values in columns.items():
                    if not math.isnan(values[row]):
                        event.summary.value.add(tag=tag, simple_value=values[row])
                records.write(event.SerializeToString())
