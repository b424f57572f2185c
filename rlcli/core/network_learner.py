"""The learning loop for networks: act, collect a round, and make the updates that are due."""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numba
import numpy as np

from rlcli.backends.q_network import Weights
from rlcli.core import priorities
from rlcli.core.collector import Collector, announcing, new_collector, playing
from rlcli.core.learner import play_state, restore_play
from rlcli.core.mapping import PolicyMapping, QFunctions, trainable_policies
from rlcli.core.progress import may_go_on
from rlcli.core.replay import (
    Recorder,
    ReplayBuffer,
    index_state,
    new_recorder,
    recording,
    restore_index,
    stack_frames,
)
from rlcli.core.sampler import Sampler, Window, admit_round, new_sampler
from rlcli.core.scaling import new_scaling, rescale, restore_scaling, scaling_state
from rlcli.core.trainer import SAVED_SETS, Acting, MakeTrainer, Training
from rlcli.envs.game import Dynamics, Game, Rules, within
from rlcli.kernels import Array, Stream, kernel, stream_key
from rlcli.policies.policy import Choose
from rlcli.policies.schedules import scheduled

SECONDS_PER_CALL = 0.1
FEW_CALLS = 1_000
"""With fewer rounds and updates, calling the loop's parts from Python beats compiling it."""


class Collecting(NamedTuple):
    envs: int
    explorers: int
    """So many of the parallel environments have exploring starts."""
    exploring_steps: int
    depth: int
    """Of each one's ring in the replay buffer."""
    reward_scale: float
    reward_clip: float


class Periods(NamedTuple):
    """In steps."""

    update: int
    gradient_steps: int
    """So many updates are made each time."""
    learning_starts: int
    target: int
    target_rate: float


