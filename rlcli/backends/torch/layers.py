"""The built-in networks as PyTorch modules."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlcli.backends.architecture import GATES, MEMORY_KERNEL, NORM_EPSILON, Architecture


class Layers(nn.Module):
    """Takes [step × batch, ...]: indices of one-hot inputs, a vector, or an image with its channels
    last. Gives the outputs and the next recurrent state."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self._architecture, shapes, memory = architecture, architecture.shapes, architecture.memory
        self.convolutions, self.dense, self.norms = (
            nn.ModuleDict(),
            nn.ModuleDict(),
            nn.ModuleDict(),
        )
        for number, (channels, kernel, stride, padding) in enumerate(architecture.convolutions):
            depth = shapes[f"conv{number}.weight"][1]
            self.convolutions[f"conv{number}"] = nn.Conv2d(depth, channels, kernel, stride, padding)
        for number in range(len(architecture.hidden) + 1):
            inputs, outputs = shapes[f"dense{number}.weight"]
            self.dense[f"dense{number}"] = nn.Linear(inputs, outputs)
            if f"norm{number}.weight" in shapes:
                self.norms[f"norm{number}"] = nn.LayerNorm(outputs, NORM_EPSILON)
        if memory and architecture.convolutions:
            sizes = GATES * memory, MEMORY_KERNEL, 1, MEMORY_KERNEL // 2
            self.gates = nn.Conv2d(shapes["gates.weight"][1], *sizes)
            self.recurrent = nn.Conv2d(memory, *sizes, bias=False)
        elif memory:
            self.lstm = nn.LSTM(shapes["gates.weight"][0], memory)
            self.lstm.get_parameter("bias_hh_l0").requires_grad_(False).zero_()  # one bias will do

    def forward(self, x: Tensor, steps: int, state: Tensor | None) -> tuple[Tensor, Tensor | None]:
        architecture, (*hidden, last) = self._architecture, self.dense.values()
        if architecture.convolutions:
            x = x.permute(0, 3, 1, 2)
            for convolution in self.convolutions.values():
                x = convolution(x).relu_()
            if architecture.memory:
                x, state = self._convolutional_lstm(x, steps, state)
            x = x.permute(0, 2, 3, 1)
        x = x.flatten(1)
        for number, layer in enumerate(hidden):
            x = self._linear(layer, x)
            x = (self.norms[f"norm{number}"](x) if self.norms else x).relu_()
        if architecture.memory and not architecture.convolutions:
            carried = (
                None if state is None else [part.contiguous() for part in state[None].chunk(2, 2)]
            )
            x, carried = self.lstm(self._spelled_out(x).unflatten(0, (steps, -1)), carried)
            x, state = x.flatten(0, 1), torch.cat(carried, 2)[0]
        return self._linear(last, x), state

    def _linear(self, layer: nn.Module, x: Tensor) -> Tensor:
        if x.is_floating_point():
            return torch.as_tensor(layer(x))
        weight, bias = layer.get_parameter("weight"), layer.get_parameter("bias")
        summed = functional.embedding(x, weight.T).sum(1)
        return torch.add(bias, summed, alpha=self._architecture.inputs.one_hot_scale)

    def _spelled_out(self, x: Tensor) -> Tensor:
        inputs = self._architecture.inputs
        return x if x.is_floating_point() else one_hot(x, inputs.shape[0]) * inputs.one_hot_scale

    def _convolutional_lstm(
        self, x: Tensor, steps: int, state: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Shi et al. 2015. The state is the last output and the cell."""
        units, outputs = self._architecture.memory, []
        carried = None if state is None else state.unflatten(1, (-1, *x.shape[2:])).chunk(2, 1)
        for given in self.gates(x).chunk(steps):
            gates = given if carried is None else given + self.recurrent(carried[0])
            valves, candidate = gates.split([(GATES - 1) * units, units], 1)
            forget, admit, emit = valves.sigmoid().chunk(GATES - 1, 1)
            cell = admit * candidate.tanh()
            cell = cell if carried is None else torch.addcmul(cell, forget, carried[1])
            carried = emit * cell.tanh(), cell
            outputs.append(carried[0])
        return torch.cat(outputs), torch.cat(carried or (), 1).flatten(1)


_LSTM_NAMES = {"weight_ih_l0": "gates.weight", "weight_hh_l0": "recurrent.weight"}
_LSTM_NAMES |= {"bias_ih_l0": "gates.bias"}
_GATE_ORDER = [1, 0, 3, 2]
"""PyTorch's gates in a checkpoint's order, and the other way round."""


def saved_name(name: str) -> str:
    """What a checkpoint calls one of the parameters of `Layers`."""
    group, _, rest = name.partition(".")
    return _LSTM_NAMES[rest] if group == "lstm" else rest if "." in rest else name


def to_saved(name: str, part: Tensor) -> Tensor:
    part = _gates_swapped(name, part)
    return part.T if part.dim() == 2 else part


def from_saved(name: str, part: Tensor) -> Tensor:
    return _gates_swapped(name, part.T if part.dim() == 2 else part)


def _gates_swapped(name: str, part: Tensor) -> Tensor:
    is_gated = name.startswith("lstm.")
    return part.unflatten(0, (GATES, -1))[_GATE_ORDER].flatten(0, 1) if is_gated else part


def one_hot(indices: Tensor, inputs: int) -> Tensor:
    return torch.zeros((len(indices), inputs), device=indices.device).scatter_(1, indices, 1.0)


def tutorial_network(shape: tuple[int, ...], outputs: int) -> nn.Module:
    """Two blocks of 256 3×3 filters with ReLU, 2×2 max-pooling and dropout; two linear layers."""
    depth, *sides = shape
    layers: list[nn.Module] = []
    for inputs in (depth, 256):
        layers += [nn.Conv2d(inputs, 256, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.2)]
        sides = [(side - 2) // 2 for side in sides]
    return nn.Sequential(
        *layers, nn.Flatten(), nn.Linear(256 * math.prod(sides), 64), nn.Linear(64, outputs)
    )
