"""Learning into tables, a step at a time, with the whole loop compiled."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.backends.q_network import Weights
from rlcli.core.collector import AFTER, BEFORE, Collector, ignore, new_collector, playing
from rlcli.core.learner import play_state, restore_play
from rlcli.core.mapping import BY_TABLE, PolicyMapping, QFunctions, as_table, trainable_policies
from rlcli.core.progress import may_go_on
from rlcli.core.update_rule import Target, Transition, hide_illegal
from rlcli.envs.game import Dynamics, Game, Rules
from rlcli.kernels import Array, Record, copy_back, kernel, local_copy, rule
from rlcli.policies.policy import Choose
from rlcli.policies.schedules import scheduled


class _Sink(NamedTuple):
    keys: Array
    rows: Array
    """Room for the values `BEFORE` and `AFTER` a step, with illegal actions hidden."""


class TableLearner:
    def __init__(
        self,
        game: Game,
        progress: Array,
        choose: Choose,
        target: Target,
        keys: Array,
        frozen: QFunctions,
    ) -> None:
        self.progress, self._game = progress, game
        tables = {player: as_table(game, q) for player, q in frozen.items()}
        self._tables = {}
        for policy in trainable_policies(game):
            # Double precision: at γ 0.9, single cannot tell actions apart 150 moves from the goal.
            table = np.full((game.table_rows, game.actions), keys[0]["initial_q"])
            self._tables[policy.prefix + "q"] = table
            tables |= dict.fromkeys(policy.players, table)
        self._copies = game.open(1)
        self._collector = new_collector(game, PolicyMapping(game, tables), progress, 1)
        self._loop = _learning_kernel(game.dynamics, choose, target, game.actions, game.players)
        self._sink = _Sink(keys, np.zeros((2, game.actions)))
        self._run(0)

    def _run(self, until: int) -> None:
        self._copies.run(self._loop, self._collector, self._sink, until)

    def advance(self, until: int) -> None:
        self._run(min(until, int(self.progress[0]["steps"]) + self._game.steps_per_call))

    def weights(self) -> Weights:
        return self._tables

    def state(self) -> dict[str, Array]:
        tables = {f"table/{name}": table for name, table in self._tables.items()}
        return play_state(self._collector, self._copies.states) | tables

    def new_observations(self) -> tuple[Array, Array]:
        return np.zeros(0, np.int64), np.zeros(0)

    def restore(self, state: Mapping[str, Array], stored: Iterable[tuple[Array, Array]]) -> None:
        restore_play(self._collector, self._copies.states, self._game, state)
        for name, table in self._tables.items():
            table[...] = state[f"table/{name}"]
        if not self._game.is_compiled:
            self._run(0)


@cache
def _learning_kernel(
    dynamics: Dynamics, choose: Choose, target: Target, width: int, players: int
) -> Callable[..., Any]:
    row_of, is_masked = dynamics.row, dynamics.mask is not None

    @rule
    def update(rules: Rules, state: Record, collector: Collector, sink: _Sink, env: int) -> None:
        progress = collector.progress[0]
        rate = scheduled(progress.alpha, progress.steps, progress.episodes)
        for player in range(players):
            made, table = collector.transitions[player], collector.values[player]
            if players == 1 or (made.is_taken and collector.players[player].learns):
                assert table.shape[1] == width
                row, action = np.uint64(made.row), np.uint64(collector.actions[player])
                later = row if made.terminated else np.uint64(row_of(rules, state, player))
                q, next_q = table[row], table[later]
                if is_masked:
                    q = _legal(q, collector.masks[BEFORE, player], sink.rows[BEFORE])
                    next_q = _legal(next_q, collector.masks[AFTER, player], sink.rows[AFTER])
                reward, discount = collector.rewards[player], progress.gamma * (not made.terminated)
                step = Transition(action, reward, discount, q, next_q, q, next_q)
                error = target(sink.keys[0], step) - table[row, action]
                table[row, action] += rate * error
                progress.tally.loss_sum += error * error

    start, collect = playing(dynamics, choose, width, update, ignore, trains=True)

    @kernel
    def learn(rules: Rules, states: Array, collector: Collector, sink: _Sink, until: int) -> None:
        """Until step 0 means: begin an episode."""
        if until == 0:
            start(rules, states, collector, sink)
        own, state = (
            Collector(
                local_copy(collector.progress, 1),
                local_copy(collector.episodes, 1),
                local_copy(collector.players, players),
                collector.values,
                local_copy(collector.actions, players),
                local_copy(collector.rewards, players),
                local_copy(collector.transitions, players),
                collector.masks,
                collector.legal_values,
                collector.horizon,
                collector.lead,
                first_episode=0,
                explorers=0,
                exploring_steps=0,
                holds=collector.holds,
            ),
            local_copy(states, 1),
        )
        if players == 1:  # as it was, but now the compiler knows
            own.players[0].kind = BY_TABLE
        progress = own.progress[0]
        first = progress.steps
        while may_go_on(progress, until):
            collect(rules, state, own, sink, 0, 0)
        progress.updates = progress.steps
        progress.tally.updates += progress.steps - first
        copy_back(collector.progress, own.progress)
        copy_back(collector.episodes, own.episodes)
        copy_back(states, state)

    return learn


@rule
def _legal(q: Array, legal: Array, out: Array) -> Array:
    for action in range(len(q)):
        out[action] = q[action]
    hide_illegal(out, legal)
    return out
