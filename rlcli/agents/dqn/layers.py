"""The built-in networks, written so that one call computes all the members."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from rlcli.agents.dqn.architecture import GATES, MEMORY_KERNEL, Architecture
from rlcli.agents.dqn.network import Layers, Network
from rlcli.agents.lineup import Weights


class Layered(Network):
    def __init__(
        self, architecture: Architecture, dueling: bool, members: int, device: str
    ) -> None:
        super().__init__(architecture.inputs, dueling, device)
        self._architecture = architecture
        self.shapes, self.state_size = architecture.shapes, architecture.state_size
        self._first_scale, parts = 1.0, self.inputs.bounds[0].size
        self._is_index = self.inputs.is_one_hot and parts == 1 and not self.state_size
        if self.inputs.is_one_hot:
            # With a mean square of 1, as inputs should have, an input's weights learn as fast as
            # the layers that all share. At 1, their jitter drowns the gaps between actions.
            (inputs,) = self.inputs.shape
            self._first_scale = math.sqrt(inputs / parts)
            # For lookups, all the members' first layers are one table.
            first_rows = inputs * torch.arange(members, device=device)
            self._rows = self._first_inputs + first_rows.view(-1, 1, 1)

    def first_weights(self, key: int) -> Weights:
        return self._architecture.first_weights(key)

    def forward(
        self, layers: Layers, observations: Tensor, steps: int, state: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        x = observations if self.inputs.is_one_hot else self.scaled(observations)
        if self._architecture.convolutions:
            x, state = self._convolve(layers, x, steps, state)
        names = self._architecture.dense_layers
        # Where an index has fewer values than there are samples, all its values make the batch.
        takes_all = self._is_index and self.inputs.shape[0] < observations.shape[1]
        for name in names:
            weight, bias = layers[f"{name}.weight"], layers[f"{name}.bias"].unsqueeze(1)
            if name == names[0] and self.inputs.is_one_hot:
                x = weight if takes_all else self._looked_up(weight, x)
                x = torch.add(bias, x, alpha=self._first_scale)
            else:
                x = x.flatten(2).bmm(weight).add_(bias)
            if name == "gates":
                x, state = _dense_lstm(layers["recurrent.weight"], x, steps, state)
            elif name != names[-1]:
                x = x.relu_()
        return self._looked_up(x, observations) if takes_all else x, state

    def _looked_up(self, weight: Tensor, observations: Tensor) -> Tensor:
        """The product with one-hot inputs, as the sum of a row for each input that is on."""
        rows = (observations + self._rows[: len(weight)]).flatten(0, 1)
        sums = functional.embedding_bag(rows, weight.flatten(0, 1), mode="sum")
        return torch.unflatten(sums, 0, (len(weight), -1))

    def _convolve(
        self, layers: Layers, images: Tensor, steps: int, state: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """Members are the groups of a grouped convolution, with channels last in memory."""
        members = len(images)

        def convolved(x: Tensor, name: str, stride: int, padding: int) -> Tensor:
            weight, bias = layers[f"{name}.weight"].flatten(0, 1), layers.get(f"{name}.bias")
            bias = None if bias is None else bias.flatten()
            return functional.conv2d(x, weight, bias, stride, padding, groups=members)

        def gates(x: Tensor, name: str) -> Tensor:
            """[batch, member, gate × channel, height, width]"""
            return torch.unflatten(convolved(x, name, 1, MEMORY_KERNEL // 2), 1, (members, -1))

        x = images.movedim(0, 3).flatten(3).permute(0, 3, 1, 2)
        for layer, (_, _, stride, padding) in enumerate(self._architecture.convolutions):
            x = convolved(x, f"conv{layer}", stride, padding).relu_()
        if self.state_size:
            if state is not None:
                state = torch.unflatten(state.transpose(0, 1), 2, (-1, *x.shape[2:]))
            outputs, state = _lstm(
                gates(x, "gates").chunk(steps),
                lambda given, output: given + gates(output.flatten(1, 2), "recurrent"),
                state,
            )
            x, state = torch.cat(outputs).flatten(1, 2), state.flatten(2).transpose(0, 1)
        return torch.unflatten(x.permute(0, 2, 3, 1), 3, (members, -1)).movedim(3, 0), state


def _dense_lstm(
    weight: Tensor, gates: Tensor, steps: int, state: Tensor | None
) -> tuple[Tensor, Tensor]:
    outputs, state = _lstm(
        gates.chunk(steps, 1), lambda given, output: output.bmm(weight).add_(given), state
    )
    return torch.cat(outputs, 1), state


def _lstm(
    inputs: Sequence[Tensor],
    recur: Callable[[Tensor, Tensor], Tensor],
    state: Tensor | None,
) -> tuple[list[Tensor], Tensor]:
    """Each step's output, and the last output and cell joined along axis 2, that of features
    (Hochreiter and Schmidhuber 1997; with convolutions, Shi et al. 2015)."""
    outputs, carried = [], None if state is None else state.chunk(2, 2)
    for given in inputs:
        gates = given if carried is None else recur(given, carried[0])
        units = gates.shape[2] // GATES
        valves, candidate = gates.split([(GATES - 1) * units, units], 2)
        forget, admit, emit = valves.sigmoid().chunk(GATES - 1, 2)
        cell = admit * candidate.tanh()
        cell = cell if carried is None else cell + forget * carried[1]
        carried = emit * cell.tanh(), cell
        outputs.append(carried[0])
    return outputs, torch.cat(carried or (), 2)
