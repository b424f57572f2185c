"""One brain of every member of a block: its networks, their memories, and its minibatches."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from rlcli.agents.agent import Member
from rlcli.agents.dqn import priorities
from rlcli.agents.dqn.arena import NEXT, Arena
from rlcli.agents.dqn.capture import Captured
from rlcli.agents.dqn.compiling import compiled
from rlcli.agents.dqn.recording import Recorded
from rlcli.agents.dqn.replay import draw_plan, gather, new_plan
from rlcli.agents.dqn.settings import DQN
from rlcli.agents.dqn.update import Population, first_state
from rlcli.agents.lineup import Brain, Weights
from rlcli.envs.game import Game
from rlcli.kernels import Array, Stream, stream_key


class Trainee:
    def __init__(
        self,
        settings: DQN,
        game: Game,
        members: Sequence[Member],
        brain: Brain,
        arena: Arena,
        frames: Tensor,
    ) -> None:
        self._settings, self._brain, self._arena, self._frames = settings, brain, arena, frames
        self._device, first = frames.device.type, brain.players[0]
        network = settings.build_network(game, len(members), self._device)
        starts = [int(stream_key(member.seed, Stream.WEIGHTS, first)) for member in members]
        self._state = first_state(network.first_layers(starts))
        self.population = Population(network, self._state, settings)

        self._players = np.array(brain.players)
        self._views = arena.lineup.parts["sight"][self._players]
        lanes = len(members), len(set(self._views)), settings.num_envs
        self._memory = torch.zeros((*lanes, network.memory_size), device=self._device)
        self.by_seat = (*tree_leaves(self._state), self._memory)

        self._window = settings.window(game)
        self._keys = np.array([stream_key(member.seed, Stream.REPLAY, first) for member in members])
        self.trees = np.zeros((len(members), 0))
        if settings.priority:
            leaves = arena.ledger.ages.shape[1] * len(brain.players)
            self.trees = priorities.new_trees(len(members), leaves)
        self._errors: list[tuple[Array, Tensor]] = []

    def narrow(self, rates: Array) -> None:
        """Set up the work for the first `len(rates)` seats."""
        seats, arena = len(rates), self._arena
        self.population = self.population.on(tree_map(lambda part: part[:seats], self._state))
        self._seated, memory = arena.seated[:seats], self._memory[:seats]
        self.plan = new_plan(seats, self._settings.batch_size, self._window)
        self._values = [
            (arena.lineup.values[player].reshape(*arena.kept.shape, -1)[:seats], int(view))
            for player, view in zip(self._players, self._views - self._views[0], strict=True)
        ]

        seen = arena.sights.seen[NEXT, :seats, self._views[0] : self._views[-1] + 1]
        self._act = self._prepared(_act, memory, seen, arena.kept[:seats])
        arrays = *self.plan[:3], rates
        self._update = self._compiled(arrays) or self._prepared(_update, self._frames, *arrays)
        self.draw()  # so that these kernels are ready before a clock starts
        self.admit_round()

    def _prepared(
        self, work: Callable[..., Any], fixed: Tensor, *arrays: Array
    ) -> Callable[[], Any]:
        """`work(population, fixed, *tensors)`, on whatever the arrays hold at the time."""
        call, hosted = partial(work, self.population, fixed), [*map(torch.from_numpy, arrays)]
        if self._device != "cpu":
            return Captured(call, hosted)
        call = partial(call, *hosted)
        return Recorded(call) if self.population.network.is_fixed else call

    def _compiled(self, arrays: Sequence[Array]) -> Callable[[], Any] | None:
        # A compiled graph has fixed shapes, and compiling for each later width would not repay.
        if (
            not self._settings.compile
            or self._device != "cpu"
            or len(self._seated) < len(self._keys)
        ):
            return None
        return compiled(_update, self.population, self._frames, *map(torch.from_numpy, arrays))

    def act(self) -> None:
        """Put its players' values for the next round in the lineup."""
        q, copies = self._act().numpy(force=True), self._settings.num_envs
        for values, view in self._values:
            values[:] = q[:, view * copies : (view + 1) * copies]

    def admit_round(self) -> None:
        if self._settings.priority:
            priorities.admit_round(self.trees, self._arena.ledger, self._seated, self._players)

    def update(self, number: int) -> None:
        self.draw()
        with self.population.network.seeded(int(self._keys[0]) ^ number):
            errors = self._update()
        if errors is not None:
            self._errors.append((self.plan.picks.copy(), errors.clone()))

    def settle_priorities(self) -> None:
        """After a round's updates, so that none of them has to wait for a GPU."""
        for picks, errors in self._errors:
            found = errors.cpu().numpy()
            priorities.learn_errors(self.trees, self._seated, picks, found, self._settings.priority)
        self._errors.clear()

    def weights(self, seat: int) -> Weights:
        prefix, layers = self._brain.prefix, self._state.weights.items()
        return {prefix + name: layer[seat].cpu().numpy().copy() for name, layer in layers}

    def tensors(self) -> dict[str, Tensor]:
        """All its state."""
        named = {"memory": self._memory, "priorities": torch.from_numpy(self.trees)}
        for field, part in self._state._asdict().items():
            layers = part.items() if isinstance(part, dict) else [("", part)]
            named |= {f"{field}/{name}": layer for name, layer in layers}
        return {f"{self._brain.name}/{name}": part for name, part in named.items()}

    def draw(self) -> None:
        """Fill in the plan of the next minibatch."""
        who = self._arena.members, self._seated, self._keys, self._players, self._views
        draw_plan(self._arena.ledger, *who, self.trees, self._window, self.plan)


def _act(population: Population, memory: Tensor, observations: Tensor, kept: Tensor) -> Tensor:
    network, observations = population.network, observations.flatten(1, 2)
    if not memory.numel():
        return network(population.state.weights, observations)
    before = torch.where(kept[:, None, :, None] > 0, memory, 0).flatten(1, 2)
    q, after = network.act(population.state.weights, observations, before)
    memory.copy_(after.view_as(memory))
    return q


def _update(
    population: Population, frames: Tensor, rows: Tensor, whole: Tensor, real: Tensor, rates: Tensor
) -> Tensor | None:
    return population.update(gather(frames, rows, whole, real), rates)
