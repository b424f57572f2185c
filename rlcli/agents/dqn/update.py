"""One gradient step for a whole population."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from rlcli.agents.dqn.network import Network
from rlcli.agents.dqn.replay import Batch
from rlcli.agents.dqn.settings import DQN

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
"""Adam's constants (Kingma and Ba 2015)."""
LOSSES: dict[str, Callable[..., Tensor]] = {
    "huber": functional.huber_loss,
    "squared": functional.mse_loss,
}


def chosen(q: Tensor, actions: Tensor) -> Tensor:
    return q.gather(2, actions.unsqueeze(2)).squeeze(2)


def learning_target(
    q_of: Callable[[Tensor], Tensor], batch: Batch, advantage: float, widest_gap: float
) -> Tensor:
    """Q-learning's target (Mnih et al. 2015), less `advantage` times the gap between the best
    action and the one taken (Bellemare et al. 2016). `q_of` is the target network.

    Unclipped, the gap of a move into a trap would grow to 1 / (1 − advantage) times its size, and
    the network would spend its precision there.
    """
    if not advantage:
        best_after = q_of(batch.observations[:, :, 1]).amax(2)
        return torch.addcmul(batch.rewards, batch.discounts, best_after)
    q = q_of(batch.observations.flatten(1, 2)).unflatten(1, (-1, 2))
    best_before, best_after = q.amax(3).unbind(2)
    gap = (best_before - chosen(q[:, :, 0], batch.actions)).clamp_(max=widest_gap)
    return torch.addcmul(batch.rewards, batch.discounts, best_after).sub_(gap, alpha=advantage)


def bias_correction(updates: int) -> float:
    """The factor on Adam's rate at its update number `updates`, counted from 1."""
    return math.sqrt(1 - BETA2**updates) / (1 - BETA1**updates)


class Population:
    """The members' weights, target weights and Adam moments, each as [member, weight].

    Adam is written out because PyTorch's has one rate for each tensor, and here a tensor holds all
    the members.
    """

    def __init__(self, network: Network, weights: Tensor, settings: DQN) -> None:
        self._network, self._loss = network, LOSSES[settings.loss]
        self._advantage = settings.advantage, settings.advantage_clip
        self.weights, self.target = weights, weights.clone()
        self.mean, self.square = torch.zeros_like(weights), torch.zeros_like(weights)
        self.losses = weights.new_zeros(len(weights), dtype=torch.float64)
        """Summed over updates, until the learner collects them."""
        self.by_seat = (self.weights, self.target, self.mean, self.square, self.losses)
        self.narrow(len(weights))

    def narrow(self, members: int) -> None:
        """From now on, compute for the first `members` members only."""
        self.weights, self.target, self.mean, self.square, self.losses = (
            part[:members] for part in self.by_seat
        )
        self._gradient = torch.empty_like(self.weights)
        self._layers = self._network.split(self.weights)
        self._target_layers = self._network.split(self.target)
        self._leaves = [layer.detach().requires_grad_() for layer in self._layers]

    def q_values(self, observations: Tensor) -> Tensor:
        return self._network(self._layers, observations).contiguous()

    def copy_target(self) -> None:
        self.target.copy_(self.weights)

    def update(self, batch: Batch, rates: Tensor) -> None:
        """`rates` is [member, 1], with `bias_correction` applied. Nothing here waits for a GPU."""
        target = learning_target(
            lambda seen: self._network(self._target_layers, seen), batch, *self._advantage
        )
        q = chosen(self._network(self._leaves, batch.observations[:, :, 0]), batch.actions)
        losses = self._loss(q, target, reduction="none")
        # A sum, so that no member's gradient depends on how many others there are.
        parts = torch.autograd.grad(losses.sum(), self._leaves)
        gradient = torch.cat([part.flatten(1) for part in parts], 1, out=self._gradient)
        self.losses.add_(losses.detach().mean(1))

        self.mean.lerp_(gradient, 1 - BETA1)
        self.square.lerp_(gradient.square_(), 1 - BETA2)
        scale = torch.add(self.square, EPSILON**2, out=gradient).rsqrt_()
        self.weights.addcmul_(scale.mul_(self.mean), rates, value=-1)
