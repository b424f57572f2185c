"""A planner's model of the game: what followed each action the last time that it was taken."""

from typing import NamedTuple

import numpy as np

from rlcli.core.table import Size, Step, Table, copy_row, values
from rlcli.core.update_rule import best
from rlcli.kernels import Array, records, rule

OUTCOME = np.dtype(
    [
        ("reward", np.float64),
        ("discount", np.float64),
        ("next_row", np.int64),
        ("step", np.int64),
        ("is_known", np.bool_),
    ],
    align=True,
)


class Model(NamedTuple):
    outcomes: Array
    """Indexed [row, action]."""
    legal: Array
    """Each row's mask, as it was last seen."""


def new_model(size: Size) -> Model:
    outcomes = records((size.rows, size.actions), OUTCOME)
    return Model(outcomes, np.zeros((size.rows, size.masked_actions), bool))


@rule
def remember(model: Model, step: Step, now: int) -> None:
    outcome = model.outcomes[step.row, step.action]
    outcome.reward, outcome.discount, outcome.next_row = step.reward, step.discount, step.next_row
    outcome.step, outcome.is_known = now, True
    copy_row(model.legal[step.row], step.legal)
    copy_row(model.legal[step.next_row], step.next_legal)


@rule
def planned_target(model: Model, table: Table, row: int, action: int) -> float:
    """Q-learning's, on the model's outcome."""
    outcome = model.outcomes[row, action]
    next_q = values(table, outcome.next_row, model.legal[outcome.next_row], table.room)
    return float(outcome.reward + outcome.discount * best(next_q))
