"""A Q-network's layers and first weights, worked out without PyTorch."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from gymnasium import spaces

from rlcli.kernels import Array, Stream, stream_key

KERNEL = 3


@dataclass(frozen=True)
class Architecture:
    """Convolutions, if any, then dense layers, with a ReLU after each but the last."""

    space: spaces.Discrete | spaces.Box
    actions: int
    hidden: tuple[int, ...]
    channels: tuple[int, ...]
    centre: bool
    one_hot: bool

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The least and greatest value of each part of an observation."""
        if isinstance(self.space, spaces.Discrete):
            return np.zeros(1, np.int64), np.array([self.space.n - 1])
        return self.space.low, self.space.high

    @property
    def is_lookup(self) -> bool:
        """Whether the inputs are one-hot, so that the first layer only has to add up rows."""
        return self.one_hot or isinstance(self.space, spaces.Discrete)

    def stride(self, layer: int) -> int:
        """The first convolution keeps every position, and later ones halve the image."""
        return 2 if layer else 1

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Each layer's weight and then its bias. Weights are [outputs, inputs], but a lookup
        layer has a row for each input."""
        low, high = self.bounds
        shapes: dict[str, tuple[int, ...]] = {}
        inputs = int((high - low + 1).sum()) if self.is_lookup else low.size
        if low.ndim == 3:
            *sides, depth = low.shape
            sides = [2 * side - 1 if self.centre else side for side in sides]
            for layer, width in enumerate(self.channels):
                shapes[f"conv{layer}.weight"] = (width, depth, KERNEL, KERNEL)
                shapes[f"conv{layer}.bias"] = (width,)
                sides, depth = [math.ceil(side / self.stride(layer)) for side in sides], width
            inputs = math.prod(sides) * depth
        for layer, sizes in enumerate(pairwise((inputs, *self.hidden, self.actions))):
            is_lookup = self.is_lookup and layer == 0
            name = "lookup" if is_lookup else f"dense{layer}"
            shapes[f"{name}.weight"] = sizes if is_lookup else sizes[::-1]
            shapes[f"{name}.bias"] = (sizes[1], 1)
        return shapes

    def first_weights(self, seed: int) -> Array:
        """All of a member's weights in one vector, uniform within ±1 / √inputs."""
        generator = np.random.default_rng(stream_key(seed, Stream.WEIGHTS))
        parts, inputs = [], 1
        for name, shape in self.shapes.items():
            if name.endswith("weight"):
                inputs = shape[0] if name.startswith("lookup") else math.prod(shape[1:])
            parts.append(generator.uniform(-1, 1, math.prod(shape)) / math.sqrt(inputs))
        return np.concatenate(parts, dtype=np.float32)
