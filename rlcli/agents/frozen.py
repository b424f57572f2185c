"""A policy from another run, which plays a side without learning."""

from typing import Any, NamedTuple

from rlcli.agents.agent import Agent
from rlcli.agents.lineup import Brain, QFunction, Weights, brains_of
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

    def brains_for(self, game: Game, side: Side) -> list[Brain]:
        """One for each of a side's players. Raises `InputError` if it cannot play there."""
        if self.game.observation_shape != game.observation_shape:
            raise InputError(
                f"{side.role} learned on {self.game.observation_shape} and cannot read "
                f"{game.observation_shape}. Give this game the same size and env.observation."
            )
        brains = {brain.name: brain for brain in brains_of(self.game)}
        other = next(iter(brains.values())) if game.sides_are_alike else None
        found = [brains.get(name) or brains.get(side.name) or other for name in side.players]
        if None in found:
            missing = side.players[found.index(None)]
            raise InputError(f"{side.role} has no policy for {missing}, only {', '.join(brains)}.")
        return [brain for brain in found if brain]

    def minds(self, game: Game, side: Side, device: str) -> dict[int, QFunction]:
        brains = self.brains_for(game, side)
        made = {b: self.agent.q_function(game, b.own(self.weights), device) for b in set(brains)}
        players = map(game.player_names.index, side.players)
        return {player: made[brain] for player, brain in zip(players, brains, strict=True)}
