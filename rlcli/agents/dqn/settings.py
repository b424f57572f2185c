"""DQN (Mnih et al. 2015): its own keys and its update rule."""

from dataclasses import dataclass
from typing import Annotated, Any

from rlcli.agents.network import NetworkAgent
from rlcli.core.update_rule import Transition, Values, argbest, at, best, clip
from rlcli.kernels import rule
from rlcli.schema import Key


@rule
def dqn_target(keys: Any, step: Transition) -> Values:
    if keys.double:  # van Hasselt, Guez and Silver 2016
        later = at(step.next_target_q, argbest(step.next_q))
    else:
        later = best(step.next_target_q)
    target = step.reward + step.discount * later
    if keys.advantage:  # advantage learning (Bellemare et al. 2016)
        # Unclipped, the gap of a move into a trap would grow to 1 / (1 − share) times its size,
        # and the network would spend its precision there.
        gap = best(step.target_q) - at(step.target_q, step.action)
        target = target - keys.advantage * clip(gap, 0.0, keys.advantage_clip)
    return target


@dataclass(frozen=True)
class DQN(NetworkAgent):
    """Deep Q-learning with a replay buffer and a target network."""

    double: Annotated[bool, Key("double Q: the online network chooses the target's action")]
    advantage: Annotated[
        float, Key("aid: share of the action gap taken off the target", least=0, most=0.99)
    ]
    advantage_clip: Annotated[float, Key("widest gap that counts for that", above=0, most=1e30)]

    target = dqn_target
    textbook = NetworkAgent.textbook | {"double": False}

    def aids(self) -> dict[str, object]:
        own = {"advantage": self.advantage, "advantage_clip": self.advantage_clip}
        return (own if self.advantage else {}) | super().aids()
