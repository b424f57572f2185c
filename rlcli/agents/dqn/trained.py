"""A network that has stopped learning, as play and evaluation read it."""

import numpy as np
import torch

from rlcli.agents.dqn.arithmetic import repeatable
from rlcli.agents.dqn.network import Network
from rlcli.agents.lineup import Weights
from rlcli.kernels import Array

EVALUATION_BATCH = 1024


class Trained:
    """One network with its weights, on NumPy's arrays."""

    def __init__(self, network: Network, weights: Weights, device: str) -> None:
        self._network, self._device, self.memory_size = network, device, network.memory_size
        self._layers = {name: torch.tensor(weights[name][None], device=device) for name in weights}

    def __call__(self, observations: Array, memory: Array) -> tuple[Array, Array]:
        values, memories = [], []
        with repeatable(self._network.is_large(len(observations))), torch.inference_mode():
            for first in range(0, len(observations), EVALUATION_BATCH):
                given = (
                    torch.from_numpy(part[None, first : first + EVALUATION_BATCH]).to(self._device)
                    for part in (observations, memory)
                )
                q, later = self._network.act(self._layers, *given)
                values.append(q.numpy(force=True)[0])
                memories.append(later.numpy(force=True)[0])
        return np.concatenate(values, dtype=float), np.concatenate(memories)
