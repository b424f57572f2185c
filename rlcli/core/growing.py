"""Tables that give a row to each observation when it is first met, where all would not fit."""

import math

import numpy as np

from rlcli.backends.q_network import QNetwork
from rlcli.core.mapping import QFunctions
from rlcli.envs.game import Game
from rlcli.errors import RunError
from rlcli.kernels import Array

MOST_ENTRIES = 100_000_000
MOST_ROWS = 2_000_000
MOST_STATE_BYTES = 2**30


def grows(game: Game, tilings: int) -> bool:
    if tilings > 1 or not game.can_list_states:
        return False
    return game.digits is None or game.table_rows * game.actions > MOST_ENTRIES


def most_rows(game: Game) -> int:
    state_bytes = state_shape(game)[1] * state_type(game).itemsize
    return min(MOST_ROWS, MOST_ENTRIES // game.actions, MOST_STATE_BYTES // state_bytes)


def state_shape(game: Game) -> tuple[int, int]:
    """Of the saved observations, whose number is open."""
    return 0, math.prod(game.observation_space.shape or ())


def state_type(game: Game) -> np.dtype[np.generic]:
    space = game.observation_space
    return np.min_scalar_type(max(game.digits) - 1) if game.digits else np.dtype(space.dtype)


class VisitedRows:
    """It also fills in a table for each frozen player, a row at a time."""

    def __init__(self, game: Game, frozen: QFunctions) -> None:
        self._game, self._frozen, self._most = game, frozen, most_rows(game)
        self._kind, self._rows = state_type(game), dict[bytes, int]()
        self.frozen_tables = {player: np.zeros((self._most, game.actions)) for player in frozen}

    def row_of(self, observation: Array) -> int:
        key = observation.astype(self._kind).tobytes()
        if (row := self._rows.get(key)) is None:
            if (row := len(self._rows)) == self._most:
                raise RunError(
                    f"it has shown more than {row:,} different observations, which is all that a "
                    "table holds. Use agent=dqn, or fewer env.bins"
                )
            self._rows[key] = row
            for player, q in self._frozen.items():
                self.frozen_tables[player][row] = self._frozen_values(q, observation)
        return row

    def _frozen_values(self, q: Array | QNetwork, observation: Array) -> Array:
        seen = self._game.new_observations(1)
        seen.flat[:] = observation
        if isinstance(q, np.ndarray):
            return np.asarray(q[self._game.row_seen(seen)])
        return np.asarray(q(seen, np.zeros((1, 0)))[0][0])

    def states(self) -> Array:
        """Each row's observation."""
        width = state_shape(self._game)[1]
        return np.frombuffer(b"".join(self._rows), self._kind).reshape(-1, width)

    def restore(self, states: Array) -> None:
        if len(states) > self._most:
            raise ValueError("its table has too many rows")
        self._rows.clear()
        for state in states:
            self.row_of(state)

    def used(self, part: Array) -> Array:
        """A view of an array that may have an axis for the rows."""
        count = len(self._rows)
        return part[tuple(slice(count if size == self._most else None) for size in part.shape)]


def listed_values(states: Array, q: Array) -> QNetwork:
    """An observation that training never met has the value 0 for every action."""
    rows = {state.tobytes(): row for row, state in enumerate(states[: len(q)])}
    table = np.concatenate([q, np.zeros((1, q.shape[1]))])

    def values(seen: Array, memory: Array) -> tuple[Array, Array]:
        keys = seen.reshape(len(seen), -1).astype(states.dtype)
        return table[[rows.get(key.tobytes(), -1) for key in keys]], memory

    return QNetwork(values, 0, 1, 0)
