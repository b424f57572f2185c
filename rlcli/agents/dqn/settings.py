"""DQN's keys. PyTorch is imported only when a network is needed."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from gymnasium import spaces

from rlcli.agents.agent import Agent, Learner, Member, QFunction, Weights
from rlcli.agents.dqn.architecture import Architecture
from rlcli.envs.game import Game
from rlcli.errors import InputError
from rlcli.schema import Key


@dataclass(frozen=True)
class DQN(Agent):
    """Deep Q-learning with replay and a target network."""

    alpha: Annotated[float, Key("Adam's learning rate", above=0)]
    alpha_decay: Annotated[
        float, Key("share of alpha that is gone by the last step, linearly", least=0, most=1)
    ]
    gamma: Annotated[float, Key("discount", least=0, most=1)]
    network: Annotated[
        Literal["auto", "mlp", "cnn"], Key("mlp, cnn, or auto: cnn for images, else mlp")
    ]
    hidden: Annotated[tuple[int, ...], Key("widths of the dense layers", least=1, most=16_384)]
    channels: Annotated[tuple[int, ...], Key("widths of the cnn's 3×3 layers", least=1, most=1024)]
    one_hot: Annotated[bool, Key("give each value of a vector of integers its own input")]
    centre: Annotated[bool, Key("aid: shift images so that the player is in the middle")]
    batch_size: Annotated[int, Key("transitions in one update", least=1, most=65_536)]
    num_envs: Annotated[int, Key("copies of the game that a member plays", least=1, most=65_536)]
    steps_per_update: Annotated[int, Key("environment steps for each update", least=1)]
    replay_size: Annotated[int, Key("transitions remembered", least=1)]
    learning_starts: Annotated[int, Key("steps before the first update", least=0)]
    target_every: Annotated[int, Key("steps between copies to the target network", least=1)]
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

    uses_device = True
    step_effort = 5_000

    @property
    def block_capacity(self) -> int:
        return self.block_size

    def block_key(self) -> Hashable:
        return replace(self, alpha=1.0, alpha_decay=0.0, gamma=1.0)

    def architecture(self, game: Game) -> Architecture:
        space = game.observation_space
        image = len(space.shape or ()) == 3
        convolve = self.network == "cnn" or (self.network == "auto" and image)
        if not image and (convolve or self.centre):
            key = "agent.network=cnn" if convolve else "agent.centre=true"
            raise InputError(f"{key} needs images: add env.observation=image.")
        return Architecture(
            space,
            game.actions,
            hidden=self.hidden,
            channels=self.channels if convolve else (),
            centre=self.centre,
            one_hot=self.one_hot and not image and isinstance(space, spaces.Box),
        )

    def check(self, game: Game) -> None:
        self.architecture(game)

    def weight_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        return self.architecture(game).shapes

    def replay_capacity(self, limit: int) -> int:
        """Whole rounds of all the copies, and no more than the run can fill."""
        return math.ceil(min(self.replay_size, limit) / self.num_envs) * self.num_envs

    def training_bytes(self, game: Game, limit: int) -> int:
        transition = 2 * game.new_observations().nbytes + 12
        weights = sum(map(math.prod, self.weight_shapes(game).values()))
        return self.replay_capacity(limit) * transition + 7 * 4 * weights

    def learner(self, game: Game, members: Sequence[Member], device: str) -> Learner:
        from rlcli.agents.dqn.learner import NetworkLearner

        return NetworkLearner(self, game, members, device)

    def q_function(self, game: Game, weights: Weights, device: str) -> QFunction:
        from rlcli.agents.dqn.network import q_function

        return q_function(self.architecture(game), weights, device)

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
