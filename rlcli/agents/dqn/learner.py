"""DQN's loop: play a round, remember it, and make the updates that have fallen due."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rlcli.agents.agent import Member, Weights
from rlcli.agents.dqn.arena import Arena
from rlcli.agents.dqn.capture import fed
from rlcli.agents.dqn.network import Network, repeatable
from rlcli.agents.dqn.replay import Replay
from rlcli.agents.dqn.settings import DQN
from rlcli.agents.dqn.update import Population, bias_correction
from rlcli.envs.game import Game
from rlcli.kernels import Array, Stream, kernel, stream_key, uniform
from rlcli.policies.schedules import scheduled

SECONDS_PER_CALL = 0.1


class NetworkLearner:
    """Each member has a seat: its row in every array. Those still training fill the first seats."""

    def __init__(self, settings: DQN, game: Game, members: Sequence[Member], device: str) -> None:
        # Freeing one large block makes glibc keep its heap from then on. Otherwise it hands the
        # activations' pages back after every update, and faults them in again for the next.
        np.empty(2**24, np.uint8)
        self._settings, self._device = settings, device
        self._steps = self._updates = 0
        self.arena = Arena(settings, game, members)
        self.members = self.arena.members
        capacity = settings.replay_capacity(max(member.limit for member in members))
        self.replay = Replay(self.arena, capacity, device)
        self._replay_keys = np.array([stream_key(m.seed, Stream.REPLAY) for m in members])

        architecture = settings.architecture(game)
        network = Network(architecture, len(members), device)
        first = np.stack([architecture.first_weights(member.seed) for member in members])
        weights = torch.tensor(first, device=device)
        self._layers = dict(zip(architecture.shapes, network.split(weights), strict=True))
        self.population = Population(network, weights, settings)
        self._narrow(len(members))
        self._plan_update(0, 0)

    def advance(self, until: int) -> None:
        deadline, limits = time.monotonic() + SECONDS_PER_CALL, self.members["limit"]
        last, next_to_finish = int(limits.max()), 0
        with repeatable():
            while self._steps < min(until, last) and time.monotonic() < deadline:
                if self._steps >= next_to_finish:
                    self._retire_finished()
                    next_to_finish = int(limits[limits > self._steps].min())
                self._round(last)
        if self._steps >= min(until, last):  # not at the deadline: the clock must not order a sum
            self._collect_losses()

    def weights(self, member: int) -> Weights:
        seat = self.arena.seated.tolist().index(member)
        return {name: layer[seat].cpu().numpy().copy() for name, layer in self._layers.items()}

    def _retire_finished(self) -> None:
        """Each finished member swaps seats with the last one that is still training."""
        training = self._training
        (finished,) = np.nonzero(self.members["limit"][self.arena.seated[:training]] <= self._steps)
        if not len(finished):
            return
        self._collect_losses()
        by_seat: list[Any] = [*self.arena.by_seat, *self.replay.rings, *self.population.by_seat]
        for seat in reversed(finished.tolist()):
            training -= 1
            for rows in by_seat if seat != training else ():
                rows[[seat, training]] = rows[[training, seat]]
        self._narrow(training)

    def _narrow(self, training: int) -> None:
        """Set up the work of a round for the members that have steps left."""
        self._training, population, replay = training, self.population, self.replay
        population.narrow(training)
        self._picks = np.zeros((training, self._settings.batch_size), np.int64)
        self._rates = np.zeros((training, 1), np.float32)

        # This must not refer to the learner: in a cycle, its memory would outlast its block.
        def update(picks: torch.Tensor, rates: torch.Tensor) -> None:
            population.update(replay.batch(picks), rates)

        self._act = fed(population.q_values, self._device, self.arena.observations[:training])
        self._update = fed(update, self._device, self._picks, self._rates)

    def _round(self, last: int) -> None:
        settings, first = self._settings, self._steps
        self.arena.play(self._act().cpu().numpy())
        self.replay.store(first)
        self._steps = min(first + settings.num_envs, last)

        # Updates and copies fall on exact multiples of their periods, wherever rounds end.
        periods, step = (settings.steps_per_update, settings.target_every), first
        while (step := min(step + period - step % period for period in periods)) <= self._steps:
            if step % settings.steps_per_update == 0 and step >= settings.learning_starts:
                self._updates += 1
                self._plan_update(self._training, step)
                self._update()
            if step % settings.target_every == 0:
                self.population.copy_target()

    def _plan_update(self, seats: int, step: int) -> None:
        who = self.members, self.arena.seated[:seats], self._replay_keys
        correction = bias_correction(max(self._updates, 1))
        _plan(*who, step, correction, self.replay.capacity, self._picks, self._rates)

    def _collect_losses(self) -> None:
        training = self.arena.seated[: self._training]
        self.members["tally"]["loss_sum"][training] += self.population.losses.cpu().numpy()
        self.population.losses.zero_()


@kernel
def _plan(
    members: Array,
    seated: Array,
    keys: Array,
    step: int,
    correction: float,
    capacity: int,
    picks: Array,
    rates: Array,
) -> None:
    """Each member's minibatch and learning rate for the update that is due at `step`."""
    for seat in range(len(seated)):
        member, batch_size = members[seated[seat]], picks.shape[1]
        stored = min(member.steps, capacity)
        for place in range(batch_size):
            draw = uniform(keys[seated[seat]], member.updates * batch_size + place)
            picks[seat, place] = seat * capacity + int(draw * stored)
        due = step <= member.limit
        rates[seat, 0] = scheduled(member.alpha, step - 1, 0) * correction if due else 0.0
        member.updates += due
        member.tally.updates += 1
