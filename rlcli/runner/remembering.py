"""Spares an evaluation from asking a network about the same observation again and again, as a
policy that is stuck does until its episodes time out."""

import numpy as np

from rlcli.agents.lineup import QFunction, Reader
from rlcli.envs.game import Game
from rlcli.kernels import Array

MOST_ENTRIES = 10_000_000


def remembering(game: Game, q: QFunction) -> QFunction:
    """The same values. They are kept if they depend on the observation alone and fit in a table."""
    if isinstance(q, np.ndarray) or q.memory_size or not game.digits:
        return q
    return _Remembering(game, q) if game.table_rows * game.actions <= MOST_ENTRIES else q


class _Remembering:
    memory_size = 0

    def __init__(self, game: Game, reader: Reader) -> None:
        self._game, self._reader = game, reader
        self._table = np.empty((game.table_rows, game.actions))
        self._is_known = np.zeros(game.table_rows, bool)

    def __call__(self, observations: Array, memory: Array) -> tuple[Array, Array]:
        rows = self._game.rows_seen(observations)
        if (is_new := ~self._is_known[rows]).any():
            self._table[rows[is_new]] = self._reader(observations[is_new], memory[is_new])[0]
            self._is_known[rows] = True
        return self._table[rows], memory
