"""A gradient step on the dense backend: sampling, the update rule and Adam in one kernel."""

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


class _Own(NamedTuple):
    network: Network
    sampler: Sampler
    acting: Acting
    keys: Array
    is_read: Array
    """Indexed [`BEFORE` or `AFTER`, `WEIGHTS` or `TARGET`]: whether the rule needs those values."""
    q: Array
    """Indexed likewise, and then [sample, action]."""
    outputs: Array
    """With several atoms: those before each step, and the target network's after it."""
    actions: Array
    slopes: Array
    is_huber: bool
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
        self.functions = predict, _update_kernel(training.target, atoms), update_target
        self.own = _Own(
            layout.new_network(
                training.architecture, scaling.offsets, scaling.scales, samples, trains=True
            ),
            sampler,
            acting,
            training.keys,
            np.array([[True, "target_q" in read], ["next_q" in read, "next_target_q" in read]]),
            np.zeros((2, 2, samples, acting.q.shape[1])),
            np.zeros((2, samples * (atoms > 1), acting.q.shape[1] * atoms)),
            np.zeros(samples, np.int64),
            np.zeros((samples, atoms), np.float32),
            training.is_huber,
            training.gradient_clip * samples,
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


@cache
def _update_kernel(
    target: Target, atoms: int
) -> Callable[[_Own, ReplayBuffer, Array, float], float]:
    @kernel
    def update(own: _Own, buffer: ReplayBuffer, progress: Array, rate: float) -> float:
        network, sampler, q = own.network, own.sampler, own.q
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
                    read_outputs(network, q[side, which])
                    if atoms > 1 and which == (TARGET if side == AFTER else WEIGHTS):
                        read_outputs(network, own.outputs[side])
        for at in range(len(sampler.batch)):
            step = sampler.batch[at]
            for which in range(2 if buffer.masks.shape[2] else 0):
                hide_illegal(q[BEFORE, which, at], buffer.masks[step.slot, step.player])
                hide_illegal(q[AFTER, which, at], buffer.masks[step.next_slot, step.player])
            own.actions[at] = step.action
            rows = (
                q[BEFORE, WEIGHTS, at],
                q[AFTER, WEIGHTS, at],
                q[BEFORE, TARGET, at],
                q[AFTER, TARGET, at],
            )
            slopes, mean = own.slopes[at], 0.0
            for rank in range(atoms):
                atom = own.outputs[AFTER, at, rank::atoms] if atoms > 1 else rows[3]
                aim = target(
                    own.keys[0], Transition(step.action, step.reward, step.discount, *rows, atom)
                )
                mean += aim / atoms
                for each in range(atoms if atoms > 1 else 0):
                    error = own.outputs[BEFORE, at, step.action * atoms + each] - aim
                    slope = (
                        quantile_slope(error, (each + 0.5) / atoms, own.is_huber)
                        * step.weight
                        / atoms
                    )
                    slopes[each] = (slopes[each] if rank else 0.0) + (slope if step.weight else 0.0)
            step.error = rows[0][step.action] - mean if step.weight else 0.0
            if atoms == 1:
                slopes[0] = step.weight * loss_slope(step.error, own.is_huber)
        backward(network, own.actions, own.slopes)
        adam_step(network, rate, progress[0].updates, own.gradient_clip)
        return learn_errors(sampler, own.is_huber)

    return update
