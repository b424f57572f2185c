"""On-policy Monte Carlo control: section 5.4 of Sutton and Barto."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from rlcli.agents.table import TableAgent
from rlcli.core.table import Method, Size, Step, Table, move, value
from rlcli.errors import InputError
from rlcli.kernels import Array, records, rule
from rlcli.policies.policy import Policy
from rlcli.schema import Key

VISIT = np.dtype([("row", np.int64), ("action", np.int64), ("reward", np.float64)])


class Episodes(NamedTuple):
    visits: Array
    """Indexed [player, step]."""
    firsts: Array
    """Room for the step at which each row and action first came."""


@rule
def monte_carlo(keys: Any, table: Table, memory: Episodes, step: Step) -> None:
    visits = memory.visits[step.player]
    new = visits[step.number]
    new.row, new.action, new.reward = step.row, step.action, step.reward
    if not step.is_last:
        return
    if keys.first_visit:
        for number in range(step.number, -1, -1):
            memory.firsts[visits[number].row, visits[number].action] = number
    # A time-out is no ending, so an estimate stands for the rewards that it cut off.
    ahead = step.discount * value(table, step.next_row, step.next_action)
    for number in range(step.number, -1, -1):
        visit = visits[number]
        total = visit.reward + ahead
        if not keys.first_visit or memory.firsts[visit.row, visit.action] == number:
            move(table, visit.row, visit.action, total)
        ahead = keys.gamma * total


@dataclass(frozen=True)
class MonteCarlo(TableAgent):
    """Moves each value towards the return that followed it, when the episode is over."""

    first_visit: Annotated[bool, Key("only an episode's first visit to an entry counts")]

    def __post_init__(self) -> None:
        if self.first_visit and self.tilings > 1:
            raise InputError("Tiles overlap, so agent.tilings needs agent.first_visit=false.")

    def method(self, policy: Policy) -> Method:
        def episodes(size: Size) -> Episodes:
            firsts = np.zeros((size.rows * self.first_visit, size.actions), np.int32)
            return Episodes(records((size.players, size.horizon), VISIT), firsts)

        return Method(monte_carlo, episodes, waits=True, effort=self.tilings)
