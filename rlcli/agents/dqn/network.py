"""A population of Q-networks as one batched function. The first axis is always the member."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from rlcli.agents.dqn.architecture import Inputs
from rlcli.agents.dqn.arithmetic import LARGE_PRODUCT
from rlcli.agents.lineup import Weights

Layers = dict[str, Tensor]


class Network(ABC):
    """What all kinds of layers share: their inputs, dueling heads, and memory between steps."""

    shapes: dict[str, tuple[int, ...]]
    state_size = 0
    """The numbers that its layers carry from one step to the next."""
    is_fixed = True
    """Whether every call makes the same operations, whatever the values."""

    def __init__(self, inputs: Inputs, dueling: bool, device: str) -> None:
        self.inputs, self._dueling = inputs, dueling
        self._scale = torch.tensor(inputs.scale, device=device)
        low, high = inputs.bounds
        if inputs.is_one_hot:
            counts = high - low + 1
            self._first_inputs = torch.tensor(counts.cumsum() - counts - low, device=device)
            """Added to each part of an observation, it gives the number of the input that is on."""

    @abstractmethod
    def first_weights(self, key: int) -> Weights:
        """One member's."""

    def first_layers(self, keys: Iterable[int]) -> Layers:
        """For a member with each of these keys."""
        members, device = [self.first_weights(key) for key in keys], self._scale.device
        return {
            name: torch.tensor(np.stack([each[name] for each in members]), device=device)
            for name in self.shapes
        }

    @abstractmethod
    def forward(
        self, layers: Layers, observations: Tensor, steps: int, state: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """Outputs and the next state, for observations [member, step × batch, ...]."""

    def is_large(self, samples: int) -> bool:
        """Whether a pass over so many has products that repay oneDNN."""
        return self._scale.is_cpu and samples * self._weights >= LARGE_PRODUCT

    @cached_property
    def _weights(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def seeded(self, key: int) -> AbstractContextManager[None]:
        """Around an update, for layers that draw random numbers."""
        return nullcontext()

    def __call__(self, layers: Layers, observations: Tensor, steps: int = 1) -> Tensor:
        """Q-values [member, step × batch, action], from no memory at the first step."""
        return self._values(self.forward(layers, observations, steps, None)[0])

    @property
    def memory_size(self) -> int:
        """The layers' state or else, for joined frames, a flag and the earlier ones."""
        frames = self.inputs.frames
        if self.state_size or frames == 1:
            return self.state_size
        frame_size: int = self.inputs.bounds[0].size // frames
        return 1 + frame_size * (frames - 1)

    def act(self, layers: Layers, observations: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """One step's Q-values and the next memory, for a memory [member, batch, number]."""
        if self.state_size:
            outputs, state = self.forward(layers, observations, 1, memory)
            return self._values(outputs), memory if state is None else state
        if self.inputs.frames > 1:
            # At an episode's start, its first frame stands for those before it.
            started, latest = memory[..., :1, None] > 0, observations.flatten(2).unsqueeze(2)
            earlier = memory[..., 1:].unflatten(2, (self.inputs.frames - 1, -1))
            frames = torch.cat([torch.where(started, earlier, latest).to(latest.dtype), latest], 2)
            memory = torch.cat([torch.ones_like(memory[..., :1]), frames[:, :, 1:].flatten(2)], 2)
            observations = joined(frames.unflatten(3, observations.shape[2:]))
        return self(layers, observations), memory

    def scaled(self, observations: Tensor) -> Tensor:
        channel = self.inputs.centre_on
        return (observations if channel is None else _centred(observations, channel)) * self._scale

    def _values(self, outputs: Tensor) -> Tensor:
        """Dueling heads: the last output is the state's value (Wang et al. 2016)."""
        if not self._dueling:
            return outputs
        advantages = outputs[..., :-1]
        return advantages + (outputs[..., -1:] - advantages.mean(2, keepdim=True))


def joined(frames: Tensor) -> Tensor:
    """[member, batch, frame, ...] with the frames along the last axis."""
    return frames.squeeze(2) if frames.shape[2] == 1 else frames.movedim(2, -2).flatten(-2)


def _centred(images: Tensor, channel: int) -> Tensor:
    """Each image on a black field of twice its size, centred on a channel's brightest pixel."""
    members, batch, height, width, depth = images.shape
    flat = images.flatten(0, 1)
    player = flat[..., channel].flatten(1).argmax(1)
    field = flat.new_zeros((len(flat), 2 * height - 1, 2 * width - 1, depth))
    # [image, top, left] is the image-sized window of the field at that corner.
    windows = field.unfold(1, height, 1).unfold(2, width, 1).movedim(3, -1)
    top, left = height - 1 - player // width, width - 1 - player % width
    windows[torch.arange(len(flat), device=flat.device), top, left] = flat
    return torch.unflatten(field, 0, (members, batch))
