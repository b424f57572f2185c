"""Experience replay, kept on the device that learns from it."""

from typing import NamedTuple

import torch
from torch import Tensor

from rlcli.agents.dqn.arena import ACTION, DISCOUNT, REWARD, Arena


class Batch(NamedTuple):
    observations: Tensor
    """Indexed [member, transition, before or after, ...]."""
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    """Zero where the episode ended; γ elsewhere, time-outs included."""


class Replay:
    """A ring for each member, in which step `n` has place `n % capacity`."""

    def __init__(self, arena: Arena, capacity: int, device: str) -> None:
        self.capacity = capacity
        self._latest = [torch.from_numpy(part) for part in (arena.seen, arena.outcomes)]
        self.rings = [
            torch.empty((len(part), capacity, *part.shape[2:]), dtype=part.dtype, device=device)
            for part in self._latest
        ]
        self._rows = [ring.flatten(0, 1) for ring in self.rings]

    def store(self, first_step: int) -> None:
        """Keep the arena's latest round."""
        for ring, part in zip(self.rings, self._latest, strict=True):
            ring.narrow(1, first_step % self.capacity, part.shape[1]).copy_(part, non_blocking=True)

    def batch(self, picks: Tensor) -> Batch:
        """The transitions at `member * capacity + place`, for picks [member, transition]."""
        flat = picks.view(-1)
        seen, outcomes = (
            rows.index_select(0, flat).unflatten(0, picks.shape) for rows in self._rows
        )
        columns = outcomes.unbind(2)
        return Batch(seen, columns[ACTION].long(), columns[REWARD], columns[DISCOUNT])
