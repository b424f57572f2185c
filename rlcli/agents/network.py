"""The keys of every algorithm that learns a network from a replay buffer. PyTorch is imported only
where the dense backend will not do."""

import math
from abc import ABC
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np

from rlcli.agents.agent import Agent, Seed
from rlcli.backends.architecture import Architecture, Convolution, Inputs
from rlcli.backends.q_network import QNetwork, Weights
from rlcli.core.learner import Learner
from rlcli.core.mapping import PolicyMapping, QFunction, as_table
from rlcli.core.network_learner import Collecting, NetworkLearner, Periods
from rlcli.core.sampler import Window
from rlcli.core.trainer import MakeTrainer, Training
from rlcli.core.update_rule import keys_record
from rlcli.envs.game import Game
from rlcli.errors import InputError
from rlcli.schema import Key

if TYPE_CHECKING:
    from torch.nn import Module

    from rlcli.backends.torch.network import Network

ROWS_PER_STEP = 16
"""Filling this many rows of a table from a network costs less than asking it for one step."""
LARGE_UPDATE = 2**27
"""Multiplications in one pass over a minibatch, beyond which a dense network looks for a GPU. One
core needs about 10 ms for such an update."""


@dataclass(frozen=True)
class NetworkAgent(Agent, ABC):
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
    layer_norm: Annotated[bool, Key("normalise each hidden dense layer before its ReLU")]
    one_hot: Annotated[bool, Key("give each value of a vector of integers its own input")]
    normalise_inputs: Annotated[bool, Key("scale observations by the data, not by their bounds")]
    centre: Annotated[bool, Key("aid: shift images so that the player is in the middle")]
    anchor: Annotated[
        int | None,
        Key("see an image's other channels from this one's brightest pixel", least=0),
    ]
    contrast: Annotated[
        tuple[float, ...], Key("factor on each channel of an image, or one on all", least=0)
    ]
    batch_size: Annotated[int, Key("steps, or sequences, in one update", least=1, most=65_536)]
    num_envs: Annotated[int, Key("parallel environments", least=1, most=65_536)]
    steps_per_update: Annotated[int, Key("environment steps for each update", least=1)]
    gradient_steps: Annotated[int, Key("updates made each time", least=1, most=100_000)]
    replay_size: Annotated[int, Key("observations in the replay buffer", least=1)]
    learning_starts: Annotated[int, Key("steps before the first update", least=0)]
    target_every: Annotated[int, Key("steps between updates of the target network", least=1)]
    target_rate: Annotated[
        float, Key("share of the way that it goes; below 1 is Polyak averaging", above=0, most=1)
    ]
    n_step: Annotated[int, Key("rewards in a target before it bootstraps", least=1, most=1000)]
    n_step_cut: Annotated[bool, Key("bootstrap sooner, before any exploratory action")]
    trace_decay: Annotated[float, Key("λ of a λ-return within those steps", least=0, most=1)]
    priority: Annotated[
        float, Key("exponent on errors in prioritised replay; 0 is uniform", least=0, most=1)
    ]
    importance: Annotated[
        float, Key("exponent of the correction for that, which rises to 1", least=0, most=1)
    ]
    gradient_clip: Annotated[
        float | None, Key("bound on the gradient norm; null for none", above=0)
    ]
    loss: Annotated[Literal["huber", "squared"], Key("huber or squared")]
    normalise_rewards: Annotated[
        bool, Key("learn in units of the root mean square of the discounted return")
    ]
    reward_scale: Annotated[float, Key("factor on the rewards that are learned from", above=0)]
    reward_clip: Annotated[
        float | None, Key("bound on the size of a scaled reward; null for none", above=0)
    ]
    exploring_starts: Annotated[
        float, Key("aid: share of the environments whose episodes start anywhere", least=0, most=1)
    ]
    exploring_steps: Annotated[int, Key("cap on an episode that starts anywhere", least=1)]
    cuda_graph: Annotated[bool, Key("on a GPU, replay acting and updates as CUDA graphs")]

    family, step_effort = "network", 1_000
    textbook = Agent.textbook | {"n_step": 1, "target_rate": 1, "loss": "huber", "priority": 0}
    textbook |= {"dueling": False, "layer_norm": False, "gradient_clip": None}
    textbook |= {"reward_scale": 1, "reward_clip": None}
    textbook |= {"normalise_inputs": False, "normalise_rewards": False, "trace_decay": 1}

    def module(self, shape: tuple[int, ...], outputs: int) -> "Module":
        """The network for `network: module`, from inputs of this shape, which is (features,) or
        (channels, height, width). A subclass may give its own."""
        from rlcli.backends.torch.layers import tutorial_network

        if len(shape) != 3:
            raise InputError("The tutorial's network needs images: add env.observation=image.")
        return tutorial_network(shape, outputs)

    @property
    def atoms(self) -> int:
        """Outputs for each action."""
        return 1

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
        latest = (self.frames - 1) * (space.shape or (0,))[-1]
        one_hot = self.one_hot and not game.has_images and np.issubdtype(space.dtype, np.integer)
        channel = game.player_channel if self.centre else self.anchor
        centre_on = None if channel is None else latest + channel
        scaling = self.contrast, self.normalise_inputs, self._convolves(game)
        return Inputs(space, self.frames, centre_on, not self.centre, one_hot, *scaling)

    def architecture(self, game: Game) -> Architecture:
        convolutions = []
        for layer, width in enumerate(self.channels if self._convolves(game) else ()):
            kernel, stride = (
                each[min(layer, len(each) - 1)] for each in (self.kernels, self.strides)
            )
            convolutions.append(Convolution(width, kernel, stride, self.padding * (kernel // 2)))
        memory = self.memory if self.is_recurrent(game) else 0
        outputs = game.actions * self.atoms + self.dueling
        layers = self.hidden, tuple(convolutions), memory
        return Architecture(
            self.inputs(game),
            outputs,
            *layers,
            self.dueling,
            self.layer_norm,
            self.atoms,
            self.normalise_rewards,
        )

    def _convolves(self, game: Game) -> bool:
        return self.kind(game) in ("cnn", "conv_lstm")

    def uses_torch(self, game: Game, device: str) -> bool:
        return device != "cpu" or self.kind(game) != "mlp"

    def gains_from_gpu(self, game: Game) -> bool:
        if self.kind(game) != "mlp":
            return True
        inputs = self.inputs(game).bounds[0].size
        sizes = (inputs, *self.hidden, game.actions)
        return self.batch_size * int(np.dot(sizes[:-1], sizes[1:])) > LARGE_UPDATE

    def torch_network(self, game: Game) -> "Network":
        from rlcli.backends.torch.network import Network

        return Network(self.architecture(game), self.module if self.network == "module" else None)

    def check(self, game: Game) -> None:
        kind = f"agent.network={self.kind(game)}"
        if not game.has_images and (self._convolves(game) or self.centre):
            key = kind if self._convolves(game) else "agent.centre=true"
            raise InputError(f"{key} needs images, and the game gives {game.observation_shape}.")
        channels = game.new_observations().shape[-1] if game.has_images else 0
        if self.anchor is not None and self.anchor >= channels:
            raise InputError(
                f"agent.anchor={self.anchor} must be a channel of an image, counted from 0, and "
                f"the game gives {game.observation_shape}."
            )
        if self._convolves(game) and not (self.channels and self.kernels and self.strides):
            raise InputError(f"{kind} needs values in agent.channels, .kernels and .strides.")
        if game.has_images and len(self.contrast) not in (1, channels):
            raise InputError("agent.contrast takes one value, or one for each channel of an image.")
        if self.dueling and self.atoms > 1:
            raise InputError(
                "agent.dueling needs one output for each action: add agent.dueling=false."
            )
        if game.takes_turns and self.has_memory(game):
            raise InputError(
                "A network with a memory cannot learn a turn-based game. Use agent.frames=1 and no "
                "LSTM, and put the history that matters into the observation."
            )
        if self.is_recurrent(game) and self.frames > 1:
            raise InputError(f"{kind} has a memory of its own: add agent.frames=1.")
        if self.is_recurrent(game) and self.burn_in >= self.sequence:
            raise InputError(f"agent.burn_in must be below agent.sequence, {self.sequence}.")
        if self.exploring_starts and not game.is_compiled:
            raise InputError("agent.exploring_starts must be 0: this game cannot start anywhere.")
        if self.replay_size < self.frames * self.num_envs and self.frames > 1:
            raise InputError("agent.replay_size must hold agent.frames for each of agent.num_envs.")
        self.policy_shapes(game)

    def policy_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        architecture = self.architecture(game)
        tensors = architecture.statistics(*architecture.inputs.fixed_scaling(), 1.0)
        if self.network != "module":
            return architecture.shapes | {name: part.shape for name, part in tensors.items()}
        tensors = dict(self.torch_network(game).trained) | tensors  # type: ignore[assignment]
        return {name: tuple(part.shape) for name, part in tensors.items()}

    @property
    def explorers(self) -> int:
        return math.ceil(self.exploring_starts * self.num_envs)

    def most_steps(self, episodes: int, game: Game) -> int:
        if not (counted := self.num_envs - self.explorers):
            raise InputError(
                f"With agent.exploring_starts={self.exploring_starts:g}, all {self.num_envs:,} of "
                "agent.num_envs start anywhere, so no episode would count towards `episodes`."
            )
        return math.ceil(episodes / counted) * game.horizon * self.num_envs

    def _slots(self, limit: int) -> int:
        """No more than a run can fill: an episode's last observation takes one too."""
        return min(self.replay_size, 2 * (limit + self.num_envs))

    def training_bytes(self, game: Game, limit: int) -> int:
        views = len(PolicyMapping(game, {}, training=True).viewers)
        index = 4 + game.players * (24 if self.priority else 8)
        slot = views * game.new_observations().nbytes + index
        weights = sum(map(math.prod, self.weight_shapes(game).values()))
        steps = self.sequence + 1 if self.is_recurrent(game) else 2
        units = self.batch_size * steps * (self.inputs(game).bounds[0].size + sum(self.hidden))
        return min(self.replay_size, limit + limit // 8) * slot + 4 * (7 * weights + 2 * units)

    def learner(self, seed: Seed) -> Learner:
        game, depth = seed.game, max(2, math.ceil(self._slots(seed.limit) / self.num_envs)) + 1
        rewards = self.reward_scale, self.reward_clip or math.inf
        sequence = self.sequence if self.is_recurrent(game) else 0
        loss = self.loss == "huber", self.gradient_clip or math.inf
        return NetworkLearner(
            game,
            self.progress(seed),
            seed.number,
            seed.policy.choose,
            seed.frozen,
            Collecting(self.num_envs, self.explorers, self.exploring_steps, depth, *rewards),
            Window(
                self.n_step,
                self.n_step_cut,
                self.trace_decay,
                self.frames,
                sequence,
                self.burn_in,
                self.priority,
                self.importance,
            ),
            self.batch_size,
            Periods(
                self.steps_per_update,
                self.gradient_steps,
                self.learning_starts,
                self.target_every,
                self.target_rate,
            ),
            Training(self.architecture(game), type(self).target, keys_record(self), *loss),
            self._backend(game, seed.device),
        )

    def _backend(self, game: Game, device: str) -> MakeTrainer:
        if not self.uses_torch(game, device):
            from rlcli.core.dense_trainer import DenseTrainer

            return DenseTrainer
        from rlcli.core.torch_trainer import TorchTrainer

        build = self.module if self.network == "module" else None
        return partial(TorchTrainer, build, device, self.cuda_graph)

    def q_function(self, game: Game, weights: Weights, device: str) -> QFunction:
        architecture = self.architecture(game)
        if self.uses_torch(game, device):
            from rlcli.backends.torch.network import torch_predictor

            predict = torch_predictor(self.torch_network(game), weights, device)
        else:
            from rlcli.backends.dense.trained import dense_predictor

            predict = dense_predictor(architecture, weights)
        network = QNetwork(
            predict, architecture.state_size, self.frames, game.new_observations().size
        )
        if not game.digits or self.has_memory(game):
            return network
        is_small = len(game.digits) == 1 or game.table_rows <= ROWS_PER_STEP * game.horizon
        return as_table(game, network) if is_small else network

    def describe_inputs(self, game: Game) -> str:
        return self.inputs(game).description

    def aids(self) -> dict[str, object]:
        names = ["centre"] * self.centre
        names += ["exploring_starts", "exploring_steps"] * bool(self.exploring_starts)
        return {name: getattr(self, name) for name in names}
