"""Expected Sarsa (van Seijen et al. 2009): section 6.6 of Sutton and Barto."""

import math
from dataclasses import dataclass
from typing import Any

from rlcli.agents.tabular import Tabular, q_learning
from rlcli.core.update_rule import Target, Values, best
from rlcli.errors import InputError
from rlcli.kernels import rule
from rlcli.policies.boltzmann import choose_boltzmann
from rlcli.policies.epsilon_greedy import choose_epsilon_greedy
from rlcli.policies.greedy import choose_greedy
from rlcli.policies.policy import Holding, Policy


@rule
def under_epsilon_greedy(keys: Any, step: Any) -> Values:
    total, legal, epsilon = 0.0, 0, step.exploration
    for action in range(len(step.next_q)):
        if step.next_q[action] != -math.inf:
            total, legal = total + step.next_q[action], legal + 1
    mean = (1 - epsilon) * best(step.next_q) + epsilon * total / legal
    return step.reward + step.discount * mean


@rule
def under_boltzmann(keys: Any, step: Any) -> Values:
    top, total, weights = best(step.next_q), 0.0, 0.0
    for action in range(len(step.next_q)):
        if step.next_q[action] != -math.inf:
            weight = math.exp((step.next_q[action] - top) / max(step.exploration, 1e-300))
            total, weights = total + weight * step.next_q[action], weights + weight
    return step.reward + step.discount * total / weights


TARGETS: dict[Any, Target] = {
    choose_epsilon_greedy: under_epsilon_greedy,
    choose_boltzmann: under_boltzmann,
    choose_greedy: q_learning,
}


@dataclass(frozen=True)
class ExpectedSarsa(Tabular):
    """Sarsa with the mean over the policy's next actions in place of one that is drawn."""

    is_on_policy = True

    def target_under(self, policy: Policy) -> Target:
        if isinstance(policy.choose, Holding):  # its level is the share of steps that explore
            return under_epsilon_greedy
        if policy.choose not in TARGETS:
            raise InputError(
                "agent=expected_sarsa does not know this policy's probabilities. Use agent=sarsa."
            )
        return TARGETS[policy.choose]
