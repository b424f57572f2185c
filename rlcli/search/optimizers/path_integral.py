"""Path-integral Monte Carlo for spins in a transverse field (Martoňák, Santoro and Tosatti 2002).

P periodic Trotter slices have H = Σ_k E(s^k) − J⊥ Σ_k Σ_i s_i^k s_i^(k+1), sampled at PT.
"""

import math
from typing import NamedTuple

import numpy as np

from rlcli.kernels import Array


class Move(NamedTuple):
    """New spins for some of the slices."""

    slices: Array
    spins: Array
    is_global: bool
    """A global move stands or falls as a whole; otherwise each slice is judged alone."""


def coupling(field: float, temperature: float) -> float:
    """J⊥ for the transverse field Γ, where `temperature` is PT."""
    return -temperature / 2 * math.log(math.tanh(field / temperature))


class Slices:
    """Spins of ±1, indexed [slice, spin], for an even number of slices. The caller supplies E."""

    def __init__(self, spins: Array, generator: np.random.Generator) -> None:
        self.spins, self._generator = spins, generator

    def local_move(self, parity: int, flips: Array) -> Move:
        """Flip the spins marked in each even slice, or each odd one: no two of those touch."""
        slices = np.arange(parity, len(self.spins), 2)
        return Move(slices, np.where(flips, -self.spins[slices], self.spins[slices]), False)

    def global_move(self, flips: Array) -> Move:
        """Flip the same spins in every slice, which leaves the coupling's energy as it is."""
        return Move(np.arange(len(self.spins)), np.where(flips, -self.spins, self.spins), True)

    def judge(self, move: Move, changes: Array, field: float, temperature: float) -> Array:
        """Apply Metropolis's rule, given each slice's change of E. Returns which were accepted."""
        if move.is_global:
            total = np.array([changes.sum()])
        else:
            neighbours = (
                self.spins[move.slices - 1] + self.spins[(move.slices + 1) % len(self.spins)]
            )
            alignment = ((move.spins - self.spins[move.slices]) * neighbours).sum(1)
            total = changes - coupling(field, temperature) * alignment
        accepted = total <= temperature * self._generator.exponential(size=len(total))
        accepted = np.broadcast_to(accepted, len(changes))
        self.spins[move.slices[accepted]] = move.spins[accepted]
        return accepted
