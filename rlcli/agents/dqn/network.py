"""A population of Q-networks as one batched function. The first axis is always the member."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor
from torch.nn import functional

from rlcli.agents.agent import QFunction, Weights
from rlcli.agents.dqn.architecture import KERNEL, Architecture
from rlcli.kernels import Array

EVALUATION_BATCH = 1024


@contextmanager
def repeatable() -> Iterator[None]:
    """One thread and deterministic convolutions: the order of a sum changes its last bits."""
    threads, cudnn = torch.get_num_threads(), torch.backends.cudnn
    flags = cudnn.deterministic, cudnn.benchmark
    torch.set_num_threads(1)
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        cudnn.deterministic, cudnn.benchmark = flags


class Network:
    """Maps weights and observations [member, batch, ...] to Q-values [member, batch, action]."""

    def __init__(self, architecture: Architecture, members: int, device: str) -> None:
        self.architecture = architecture
        low, high = architecture.bounds
        if architecture.is_lookup:
            # All the members' first layers are one table, with a row for each value of each part.
            counts = high - low + 1
            rows = np.arange(members)[:, None, None] * counts.sum() + counts.cumsum() - counts
            self._rows = torch.tensor(rows - low, device=device)
            # With a mean square of 1, as inputs should have, a row learns as fast as the layers
            # that all rows share. At 1, their jitter drowns the gaps between a maze's actions.
            self._scale = math.sqrt(counts.mean())
        else:
            self._scale = 1 / float(max(abs(low).max(), abs(high).max()))

    def split(self, flat: Tensor) -> list[Tensor]:
        """Views of [member, weight] for each entry of `Architecture.shapes`."""
        shapes = self.architecture.shapes.values()
        parts = flat.split([math.prod(shape) for shape in shapes], 1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, shapes, strict=True)]

    def __call__(self, weights: Sequence[Tensor], observations: Tensor) -> Tensor:
        # Activations are [member, feature, batch]. With the batch last, no product has a handful of
        # actions as its last axis, which a CPU's vector units multiply five times more slowly.
        layers = list(zip(weights[::2], weights[1::2], strict=True))
        if self.architecture.is_lookup:
            (weight, bias), *layers = layers
            rows = observations + self._rows[: len(observations)]
            x = functional.embedding(rows, weight.flatten(0, 1))
            x = x.sum(2) if x.shape[2] > 1 else x.squeeze(2)
            x = torch.add(bias, x.mT, alpha=self._scale)
        else:
            x = (_centred(observations) if self.architecture.centre else observations) * self._scale
            if convolutions := len(self.architecture.channels):
                x = self._convolve(layers[:convolutions], x)
            (weight, bias), *layers = layers[convolutions:]
            x = torch.baddbmm(bias, weight, x.flatten(2).mT)
        for weight, bias in layers:
            x = torch.baddbmm(bias, weight, x.relu_())
        return x.mT

    def _convolve(self, layers: list[tuple[Tensor, Tensor]], images: Tensor) -> Tensor:
        """Members are the groups of a grouped convolution, with channels last in memory."""
        members = len(images)
        x = images.movedim(0, 3).flatten(3).permute(0, 3, 1, 2)
        for layer, (weight, bias) in enumerate(layers):
            stride = self.architecture.stride(layer)
            x = functional.conv2d(
                x, weight.flatten(0, 1), bias.flatten(), stride, KERNEL // 2, groups=members
            ).relu_()
        return torch.unflatten(x.permute(0, 2, 3, 1), 3, (members, -1)).movedim(3, 0)


def _centred(images: Tensor) -> Tensor:
    """Each image on a black field of twice its size, with its player in the middle.

    The player is the brightest pixel of the first channel.
    """
    members, batch, height, width, depth = images.shape
    flat = images.flatten(0, 1)
    player = flat[..., 0].flatten(1).argmax(1)
    field = flat.new_zeros((len(flat), 2 * height - 1, 2 * width - 1, depth))
    # [image, top, left] is the image-sized window of the field at that corner.
    windows = field.unfold(1, height, 1).unfold(2, width, 1).movedim(3, -1)
    top, left = height - 1 - player // width, width - 1 - player % width
    windows[torch.arange(len(flat), device=flat.device), top, left] = flat
    return torch.unflatten(field, 0, (members, batch))


def q_function(architecture: Architecture, weights: Weights, device: str) -> QFunction:
    """One member's Q-values; as a table, where the observation is an index."""
    network = Network(architecture, 1, device)
    tensors = [torch.tensor(weights[name][None], device=device) for name in architecture.shapes]

    def q_values(observations: Array) -> Array:
        batches = torch.tensor(observations, device=device)[None].split(EVALUATION_BATCH, 1)
        with repeatable():
            values = torch.cat([network(tensors, batch)[0] for batch in batches])
        return values.cpu().double().contiguous().numpy()

    if isinstance(architecture.space, spaces.Discrete):
        return q_values(np.arange(architecture.space.n)[:, None])
    return q_values
