"""A Q-network's layers and first weights, which every backend shares."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.backends.q_network import Weights
from rlcli.errors import InputError
from rlcli.kernels import Array

GATES = 4
"""An LSTM's, in this order: forget, input, output, and the candidate value."""
MEMORY_KERNEL = 3
NORM_EPSILON, ADAM_BETAS, ADAM_EPSILON = 1e-5, (0.9, 0.999), 1e-8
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
    keeps_place: bool
    """Whether that channel itself stays where it was, in every frame, so that nothing is lost."""
    one_hot: bool
    contrast: tuple[float, ...]
    """A factor on each channel of an image, or one on all."""
    follows_data: bool
    """Whether numbers are scaled by what has been seen, rather than by the space's bounds."""
    subtracts_mean: bool
    """Whether an image that follows the data loses each pixel's mean, and with it whatever stands
    still. Dense layers keep the zeros instead, which they skip."""

    @property
    def is_normalised(self) -> bool:
        return self.follows_data and not self.is_one_hot

    @property
    def frame_size(self) -> int:
        return math.prod(self.space.shape or ())

    def fixed_scaling(self) -> tuple[Array, Array]:
        """An offset and a factor for each part of one observation, from the bounds."""
        depth = (self.space.shape or (1,))[-1]
        factors = [self.one_hot_scale] if self.is_one_hot else self.scale[:depth]
        return np.zeros(self.frame_size), np.resize(np.array(factors, float), self.frame_size)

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

    @property
    def description(self) -> str:
        stacked = f", from the latest {self.frames} observations" if self.frames > 1 else ""
        if self.is_one_hot:
            return f"{self.shape[0]:,} one-hot inputs{stacked}"
        is_image = len(self.shape) == 3
        kind = (
            f"an image of {'×'.join(map(str, self.shape))}"
            if is_image
            else f"{self.shape[0]:,} numbers"
        )
        if self.centre_on is not None:
            kind += f" around channel {self.centre_on % (self.shape[2] // self.frames)}"
        if self.is_normalised:
            how = "each channel scaled by its range" if is_image else "standardised"
            how = f"less its mean, and {how}" if is_image and self.subtracts_mean else how
            return f"{kind}{stacked}, {how} in the data so far"
        factors = ", ".join(f"{factor:.3g}" for factor in self.scale[:8])
        return f"{kind}{stacked}, multiplied by {factors}{' …' * (len(self.scale) > 8)}"

    @cached_property
    def first_inputs(self) -> Array:
        """Added to each part of an observation, it gives the number of the input that is on."""
        low, high = (end.astype(np.int64) for end in self.bounds)
        return np.asarray((high - low + 1).cumsum() - high - 1)

    @property
    def one_hot_scale(self) -> float:
        """With a mean square of 1, as inputs should have, an input's weights learn as fast as the
        layers that all share. At 1, their jitter drowns the gaps between actions."""
        return math.sqrt(self.shape[0] / self.bounds[0].size)

    @cached_property
    def scale(self) -> Array:
        """The factor on each part of a vector, or on each channel of an image."""
        reach = np.abs(np.array(self.bounds, float)).max(0)
        if reach.ndim == 3:
            contrast = np.resize(np.array(self.contrast, np.float32), reach.shape[-1])
            return contrast / (255 if reach.max() == 255 else 1)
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
    dueling: bool
    """Whether the last of the outputs is the state's value."""
    layer_norm: bool
    """Whether each hidden dense layer is normalised before its ReLU."""
    atoms: int
    """Outputs for each action, side by side. Their mean is its Q-value."""
    scales_values: bool
    """Whether the outputs are in units of the returns' size."""

    def statistics(self, offsets: Array, scales: Array, value_unit: float) -> Weights:
        """The part of a saved policy that was measured, not learned."""
        found = {"input.offset": offsets.copy(), "input.scale": scales.copy()}
        found = found if self.inputs.is_normalised else {}
        return found | ({"output.scale": np.array([value_unit])} if self.scales_values else {})

    def scaling_of(self, weights: Weights) -> tuple[Array, Array, float]:
        """The reverse of `statistics`."""
        unit = float(weights["output.scale"][0]) if self.scales_values else 1.0
        if self.inputs.is_normalised:
            return weights["input.offset"].astype(float), weights["input.scale"].astype(float), unit
        return *self.inputs.fixed_scaling(), unit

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
            elif self.layer_norm and not is_last:
                shapes[f"norm{layer}.weight"] = shapes[f"norm{layer}.bias"] = (width,)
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
            if name.startswith("norm"):
                weights[name] = np.full(shape, name.endswith("weight"), np.float32)
                continue
            if name.endswith("weight"):
                inputs = shape[0] if len(shape) == 2 else math.prod(shape[1:])
            weights[name] = (generator.uniform(-1, 1, shape) / math.sqrt(inputs)).astype(np.float32)
        if self.memory:  # start by remembering (Gers, Schmidhuber and Cummins 2000)
            weights["gates.bias"][: self.memory] += 1
        return weights
