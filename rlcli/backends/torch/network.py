"""A PyTorch module between stored observations and Q-values."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from rlcli.backends.architecture import Architecture, Inputs
from rlcli.backends.q_network import Predict, Weights
from rlcli.backends.torch.arithmetic import LARGE_PRODUCT, repeatable
from rlcli.backends.torch.layers import Layers, from_saved, one_hot, saved_name, to_saved
from rlcli.errors import InputError, describe
from rlcli.kernels import Array

Build = Callable[[tuple[int, ...], int], nn.Module]
"""A user's module for inputs of a shape, with so many outputs."""

SAMPLES_AT_ONCE = 1024


class Network(nn.Module):
    """The built-in layers, or with `build` someone's own. `key` seeds the first weights."""

    offset: Tensor
    scale: Tensor
    first_inputs: Tensor

    def __init__(self, architecture: Architecture, build: Build | None, key: int = 0) -> None:
        super().__init__()
        self.architecture, self.is_built_in, inputs = (
            architecture,
            build is None,
            architecture.inputs,
        )
        if inputs.is_one_hot:
            self.register_buffer("first_inputs", torch.tensor(inputs.first_inputs))
        else:  # written out for every pixel, since broadcasting over a few channels is slow
            kind = torch.float64 if inputs.space.dtype.itemsize > 4 else torch.float32
            for name in ("offset", "scale"):
                self.register_buffer(name, torch.zeros(inputs.bounds[0].shape, dtype=kind))
            self.set_scaling(*map(torch.tensor, inputs.fixed_scaling()))
        with seeded(key, "cpu"):
            self.layers = _checked(build, architecture) if build else Layers(architecture)
        self.trained = {n: part for n, part in self.layers.named_parameters() if part.requires_grad}
        if self.is_built_in:
            self.load(self.trained, architecture.first_weights(key))
        self.eval()

    def forward(
        self, stack: Tensor, steps: int = 1, state: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Q-values and the next recurrent state, for observations [step × batch, frame, ...]."""
        outputs, state = self.outputs(stack, steps, state)
        return self.means(outputs), state

    def means(self, outputs: Tensor) -> Tensor:
        atoms = self.architecture.atoms
        return outputs if atoms == 1 else torch.unflatten(outputs, 1, (-1, atoms)).mean(2)

    def outputs(
        self, stack: Tensor, steps: int = 1, state: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        inputs = self.architecture.inputs
        x = stack[:, 0] if inputs.frames == 1 else torch.cat(stack.unbind(1), -1)
        if inputs.is_one_hot:
            x = x + self.first_inputs
        else:
            raw, x = x, x.to(self.scale.dtype, copy=True)
            x = (x.sub_(self.offset) if inputs.is_normalised else x).mul_(self.scale).float()
            if inputs.centre_on is not None:
                x = _egocentric(x, raw[..., inputs.centre_on], inputs)
        if self.is_built_in:
            outputs, state = self.layers(x, steps, state)
        else:
            outputs = self.layers(
                one_hot(x, *inputs.shape) if inputs.is_one_hot else x.movedim(-1, 1)
            )
        if self.architecture.dueling:  # the last output is the state's value (Wang et al. 2016)
            advantages = outputs[:, :-1]
            outputs = advantages + (outputs[:, -1:] - advantages.mean(1, keepdim=True))
        return outputs, state

    def set_scaling(self, offsets: Tensor, scales: Tensor) -> None:
        """From those for one observation."""
        inputs = self.architecture.inputs
        for own, given in (
            () if inputs.is_one_hot else ((self.offset, offsets), (self.scale, scales))
        ):
            own.copy_(given.reshape(inputs.space.shape or (1,)).tile(inputs.frames))

    @torch.no_grad()
    def scale_outputs(self, factor: float) -> None:
        """Someone's own module has no known last layer, and learns its way to a new scale."""
        if isinstance(self.layers, Layers):
            for part in list(self.layers.dense.values())[-1].parameters():
                part.mul_(factor)

    def saved(self, parts: Mapping[str, Tensor]) -> Weights:
        """Copies of tensors that are named and shaped as `trained`, as a checkpoint holds them."""
        if self.is_built_in:
            by_name = {saved_name(name): to_saved(name, part) for name, part in parts.items()}
            parts = {name: by_name[name] for name in self.architecture.shapes}
        return {name: part.numpy(force=True).copy() for name, part in parts.items()}

    @torch.no_grad()
    def load(self, parts: Mapping[str, Tensor], saved: Weights) -> None:
        for name, part in parts.items():
            if self.is_built_in:
                part.copy_(from_saved(name, torch.tensor(saved[saved_name(name)])))
            else:
                part.copy_(torch.tensor(saved[name]))

    def load_policy(self, weights: Weights) -> float:
        """Take up saved weights and their scaling. Gives the unit that its values are in."""
        self.load(self.trained, weights)
        offsets, scales, unit = self.architecture.scaling_of(weights)
        self.set_scaling(torch.tensor(offsets), torch.tensor(scales))
        return unit

    def is_large(self, samples: int) -> bool:
        """Whether a pass over so many has products that repay oneDNN."""
        return samples * max(map(Tensor.numel, self.trained.values())) >= LARGE_PRODUCT


@contextmanager
def seeded(key: int, device: str) -> Iterator[None]:
    """Around layers that draw random numbers. The caller's generators are left as they were."""
    with torch.random.fork_rng([0] if device == "cuda" else []):
        torch.default_generator.manual_seed(key)
        if device == "cuda":
            torch.cuda.manual_seed(key)
        yield


def _checked(build: Build, architecture: Architecture) -> nn.Module:
    *sides, depth = architecture.inputs.shape
    shape, outputs = (depth, *sides), architecture.outputs
    try:
        module = build(shape, outputs).eval()
        given = tuple(module(torch.zeros(2, *shape)).shape)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"The network cannot read {shape}: {describe(error)}") from error
    if given != (2, outputs):
        raise InputError(f"The network must give {outputs} values, and gives {given[1:]}.")
    if any(True for _ in module.buffers()):
        raise InputError(
            "The network has buffers, as batch normalisation does, and only parameters can be "
            "learned and saved. Use nn.LayerNorm or nn.GroupNorm."
        )
    return module.requires_grad_()


