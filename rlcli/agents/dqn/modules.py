"""Any `torch.nn.Module` as the network, such as a user's own. The members take turns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from rlcli.agents.dqn.architecture import Inputs
from rlcli.agents.dqn.network import Layers, Network
from rlcli.agents.lineup import Weights
from rlcli.errors import InputError, describe

Builder = Callable[[tuple[int, ...], int], nn.Module]


class Modular(Network):
    is_fixed = False

    def __init__(
        self, build: Builder, inputs: Inputs, outputs: int, dueling: bool, device: str
    ) -> None:
        super().__init__(inputs, dueling, device)
        *sides, depth = inputs.shape
        shape, self._gpus = (depth, *sides), [0] if device == "cuda" else []
        self._build = partial(build, shape, outputs)
        try:
            with self.seeded(0):
                self._module = self._build().eval()
                given = tuple(self._module(torch.zeros(2, *shape)).shape)
        except (RuntimeError, ValueError) as error:
            raise InputError(f"The network cannot read {shape}: {describe(error)}") from error
        if given != (2, outputs):
            raise InputError(f"The network must give {outputs} values, and gives {given[1:]}.")
        if any(True for _ in self._module.buffers()):
            raise InputError(
                "The network has buffers, as batch normalisation does, and only parameters can be "
                "learned and saved. Use nn.LayerNorm or nn.GroupNorm."
            )
        self.shapes = {name: tuple(part.shape) for name, part in self._module.named_parameters()}

    def first_weights(self, key: int) -> Weights:
        with self.seeded(key):
            return {name: part.detach().numpy() for name, part in self._build().named_parameters()}

    @contextmanager
    def seeded(self, key: int) -> Iterator[None]:
        with torch.random.fork_rng(self._gpus):
            torch.default_generator.manual_seed(key)
            if self._gpus:
                torch.cuda.manual_seed(key)
            yield

    def forward(
        self, layers: Layers, observations: Tensor, steps: int, state: Tensor | None
    ) -> tuple[Tensor, None]:
        if self.inputs.is_one_hot:
            x = self._scale.new_zeros((*observations.shape[:2], *self.inputs.shape))
            x.scatter_(2, observations + self._first_inputs, 1.0)
        else:
            x = self.scaled(observations).movedim(-1, 2)
        # Dropout belongs to the pass that is learned from, not to acting or to the target.
        self._module.train(any(part.requires_grad for part in layers.values()))
        outputs = [
            torch.func.functional_call(self._module, {n: p[m] for n, p in layers.items()}, x[m])
            for m in range(len(x))
        ]
        return torch.stack(outputs), None


def tutorial_network(shape: tuple[int, ...], outputs: int) -> nn.Module:
    """Two blocks of 256 3×3 filters with ReLU, 2×2 max-pooling and dropout; two linear layers."""
    depth, *sides = shape
    layers: list[nn.Module] = []
    for inputs in (depth, 256):
        layers += [nn.Conv2d(inputs, 256, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.2)]
        sides = [(side - 2) // 2 for side in sides]
    height, width = sides
    return nn.Sequential(
        *layers, nn.Flatten(), nn.Linear(256 * height * width, 64), nn.Linear(64, outputs)
    )
