"""The ask-and-tell loop, for any cost function."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from rlcli.errors import RunError
from rlcli.search.optimizers.optimizer import Notes, Search
from rlcli.search.space import Point, Space

PATIENCE = 1_000
"""After this many proposals in a row that are all known, the search has nothing more to offer."""


@dataclass
class Trial:
    """A distinct point, and what came of it on the tuning seeds."""

    number: int
    point: Point
    cost: float = math.inf
    failure: str | None = None
    stopped: bool = False
    figures: dict[str, float | None] = field(default_factory=dict)
    notes: Notes = field(default_factory=dict)
    position: Sequence[float] = ()
    """In the unit cube."""

    @property
    def status(self) -> str:
        return "failed" if self.failure else "stopped" if self.stopped else "complete"


def minimise(
    search: Search,
    space: Space,
    run: Callable[[Sequence[Trial]], None],
    trials: int,
    time_spent: Callable[[], float] = lambda: 0.0,
) -> Iterator[Trial]:
    """Each finished trial, until either budget is spent. `run` fills in a batch of new ones; a
    point that is proposed again gets its cost back for nothing. `time_spent` is a share."""
    known: dict[tuple[object, ...], Trial] = {}
    repeats, budget = 0, min(trials, space.size)

    def progress() -> float:
        return max(len(known) / budget, time_spent()) if known else 0.0

    while (spent := progress()) < 1 and repeats < PATIENCE:
        positions = np.asarray(search.ask(spent), float)
        if not len(positions):
            return
        if positions.shape[1:] != (len(space.ranges),) or not (abs(positions - 0.5) <= 0.5).all():
            raise RunError("The optimizer proposed something other than points in the unit cube.")
        first_new, batch, new = len(known), [], []
        for position in positions.tolist():
            point = space.point(position)
            key = tuple(point.values())
            if key not in known:
                if len(known) == budget:
                    break
                known[key] = Trial(len(known), point, position=position)
                new.append(known[key])
            batch.append(known[key])
        repeats = 0 if new else repeats + len(batch)
        if new:
            run(new)
        # Points beyond the budget are not trained, and the search ends with this batch.
        untried = [math.inf] * (len(positions) - len(batch))
        notes = search.tell(np.array([trial.cost for trial in batch] + untried))
        for trial, note in zip(batch, notes, strict=False):
            if trial.number >= first_new and not trial.notes:
                trial.notes = note
        yield from new