def _egocentric(images: Tensor, channel: Tensor, inputs: Inputs) -> Tensor:
    if not inputs.keeps_place:
        return _centred(images, channel)
    _, height, width, depth = images.shape
    each = depth // inputs.frames
    stays = torch.arange(depth, device=images.device) % each == (inputs.centre_on or 0) % each
    in_corner = nn.functional.pad(images, (0, 0, 0, width - 1, 0, height - 1))
    return torch.where(stays, in_corner, _centred(images, channel))


def _centred(images: Tensor, channel: Tensor) -> Tensor:
    """Each image on a black field of twice its size, centred on a channel's brightest pixel."""
    count, height, width, depth = images.shape
    player, wide = channel.flatten(1).argmax(1), 2 * width - 1
    corner = (height - 1 - player // width) * wide + width - 1 - player % width
    rows, columns = (torch.arange(side, device=images.device) for side in (height, width))
    pixels = corner[:, None] + (rows[:, None] * wide + columns).flatten()
    field = images.new_zeros((count, (2 * height - 1) * wide, depth))
    field.scatter_(1, pixels[..., None].expand(-1, -1, depth), images.flatten(1, 2))
    return torch.unflatten(field, 1, (-1, wide))


def torch_predictor(network: Network, weights: Weights, device: str) -> Predict:
    unit = network.load_policy(weights)
    network.to(device)

    def values(stack: Array, state: Array) -> tuple[Array, Array]:
        found, states = [], []
        with repeatable(network.is_large(len(stack))), torch.inference_mode():
            for first in range(0, len(stack), SAMPLES_AT_ONCE):
                seen, memory = (
                    torch.tensor(part[first : first + SAMPLES_AT_ONCE], device=device)
                    for part in (stack, state)
                )
                q, memory = network(seen, 1, memory)
                found.append(q.numpy(force=True))
                states.append(memory.numpy(force=True))
        return np.concatenate(found, dtype=float) * unit, np.concatenate(states)

    return values
