"""One gradient step for a whole population. Every variant of DQN is a switch in here."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rlcli.agents.dqn.network import Layers, Network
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


def learning_target(batch: Batch, after: Tensor, judge: Tensor | None) -> Tensor:
    """Q-learning's target (Mnih et al. 2015), from the target network's values `after` the steps.
    For double Q (van Hasselt, Guez and Silver 2016), the values of `judge` choose the action."""
    best = after.amax(2) if judge is None else chosen(after, judge.max(2).indices)
    return torch.addcmul(batch.rewards, batch.discounts, best)


def action_gap(batch: Batch, before: Tensor, widest: float) -> Tensor:
    """What advantage learning takes a share of off the target (Bellemare et al. 2016).

    Unclipped, the gap of a move into a trap would grow to 1 / (1 − share) times its size, and the
    network would spend its precision there.
    """
    return (before.amax(2) - chosen(before, batch.actions)).clamp_(max=widest)


def bias_correction(updates: int) -> float:
    """The factor on Adam's rate at its update number `updates`, counted from 1."""
    return math.sqrt(1 - BETA2**updates) / (1 - BETA1**updates)


class State(NamedTuple):
    """What an update changes. All but the last are [member, weight]."""

    weights: Tensor
    target: Tensor
    mean: Tensor
    square: Tensor
    losses: Tensor
    """Summed over samples and updates, until the learner collects them."""


def first_state(weights: Tensor) -> State:
    losses = weights.new_zeros(len(weights), dtype=torch.float64)
    mean, square = torch.zeros_like(weights), torch.zeros_like(weights)
    return State(weights, weights.clone(), mean, square, losses)


class Population:
    """Adam is written out because PyTorch's has one rate for each tensor, and here a tensor holds
    all the members."""

    def __init__(self, network: Network, state: State, settings: DQN) -> None:
        self.network, self.state, self._settings = network, state, settings
        self.weights, self.target, self.mean, self.square, self.losses = state
        self.layers, self._target_layers = network.split(self.weights), network.split(self.target)
        self._leaves = {name: part.detach().requires_grad_() for name, part in self.layers.items()}

    def on(self, tensors: Iterable[Tensor]) -> "Population":
        """The same networks and settings, on another state."""
        return Population(self.network, State(*tensors), self._settings)

    def copy_target(self) -> None:
        if (rate := self._settings.target_rate) < 1:
            self.target.lerp_(self.weights, rate)
        else:
            self.target.copy_(self.weights)

    def update(self, batch: Batch, rates: Tensor) -> Tensor | None:
        """`rates` is [member, 1], with `bias_correction` applied. Gives each sample's error, if
        priorities need it. Nothing here waits for a GPU."""
        settings = self._settings
        if self.network.state_size or settings.advantage:
            before, after = self._around(self._target_layers, batch)
        else:
            after = self._after(self._target_layers, batch)
        if self.network.state_size:
            q, online_after = self._around(self._leaves, batch)
            judge = online_after.detach() if settings.double else None
        else:
            q = self.network(self._leaves, batch.observations[:, : batch.actions.shape[1]])
            judge = self._after(self.layers, batch) if settings.double else None
        q, target = chosen(q, batch.actions), learning_target(batch, after, judge)
        if settings.advantage:
            target.sub_(
                action_gap(batch, before, settings.advantage_clip), alpha=settings.advantage
            )

        losses = LOSSES[settings.loss](q, target, reduction="none")
        # A sum, so that no member's gradient depends on how many others there are.
        parts = torch.autograd.grad(
            losses, list(self._leaves.values()), batch.weights, materialize_grads=True
        )
        self.losses.add_(torch.linalg.vecdot(losses.detach(), batch.weights))
        flat = [part.reshape(len(rates), -1) for part in parts]
        self._descend(torch.cat(flat, 1), batch.actions.shape[1], rates)
        if not settings.priority:
            return None
        errors = (q.detach() - target).abs_().mul_(batch.weights > 0)
        return errors.view(len(rates), -1, settings.batch_size).amax(1)

    def _after(self, layers: Layers, batch: Batch) -> Tensor:
        return self.network(layers, batch.observations[:, batch.actions.shape[1] :])

    def _around(self, layers: Layers, batch: Batch) -> tuple[Tensor, Tensor]:
        """The values before and after each step, in one pass."""
        count, size = batch.actions.shape[1], batch.observations.shape[1]
        q = self.network(layers, batch.observations, size // (size - count))
        if self.network.state_size:
            return q[:, :count], q.take_along_dim(batch.ahead.unsqueeze(2), 1)
        return q[:, :count], q[:, count:]

    def _descend(self, gradient: Tensor, samples: int, rates: Tensor) -> None:
        if longest := self._settings.gradient_clip:  # of the gradient of the mean loss
            length = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
            gradient.div_(length.div_(longest * samples).clamp_(min=1))
        self.mean.lerp_(gradient, 1 - BETA1)
        self.square.lerp_(gradient.square_(), 1 - BETA2)
        scale = torch.add(self.square, EPSILON**2, out=gradient).rsqrt_()
        self.weights.addcmul_(scale.mul_(self.mean), rates, value=-1)
