"""The ask-and-tell loop, for any cost function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from rlcli.search.optimizers.optimizer import Notes, Search
from rlcli.search.space import Point, Space

PATIENCE = 2_000
"""After this many proposals in a row that are all known, the search has nothing more to offer."""


@dataclass
class Trial:
    """A distinct point, and what came of it on the tuning seeds."""

    number: int
    point: Point
    cost: float = np.inf
    failure: str | None = None
    figures: dict[str, float | None] = field(default_factory=dict)
    notes: Notes = field(default_factory=dict)


def minimise(
    search: Search, space: Space, budget: int, run: Callable[[Sequence[Trial]], None]
) -> list[Trial]:
    """`run` fills in new trials. A point that is proposed again gets its cost back for nothing."""
    known: dict[tuple[object, ...], Trial] = {}
    repeats = 0
    while len(known) < budget and repeats < PATIENCE:
        first_new, batch = len(known), []
        positions = search.ask(len(known) / budget)
        for position in positions:
            point = space.point(position)
            key = tuple(point.values())
            if key not in known and len(known) == budget:
                break
            batch.append(known.setdefault(key, Trial(len(known), point)))
        new = {trial.number: trial for trial in batch if trial.number >= first_new}
        repeats = 0 if new else repeats + len(batch)
        if new:
            run(list(new.values()))
        if len(batch) == len(positions):
            notes = search.tell(np.array([trial.cost for trial in batch]))
            for trial, note in zip(batch, notes, strict=True):
                if new.pop(trial.number, None):
                    trial.notes = note
    return list(known.values())
