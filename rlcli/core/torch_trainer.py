"""A gradient step on the PyTorch backend."""

import copy
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from rlcli.backends.architecture import ADAM_BETAS, ADAM_EPSILON
from rlcli.backends.q_network import Weights
from rlcli.backends.torch.arithmetic import match_thread, repeatable
from rlcli.backends.torch.launch import Launch, staged
from rlcli.backends.torch.network import Build, Network, seeded
from rlcli.core.replay import ReplayBuffer
from rlcli.core.sampler import Sampler, follow_reward_unit, learn_errors, sample
from rlcli.core.trainer import SAVED_SETS, Acting, Training
from rlcli.core.update_rule import Transition, at, fields_read, loss_slope, quantile_slope
from rlcli.kernels import Array, kernel

_WHOLE, _REAL = ("action", "ahead"), ("reward", "discount", "weight")
SPLIT_INPUTS = 2**20
"""A minibatch of so many numbers is learned from in two halves, by two threads. It is split alike
on any number of cores, so the result does not depend on them."""


@kernel
def _sample(sampler: Sampler, buffer: ReplayBuffer, progress: Array) -> float:
    factor = follow_reward_unit(sampler, buffer)
    sample(sampler, buffer, progress[0])
    return factor


@kernel
def _learn_errors(sampler: Sampler, is_huber: bool) -> float:
    return learn_errors(sampler, is_huber)


