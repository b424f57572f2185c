"""Sarsa (Rummery and Niranjan 1994): sections 6.4, 7.2, 10.1 and 12.7 of Sutton and Barto."""

from dataclasses import dataclass
from typing import Any

from rlcli.agents.tabular import Tabular
from rlcli.core.update_rule import Values, at
from rlcli.kernels import rule


@rule
def sarsa(keys: Any, step: Any) -> Values:
    return step.reward + step.discount * at(step.next_q, step.next_action)


@dataclass(frozen=True)
class Sarsa(Tabular):
    """Learns the values of the policy that it follows, from the action that it takes next."""

    target, is_on_policy, reads_next_action = sarsa, True, True
