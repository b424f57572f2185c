"""DQN's loop: play a round, remember it, and make the updates that have fallen due."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from rlcli.agents.agent import Member
from rlcli.agents.dqn.arena import Arena
from rlcli.agents.dqn.arithmetic import for_training
from rlcli.agents.dqn.settings import DQN
from rlcli.agents.dqn.trainee import Trainee
from rlcli.agents.lineup import Minds, Weights, brains_of
from rlcli.envs.game import Game
from rlcli.kernels import Array, kernel
from rlcli.policies.schedules import scheduled

SECONDS_PER_CALL = 0.1
_UNUSED, _HANDED_OVER, _NEW = range(3)
"""What is known of a row of frames."""


class NetworkLearner:
    """Each member has a seat: its row in the networks. Those still training fill the first."""

    def __init__(
        self, settings: DQN, game: Game, members: Sequence[Member], frozen: Minds, device: str
    ) -> None:
        # Freeing one large block makes glibc keep its heap from then on. Otherwise it hands the
        # activations' pages back after every update, and faults them in again for the next.
        np.empty(31 * 2**20, np.uint8)
        self._settings, self._game, self._device = settings, game, torch.device(device)
        self._steps = self._updates = 0
        self.arena = arena = Arena(settings, game, members, frozen)
        self.members = arena.members
        self._latest = torch.from_numpy(arena.sights.seen).flatten(0, 3)
        self._latest_rows = torch.from_numpy(arena.sights.rows).view(-1)
        rows = arena.ledger.ages.size * arena.ledger.views
        self.frames = self._latest.new_empty((rows, *self._latest.shape[1:]), device=device)
        """Every stored observation, once."""
        self._marks = np.zeros(rows, np.uint8)
        self._store()
        self.trainees = [
            Trainee(settings, game, members, brain, arena, self.frames) for brain in brains_of(game)
        ]
        self._narrow(len(members))
        network = self.trainees[0].population.network
        self._is_large = network.is_large(len(members) * settings.batch_size)
        # For no seat, so that its kernel is ready before a clock starts.
        _count_update(self.members, arena.seated[:0], 0, self._rates)

    def advance(self, until: int) -> None:
        deadline, limits = time.monotonic() + SECONDS_PER_CALL, self.members["limit"]
        last, next_to_finish, at_mark = int(limits.max()), 0, False
        with for_training(self._is_large):
            while self._steps < min(until, last) and not at_mark:
                if time.monotonic() > deadline and next_to_finish:
                    return  # without collecting the losses: the clock must not order a sum
                if self._steps >= next_to_finish:
                    self._retire_finished()
                    next_to_finish = int(limits[limits > self._steps].min())
                at_mark = self._round(last)
        self._collect_losses()

    def weights(self, member: int) -> Weights:
        seat = self.arena.seated.tolist().index(member)
        return {name: part for each in self.trainees for name, part in each.weights(seat).items()}

    def state(self) -> dict[str, Array]:
        tensors = {name: part.cpu().numpy() for name, part in self._tensors().items()}
        clock = np.array([self._steps, self._updates, len(self._rates)])
        return self.arena.state() | tensors | {"clock": clock}

    def replayed(self, *, only_new: bool) -> tuple[Array, Array]:
        rows = np.flatnonzero(self._marks >= (_NEW if only_new else _HANDED_OVER))
        self._marks[rows] = _HANDED_OVER
        return rows, self.frames[torch.from_numpy(rows)].cpu().numpy()

    def restore(self, state: Mapping[str, Array], replayed: Iterable[tuple[Array, Array]]) -> None:
        self.arena.restore(state)
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))
        for rows, frames in replayed:
            self.frames[torch.tensor(rows)] = torch.tensor(frames, device=self._device)
            self._marks[rows] = _HANDED_OVER
        self._steps, self._updates, training = state["clock"].tolist()
        if not self._game.is_compiled:
            self.arena.start_episodes()
            self._store()
        self._narrow(training)

    def _tensors(self) -> dict[str, torch.Tensor]:
        return {name: part for each in self.trainees for name, part in each.tensors().items()}

    def _retire_finished(self) -> None:
        """Each finished member swaps seats with the last one that is still training."""
        training = len(self._rates)
        (finished,) = np.nonzero(self.members["limit"][self.arena.seated[:training]] <= self._steps)
        if not len(finished):
            return
        self._collect_losses()
        by_seat: list[Any] = [*self.arena.by_seat]
        by_seat += [rows for trainee in self.trainees for rows in trainee.by_seat]
        for seat in reversed(finished.tolist()):
            training -= 1
            for rows in by_seat if seat != training else ():
                rows[[seat, training]] = rows[[training, seat]]
        self._narrow(training)

    def _narrow(self, training: int) -> None:
        self._rates = np.zeros(training, np.float32)
        for trainee in self.trainees:
            trainee.narrow(self._rates)

    def _store(self) -> None:
        rows = self._latest_rows.to(self._device, non_blocking=True)
        self.frames.index_copy_(0, rows, self._latest.to(self._device, non_blocking=True))
        self._marks[self.arena.sights.rows] = _NEW

    def _round(self, last: int) -> bool:
        settings, first, seated = self._settings, self._steps, self.arena.seated[: len(self._rates)]
        for trainee in self.trainees:
            trainee.act()
        at_mark = self.arena.play(len(seated))
        self._store()
        for trainee in self.trainees:
            trainee.admit_round()
        self._steps = min(first + settings.num_envs, last)

        # Updates and copies fall on exact multiples of their periods, wherever rounds end.
        periods, step = (settings.steps_per_update, settings.target_every), first
        while (step := min(step + period - step % period for period in periods)) <= self._steps:
            if step % settings.steps_per_update == 0 and step >= settings.learning_starts:
                self._updates += 1
                _count_update(self.members, seated, step, self._rates)
                for trainee in self.trainees:
                    trainee.update(self._updates)
            if step % settings.target_every == 0:
                for trainee in self.trainees:
                    trainee.population.copy_target()
        for trainee in self.trainees:
            trainee.settle_priorities()
        return at_mark

    def _collect_losses(self) -> None:
        seated = self.arena.seated[: len(self._rates)]
        for trainee in self.trainees:
            samples = trainee.plan.real.shape[2] * len(self.trainees)
            losses = trainee.population.state.losses
            self.members["tally"]["loss_sum"][seated] += losses.cpu().numpy() / samples
            losses.zero_()


@kernel
def _count_update(members: Array, seated: Array, step: int, rates: Array) -> None:
    """Each member's learning rate for the update that is due at `step`."""
    for seat in range(len(seated)):
        member = members[seated[seat]]
        due = step <= member.limit
        rates[seat] = scheduled(member.alpha, step - 1, member.episodes) * due
        member.updates += due
        member.tally.updates += 1
