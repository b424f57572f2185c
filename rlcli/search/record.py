"""A sweep's trials as `trials.csv`, as an Optuna journal, and as the trade of return for steps."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.storages.journal import BaseJournalBackend
from optuna.trial import TrialState

from rlcli.config.ranges import Choices, Range
from rlcli.runs import writer
from rlcli.search.minimise import Trial
from rlcli.search.optimizers.optuna_samplers import quiet_optuna
from rlcli.search.space import Space

_STATES = {"complete": TrialState.COMPLETE, "stopped": TrialState.PRUNED, "failed": TrialState.FAIL}


def write_trials(folder: Path, trials: Sequence[Trial]) -> None:
    rows = [
        {
            "trial": trial.number,
            **_parameters(trial),
            "cost": trial.cost if math.isfinite(trial.cost) else None,
            "status": trial.status,
            **_details(trial),
        }
        for trial in trials
    ]
    columns = list({column: None for row in rows for column in row})
    cells = ([row.get(column) for column in columns] for row in rows)
    writer.write_table(folder / writer.TRIALS, columns, cells)


def write_journal(folder: Path, space: Space, trials: Sequence[Trial]) -> None:
    writer.write_json_lines(folder / writer.JOURNAL, _journal(space, trials))


def trade_off(trials: Iterable[Trial]) -> list[dict[str, Any]]:
    """The trials that no trial with fewer steps matches in return, on the tuning seeds."""
    rows: list[dict[str, Any]] = [
        {"trial": t.number, "limit": t.point["limit"], "return_mean": t.figures["return_mean"]}
        for t in trials
        if t.status == "complete"
    ]
    front: list[dict[str, Any]] = []
    for row in sorted(rows, key=lambda row: (row["limit"], -row["return_mean"])):
        if not front or row["return_mean"] > front[-1]["return_mean"]:
            front.append(row)
    return front


def _plain(value: Any) -> Any:
    return str(list(value)).replace(" ", "") if isinstance(value, tuple) else value


def _parameters(trial: Trial) -> dict[str, Any]:
    return {key: _plain(value) for key, value in trial.point.items()}


def _details(trial: Trial) -> dict[str, Any]:
    return {"cause": trial.failure, **trial.figures, **trial.notes}


class _Gathered(BaseJournalBackend):
    """Optuna's own file backend locks and syncs the file for every line."""

    def __init__(self) -> None:
        self.logs: list[dict[str, Any]] = []

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self.logs[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.logs += logs


def _journal(space: Space, trials: Sequence[Trial]) -> list[dict[str, Any]]:
    backend = _Gathered()
    with quiet_optuna():
        study = optuna.create_study(
            storage=optuna.storages.JournalStorage(backend), study_name="rlcli"
        )
    distributions = {key: _distribution(values) for key, values in space.ranges.items()}
    study.add_trials(
        optuna.trial.create_trial(
            state=_STATES[trial.status],
            value=None if trial.failure else trial.cost,
            params=_parameters(trial),
            distributions=distributions,
            user_attrs={
                name: value for name, value in _details(trial).items() if value is not None
            },
        )
        for trial in trials
    )
    return backend.logs


def _distribution(values: Range) -> BaseDistribution:
    if isinstance(values, Choices):
        return CategoricalDistribution([_plain(value) for value in values.values])
    if values.integer:
        return IntDistribution(int(values.low), int(values.high), log=values.scale == "log")
    return FloatDistribution(values.low, values.high, log=values.scale == "log")
