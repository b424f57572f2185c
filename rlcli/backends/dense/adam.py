"""Steps on a dense network's whole set of parameters."""

import math

import numpy as np

from rlcli.backends.architecture import ADAM_BETAS, ADAM_EPSILON
from rlcli.backends.dense.layout import GRADIENT, MEAN, SQUARE, TARGET, Network
from rlcli.backends.dense.vectors import (
    LANES,
    load,
    multiply_add,
    square_root,
    store,
    total,
    where_positive,
)
from rlcli.kernels import kernel, rule

_TINY = 1e-30
"""An idle unit's moments would decay into subnormal numbers, on which a processor is far slower."""


@rule
def adam_step(network: Network, rate: float, updates: int, longest: float) -> None:
    """Adam (Kingma and Ba 2015) on the gradient, cut to the `longest` norm. It is then cleared."""
    memory, size, (beta1, beta2) = network.memory, network.head[0].set_size, ADAM_BETAS
    zero, share = load(memory, network.head[0].zeros), 1.0
    if longest < np.inf:
        squares = zero
        for at in range(GRADIENT * size, (GRADIENT + 1) * size, LANES):
            squares = multiply_add(load(memory, at), load(memory, at), squares)
        share = min(1.0, longest / math.sqrt(total(squares)))
    correction = math.sqrt(1 - math.pow(beta2, updates))
    step, epsilon = rate * correction / (1 - math.pow(beta1, updates)), ADAM_EPSILON * correction
    for at in range(0, size, LANES):
        gradient = load(memory, GRADIENT * size + at)
        mean = multiply_add(gradient, share * (1 - beta1), load(memory, MEAN * size + at) * beta1)
        mean = where_positive(abs(mean) - _TINY, mean)
        square = multiply_add(load(memory, SQUARE * size + at), beta2, _TINY)
        square = multiply_add(gradient * gradient, share * share * (1 - beta2), square)
        store(memory, GRADIENT * size + at, zero)
        store(memory, MEAN * size + at, mean)
        store(memory, SQUARE * size + at, square)
        change = mean / (square_root(square) + epsilon)
        store(memory, at, multiply_add(change, -step, load(memory, at)))


@rule
def scale_outputs(network: Network, factor: float) -> None:
    """Those of the target network too. A layer's bias lies right after its weights."""
    layer, size = network.layers[-1], network.head[0].set_size
    for base in (0, TARGET * size):
        for at in range(base + layer.weight, base + layer.bias + layer.width, LANES):
            store(network.memory, at, load(network.memory, at) * factor)


@kernel
def update_target(network: Network, share: float) -> None:
    """Polyak averaging; a share of 1 is a hard copy."""
    memory, size = network.memory, network.head[0].set_size
    for at in range(0, size, LANES):
        kept = load(memory, TARGET * size + at) * (1 - share)
        store(memory, TARGET * size + at, multiply_add(load(memory, at), share, kept))
