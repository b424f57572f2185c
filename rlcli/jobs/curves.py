"""`rlcli.curves`: learning curves as one table."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rlcli.jobs.notebook import Folders, paths_of
from rlcli.report.labels import INCIDENTAL, shown
from rlcli.report.sources import read_sources
from rlcli.runs.records import timed

_COUNTS = ("seed", "step", "episodes")


def curves(dirs: Folders) -> pd.DataFrame:
    """The learning curves of runs, grids or sweeps' winners, finished or not.

    There is a row for each row of their `metrics.csv`. The columns are each key that differs
    between the runs, `seed`, those of `metrics.csv`, `seconds` of training, and the run's `dir`.
    """
    sources, values = read_sources(paths_of(dirs)), defaultdict(set)
    settings = [each.settings | ((each.summary or {}).get("best") or {}) for each in sources]
    for key, value in (pair for each in settings for pair in each.items()):
        values[key].add(repr(value))
    keys = [key for key in values if len(values[key]) > 1 and key not in INCIDENTAL]

    tables = []
    for source, own in zip(sources, settings, strict=True):
        if not (by_seed := timed(source.curves, source.folder)):
            continue
        parts = list(by_seed.values())
        columns = {"seed": np.repeat(list(by_seed), [len(part["step"]) for part in parts])}
        columns |= {n: np.concatenate([p[n] for p in parts]) for n in parts[0] if n != "unix_time"}
        # The key `episodes` has the name of a column.
        labels = {f"config.{k}" if k in columns else k: _cell(own.get(k)) for k in keys}
        filled = {name: [value] * len(columns["seed"]) for name, value in labels.items()}
        tables.append(pd.DataFrame(filled | columns | {"dir": str(source.folder)}))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=[*_COUNTS])
    return table.astype({n: int for n in _COUNTS if n in table and table[n].notna().all()})


def _cell(value: Any) -> Any:
    """One that can be grouped by."""
    is_compound = isinstance(value, list | tuple | Mapping) or "\n" in str(value)
    return shown(value) if is_compound else np.nan if value is None else value
