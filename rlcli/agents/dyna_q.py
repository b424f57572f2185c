"""Dyna-Q and Dyna-Q+ (Sutton 1990): sections 8.2 and 8.3 of Sutton and Barto."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from rlcli.agents.table import TableAgent
from rlcli.core.model import Model, new_model, planned_target, remember
from rlcli.core.table import Method, Size, Step, Table, move
from rlcli.kernels import Array, records, redraw, rule
from rlcli.policies.policy import Policy
from rlcli.schema import Key


class Experience(NamedTuple):
    model: Model
    visited: Array
    """The first `length[0]` are the rows that have been acted in."""
    length: Array

    def is_sound(self) -> bool:
        return bool(self.length[0] == self.model.outcomes["is_known"].any(1).sum())


def new_experience(size: Size) -> Experience:
    visited = records(size.rows, np.dtype([("row", np.int64)]))
    return Experience(new_model(size), visited, np.zeros(1, np.int64))


@rule
def dyna_q(keys: Any, table: Table, memory: Experience, step: Step) -> None:
    model, now = memory.model, table.progress[0].steps
    if _known(model.outcomes[step.row]) == 0:
        memory.visited[memory.length[0]].row = step.row
        memory.length[0] += 1
    remember(model, step, now)
    if keys.kappa > 0:  # an untried action is thought to pay nothing and to change nothing
        for action in range(table.q.shape[1]):
            untried = model.outcomes[step.row, action]
            if not untried.is_known and (not table.is_masked or step.legal[action]):
                untried.discount, untried.next_row, untried.is_known = keys.gamma, step.row, True

    move(table, step.row, step.action, planned_target(model, table, step.row, step.action))
    for number in range(keys.planning_steps):
        row = memory.visited[int(redraw(step.draw, 2 * number) * memory.length[0])].row
        action = _any_known(model.outcomes[row], redraw(step.draw, 2 * number + 1))
        bonus = keys.kappa * math.sqrt(now - model.outcomes[row, action].step)
        move(table, row, action, bonus + planned_target(model, table, row, action))


@rule
def _known(outcomes: Array) -> int:
    count = 0
    for action in range(len(outcomes)):
        count += outcomes[action].is_known
    return count


@rule
def _any_known(outcomes: Array, draw: float) -> int:
    skipped, choice = int(draw * _known(outcomes)), 0
    for action in range(len(outcomes) - 1):
        skipped -= outcomes[action].is_known
        choice += skipped >= 0
    return choice


@dataclass(frozen=True)
class DynaQ(TableAgent):
    """Q-learning that also replays random steps from a model of the game."""

    planning_steps: Annotated[int, Key("replayed steps for each real one", least=0, most=10**6)]
    kappa: Annotated[
        float, Key("Dyna-Q+'s bonus is this × √(steps since an action was tried)", 0, most=1e12)
    ]

    plans = True

    def method(self, policy: Policy) -> Method:
        return Method(dyna_q, new_experience, effort=1 + self.planning_steps)
