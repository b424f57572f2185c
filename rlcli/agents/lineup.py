"""Who decides for each player of a game, in the form that every compiled loop takes."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from rlcli.envs.game import PLAYING, Game, Rules
from rlcli.envs.sides import LEARN
from rlcli.kernels import Array, Record, records, rule
from rlcli.policies.greedy import choose_greedy
from rlcli.policies.policy import Choose

Weights = dict[str, Array]
"""All that is needed in order to act."""


class Reader(Protocol):
    """A trained network."""

    memory_size: int

    def __call__(self, observations: Array, memory: Array) -> tuple[Array, Array]:
        """Q-values for a batch, and its next memory. An episode starts with a memory of zeros."""


QFunction = Array | Reader
"""Q-values: a table indexed by `Dynamics.row`, or a network."""

Minds = Mapping[int, QFunction]
"""By player."""


class Brain(NamedTuple):
    """A table or network that learns, and the players that it decides for."""

    name: str
    players: tuple[int, ...]
    prefix: str
    """Of its tensors' names."""

    def own(self, weights: Weights) -> Weights:
        names = (name for name in weights if name.startswith(self.prefix))
        return {name.removeprefix(self.prefix): weights[name] for name in names}


@lru_cache(maxsize=64)
def brains_of(game: Game) -> list[Brain]:
    found: dict[str, tuple[int, ...]] = {}
    seats = ((side, name) for side in game.sides for name in side.players)
    for player, (side, own_name) in enumerate(seats):
        if side.role == LEARN:
            name = side.name if side.shares else own_name
            found[name] = (*found.get(name, ()), player)
    is_alone = game.players == 1
    return [Brain(name, found[name], "" if is_alone else f"{name}/") for name in found]


def lead_of(game: Game) -> int:
    """The player whose return stands for the run: the first that learns."""
    return next((brain.players[0] for brain in brains_of(game)), 0)


def as_table(game: Game, q: QFunction) -> Array:
    """A network without memory as its values for every observation."""
    if isinstance(q, np.ndarray):
        return q
    return q(game.every_observation(), np.zeros((game.table_rows, 0), np.float32))[0]


BY_TABLE, BY_NETWORK, BY_CHANCE, BY_SCRIPT = range(4)
PART = np.dtype(
    [(name, np.int64) for name in ("kind", "script", "actions", "explores", "sight", "row")]
    + [("is_playing", np.int64)]
)
"""How a player decides. `sight` is its place among the observations that are gathered for
networks; `row` and `is_playing` are a loop's notes on the step under way."""


class Lineup:
    """A player's Q-values are a row of `values[player]`: its table, or what its network has just
    given for each lane, which is an episode under way."""

    def __init__(self, game: Game, minds: Minds, lanes: int = 1, *, training: bool = False) -> None:
        """A learning player without a mind is played by a network of the caller's if `training`,
        and at random if not."""
        kinds = tuple(
            (player, BY_TABLE if isinstance(q, np.ndarray) else BY_NETWORK)
            for player, q in minds.items()
        )
        parts, self.viewers = _cast(game, kinds, training)
        self.parts, values = parts.copy(), []
        self._readers: dict[int, tuple[Reader, Array]] = {}
        for player, kind in enumerate(parts["kind"].tolist()):
            q = minds.get(player)
            if not isinstance(q, np.ndarray):
                if q:
                    self._readers[player] = q, np.zeros((lanes, q.memory_size), np.float32)
                q = np.zeros((lanes if kind == BY_NETWORK else 1, game.actions))
            values.append(q)
        self.values = tuple(values)

    @property
    def memories(self) -> dict[int, Array]:
        return {player: memory for player, (_, memory) in self._readers.items()}

    def consult(self, seen: Callable[[int], Array], lanes: Array, fresh: Any) -> None:
        """Fill the first rows of each trained network's values, from a view of these lanes."""
        for player, (reader, memory) in self._readers.items():
            memory[lanes[fresh]] = 0
            values, memory[lanes] = reader(seen(self.parts[player]["sight"]), memory[lanes])
            self.values[player][: len(lanes)] = values


@lru_cache(maxsize=64)
def _cast(game: Game, kinds: tuple[tuple[int, int], ...], training: bool) -> tuple[Array, Array]:
    """Each player's part, and the player that each view is taken from."""
    parts, viewers = records(game.players, PART), list[int]()
    roles = (side for side in game.sides for _ in side.players)
    for player, (part, side) in enumerate(zip(parts, roles, strict=True)):
        part.actions, part.explores = game.actions_of(player), side.role == LEARN
        part.kind = dict(kinds).get(player, BY_NETWORK if part.explores and training else BY_CHANCE)
        if side.role in side.scripts:
            part.kind, part.script = BY_SCRIPT, side.scripts.index(side.role)
        elif part.kind == BY_NETWORK:
            if not (viewers and game.has_one_view):
                viewers.append(player)
            part.sight = len(viewers) - 1
    return parts, np.array(viewers, np.int64)


@rule
def decide(
    script: Callable[[Rules, Record, int, int, float], int],
    choose: Choose,
    rules: Rules,
    state: Record,
    player: int,
    part: Record,
    q: Array,
    level: float,
    draw: float,
) -> int:
    """A player's action. Learners follow `choose`, and frozen policies are greedy."""
    if part.explores and part.kind < BY_CHANCE:
        return choose(q, level, draw)
    if part.kind == BY_SCRIPT:
        return script(rules, state, player, part.script, draw)
    return int(draw * part.actions) if part.kind == BY_CHANCE else choose_greedy(q, 0.0, draw)


@rule
def anyone_playing(
    standing: Callable[[Rules, Record, int], int], rules: Rules, state: Record, players: int
) -> bool:
    found = False
    for player in range(players):
        found |= standing(rules, state, player) == PLAYING
    return found