class NetworkLearner:
    def __init__(
        self,
        game: Game,
        progress: Array,
        seed: int,
        choose: Choose,
        frozen: QFunctions,
        collecting: Collecting,
        window: Window,
        batch_size: int,
        periods: Periods,
        training: Training,
        make_trainer: MakeTrainer,
    ) -> None:
        self.progress, self._game, self._periods, envs = progress, game, periods, collecting.envs
        self._mapping = mapping = PolicyMapping(game, frozen, envs, training=True)
        self._architecture = architecture = training.architecture
        scaling = new_scaling(architecture.inputs, architecture.scales_values, envs, game.players)
        self.recorder = new_recorder(
            game, collecting.depth, envs, mapping.viewers, scaling, *collecting[-2:]
        )
        self._rows = np.zeros((len(mapping.viewers), envs, window.frames), np.int64)
        self.trainers, self._memories, buffer = {}, {}, self.recorder.buffer
        for policy in trainable_policies(game):
            players = np.array(policy.players)
            views = mapping.players["view"][players]
            rows = self._rows[views[0] : views[-1] + 1]
            q = np.zeros((len(rows), envs, game.actions))
            for player, view in zip(players, views - views[0], strict=True):
                mapping.values[player] = q[view]
            memory = np.zeros((len(rows), envs, architecture.state_size), np.float32)
            draws, first = (
                stream_key(seed, s, players[0]) for s in (Stream.REPLAY, Stream.WEIGHTS)
            )
            sampler = new_sampler(draws, window, players, views, batch_size, len(buffer.ages))
            acting = Acting(rows.reshape(-1, window.frames), q.reshape(-1, game.actions))
            self.trainers[policy] = make_trainer(
                training, buffer, sampler, acting, memory, int(first)
            )
            self._memories[f"{policy.name}/memory"] = memory
            if architecture.scales_values:
                self._memories[f"{policy.name}/reward_unit"] = sampler.reward_unit
        self._memories |= {f"memory{player}": each for player, each in mapping.memories.items()}

        self._copies = game.open(envs)
        starts = {"explorers": collecting.explorers, "exploring_steps": collecting.exploring_steps}
        self._collector = new_collector(game, mapping, progress, envs, is_logged=True, **starts)
        self.log = self._collector.log
        self._owns = tuple(trainer.own for trainer in self.trainers.values())
        samplers = tuple(own.sampler for own in self._owns)
        self._round = Round(self._collector, self.recorder, samplers, self._rows)
        self._collect = _round_kernel(game.dynamics, choose, game.actions)
        self._keys = training.keys
        self._begin(True)
        self._first, self._rounds = next(iter(self.trainers.values())), 1
        self._loop = self._linked()

    def _begin(self, restarts: bool) -> None:
        if restarts:
            self._copies.run(self._collect, self._collector, self.recorder, True)
        _look(self.recorder.buffer, self._round.samplers, self._rows)

    def _linked(self) -> Callable[..., None]:
        """One compiled loop, unless PyTorch or a frozen network has a part in it."""
        collect = self._consult_and_collect if self._mapping.memories else self._collect
        functions, own, copies = (
            (collect, _look, *self._first.functions),
            self._owns[0],
            self._copies,
        )
        limit, periods = self.progress[0]["limit"], self._periods
        work = limit / len(copies.states) + limit / periods.update * periods.gradient_steps
        if self._mapping.memories or not self._first.is_compiled or work < FEW_CALLS:
            return partial(cast(Callable[..., None], _learn), *functions)
        buffer = self.recorder.buffer
        given = copies.rules, copies.states, self._round, self._owns, self._keys, periods, 0, 0
        calls = (
            (None, copies.rules, copies.states, self._collector, self.recorder, False),
            (None, buffer, self._round.samplers, self._rows),
            (None, own.network, buffer.frames, *own.acting),
            (None, own, buffer, self.progress, 0.0),
            (None, own.minibatch, self._keys),
            (0.0, own, self.progress, 0.0),
            (None, own.network, 0.0),
        )
        types = (tuple(map(numba.typeof, each)) for each in (given, *calls))
        loop = partial(_compiled_loop(*types), *functions)
        loop(*given)  # so that compilation is over before a clock starts
        return loop

    def _consult_and_collect(self, *given: Any) -> None:
        buffer, shaped = self.recorder.buffer, self.recorder.shaped
        for memory in self._mapping.memories.values():
            memory[buffer.ages[buffer.heads] == 0] = 0
        self._mapping.consult(lambda view: shaped[self._rows[view, :, -1]], slice(None))
        self._collect(*given)

    def advance(self, until: int) -> None:
        began = last = time.monotonic()
        with self._first.arithmetic():
            while may_go_on(self.progress[0], until) and last - began < SECONDS_PER_CALL:
                arguments = self._round, self._owns, self._keys, self._periods, until, self._rounds
                before = self.progress[0]["steps"]
                self._copies.run(self._loop, *arguments)
                taken, last = time.monotonic() - last, time.monotonic()
                played = (self.progress[0]["steps"] - before) // len(self._copies.states)
                self._rounds = max(1, int(played * min(4, SECONDS_PER_CALL / 3 / (taken + 1e-9))))

    def weights(self) -> Weights:
        found: Weights = {}
        scaling = self.recorder.buffer.scaling
        for policy, trainer in self.trainers.items():
            unit = trainer.own.sampler.reward_unit
            statistics = self._architecture.statistics(
                scaling.offsets, scaling.scales, unit[0] or 1.0
            )
            tensors = trainer.tensors("weights") | statistics
            found |= {policy.prefix + name: part for name, part in tensors.items()}
        return found

    def state(self) -> dict[str, Array]:
        buffer = self.recorder.buffer
        state = play_state(self._collector, self._copies.states) | self._memories
        state |= scaling_state(buffer.scaling) | self._copies.episodes()
        state |= {f"replay/{name}": part for name, part in index_state(buffer).items()}
        for policy, trainer in self.trainers.items():
            leaves, tree = buffer.filled[0] * len(policy.players), trainer.own.sampler.tree
            state[f"{policy.name}/priorities"] = priorities.saved_priorities(tree, leaves)
            for which in SAVED_SETS:
                tensors = trainer.tensors(which).items()
                state |= {f"{policy.name}/{which}/{name}": part for name, part in tensors}
        return state

    def new_observations(self) -> tuple[Array, Array]:
        buffer, is_new = self.recorder.buffer, self.recorder.is_new
        rows = np.flatnonzero(is_new[: buffer.filled[0] * buffer.views])
        is_new[rows] = False
        return rows, self.recorder.shaped[rows]

    def restore(self, state: Mapping[str, Array], stored: Iterable[tuple[Array, Array]]) -> None:
        def under(prefix: str) -> dict[str, Array]:
            return {
                n.removeprefix(prefix): part for n, part in state.items() if n.startswith(prefix)
            }

        self.new_observations()  # those of the episodes that the saved ones replace
        restore_play(self._collector, self._copies.states, self._game, state)
        restore_index(self.recorder.buffer, under("replay/"), self._game.actions)
        restore_scaling(self.recorder.buffer.scaling, state)
        low, high = self._architecture.inputs.bounds
        for rows, frames in stored:
            if self._architecture.inputs.is_one_hot and not within(
                frames, low[: frames.shape[1]], high[: frames.shape[1]] + 1
            ):
                raise ValueError("its replay buffer has an observation that the game cannot give")
            self.recorder.shaped[rows] = frames
        for name, memory in self._memories.items():
            memory[...] = state[name]
        for policy, trainer in self.trainers.items():
            if len(tree := trainer.own.sampler.tree):
                priorities.restore_priorities(tree, state[f"{policy.name}/priorities"])
            for which in SAVED_SETS:
                trainer.load(which, under(f"{policy.name}/{which}/"))
        self._begin(not self._copies.replay(state))


