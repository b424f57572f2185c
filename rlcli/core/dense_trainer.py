"""A gradient step on the dense backend: only `aim` is compiled for each update rule."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import NamedTuple

import numpy as np

from rlcli.backends.dense import layout
from rlcli.backends.dense.adam import adam_step, scale_outputs, update_target
from rlcli.backends.dense.inputs import load_inputs
from rlcli.backends.dense.layout import TARGET, WEIGHTS, Network
from rlcli.backends.dense.passes import backward, forward, read_outputs
from rlcli.backends.dense.trained import predict
from rlcli.backends.q_network import Weights
from rlcli.core.collector import AFTER, BEFORE
from rlcli.core.replay import ReplayBuffer
from rlcli.core.sampler import Sampler, follow_reward_unit, learn_errors, sample
from rlcli.core.trainer import SAVED_SETS, Acting, Training
from rlcli.core.update_rule import (
    Target,
    Transition,
    fields_read,
    hide_illegal,
    loss_slope,
    quantile_slope,
)
from rlcli.kernels import Array, kernel


class _Minibatch(NamedTuple):
    """What the update rule reads and writes."""

    steps: Array
    masks: Array
    q: Array
    """Indexed [`BEFORE` or `AFTER`, `WEIGHTS` or `TARGET`, sample, action]."""
    outputs: Array
    """With several atoms: those before each step, and the target network's after it."""
    actions: Array
    slopes: Array
    is_huber: bool


class _Own(NamedTuple):
    network: Network
    sampler: Sampler
    acting: Acting
    minibatch: _Minibatch
    is_read: Array
    """Indexed as the minibatch's `q`: whether the rule needs those values."""
    gradient_clip: float


class DenseTrainer:
    is_compiled, arithmetic = True, nullcontext

    def __init__(
        self,
        training: Training,
        buffer: ReplayBuffer,
        sampler: Sampler,
        acting: Acting,
        memory: Array,
        key: int,
    ) -> None:
        samples, read = len(sampler.batch), fields_read(training.target, training.keys[0])
        scaling, atoms = buffer.scaling, training.architecture.atoms
        self.functions = predict, _prepare, _aiming(training.target, atoms), _finish, update_target
        network = layout.new_network(
            training.architecture, scaling.offsets, scaling.scales, samples, trains=True
        )
        minibatch = _Minibatch(
            sampler.batch,
            buffer.masks,
            np.zeros((2, 2, samples, acting.q.shape[1])),
            np.zeros((2, samples * (atoms > 1), acting.q.shape[1] * atoms)),
            np.zeros(samples, np.int64),
            np.zeros((samples, atoms), np.float32),
            training.is_huber,
        )
        is_read = np.array(
            [[True, "target_q" in read], ["next_q" in read, "next_target_q" in read]]
        )
        self.own = _Own(
            network, sampler, acting, minibatch, is_read, training.gradient_clip * samples
        )
        first = training.architecture.first_weights(key)
        for which in SAVED_SETS[:2]:
            self.load(which, first)

    def tensors(self, which: str) -> Weights:
        return {name: part.copy() for name, part in self._views(which).items()}

    def load(self, which: str, tensors: Weights) -> None:
        for name, part in self._views(which).items():
            part[...] = tensors[name]

    def _views(self, which: str) -> Weights:
        return layout.tensors(self.own.network, SAVED_SETS.index(which))


@kernel
def _prepare(own: _Own, buffer: ReplayBuffer, progress: Array, rate: float) -> None:
    network, sampler, minibatch = own.network, own.sampler, own.minibatch
    factor = follow_reward_unit(sampler, buffer)
    if factor != 1:
        scale_outputs(network, factor)
    sample(sampler, buffer, progress[0])
    # The pass that is learned from comes last, so that its activations are still there.
    for side in range(AFTER, BEFORE - 1, -1):
        load_inputs(network, buffer.frames, sampler.rows[side])
        for which in range(TARGET, WEIGHTS - 1, -1):
            if own.is_read[side, which]:
                forward(network, which)
                read_outputs(network, minibatch.q[side, which])
                if minibatch.outputs.size and which == (TARGET if side == AFTER else WEIGHTS):
                    read_outputs(network, minibatch.outputs[side])


@cache
def _aiming(target: Target, atoms: int) -> Callable[[_Minibatch, Array], None]:
    @kernel
    def aim(minibatch: _Minibatch, keys: Array) -> None:
        steps, masks, q, outputs, actions, slopes, is_huber = minibatch
        for at in range(len(steps)):
            step = steps[at]
            actions[at], step.error = step.action, 0.0
            for each in range(atoms):
                slopes[at, each] = 0
            if step.weight == 0:
                continue
            for which in range(2 if masks.shape[2] else 0):
                hide_illegal(q[BEFORE, which, at], masks[step.slot, step.player])
                hide_illegal(q[AFTER, which, at], masks[step.next_slot, step.player])
            online = q[BEFORE, WEIGHTS, at], q[AFTER, WEIGHTS, at]
            targets = q[BEFORE, TARGET, at], q[AFTER, TARGET, at]
            for rank in range(atoms):
                atom = outputs[AFTER, at, rank::atoms] if atoms > 1 else targets[AFTER]
                made = Transition(step.action, step.reward, step.discount, *online, *targets, atom)
                goal = target(keys[0], made)
                step.error += (made.q[step.action] - goal) / atoms
                for each in range(atoms if atoms > 1 else 0):
                    error = outputs[BEFORE, at, step.action * atoms + each] - goal
                    slope = quantile_slope(error, (each + 0.5) / atoms, is_huber)
                    slopes[at, each] += step.weight * slope / atoms
            if atoms == 1:
                slopes[at, 0] = step.weight * loss_slope(step.error, is_huber)

    return aim


@kernel
def _finish(own: _Own, progress: Array, rate: float) -> float:
    backward(own.network, own.minibatch.actions, own.minibatch.slopes)
    adam_step(own.network, rate, progress[0].updates, own.gradient_clip)
    return learn_errors(own.sampler, own.minibatch.is_huber)
