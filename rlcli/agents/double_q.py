"""Double Q-learning (van Hasselt 2010): section 6.7 of Sutton and Barto."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlcli.agents.table import TableAgent
from rlcli.core.table import Method, Size, Step, Table, holding, move, tile, value, values
from rlcli.kernels import Array, rule
from rlcli.policies.greedy import choose_greedy
from rlcli.policies.policy import Policy


class Pair(NamedTuple):
    q: Array
    updates: Array


@rule
def double_q_learning(keys: Any, table: Table, pair: Pair, step: Step) -> None:
    """A coin says which table learns. It picks the next action, and the other values that."""
    assert pair.q.shape[2] == table.q.shape[1]  # which lets the compiler unroll
    side = int(step.draw >= 0.5)
    one = holding(table, pair.q[side], pair.updates[side])
    other = holding(table, pair.q[1 - side], pair.updates[1 - side])
    next_q = values(one, step.next_row, step.next_legal, table.room)
    pick = choose_greedy(next_q, 0.0, 2 * step.draw - side)
    target = step.reward + step.discount * value(other, step.next_row, pick)
    move(one, step.row, step.action, target)
    for tiling in range(table.tilings):
        entry = tile(table, step.row, tiling), np.uint64(step.action)
        table.q[entry] = (one.q[entry] + other.q[entry]) / 2


@dataclass(frozen=True)
class DoubleQ(TableAgent):
    """Q-learning with two tables, free of maximisation bias. It acts on their mean."""

    def method(self, policy: Policy) -> Method:
        def pair(size: Size) -> Pair:
            q = np.full((2, size.tiles, size.actions), self.initial_q / self.tilings)
            return Pair(q, np.zeros((2, size.tiles * self.sample_average, size.actions)))

        return Method(double_q_learning, pair, effort=self.tilings)
