"""Prioritized sweeping (Moore and Atkeson 1993): section 8.4 of Sutton and Barto."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from rlcli.agents.table import TableAgent
from rlcli.core.model import Model, new_model, planned_target, remember
from rlcli.core.predecessors import Predecessors, link, new_predecessors, unlink
from rlcli.core.priority_queue import holds_only_below, is_empty, new_queue, pop, push
from rlcli.core.table import Method, Size, Step, Table, move, value
from rlcli.kernels import Array, rule
from rlcli.policies.policy import Policy
from rlcli.schema import Key


class Sweeping(NamedTuple):
    """An entry's number is row × actions + action."""

    model: Model
    predecessors: Predecessors
    queue: Array

    def is_sound(self) -> bool:
        outcomes = self.model.outcomes.ravel()
        leads_to = np.where(outcomes["discount"] > 0, outcomes["next_row"], -1)
        return self.predecessors.match(leads_to) and holds_only_below(self.queue, len(outcomes))


def new_sweeping(size: Size) -> Sweeping:
    entries = size.rows * size.actions
    return Sweeping(new_model(size), new_predecessors(size.rows, entries), new_queue(entries))


@rule
def prioritized_sweeping(keys: Any, table: Table, memory: Sweeping, step: Step) -> None:
    (model, predecessors, queue), width = memory, table.q.shape[1]
    entry, old = step.row * width + step.action, model.outcomes[step.row, step.action]
    if old.next_row != step.next_row or old.discount != step.discount:
        if old.discount > 0:
            unlink(predecessors, old.next_row, entry)
        if step.discount > 0:
            link(predecessors, step.next_row, entry)
    remember(model, step, table.progress[0].steps)
    _consider(keys, table, memory, entry)
    for _ in range(keys.planning_steps):
        if is_empty(queue):
            break
        row, action = divmod(pop(queue), width)
        move(table, row, action, planned_target(model, table, row, action))
        before = predecessors.first[row]
        while before >= 0:
            _consider(keys, table, memory, before)
            before = predecessors.following[before]


@rule
def _consider(keys: Any, table: Table, memory: Sweeping, entry: int) -> None:
    row, action = divmod(entry, table.q.shape[1])
    priority = abs(planned_target(memory.model, table, row, action) - value(table, row, action))
    if priority > keys.threshold:
        push(memory.queue, entry, priority)


@dataclass(frozen=True)
class PrioritizedSweeping(TableAgent):
    """Plans backwards from the values that would change most."""

    planning_steps: Annotated[int, Key("most updates for each real step", least=1, most=10**6)]
    threshold: Annotated[float, Key("θ: a smaller change is not queued", least=0)]

    plans = True

    def method(self, policy: Policy) -> Method:
        return Method(prioritized_sweeping, new_sweeping, effort=10 * self.planning_steps)