class Round(NamedTuple):
    """What the collector works on."""

    collector: Collector
    recorder: Recorder
    samplers: tuple[Sampler, ...]
    rows: Array
    """Of the frames that are acted on next, indexed [view, environment, frame]."""


@cache
def _round_kernel(dynamics: Dynamics, choose: Choose, width: int) -> Callable[..., None]:
    start, collect = playing(dynamics, choose, width, *recording(dynamics.observe), trains=True)
    announce = announcing(dynamics, choose, width, trains=True)

    @kernel
    def collect_round(
        rules: Rules, states: Array, collector: Collector, recorder: Recorder, starts: bool
    ) -> None:
        """Start an episode in every environment, or else play a step in each."""
        progress = collector.progress[0]
        if starts:
            start(rules, states, collector, recorder)
        elif announce is not None:
            for env in range(len(states)):
                announce(rules, states, collector, env, env)
        for env in range(0 if starts else len(states)):
            if progress.steps < progress.limit:
                collect(rules, states, collector, recorder, env, env)

    return collect_round


@kernel
def _look(buffer: ReplayBuffer, samplers: tuple[Sampler, ...], rows: Array) -> None:
    """Take in a round, and find the frames that are acted on next."""
    for env in range(len(buffer.heads)):
        for view in range(buffer.views):
            stack_frames(buffer, buffer.heads[env], view, rows[view, env])
    rescale(buffer.scaling)
    for sampler in samplers:
        admit_round(sampler, buffer)


def _learn(
    collect: Callable[..., None],
    look: Callable[..., None],
    act: Callable[..., None],
    prepare: Callable[..., None],
    aim: Callable[..., None],
    finish: Callable[..., float],
    update_target: Callable[..., None],
    rules: Rules,
    states: Array,
    round: Round,
    trainers: tuple[Any, ...],
    keys: Array,
    periods: Periods,
    until: int,
    rounds: int,
) -> None:
    progress, buffer = round.collector.progress[0], round.recorder.buffer
    while rounds > 0 and may_go_on(progress, until):
        rounds, step = rounds - 1, progress.steps
        for trainer in trainers:
            act(trainer.network, buffer.frames, trainer.acting.rows, trainer.acting.q)
        collect(rules, states, round.collector, round.recorder, False)
        look(buffer, round.samplers, round.rows)
        reached = progress.steps
        while True:  # updates fall on exact multiples of their periods, wherever rounds end
            step += min(
                periods.update - step % periods.update, periods.target - step % periods.target
            )
            if step > reached:
                break
            is_due = step % periods.update == 0 and step >= periods.learning_starts
            for _ in range(periods.gradient_steps * is_due):
                rate = scheduled(progress.alpha, step - 1, progress.episodes)
                progress.updates += 1
                progress.tally.updates += 1
                for trainer in trainers:
                    prepare(trainer, buffer, round.collector.progress, rate)
                    aim(trainer.minibatch, keys)
                    loss = finish(trainer, round.collector.progress, rate)
                    progress.tally.loss_sum += loss / len(trainers)
            if step % periods.target == 0:
                for trainer in trainers:
                    update_target(trainer.network, periods.target_rate)


@cache
def _compiled_loop(given: tuple[Any, ...], *calls: tuple[Any, ...]) -> Callable[..., None]:
    """It calls its functions by address, so a new game does not compile the networks again.
    Each call is the type of its result, then those of its arguments."""
    functions = (numba.types.FunctionType(result(*arguments)) for result, *arguments in calls)
    return kernel(_learn, (*functions, *given))
