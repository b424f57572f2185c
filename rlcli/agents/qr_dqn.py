"""QR-DQN (Dabney, Rowland, Bellemare and Munos 2018)."""

from dataclasses import dataclass
from typing import Annotated, Any

from rlcli.agents.network import NetworkAgent
from rlcli.core.update_rule import Transition, Values, argbest, at
from rlcli.kernels import rule
from rlcli.schema import Key


@rule
def quantile_target(keys: Any, step: Transition) -> Values:
    return step.reward + step.discount * at(step.next_atom, argbest(step.next_target_q))


@dataclass(frozen=True)
class QRDQN(NetworkAgent):
    """Learns quantiles of the return by quantile regression, and acts on their mean."""

    quantiles: Annotated[int, Key("quantiles for each action", least=2, most=256)]

    target = quantile_target

    @property
    def atoms(self) -> int:
        return self.quantiles