class TorchTrainer:
    is_compiled = False

    def __init__(
        self,
        build: Build | None,
        device: str,
        cuda_graph: bool,
        training: Training,
        buffer: ReplayBuffer,
        sampler: Sampler,
        acting: Acting,
        memory: Array,
        key: int,
    ) -> None:
        self._training, self._device, self._buffer, self._memory = training, device, buffer, memory
        self.sampler, self.acting = sampler, acting
        self._read = fields_read(training.target, keys := training.keys[0])
        self._keys = SimpleNamespace(**dict(zip(keys.dtype.names, keys.item(), strict=True)))
        network = Network(training.architecture, build, key)
        # Copied before the move, which is what joins an LSTM's weights as cuDNN needs them.
        self._target = copy.deepcopy(network).requires_grad_(False).to(device)
        # cuDNN keeps what an LSTM's backward pass needs only in training mode.
        self._online = network.to(device).train(network.is_built_in)
        weights = self._online.trained
        moments = [{name: torch.zeros_like(part) for name, part in weights.items()} for _ in "mv"]
        sets = weights, self._target.trained, *moments
        self._sets: dict[str, Any] = dict(zip(SAVED_SETS, sets, strict=True))
        self.arithmetic = partial(repeatable, self._online.is_large(len(sampler.batch)))

        # The device is always given the same arrays, as a CUDA graph needs.
        room = partial(staged, device)
        steps, inputs = len(sampler.batch), training.architecture.inputs
        self._shape = inputs.space.shape or (1,)
        self._frames = frames = buffer.frames.view(inputs.space.dtype)
        self._scaling = room(float, 2, inputs.frame_size * inputs.is_normalised)
        self._seen = room(frames.dtype, *acting.rows.shape, frames.shape[1])
        self._q, self._state = room(np.float32, *acting.q.shape), room(np.float32, *memory.shape)
        self._stack = room(frames.dtype, *sampler.rows.shape, frames.shape[1])
        self._whole, self._real = room(np.int64, 2, steps), room(np.float32, 3, steps)
        self._legal = room(bool, 2, steps, buffer.masks.shape[2])
        self._clock, self._errors = room(np.float32, 2), room(np.float32, steps)
        self._launch = launch = partial(Launch, device=device, as_graph=cuda_graph)
        self._acting = launch((self._scaling, self._seen, self._state), (self._q, self._state))
        minibatch = self._stack, self._whole, self._real, self._legal
        self._stepping = launch((self._scaling, self._clock, *minibatch), [self._errors])
        self._following: dict[float, Launch] = {}
        is_plain = device == "cpu" and network.is_built_in and not self._is_recurrent
        self._helper = None
        if is_plain and steps > 1 and self._stack.size >= SPLIT_INPUTS:
            self._helper = ThreadPoolExecutor(1, initializer=match_thread)

    own = network = minibatch = property(lambda self: self)

    @property
    def functions(self) -> tuple[Callable[..., Any], ...]:
        own = TorchTrainer
        return own.act, own.prepare, own.aim, own.finish, own.update_target

    def act(self, frames: Array, rows: Array, q: Array) -> None:
        self._stage_scaling()
        np.take(self._frames, rows, 0, self._seen, "clip")
        if self._is_recurrent:
            self._memory[:, self._buffer.ages[self._buffer.heads] == 0] = 0
            self._state[...] = self._memory
        self._acting(self._act)
        q[...], self._memory[...] = self._q, self._state

    def prepare(self, buffer: ReplayBuffer, progress: Array, rate: float) -> None:
        batch, self._updates = self.sampler.batch, int(progress[0]["updates"])
        if (factor := _sample(self.sampler, buffer, progress)) != 1:
            self._online.scale_outputs(factor)
            self._target.scale_outputs(factor)
        self._stage_scaling()
        np.take(self._frames, self.sampler.rows, 0, self._stack, "clip")
        self._whole[...], self._real[...] = ([batch[n] for n in names] for names in (_WHOLE, _REAL))
        if self._legal.size:
            self._legal[...] = buffer.masks[[batch["slot"], batch["next_slot"]], batch["player"]]
        self._clock[...] = rate, self._updates - 1

    def aim(self, keys: Array) -> None:
        """With Adam's step, so that one CUDA graph holds all the work."""
        draws = seeded(int(self.sampler.key) ^ self._updates, self._device)
        with nullcontext() if self._online.is_built_in else draws:
            self._stepping(self._step)
        self.sampler.batch["error"] = self._errors

    def finish(self, progress: Array, rate: float) -> float:
        return _learn_errors(self.sampler, self._training.is_huber)

    def update_target(self, share: float) -> None:
        if share not in self._following:
            self._following[share] = self._launch((), ())
        self._following[share](partial(self._follow, share))

    def tensors(self, which: str) -> Weights:
        return self._online.saved(self._sets[which])

    def load(self, which: str, tensors: Weights) -> None:
        self._online.load(self._sets[which], tensors)

    def _stage_scaling(self) -> None:
        if self._scaling.size:
            scaling = self._buffer.scaling
            self._scaling[0], self._scaling[1] = scaling.offsets, scaling.scales

    @torch.inference_mode()
    def _act(self, scaling: Tensor, seen: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        if scaling.numel():
            self._online.set_scaling(*scaling)
        q, state = self._online(seen.unflatten(2, self._shape), 1, state.flatten(0, 1))
        return q, state

    @torch.no_grad()
    def _follow(self, share: float) -> tuple[()]:
        for name, part in self._online.trained.items():
            self._target.trained[name].lerp_(part, share)
        return ()

    def _step(self, scaling: Tensor, clock: Tensor, *minibatch: Tensor) -> tuple[Tensor]:
        """Gives each sample's error."""
        for network in (self._online, self._target) if scaling.numel() else ():
            network.set_scaling(*scaling)
        if self._helper:
            own, other = zip(*(p.chunk(2, 1) for p in minibatch), strict=True)
            helped = self._helper.submit(self._gradients, *other)
            (errors, gradients), (more_errors, more) = self._gradients(*own), helped.result()
            errors = torch.cat([errors, more_errors])
            gradients = [one.add_(two) for one, two in zip(gradients, more, strict=True)]
        else:
            errors, gradients = self._gradients(*minibatch)
        self._descend(list(self._online.trained.values()), gradients, *clock)
        return (errors,)

    def _gradients(
        self, stack: Tensor, whole: Tensor, real: Tensor, legal: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        (actions, ahead), (rewards, discounts, weights) = whole, real
        stack = stack.flatten(0, 1).unflatten(2, self._shape)
        if has_dropout := not self._online.is_built_in:  # for the pass that is learned from alone
            self._online.train()
        q, next_q = self._values(self._online, stack, ahead, True, self._is_recurrent)
        if has_dropout:
            self._online.eval()
        with torch.no_grad():
            if next_q is None and "next_q" in self._read:
                _, next_q = self._values(self._online, stack, ahead, False, True)
            wanted = (name in self._read for name in ("target_q", "next_target_q"))
            target_q, next_target_q = self._values(self._target, stack, ahead, *wanted)
            outputs = q, next_q, target_q, next_target_q
            rows = [None if each is None else self._online.means(each) for each in outputs]
            for number, row in enumerate(rows if legal.numel() else ()):
                rows[number] = None if row is None else row.where(legal[number % 2], -math.inf)
            next_atoms = None if next_target_q is None else self._by_atom(next_target_q)
            transition = Transition(actions, rewards, discounts, *rows, next_atoms)  # type: ignore[call-arg]
            aims = self._training.target(self._keys, transition).view(-1, len(actions))
        taken, is_huber = at(self._by_atom(q), actions), self._training.is_huber
        with torch.no_grad():
            errors: Tensor = (taken[:, None] - aims).where(weights > 0, 0)
            if len(taken) == 1:
                slopes = loss_slope(errors, is_huber)
            else:
                quantiles = (torch.arange(len(taken), device=taken.device) + 0.5) / len(taken)
                slopes = quantile_slope(errors, quantiles[:, None, None], is_huber)
        # `backward(gradient=slopes)` is the same, but imports SymPy, which takes half a second.
        total = (taken * (weights * slopes.mean(1))).sum()
        parameters: list[Tensor] = list(self._online.trained.values())
        gradients = torch.autograd.grad(total, parameters, materialize_grads=True)
        return errors.mean((0, 1)), [part.contiguous() for part in gradients]

    def _by_atom(self, outputs: Any) -> Tensor:
        """Indexed [atom, sample, action]."""
        return torch.unflatten(outputs, 1, (-1, self._online.architecture.atoms)).permute(2, 0, 1)

    @property
    def _is_recurrent(self) -> bool:
        return self._memory.size > 0

    def _values(
        self, network: Network, stack: Tensor, ahead: Tensor, before: bool, after: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        """The outputs before the steps and those after them, as far as they are asked for."""
        count = len(ahead)
        if self._is_recurrent or (before and after):
            q = network.outputs(stack, len(self.sampler.rows))[0]
            return q[:count], q[ahead] if self._is_recurrent else q[count:]
        return (
            network.outputs(stack[:count])[0] if before else None,
            network.outputs(stack[count:])[0] if after else None,
        )

    @torch.no_grad()
    def _descend(
        self, parameters: list[Tensor], gradients: list[Tensor], rate: Tensor, updates: Tensor
    ) -> None:
        if (longest := self._training.gradient_clip * len(self.sampler.batch)) < math.inf:
            share = (longest / torch.nn.utils.get_total_norm(gradients)).clamp(max=1)
            gradients = [part * share for part in gradients]
        # The class `torch.optim.Adam` calls this too, but imports the compiler: a second's work.
        adam(
            parameters,
            gradients,
            list(self._sets["mean"].values()),
            list(self._sets["square"].values()),
            [],
            list(updates.repeat(len(parameters))),
            fused=True,
            amsgrad=False,
            beta1=ADAM_BETAS[0],
            beta2=ADAM_BETAS[1],
            lr=rate,
            weight_decay=0.0,
            eps=ADAM_EPSILON,
            maximize=False,
        )
