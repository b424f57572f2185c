"""A Q-network's layers and first weights, worked out without PyTorch."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.agents.lineup import Weights
from rlcli.errors import InputError
from rlcli.kernels import Array

GATES = 4
"""An LSTM's, in this order: forget, input, output, and the candidate value."""
MEMORY_KERNEL = 3
SPREAD, WIDEST_SPREAD = 4.0, 32.0
"""Play seldom comes near a space's bounds, so scaling them to ±1 would leave the inputs faint.
That is truest of real values, such as a bound on speed."""


class Convolution(NamedTuple):
    channels: int
    kernel: int
    stride: int
    padding: int


@dataclass(frozen=True)
class Inputs:
    """What a network is given, whatever its layers."""

    space: spaces.Discrete | spaces.Box
    frames: int
    """So many of the latest observations are joined along their last axis, the oldest first."""
    centre_on: int | None
    """The channel whose brightest pixel is moved to the middle of an image."""
    one_hot: bool
    contrast: tuple[float, ...]
    """A factor on each channel of an image, or one on all."""

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The least and greatest value of each part of the joined observations."""
        space = self.space
        is_index = isinstance(space, spaces.Discrete)
        ends = ([0], [space.n - 1]) if is_index else (space.low, space.high)  # type: ignore[union-attr]
        return np.tile(ends[0], self.frames), np.tile(ends[1], self.frames)

    @property
    def is_one_hot(self) -> bool:
        return self.one_hot or isinstance(self.space, spaces.Discrete)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """(features,) or (height, width, channels)."""
        low, high = self.bounds
        if self.is_one_hot:
            return (int((high - low + 1).sum()),)
        if self.centre_on is None:
            return low.shape
        height, width, depth = low.shape
        return 2 * height - 1, 2 * width - 1, depth

    @cached_property
    def scale(self) -> Array:
        """The factor on each input."""
        reach = np.abs(np.array(self.bounds, float)).max(0)
        if reach.ndim == 3:
            contrast = np.resize(np.array(self.contrast, np.float32), reach.shape[-1])
            # Written out for every pixel, since broadcasting over a few channels is slow.
            return np.tile(contrast / (255 if reach.max() == 255 else 1), (*self.shape[:2], 1))
        reach[(reach == 0) | (reach > 1e6)] = SPREAD
        widest = WIDEST_SPREAD if self.bounds[0].dtype.kind == "f" else SPREAD
        return np.asarray(reach.clip(SPREAD, widest) / reach, np.float32)


@dataclass(frozen=True)
class Architecture:
    """Convolutions, dense layers and the outputs, with a ReLU after each layer but the last. An
    LSTM comes last of the convolutions if there are any, and else last of the dense layers."""

    inputs: Inputs
    outputs: int
    hidden: tuple[int, ...]
    convolutions: tuple[Convolution, ...]
    memory: int
    """The LSTM's units or channels; 0 for none."""

    @cached_property
    def convolved_shape(self) -> tuple[int, ...]:
        shape = self.inputs.shape
        for channels, kernel, stride, padding in self.convolutions:
            sides = [(side + 2 * padding - kernel) // stride + 1 for side in shape[:2]]
            if min(sides) < 1:
                raise InputError(
                    f"agent.kernels: a kernel of {kernel} does not fit an image that is down to "
                    f"{shape[0]}×{shape[1]}. Use smaller kernels or strides, or agent.padding=true."
                )
            shape = (*sides, channels)
        return shape

    @property
    def state_size(self) -> int:
        """The LSTM's output and cell."""
        return 2 * self.memory * (math.prod(self.convolved_shape[:2]) if self.convolutions else 1)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """A dense layer's weights are [inputs, outputs], and a convolution's are as PyTorch's."""
        shapes: dict[str, tuple[int, ...]] = {}
        depth, gates = self.inputs.shape[-1], GATES * self.memory
        for layer, (channels, kernel, *_) in enumerate(self.convolutions):
            shapes[f"conv{layer}.weight"] = (channels, depth, kernel, kernel)
            shapes[f"conv{layer}.bias"], depth = (channels,), channels
        size = math.prod(self.convolved_shape)
        if self.memory and self.convolutions:
            shapes["gates.weight"] = (gates, depth, MEMORY_KERNEL, MEMORY_KERNEL)
            shapes["gates.bias"] = (gates,)
            shapes["recurrent.weight"] = (gates, self.memory, MEMORY_KERNEL, MEMORY_KERNEL)
            size = self.state_size // 2
        for layer, name in enumerate(self.dense_layers):
            is_last = layer == len(self.dense_layers) - 1
            width = self.outputs if is_last else gates if name == "gates" else self.hidden[layer]
            shapes[f"{name}.weight"], shapes[f"{name}.bias"], size = (size, width), (width,), width
            if name == "gates":
                shapes["recurrent.weight"], size = (self.memory, gates), self.memory
        return shapes

    @cached_property
    def dense_layers(self) -> list[str]:
        names = [f"dense{layer}" for layer in range(len(self.hidden) + 1)]
        if self.memory and not self.convolutions:
            names.insert(-1, "gates")
        return names

    def first_weights(self, key: int) -> Weights:
        """Uniform within ±1 / √inputs."""
        generator, weights, inputs = np.random.default_rng(key), {}, 1
        for name, shape in self.shapes.items():
            if name.endswith("weight"):
                inputs = shape[0] if len(shape) == 2 else math.prod(shape[1:])
            weights[name] = (generator.uniform(-1, 1, shape) / math.sqrt(inputs)).astype(np.float32)
        if self.memory:  # start by remembering (Gers, Schmidhuber and Cummins 2000)
            weights["gates.bias"][: self.memory] += 1
        return weights
