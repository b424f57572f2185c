"""A saved policy as one PyTorch module, from raw observations to Q-values and an action."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlcli.agents.network import NetworkAgent
from rlcli.backends.q_network import Weights
from rlcli.core.tiles import tiling_of
from rlcli.envs.game import Game
from rlcli.envs.outside.actions import MASK, Actions
from rlcli.envs.outside.encoding import Encoder, Leaf, as_box, is_image
from rlcli.envs.outside.outside import Outside
from rlcli.errors import InputError
from rlcli.jobs.load import SavedPolicy
from rlcli.kernels import Array

OBSERVATION, MEMORY = "observation", "memory"
BATCH = 2
"""Of the inputs that are traced. An axis of 1 could be taken for a constant."""


class Exported(nn.Module):
    def __init__(self, saved: SavedPolicy) -> None:
        super().__init__()
        game, agent, player = saved.experiment.game, saved.experiment.agent, saved.player
        self._game, self._outside = game, game if isinstance(game, Outside) else None
        self._encoder = self._outside.encoders[player] if self._outside else None
        source = self._encoder.source if self._encoder else game.observation_space
        self._places = _places(
            source, self._encoder.every_leaf if self._encoder else [((), source)]
        )
        self.examples = _examples(self._places)
        self._actions = (
            self._outside.survey.actions[player]
            if self._outside
            else Actions(spaces.Discrete(game.actions))
        )
        self._is_masked = bool(self._outside and self._outside.is_masked)
        self._state_masks = self._outside and self._outside.survey.state_masks
        self.mask_input = None
        if self._is_masked and self._state_masks is None and not self._mask_places():
            self.mask_input = MASK
            self.examples[MASK] = torch.ones(BATCH, len(self._actions), dtype=torch.int8)
        self.output_names, self._values = ["q_values", "action"], self._network_values
        if isinstance(agent, NetworkAgent):
            self._load(agent, saved.weights)
        else:
            self._values = _table_values(game, saved.weights, agent.tilings)  # type: ignore[attr-defined]

    def _load(self, agent: NetworkAgent, weights: Weights) -> None:
        self.network = network = agent.torch_network(self._game)
        self._unit = network.load_policy(weights)
        inputs = network.architecture.inputs
        self._kind = torch.int64 if inputs.is_one_hot else network.offset.dtype
        if inputs.frames > 1:
            size, kind = 1 + inputs.frame_size * (inputs.frames - 1), self._kind
        else:
            size, kind = network.architecture.state_size, torch.float32
        if size:
            self.examples[MEMORY] = torch.zeros(BATCH, size, dtype=kind)
            self.output_names.append("next_memory")

    def forward(self, *given: Tensor) -> tuple[Tensor, ...]:
        named = dict(zip(self.examples, given, strict=True))
        parts = {
            at: named[name] if column is None else named[name][:, column]
            for at, (name, column, _) in self._places.items()
        }
        seen = _encoded(self._encoder, parts) if self._encoder else parts[()]
        seen, shape = _flat(seen), self._game.observation_space.shape or (1,)
        if self._encoder and self._encoder.size < math.prod(shape):
            seen = nn.functional.pad(seen, (0, math.prod(shape) - self._encoder.size))
        q, *memory = self._values(seen.reshape(-1, *shape), named.get(MEMORY))
        values, count = q, len(self._actions)
        if self._is_masked:
            values = torch.where(self._legal(named, parts), q[:, :count], -math.inf)
        numbers = torch.tensor(self._actions.numbers)[values.argmax(1) % count]
        return q, numbers[:, 0] if self._actions.are_numbers else numbers, *memory

    def _mask_places(self) -> list[tuple[Any, ...]]:
        return [at for at in self._places if at[:1] == (MASK,)]

    def _legal(self, named: dict[str, Tensor], parts: dict[Any, Tensor]) -> Tensor:
        if self._state_masks is not None:
            return torch.tensor(self._state_masks)[parts[()]]
        if self.mask_input:
            return named[MASK].float() > 0
        places, counts = self._mask_places(), self._actions.counts
        flags = torch.cat([_flat(parts[at]).float() for at in places], 1)
        shapes = [self._places[at][2].shape for at in places]
        by_part = sum(map(math.prod, shapes)) == sum(counts) and shapes != [tuple(counts)]
        if by_part:
            columns = np.indices(counts).reshape(len(counts), -1).T + np.cumsum(counts) - counts
            flags = flags[:, torch.tensor(columns)].amin(2)
        return flags > 0

    def _network_values(self, seen: Tensor, memory: Tensor | None) -> tuple[Tensor, ...]:
        inputs, seen = self.network.architecture.inputs, seen.to(self._kind)
        if inputs.frames == 1 or memory is None:
            q, memory = self.network(seen[:, None], 1, memory)
            return (q * self._unit,) if memory is None else (q * self._unit, memory)
        # At an episode's start, its first frame stands for those before it.
        latest, flag = _flat(seen), memory[:, :1]
        earlier = torch.where(flag > 0, memory[:, 1:], latest.repeat(1, inputs.frames - 1))
        stack = torch.cat([earlier, latest], 1)
        q, _ = self.network(stack.reshape(-1, inputs.frames, *seen.shape[1:]))
        return q * self._unit, torch.cat([torch.ones_like(flag), stack[:, inputs.frame_size :]], 1)


Places = dict[tuple[Any, ...], tuple[str, int | None, Any]]
"""For each leaf of an observation: its input, its column there if it shares one, and its space."""


def _places(source: Any, leaves: list[Leaf]) -> Places:
    is_row = isinstance(source, spaces.Tuple) and len(source) == len(leaves)
    if is_row and len({(len(at), leaf.shape, leaf.dtype) for at, leaf in leaves}) == 1:
        return {at: (OBSERVATION, at[0], leaf) for at, leaf in leaves if len(at) == 1}
    prefix = () if isinstance(source, spaces.Dict) else (OBSERVATION,)
    return {at: (".".join(map(str, (*prefix, *at))), None, leaf) for at, leaf in leaves}


def _examples(places: Places) -> dict[str, Tensor]:
    found = {}
    for name, column, leaf in places.values():
        box = as_box(leaf)
        value = np.clip(0, box.low, box.high).astype(leaf.dtype).reshape(leaf.shape)
        shape = (BATCH, *(() if column is None else (len(places),)), *leaf.shape)
        found[name] = torch.tensor(np.broadcast_to(value, shape))
    return found


def _flat(part: Tensor) -> Tensor:
    return part[:, None] if part.dim() == 1 else part.flatten(1)


def _encoded(encoder: Encoder, parts: dict[Any, Tensor]) -> Tensor:
    """What `Encoder.encode` gives, for a batch."""
    if len(encoder.scales):
        low, high, count, is_binned = (
            torch.tensor(encoder.scales[name].copy()) for name in encoder.scales.dtype.names or ()
        )
        digits = torch.cat([_flat(parts[at].double()) for at, _ in encoder.leaves], 1) - low
        width, bins = (torch.where(is_binned > 0, each, 1.0) for each in (high - low, count))
        digits = digits / width * bins
        return torch.minimum(torch.maximum(digits, torch.zeros_like(low)), count - 1).long()
    kind = torch.float64 if encoder.kind == np.float64 else torch.float32
    has_planes, pieces = len(encoder.space.shape or ()) == 3, []
    for at, leaf in encoder.leaves:
        piece = _spelled_out(parts[at], leaf).to(kind)
        if not has_planes:
            piece = _flat(piece)
        elif not is_image(leaf):
            piece = _flat(piece)[:, None, None] + torch.zeros(*encoder.sides, 1, dtype=kind)
        elif encoder.is_first(leaf.shape):
            piece = piece.permute(0, 2, 3, 1)
        pieces.append(piece[..., None] if piece.dim() == 3 else piece)
    return torch.cat(pieces, -1)


def _spelled_out(part: Tensor, leaf: Any) -> Tensor:
    """As `gymnasium.spaces.flatten`, but a Box keeps its shape."""
    if not isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
        return part
    box = as_box(leaf)
    ranges = list(map(np.arange, box.low.ravel(), box.high.ravel() + 1))
    columns = np.repeat(np.arange(len(ranges)), list(map(len, ranges)))
    return _flat(part.long())[:, torch.tensor(columns)] == torch.tensor(np.concatenate(ranges))


def _table_values(game: Game, weights: Weights, tilings: int) -> Callable[..., tuple[Tensor, ...]]:
    if "states" in weights:
        return _listed_values(weights["states"], weights["q"])
    if not (digits := game.digits):
        raise InputError(f"A table over {game.observation_shape} cannot be exported.")
    q, least = torch.tensor(weights["q"]), getattr(game.observation_space, "low", 0)
    strides = torch.tensor([[math.prod(digits[at + 1 :])] for at in range(len(digits))])
    tiles = tiling_of(game, tilings).parts.astype(np.int64)

    def values(seen: Tensor, memory: None) -> tuple[Tensor, ...]:
        own = _flat(seen).long() - torch.tensor(np.ravel(least), dtype=torch.int64)
        if tilings == 1:
            return (q[(own @ strides)[:, 0]],)
        places: Any = sum(torch.tensor(each)[own[:, digit]] for digit, each in enumerate(tiles))
        return (q[places].sum(1),)

    return values


def _listed_values(states: Array, q: Array) -> Callable[..., tuple[Tensor, ...]]:
    """Finds an observation's row by a binary search on its hash, and then compares the two."""
    states, generator = states.astype(np.int64), np.random.default_rng(0)
    most = 2**62 // (states.shape[1] * (int(np.abs(states).max()) + 1))
    factors = generator.integers(most, size=states.shape[1])
    while len(np.unique(hashes := states @ factors)) < len(np.unique(states, axis=0)):
        factors = generator.integers(most, size=states.shape[1])
    order, steps = np.argsort(hashes), len(states).bit_length()
    keys = torch.tensor(np.pad(hashes[order], (0, 2**steps - len(order)), constant_values=2**62))
    kind = np.int8 if np.abs(states).max() < 128 else np.int64
    known, table = torch.tensor(states[order].astype(kind)), torch.tensor(q[order])

    def values(seen: Tensor, memory: None) -> tuple[Tensor, ...]:
        own = _flat(seen).long()
        key = (own @ torch.tensor(factors)[:, None])[:, 0]
        row = torch.zeros_like(key)
        for bit in reversed(range(steps)):
            row = torch.where(keys[row + 2**bit] <= key, row + 2**bit, row)
        differences = (known[row].long() != own).float().sum(1, keepdim=True)
        return (table[row] * (differences == 0).double(),)

    return values
