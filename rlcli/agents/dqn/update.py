"""One gradient step for a whole population. Every variant of DQN is a switch in here."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map

from rlcli.agents.dqn.network import Layers, Network
from rlcli.agents.dqn.replay import Batch
from rlcli.agents.dqn.settings import DQN

ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}  # Kingma and Ba 2015
ADAM |= {"lr": 1.0, "weight_decay": 1.0, "amsgrad": False, "maximize": False}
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


class State(NamedTuple):
    """What training changes. The first axis of every tensor is the member."""

    weights: Layers
    target: Layers
    mean: Layers
    square: Layers
    updates: Tensor
    losses: Tensor
    """Summed over samples and updates, until the learner collects them."""


def first_state(weights: Layers) -> State:
    mean, square = (tree_map(torch.zeros_like, weights) for _ in range(2))
    some = next(iter(weights.values()))
    updates, losses = some.new_zeros(len(some)), some.new_zeros(len(some), dtype=torch.float64)
    return State(weights, tree_map(torch.clone, weights), mean, square, updates, losses)


class Population:
    def __init__(self, network: Network, state: State, settings: DQN) -> None:
        self.network, self.state, self._settings = network, state, settings
        self._leaves = tree_map(lambda part: part.detach().requires_grad_(), state.weights)
        self._steps = [torch.zeros_like(part) for part in state.weights.values()]

    def on(self, state: State) -> "Population":
        """The same networks and settings, on another state."""
        return Population(self.network, state, self._settings)

    def copy_target(self) -> None:
        rate = self._settings.target_rate
        for name, weights in self.state.weights.items():
            if rate < 1:
                self.state.target[name].lerp_(weights, rate)
            else:
                self.state.target[name].copy_(weights)

    def update(self, batch: Batch, rates: Tensor) -> Tensor | None:
        """A step at each member's rate. Gives each sample's error, if priorities need it. Nothing
        here waits for a GPU."""
        settings, state = self._settings, self.state
        if self.network.state_size or settings.advantage:
            before, after = self._around(state.target, batch)
        else:
            after = self._after(state.target, batch)
        if self.network.state_size:
            q, online_after = self._around(self._leaves, batch)
            judge = online_after.detach() if settings.double else None
        else:
            q = self.network(self._leaves, batch.observations[:, : batch.actions.shape[1]])
            judge = self._after(state.weights, batch) if settings.double else None
        q, target = chosen(q, batch.actions), learning_target(batch, after, judge)
        if settings.advantage:
            target.sub_(
                action_gap(batch, before, settings.advantage_clip), alpha=settings.advantage
            )

        losses = LOSSES[settings.loss](q, target, reduction="none")
        totals = torch.linalg.vecdot(losses, batch.weights)
        state.losses.add_(totals.detach())
        # A sum, so that no member's gradient depends on how many others there are.
        parts = torch.autograd.grad(totals.sum(), [*self._leaves.values()], materialize_grads=True)
        self._descend([part.contiguous() for part in parts], batch.actions.shape[1], rates)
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

    def _descend(self, gradients: list[Tensor], samples: int, rates: Tensor) -> None:
        if longest := self._settings.gradient_clip:  # of the gradient of the mean loss
            squares = torch.stack([part.flatten(1).square().sum(1) for part in gradients])
            excess = (squares.sum(0).sqrt() / (longest * samples)).clamp(min=1)
            gradients = [part / _by_member(excess, part) for part in gradients]
        # PyTorch's Adam has one rate for a tensor, and here a tensor holds all the members. So it
        # runs at a rate of 1 on stand-ins that it first decays to nothing, which leaves its step.
        state, weights = self.state, list(self.state.weights.values())
        moments = list(state.mean.values()), list(state.square.values())
        counts = [state.updates.add_(1)[0]] * len(weights)
        torch._fused_adamw_(self._steps, gradients, *moments, [], counts, **ADAM)
        torch._foreach_addcmul_(weights, self._steps, [_by_member(rates, part) for part in weights])


def _by_member(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.dim() - 1))
