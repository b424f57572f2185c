"""Learning into tables, a step at a time."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rlcli.backends.q_network import Weights
from rlcli.core.collector import new_collector
from rlcli.core.growing import VisitedRows, grows, most_rows
from rlcli.core.learner import play_state, restore_play
from rlcli.core.mapping import PolicyMapping, QFunctions, as_table, trainable_policies
from rlcli.core.table import Method, Size
from rlcli.core.table_loop import TURN, Bonus, Sink, Store, learning_kernel
from rlcli.core.tiles import tile_count, tiling_of
from rlcli.envs.game import Game, within
from rlcli.kernels import Array, records
from rlcli.policies.policy import Choose


class Plan(NamedTuple):
    """How an algorithm and a policy learn a table."""

    method: Method
    keys: Array
    """`initial_q`, `sample_average` and `tilings` are among them."""
    choose: Choose
    bonus: Bonus | None


def size_of(game: Game, tilings: int) -> Size:
    masked = game.actions if game.dynamics.mask else 0
    if grows(game, tilings):
        rows = tiles = most_rows(game)
    else:
        rows, tiles = game.table_rows, tile_count(game, tilings)
    return Size(rows, tiles, game.actions, masked, game.players, game.horizon)


def arrays_in(parts: Any, prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Those of a named tuple and of any inside it."""
    for name, part in parts._asdict().items():
        if isinstance(part, tuple):
            yield from arrays_in(part, f"{prefix}{name}/")
        elif isinstance(part, np.ndarray) and part.size:
            yield prefix + name, part


class TableLearner:
    def __init__(self, game: Game, progress: Array, plan: Plan, frozen: QFunctions) -> None:
        (method, keys, choose, bonus), self.progress, self._game = plan, progress, game
        tilings, averages = int(keys[0]["tilings"]), bool(keys[0]["sample_average"])
        self._size = size = size_of(game, tilings)
        self._visited = VisitedRows(game, frozen) if grows(game, tilings) else None
        tables = (
            dict(self._visited.frozen_tables)
            if self._visited
            else {player: as_table(game, q) for player, q in frozen.items()}
        )
        self._stores, by_player = {}, dict[int, Store]()
        for policy in trainable_policies(game):
            # Double precision: at γ 0.9, single cannot tell actions apart 150 moves from the goal.
            q = np.zeros((size.tiles, size.actions))  # which takes no room until it is written
            if keys[0]["initial_q"]:
                q[...] = keys[0]["initial_q"] / tilings
            counts = (
                np.zeros((size.tiles * used, size.actions)) for used in (averages, bool(bonus))
            )
            store = Store(q, next(counts), next(counts), method.memory(size))
            self._stores[policy.prefix] = store
            by_player |= dict.fromkeys(policy.players, store)
            if tilings == 1 and not bonus:  # otherwise the loop shows it a row, as a network does
                tables |= dict.fromkeys(policy.players, q)
        self._copies, mapping = game.open(1), PolicyMapping(game, tables, training=True)
        if self._visited:
            self._copies.ask_for_rows(self._visited.row_of)
        self._collector = new_collector(game, mapping, progress, 1, is_logged=True)
        self.log = self._collector.log
        self._sink = Sink(
            keys,
            tuple(by_player.get(player, store) for player in range(size.players)),
            records(size.players, TURN),
            np.ones((size.players, size.masked_actions), bool),
            tiling_of(game, tilings),
            *np.zeros((3, size.actions)),
        )
        options = method.learn, method.waits, bonus, tilings > 1, averages
        self._loop = learning_kernel(game.dynamics, choose, size.actions, size.players, *options)
        self._stride = max(1, min(game.steps_per_call, 1_000_000 // method.effort))
        self._run(0)

    def _run(self, until: int) -> None:
        self._copies.run(self._loop, self._collector, self._sink, until)

    def advance(self, until: int) -> None:
        self._run(min(until, int(self.progress[0]["steps"]) + self._stride))

    def weights(self) -> Weights:
        found = {prefix + "q": self._used(store.q) for prefix, store in self._stores.items()}
        if self._visited:
            found |= dict.fromkeys((p + "states" for p in self._stores), self._visited.states())
        return found

    def _used(self, part: Array) -> Array:
        return self._visited.used(part) if self._visited else part

    def _arrays(self) -> dict[str, Array]:
        found = {"turns": self._sink.turns, "masks": self._sink.masks}
        for prefix, store in self._stores.items():
            found |= arrays_in(store, f"table/{prefix}")
        return {name: self._used(part) for name, part in found.items() if part.size}

    def state(self) -> dict[str, Array]:
        own = {name: _plain(part) for name, part in self._arrays().items()}
        own |= {"visited": self._visited.states()} if self._visited else {}
        return play_state(self._collector, self._copies.states) | own | self._copies.episodes()

    def new_observations(self) -> tuple[Array, Array]:
        return np.zeros(0, np.int64), np.zeros(0)

    def restore(self, state: Mapping[str, Array], stored: Iterable[tuple[Array, Array]]) -> None:
        restore_play(self._collector, self._copies.states, self._game, state)
        if self._visited:
            self._visited.restore(state["visited"])
        for name, part in self._arrays().items():
            _plain(part)[...] = state[name]
        if not self._is_sound():
            raise ValueError("it has an index that is out of range")
        if not self._copies.replay(state):
            self._run(0)

    def _is_sound(self) -> bool:
        size, turns, steps = self._size, self._sink.turns, self._collector.episodes["steps"]
        limits = {"row": size.rows, "next_row": size.rows, "tile": size.tiles}
        limits |= {"action": size.actions, "next_action": size.actions}
        memories = (store.memory for store in self._stores.values())
        return (
            within(steps, 0, size.horizon)
            and within(turns["count"], turns["is_open"], steps + 1)
            and all(
                within(part[name], 0, limits[name])
                for part in self._arrays().values()
                for name in limits.keys() & (part.dtype.names or ())
            )
            and all(memory.is_sound() for memory in memories if hasattr(memory, "is_sound"))
        )


def _plain(part: Array) -> Array:
    """Records as bytes, which any file format can hold."""
    return part.view(np.uint8) if part.dtype.names else part
