"""The policy mapping: who decides for each player, in the form that the collector takes."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.backends.q_network import QNetwork, Weights
from rlcli.envs.game import Game
from rlcli.envs.sides import LEARN
from rlcli.kernels import Array, records

QFunction = Array | QNetwork
"""Q-values: a table indexed by `Dynamics.row`, or a network."""

QFunctions = Mapping[int, QFunction]
"""By player."""

BY_TABLE, BY_NETWORK, BY_CHANCE, BY_SCRIPT = range(4)
PLAYER = np.dtype([(name, np.int64) for name in ("kind", "script", "actions", "learns", "view")])
"""How a player decides. `view` is its place among the observations that networks are shown."""


class TrainablePolicy(NamedTuple):
    """A table or network that learns, and the players that it decides for."""

    name: str
    players: tuple[int, ...]
    prefix: str
    """Of its tensors' names."""

    def own(self, weights: Weights) -> Weights:
        names = (name for name in weights if name.startswith(self.prefix))
        return {name.removeprefix(self.prefix): weights[name] for name in names}


@lru_cache(maxsize=64)
def trainable_policies(game: Game) -> list[TrainablePolicy]:
    found: dict[str, tuple[int, ...]] = {}
    seats = ((side, name) for side in game.sides for name in side.players)
    for player, (side, own_name) in enumerate(seats):
        if side.role == LEARN:
            name = side.policy or side.name if side.shares else own_name
            found[name] = (*found.get(name, ()), player)
    is_alone = game.players == 1
    return [TrainablePolicy(name, found[name], "" if is_alone else f"{name}/") for name in found]


def lead_of(game: Game) -> int:
    """The player whose return stands for the run: the first that learns."""
    return next((policy.players[0] for policy in trainable_policies(game)), 0)


def as_table(game: Game, q: QFunction) -> Array:
    """A network without memory as its values for every observation."""
    if isinstance(q, np.ndarray):
        return q
    return q(game.every_observation(), np.zeros((game.table_rows, 0), np.float32))[0]


class PolicyMapping:
    """A player's Q-values are a row of `values[player]`: its table, or what its network has just
    given for each of the parallel environments."""

    def __init__(
        self, game: Game, q_functions: QFunctions, envs: int = 1, *, training: bool = False
    ) -> None:
        """A learning player without a Q-function is played by a network of the caller's if
        `training`, and at random if not."""
        kinds = tuple(
            (player, BY_TABLE if isinstance(q, np.ndarray) else BY_NETWORK)
            for player, q in q_functions.items()
        )
        self.players, self.viewers = _cast(game, kinds, training)
        self.values: list[Array] = []
        self.memories: dict[int, Array] = {}
        self._networks: dict[int, QNetwork] = {}
        for player, kind in enumerate(self.players["kind"].tolist()):
            q = q_functions.get(player)
            if not isinstance(q, np.ndarray):
                if q:
                    self._networks[player] = q
                    self.memories[player] = np.zeros((envs, q.memory_size))
                q = np.zeros((envs if kind == BY_NETWORK else 1, game.actions))
            self.values.append(q)

    def consult(self, seen: Callable[[int], Array], envs: Any) -> None:
        """Fill the first rows of each trained network's values, from a view of these envs."""
        for player, network in self._networks.items():
            memory = self.memories[player]
            values, memory[envs] = network(seen(self.players[player]["view"]), memory[envs])
            self.values[player][: len(values)] = values


@lru_cache(maxsize=64)
def _cast(game: Game, kinds: tuple[tuple[int, int], ...], training: bool) -> tuple[Array, Array]:
    """A `PLAYER` record for each, and the player that each view is taken from."""
    players, viewers = records(game.players, PLAYER), list[int]()
    roles = (side for side in game.sides for _ in side.players)
    for number, (player, side) in enumerate(zip(players, roles, strict=True)):
        player.actions, player.learns = game.actions_of(number), side.role == LEARN
        usual = BY_NETWORK if player.learns and training else BY_CHANCE
        player.kind = dict(kinds).get(number, usual)
        if side.role in side.scripts:
            player.kind, player.script = BY_SCRIPT, side.scripts.index(side.role)
        elif player.kind == BY_NETWORK:
            if not (viewers and game.has_one_view):
                viewers.append(number)
            player.view = len(viewers) - 1
    return players, np.array(viewers, np.int64)
