"""DQN's keys. PyTorch is imported only when a network is needed."""

import math
import os
import shutil
import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from rlcli.agents.agent import Agent, Learner, Member
from rlcli.agents.dqn.architecture import Architecture, Convolution, Inputs
from rlcli.agents.lineup import Lineup, Minds, QFunction, Weights, as_table, brains_of
from rlcli.envs.game import Game
from rlcli.errors import InputError
from rlcli.schema import Key

if TYPE_CHECKING:
    from torch.nn import Module

    from rlcli.agents.dqn.network import Network
    from rlcli.agents.dqn.replay import Window

ROWS_PER_STEP = 16
"""Filling this many rows of a table from a network costs less than asking it for one step."""


@cache
def _has_compiler() -> bool:
    """Whether there is the C++ compiler that PyTorch would call."""
    usual = {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    return shutil.which(os.environ.get("CXX", usual)) is not None


@dataclass(frozen=True)
class DQN(Agent):
    """Deep Q-learning with replay and a target network."""

    alpha: Annotated[float, Key("Adam's learning rate", above=0)]
    alpha_decay: Annotated[
        float, Key("share of alpha that is gone by the last step, linearly", least=0, most=1)
    ]
    gamma: Annotated[float, Key("discount", least=0, most=1)]
    network: Annotated[
        Literal["auto", "mlp", "cnn", "lstm", "conv_lstm", "module"],
        Key("mlp, cnn, lstm, conv_lstm, module (the tutorial's, or yours), or auto"),
    ]
    hidden: Annotated[tuple[int, ...], Key("widths of the dense layers", least=1, most=16_384)]
    channels: Annotated[tuple[int, ...], Key("widths of the convolutions", least=1, most=1024)]
    kernels: Annotated[tuple[int, ...], Key("their sides; the last repeats", least=1, most=64)]
    strides: Annotated[tuple[int, ...], Key("their strides; the last repeats", least=1, most=64)]
    padding: Annotated[bool, Key("surround images with zeros, so that kernels keep their size")]
    memory: Annotated[int, Key("units or channels of the LSTM", least=1, most=4096)]
    sequence: Annotated[int, Key("steps in a row that an LSTM learns from", least=1, most=1000)]
    burn_in: Annotated[int, Key("the first of those, which only fill its memory", least=0)]
    frames: Annotated[int, Key("latest observations that a network sees", least=1, most=64)]
    dueling: Annotated[bool, Key("separate outputs for the state's value and for advantages")]
    one_hot: Annotated[bool, Key("give each value of a vector of integers its own input")]
    centre: Annotated[bool, Key("aid: shift images so that the player is in the middle")]
    contrast: Annotated[
        tuple[float, ...], Key("factor on each channel of an image, or one on all", least=0)
    ]
    batch_size: Annotated[int, Key("steps, or sequences, in one update", least=1, most=65_536)]
    num_envs: Annotated[int, Key("copies of the game that a member plays", least=1, most=65_536)]
    steps_per_update: Annotated[int, Key("environment steps for each update", least=1)]
    replay_size: Annotated[int, Key("observations remembered", least=1)]
    learning_starts: Annotated[int, Key("steps before the first update", least=0)]
    target_every: Annotated[int, Key("steps between copies to the target network", least=1)]
    target_rate: Annotated[
        float, Key("share of the way that such a copy goes; below 1 it is soft", above=0, most=1)
    ]
    double: Annotated[bool, Key("double Q: the online network chooses the target's action")]
    n_step: Annotated[int, Key("rewards in a target before it bootstraps", least=1, most=1000)]
    priority: Annotated[
        float, Key("exponent on errors in prioritised replay; 0 is uniform", least=0, most=1)
    ]
    importance: Annotated[
        float, Key("exponent of the correction for that, which rises to 1", least=0, most=1)
    ]
    gradient_clip: Annotated[
        float | None, Key("bound on the length of the gradient; null for none", above=0)
    ]
    loss: Annotated[Literal["huber", "squared"], Key("huber or squared")]
    reward_scale: Annotated[float, Key("factor on the rewards that are learned from", above=0)]
    reward_clip: Annotated[
        float | None, Key("bound on the size of a scaled reward; null for none", above=0)
    ]
    advantage: Annotated[
        float, Key("aid: share of the action gap taken off the target", least=0, most=0.99)
    ]
    advantage_clip: Annotated[float, Key("widest gap that counts for that", above=0, most=1e30)]
    exploring_starts: Annotated[
        float, Key("aid: share of the copies whose episodes start anywhere", least=0, most=1)
    ]
    exploring_steps: Annotated[int, Key("cap on an episode that starts anywhere", least=1)]
    block_size: Annotated[int, Key("members that share one batched update", least=1)]
    compile: Annotated[bool, Key("fuse the update with PyTorch's compiler, on a CPU")]

    uses_device = True
    step_effort = 5_000

    @classmethod
    def measure(cls, earlier: Mapping[str, Any]) -> dict[str, Any]:
        return {"compiler": _has_compiler()}

    @property
    def block_capacity(self) -> int:
        return self.block_size

    def block_key(self) -> Hashable:
        return replace(self, alpha=1.0, alpha_decay=0.0, gamma=1.0)

    def module(self, shape: tuple[int, ...], outputs: int) -> "Module":
        """The network for `network: module`, from inputs of this shape, which is (features,) or
        (channels, height, width). A subclass may give its own."""
        from rlcli.agents.dqn.modules import tutorial_network

        if len(shape) != 3:
            raise InputError("The tutorial's network needs images: add env.observation=image.")
        return tutorial_network(shape, outputs)

    def kind(self, game: Game) -> str:
        """What `network` comes to."""
        if self.network != "auto":
            return self.network
        if game.is_partly_seen and self.frames == 1:
            return "conv_lstm" if game.has_images else "lstm"
        return "cnn" if game.has_images else "mlp"

    def is_recurrent(self, game: Game) -> bool:
        return self.kind(game) in ("lstm", "conv_lstm")

    def has_memory(self, game: Game) -> bool:
        return self.frames > 1 or self.is_recurrent(game)

    def inputs(self, game: Game) -> Inputs:
        space = game.observation_space
        channel = (self.frames - 1) * (space.shape or (0,))[-1] + game.player_channel
        one_hot = self.one_hot and not game.has_images and np.issubdtype(space.dtype, np.integer)
        return Inputs(space, self.frames, channel if self.centre else None, one_hot, self.contrast)

    def architecture(self, game: Game) -> Architecture:
        convolutions = []
        for layer, width in enumerate(self.channels if self._convolves(game) else ()):
            kernel, stride = (
                each[min(layer, len(each) - 1)] for each in (self.kernels, self.strides)
            )
            convolutions.append(Convolution(width, kernel, stride, self.padding * (kernel // 2)))
        memory = self.memory if self.is_recurrent(game) else 0
        outputs = game.actions + self.dueling
        return Architecture(self.inputs(game), outputs, self.hidden, tuple(convolutions), memory)

    def _convolves(self, game: Game) -> bool:
        return self.kind(game) in ("cnn", "conv_lstm")

    def build_network(self, game: Game, members: int, device: str) -> "Network":
        from rlcli.agents.dqn.layers import Layered
        from rlcli.agents.dqn.modules import Modular

        if self.network == "module":
            outputs = game.actions + self.dueling
            return Modular(self.module, self.inputs(game), outputs, self.dueling, device)
        return Layered(self.architecture(game), self.dueling, members, device)

    def window(self, game: Game) -> "Window":
        from rlcli.agents.dqn.replay import Window

        sequence = self.sequence if self.is_recurrent(game) else 0
        return Window(self.n_step, self.frames, sequence, self.burn_in, self.importance)

    def check(self, game: Game) -> None:
        kind = f"agent.network={self.kind(game)}"
        if not game.has_images and (self._convolves(game) or self.centre):
            key = kind if self._convolves(game) else "agent.centre=true"
            raise InputError(f"{key} needs images, and the game gives {game.observation_shape}.")
        if self._convolves(game) and not (self.channels and self.kernels and self.strides):
            raise InputError(f"{kind} needs values in agent.channels, .kernels and .strides.")
        if game.has_images and len(self.contrast) not in (1, game.new_observations().shape[-1]):
            raise InputError("agent.contrast takes one value, or one for each channel of an image.")
        if self.is_recurrent(game) and self.frames > 1:
            raise InputError(f"{kind} has a memory of its own: add agent.frames=1.")
        if self.is_recurrent(game) and self.burn_in >= self.sequence:
            raise InputError(f"agent.burn_in must be below agent.sequence, {self.sequence}.")
        if self.exploring_starts and not game.is_compiled:
            raise InputError("agent.exploring_starts must be 0: this game cannot start anywhere.")
        if self.replay_size < self.frames * self.num_envs and self.frames > 1:
            raise InputError("agent.replay_size must hold agent.frames for each of agent.num_envs.")
        self.brain_shapes(game)

    def brain_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        is_module = self.network == "module"
        return (self.build_network(game, 1, "cpu") if is_module else self.architecture(game)).shapes

    def replay_depth(self, limit: int) -> int:
        """Slots for each copy: no more than a run fills, with the ends of its episodes."""
        return max(2, math.ceil(min(self.replay_size, limit + limit // 8) / self.num_envs)) + 1

    def training_bytes(self, game: Game, limit: int) -> int:
        views = len(Lineup(game, {}, training=True).viewers)
        index = 4 + game.players * (24 if self.priority else 8)
        slot = views * game.new_observations().nbytes + index
        weights = sum(map(math.prod, self.brain_shapes(game).values())) * len(brains_of(game))
        steps = self.sequence + 1 if self.is_recurrent(game) else 2
        activations = (
            self.batch_size * steps * (self.inputs(game).bounds[0].size + sum(self.hidden))
        )
        return self.replay_depth(limit) * self.num_envs * slot + 4 * (7 * weights + 2 * activations)

    def learner(self, game: Game, members: Sequence[Member], frozen: Minds, device: str) -> Learner:
        from rlcli.agents.dqn.learner import NetworkLearner

        return NetworkLearner(self, game, members, frozen, device)

    def q_function(self, game: Game, weights: Weights, device: str) -> QFunction:
        from rlcli.agents.dqn.trained import Trained

        trained = Trained(self.build_network(game, 1, device), weights, device)
        if not game.digits or self.has_memory(game):
            return trained
        is_small = len(game.digits) == 1 or game.table_rows <= ROWS_PER_STEP * game.horizon
        return as_table(game, trained) if is_small else trained

    def rates(self) -> tuple[float, float, float]:
        return self.alpha, self.alpha * (1 - self.alpha_decay), self.gamma

    def aids(self) -> dict[str, object]:
        names = [
            name for name in ("advantage", "centre", "exploring_starts") if getattr(self, name)
        ]
        if self.advantage:
            names.insert(1, "advantage_clip")
        if self.exploring_starts:
            names.append("exploring_steps")
        return {name: getattr(self, name) for name in names}
