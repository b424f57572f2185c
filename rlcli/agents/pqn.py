"""PQN (Gallici et al. 2025). Its keys in `conf/agent/pqn.yaml` make the replay buffer one rollout,
and the target network the one that played it."""

from dataclasses import dataclass

from rlcli.agents.network import NetworkAgent
from rlcli.agents.tabular import q_learning


@dataclass(frozen=True)
class PQN(NetworkAgent):
    """Q(λ) on the latest rollout of many environments, with layer normalisation."""

    target = q_learning
    textbook = {
        name: value
        for name, value in NetworkAgent.textbook.items()
        if name not in ("n_step", "trace_decay", "alpha_decay")
    } | {"layer_norm": True, "loss": "squared", "n_step_cut": False}
