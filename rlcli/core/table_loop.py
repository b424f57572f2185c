"""The compiled loop in which every tabular algorithm learns."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.core.collector import AFTER, BEFORE, CHOICE, Collector, draw_for, playing
from rlcli.core.mapping import BY_NETWORK, BY_TABLE
from rlcli.core.progress import may_go_on
from rlcli.core.table import Step, Table, copy_row, tile
from rlcli.core.tiles import Tiling
from rlcli.envs.game import PLAYING, WAITING, Dynamics, Rules
from rlcli.kernels import Array, Record, copy_back, kernel, local_copy, redraw, rule
from rlcli.policies.policy import Choose, Holding
from rlcli.policies.schedules import scheduled

Bonus = Callable[[float, float, float], float]
"""A rule (times that an action was chosen in a row, times that any was, exploration level): what
is added to the action's value before the policy sees it."""

TURN = np.dtype(
    [(name, np.int64) for name in ("row", "action", "count")]
    + [("reward", np.float64), ("is_open", np.bool_)],
    align=True,
)
"""A player's latest turn, which `is_open` until it is learned from, with the rewards since.
`count` is of its turns in this episode."""


class Store(NamedTuple):
    """All that belongs to one table."""

    q: Array
    updates: Array
    choices: Array
    """Counts like `updates`, for a policy with a bonus."""
    memory: Any


class Sink(NamedTuple):
    keys: Array
    stores: tuple[Store, ...]
    turns: Array
    masks: Array
    """These three are by player. The mask is that of its latest turn."""
    tiling: Tiling
    room: Array
    other_room: Array
    spare: Array
    """These three are each for a row of values."""


@cache
def learning_kernel(
    dynamics: Dynamics,
    choose: Choose,
    width: int,
    players: int,
    learn: Callable[[Any, Table, Any, Step], None],
    waits: bool,
    bonus: Bonus | None,
    is_tiled: bool,
    averages: bool,
) -> Callable[..., Any]:
    row_of, standing, is_masked = dynamics.row, dynamics.standing, dynamics.mask is not None
    has_bonus, is_alone = bonus is not None, players == 1
    is_shown, show, drawn = is_tiled or has_bonus, _showing(bonus), _drawing(choose)

    @rule
    def table_of(collector: Collector, sink: Sink, player: int) -> Table:
        store, progress = sink.stores[player], collector.progress[0]
        # The collector's is the same array, but the compiler would hold each on its own.
        q = store.q if is_shown else collector.values[player]
        assert q.shape[1] == width  # which lets the compiler unroll the loops over actions
        rate = scheduled(progress.alpha, progress.steps, progress.episodes)
        tilings = sink.keys[0].tilings if is_tiled else 1
        shared = sink.tiling, sink.room, sink.other_room, collector.progress
        return Table(q, store.updates, *shared, rate, tilings, averages, is_masked)

    @rule
    def close(
        collector: Collector, sink: Sink, player: int, ahead: Any, legal: Array, is_last: bool
    ) -> None:
        """Learn from a player's turn. `ahead` is the discount, the next row and the next action."""
        turn, progress = sink.turns[player], collector.progress[0]
        draw = draw_for(progress.key, progress.steps, CHOICE, players + player)
        discount, row, action = ahead
        step = Step(
            turn.row, turn.action, turn.reward, discount, row, action, sink.masks[player], legal,
            is_last, player, turn.count - 1, draw
        )  # fmt: skip
        learn(sink.keys[0], table_of(collector, sink, player), sink.stores[player].memory, step)
        turn.is_open = False

    @rule
    def take_turn(collector: Collector, sink: Sink, player: int) -> None:
        turn, legal = sink.turns[player], collector.masks[BEFORE, player]
        row, action = collector.transitions[player].row, collector.actions[player]
        if waits and turn.is_open:
            ahead = collector.progress[0].gamma, row, action
            close(collector, sink, player, ahead, legal, False)
        turn.row, turn.action, turn.reward, turn.is_open = row, action, 0.0, True
        turn.count += 1
        if is_masked:
            copy_row(sink.masks[player], legal)
        if has_bonus:
            table = table_of(collector, sink, player)
            for tiling in range(table.tilings):
                sink.stores[player].choices[tile(table, row, tiling), action] += 1 / table.tilings

    @rule
    def update(rules: Rules, state: Record, collector: Collector, sink: Sink, env: int) -> None:
        progress, goes_on = collector.progress[0], False
        for player in range(players):
            goes_on |= standing(rules, state, player) == PLAYING
        goes_on &= collector.episodes[0].steps < collector.horizon
        for player in range(players):
            made, turn = collector.transitions[player], sink.turns[player]
            if is_alone or (made.is_taken and collector.players[player].learns):
                take_turn(collector, sink, player)
            if not turn.is_open:
                continue
            turn.reward += collector.rewards[player]
            has_turn = standing(rules, state, player) == PLAYING
            is_waiting = standing(rules, state, player) == WAITING
            is_last = made.terminated or not (goes_on and (has_turn or is_waiting))
            if is_last or (has_turn and not waits):
                row, action, legal = turn.row, turn.action, sink.masks[player]
                if not made.terminated:
                    row, legal = row_of(rules, state, player), collector.masks[AFTER, player]
                    if waits:
                        table = table_of(collector, sink, player)
                        show(table, sink.stores[player].choices, row, sink.spare)
                        action = drawn(progress, sink.spare, legal, 2 * players + player)
                ahead = progress.gamma * (not made.terminated), row, action
                close(collector, sink, player, ahead, legal, is_last)

    @rule
    def begin(rules: Rules, state: Record, collector: Collector, sink: Sink, env: int) -> None:
        for player in range(players):
            sink.turns[player].count, sink.turns[player].is_open = 0, False

    @rule
    def show_all(rules: Rules, state: Record, collector: Collector, sink: Sink) -> None:
        for player in range(players):
            if collector.players[player].learns:
                row = collector.transitions[player].row = row_of(rules, state, player)
                table, choices = table_of(collector, sink, player), sink.stores[player].choices
                show(table, choices, row, collector.values[player][0])

    start, collect = playing(dynamics, choose, width, update, begin, trains=True)

    @kernel
    def train(rules: Rules, states: Array, collector: Collector, sink: Sink, until: int) -> None:
        """Until step 0 means: begin an episode."""
        if until == 0:
            start(rules, states, collector, sink)
        own = Collector(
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
            log=collector.log,
        )
        turns, state = local_copy(sink.turns, players), local_copy(states, 1)
        rooms = local_copy(sink.spare, width), local_copy(sink.spare, width)
        near = Sink(sink.keys, sink.stores, turns, sink.masks, sink.tiling, *rooms, sink.spare)
        if is_alone:  # as it was, but now the compiler knows
            own.players[0].kind = BY_NETWORK if is_shown else BY_TABLE
        progress = own.progress[0]
        first = progress.steps
        while may_go_on(progress, until):
            if is_shown:
                show_all(rules, state[0], own, near)
            collect(rules, state, own, near, 0, 0)
        progress.updates = progress.steps
        progress.tally.updates += progress.steps - first
        copy_back(collector.progress, own.progress)
        copy_back(collector.episodes, own.episodes)
        if waits or not is_alone:
            copy_back(sink.turns, turns)
        else:  # no turn is open, and the rest need not be held through the loop
            sink.turns[0].count = turns[0].count
        copy_back(states, state)

    return train


