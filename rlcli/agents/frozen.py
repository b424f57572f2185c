"""A policy from another run, which plays a side without learning."""

from typing import Any, NamedTuple

from rlcli.agents.agent import Agent
from rlcli.backends.q_network import Weights
from rlcli.core.mapping import QFunction, TrainablePolicy, trainable_policies
from rlcli.envs.game import Game
from rlcli.envs.sides import Side
from rlcli.errors import InputError


class Frozen(NamedTuple):
    agent: Agent
    game: Game
    """The one that it learned on."""
    seed: int
    weights: Weights
    config: dict[str, Any]
    summary: dict[str, Any]
    """With `config`, what a copy of it needs in order to be opened."""

    def policies_for(self, game: Game, side: Side) -> list[TrainablePolicy]:
        """One for each of a side's players. Raises `InputError` if it cannot play there."""
        if self.game.observation_shape != game.observation_shape:
            raise InputError(
                f"{side.role} learned on {self.game.observation_shape} and cannot read "
                f"{game.observation_shape}. Give this game the same size and env.observation."
            )
        policies = {policy.name: policy for policy in trainable_policies(self.game)}
        other = next(iter(policies.values())) if game.sides_are_alike else None
        found = [policies.get(name) or policies.get(side.name) or other for name in side.players]
        if None in found:
            missing = side.players[found.index(None)]
            raise InputError(
                f"{side.role} has no policy for {missing}, only {', '.join(policies)}."
            )
        return [policy for policy in found if policy]

    def q_functions(self, game: Game, side: Side, device: str) -> dict[int, QFunction]:
        policies = self.policies_for(game, side)
        made = {b: self.agent.q_function(game, b.own(self.weights), device) for b in set(policies)}
        players = map(game.player_names.index, side.players)
        return {player: made[policy] for player, policy in zip(players, policies, strict=True)}
