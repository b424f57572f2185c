"""Reads the tables of a run folder and the log of episodes, as far as they have been written."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rlcli.core.episode_log import COLUMNS, EVENT
from rlcli.errors import InputError
from rlcli.kernels import Array
from rlcli.runs.tensors import WeightsFile
from rlcli.runs.writer import EPISODES, METRICS, TIMES, TRIALS

Curves = dict[int, dict[str, Array]]
"""For each seed, each column in order of step. An empty cell is NaN."""


@dataclass(frozen=True)
class Columns:
    """A CSV file as text, by column."""

    path: Path
    cells: dict[str, Sequence[str]]

    def __len__(self) -> int:
        return len(next(iter(self.cells.values()), ()))

    def text(self, name: str) -> Sequence[str]:
        """A column that is not there is empty."""
        return self.cells.get(name) or [""] * len(self)

    def numbers(self, name: str) -> Array:
        """NaN wherever there is no finite number."""
        try:
            values = np.array([float(cell) if cell else math.nan for cell in self.text(name)])
        except ValueError as error:
            raise InputError(f"{self.path} is damaged: in the column {name}, {error}.") from None
        return np.where(np.isfinite(values), values, np.nan)


def read_curves(folder: Path) -> Curves:
    return _by_seed(folder / METRICS)


def timed(curves: Curves, folder: Path) -> Curves:
    """With the columns of `times.csv`, which are NaN for a row that it lacks."""
    times, found = _by_seed(folder / TIMES), {}
    for seed, columns in curves.items():
        own = times.get(seed, {})
        places = {step: at for at, step in enumerate(own.get("step", np.empty(0)).tolist())}
        rows = [places.get(step, -1) for step in columns["step"].tolist()]
        blank = np.full(len(places), np.nan)
        found[seed] = columns | {
            name: np.append(own.get(name, blank), np.nan)[rows] for name in ("seconds", "unix_time")
        }
    return found


def _by_seed(path: Path) -> Curves:
    table = _read(path, ("seed", "step"))
    if not len(table):
        return {}
    columns = {name: table.numbers(name) for name in table.cells}
    seeds = columns.pop("seed")
    order = np.lexsort((columns["step"], seeds))
    each_seed = np.split(order, np.flatnonzero(np.diff(seeds[order])) + 1)
    return {
        int(seeds[rows[0]]): {name: values[rows] for name, values in columns.items()}
        for rows in each_seed
    }


def read_episodes(folder: Path) -> dict[int, Array]:
    """For each seed that finished an episode, rows of the episode log's `COLUMNS`. The last is
    there only if the game has an event."""
    path = folder / EPISODES
    logs = WeightsFile(path).of_every_seed("episodes") if path.exists() else {}
    widths = {rows.shape[1:] if rows.size else () for rows in logs.values()}
    if len(widths) > 1 or not widths <= {(EVENT,), (len(COLUMNS),)}:
        raise InputError(f"{path} is damaged, or is not rlcli's: its tensors have other shapes.")
    return logs


def read_trials(folder: Path) -> Columns:
    return _read(folder / TRIALS, ("trial",))


def _read(path: Path, required: Sequence[str]) -> Columns:
    if not path.exists():
        return Columns(path, {})
    try:
        text = path.read_text(encoding="utf-8-sig")
        # What follows the last line end is a row that is still being written.
        lines = list(filter(None, csv.reader(io.StringIO(text[: text.rfind("\n") + 1]))))
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if len(lines) < 2:
        return Columns(path, {})
    header, *rows = lines
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise InputError(
                f"{path} is damaged: row {number} has {len(row)} cells, not {len(header)}."
            )
    table = Columns(path, dict(zip(header, zip(*rows, strict=True), strict=True)))
    for name in required:
        if np.isnan(table.numbers(name)).any():
            raise InputError(f"{path} is damaged, or is not rlcli's: a row has no {name}.")
    return table