def _showing(bonus: Bonus | None) -> Callable[[Table, Array, int, Array], None]:
    @rule
    def show(table: Table, choices: Array, row: int, out: Array) -> None:
        """The values that the policy chooses by, legal or not."""
        for action in range(len(out)):
            out[action] = 0.0
        for tiling in range(table.tilings):
            own = table.q[tile(table, row, tiling)]
            for action in range(len(out)):
                out[action] += own[action]
        if bonus is not None:
            progress, counts, total = table.progress[0], table.other_room, 0.0
            for action in range(len(out)):
                counts[action] = 0.0
                for tiling in range(table.tilings):
                    counts[action] += choices[tile(table, row, tiling), action]
                total += counts[action]
            level = scheduled(progress.exploration, progress.steps, progress.episodes)
            for action in range(len(out)):
                out[action] += bonus(counts[action], total, level)

    return show


def _drawing(choose: Choose) -> Callable[[Record, Array, Array, int], int]:
    duration, otherwise = choose if isinstance(choose, Holding) else (None, choose)

    @rule
    def drawn(progress: Record, q: Array, legal: Array, stream: int) -> int:
        """The action that the policy would take, where the episode has no time left for it."""
        count = 0
        for action in range(len(q)):
            q[count] = q[action]
            count += len(legal) == 0 or legal[action]
        level = scheduled(progress.exploration, progress.steps, progress.episodes)
        draw = draw_for(progress.key, progress.steps, CHOICE, stream)
        choice = otherwise(q[:count], level, draw)
        if duration is not None and duration(level, redraw(draw, 0)) > 0:
            choice = int(draw * count)
        for action in range(len(legal)):
            choice += action <= choice and not legal[action]
        return choice

    return drawn
