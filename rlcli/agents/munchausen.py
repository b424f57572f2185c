"""Munchausen DQN (Vieillard, Pietquin and Geist 2020)."""

from dataclasses import dataclass
from typing import Annotated, Any

from rlcli.agents.network import NetworkAgent
from rlcli.core.update_rule import Transition, Values, at, clip, soft_best
from rlcli.kernels import rule
from rlcli.schema import Key


@rule
def munchausen_target(keys: Any, step: Transition) -> Values:
    # τ ln π(a | s), for the softmax policy of the target network
    log_policy = at(step.target_q, step.action) - soft_best(step.target_q, keys.tau)
    bonus = keys.bonus * clip(log_policy, -keys.bonus_clip, 0.0)
    return step.reward + bonus + step.discount * soft_best(step.next_target_q, keys.tau)


@dataclass(frozen=True)
class Munchausen(NetworkAgent):
    """Soft Q-learning whose reward gains the log-probability of the action taken."""

    tau: Annotated[float, Key("temperature of the softmax", above=0)]
    bonus: Annotated[float, Key("factor on the log-probability; the paper's α", least=0, most=1)]
    bonus_clip: Annotated[float, Key("most that τ ln π counts below 0", above=0)]

    target = munchausen_target
