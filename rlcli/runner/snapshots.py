"""A seed at one moment, and the files that hold such moments."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlcli.kernels import Array
from rlcli.runner.entries import Metrics, Outcome, Stamp
from rlcli.runner.evaluation import Score
from rlcli.runs.tensors import Sealed, write_sealed

_WEIGHTS = ("weights", "best_weights", "snapshots", "log", "earlier_weights")
_OUTCOME_BYTES, _ROW_BYTES = 1500, 650


@dataclass
class Snapshot:
    outcome: Outcome
    task: int = 0
    """Its number among all the seeds of its run, grid or sweep."""
    signature: int = 0
    """Of its entry."""
    extension: int = 0
    """How often the run had been extended."""
    state: dict[str, Array] = field(default_factory=dict)
    """The learner's; empty if it will not train on."""
    serial: int = 0
    """How often the seed has been saved."""
    replay: list[int] = field(default_factory=list)
    """The serials of the files that make up its replay buffer."""

    @property
    def size(self) -> int:
        """Roughly, in bytes of memory."""
        groups = filter(None, (self.state, *(getattr(self.outcome, name) for name in _WEIGHTS)))
        tensors = sum(part.nbytes for group in groups for part in group.values())
        return tensors + _OUTCOME_BYTES + _ROW_BYTES * len(self.outcome.metrics)


def write_snapshots(
    path: Path, snapshots: Iterable[Snapshot], clock: Iterable[float] = (), seconds: float = 0.0
) -> None:
    """With a store's new readings of its clock, and the time that it has worked."""
    tensors: dict[int, tuple[str, Array]] = {}

    def named(parts: dict[str, Array] | None) -> dict[str, str] | None:
        # A table is both its learner's state and its weights, and is written once.
        if parts is None:
            return None
        return {
            name: tensors.setdefault(id(part), (str(len(tensors)), part))[0]
            for name, part in parts.items()
        }

    def packed(outcome: Outcome) -> dict[str, Any]:
        return vars(outcome) | {name: named(getattr(outcome, name)) for name in _WEIGHTS}

    tasks = [
        vars(each) | {"outcome": packed(each.outcome), "state": named(each.state)}
        for each in snapshots
    ]
    write_sealed(
        path, {"tasks": tasks, "clock": list(clock), "seconds": seconds}, dict(tensors.values())
    )


class SnapshotFile(Sealed):
    def __init__(self, path: Path, way_out: str) -> None:
        super().__init__(path, way_out)
        with self.reading():
            self.tasks = {int(each["task"]): each for each in self.document.get("tasks", ())}
            self.clock = list(map(float, self.document["clock"]))
            self.seconds = float(self.document["seconds"])

    def snapshot(self, task: int, *, weights: bool = False, state: bool = False) -> Snapshot:
        with self.reading():
            saved = self.tasks[task]
            tensors = self.tensors(saved["state"]) if state else {}
            replay = list(map(int, saved["replay"]))
            numbers = {name: int(saved[name]) for name in ("signature", "extension", "serial")}
            outcome = self.outcome(saved["outcome"], weights)
            return Snapshot(outcome, task, state=tensors, replay=replay, **numbers)

    def outcome(self, saved: dict[str, Any], weights: bool) -> Outcome:
        outcome = Outcome(**saved)
        for name in _WEIGHTS:
            names = saved.get(name) if weights else None
            setattr(outcome, name, self.tensors(names) if names else None)
        if saved["score"]:
            score = Score(*saved["score"])
            outcome.score = score._replace(by_player=tuple(score.by_player))
        outcome.metrics = [Metrics._make((*row[:-1], tuple(row[-1]))) for row in saved["metrics"]]
        outcome.stamps = list(map(Stamp._make, outcome.stamps))
        outcome.periods = [(begin, end) for begin, end in saved["periods"]]
        return outcome

    def tensors(self, names: dict[str, str]) -> dict[str, Array]:
        return {name: self.tensor(stored) for name, stored in names.items()}
