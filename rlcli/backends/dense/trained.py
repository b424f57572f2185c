"""Q-values from a dense network."""

import numpy as np

from rlcli.backends.architecture import Architecture
from rlcli.backends.dense.inputs import load_inputs
from rlcli.backends.dense.layout import WEIGHTS, Network, new_network, tensors
from rlcli.backends.dense.passes import forward, read_outputs
from rlcli.backends.q_network import Predict, Weights
from rlcli.kernels import Array, kernel

SAMPLES_AT_ONCE = 64


@kernel
def predict(network: Network, frames: Array, rows: Array, q: Array) -> None:
    """For any number of samples. `rows` is indexed [sample, frame], and names rows of `frames`."""
    for first in range(0, len(rows), len(network.places)):
        end = first + len(network.places)
        load_inputs(network, frames, rows[first:end])
        forward(network, WEIGHTS)
        read_outputs(network, q[first:end])


def dense_predictor(architecture: Architecture, weights: Weights) -> Predict:
    offsets, scales, unit = architecture.scaling_of(weights)
    network = new_network(architecture, offsets, scales, SAMPLES_AT_ONCE, trains=False)
    for name, part in tensors(network, WEIGHTS).items():
        part[...] = weights[name]
    kind, actions = (
        architecture.inputs.space.dtype,
        architecture.outputs // architecture.atoms - architecture.dueling,
    )

    def values(stack: Array, state: Array) -> tuple[Array, Array]:
        count, frames = stack.shape[:2]
        q, rows = np.empty((count, actions)), np.arange(count * frames).reshape(count, frames)
        predict(
            network,
            np.ascontiguousarray(stack, kind).reshape(rows.size, -1).view(np.uint8),
            rows,
            q,
        )
        return q * unit, state

    return values
