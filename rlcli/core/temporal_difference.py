"""A one-step target as a table's method: as it is, with n-step returns, or with traces.

A target that `cuts` is of the greedy policy, so its return stops at the first other action.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.core.table import Size, Step, Table, copy_row, is_greedy, move, tile, value, values
from rlcli.core.update_rule import Target
from rlcli.kernels import Array, records, rule
from rlcli.policies.schedules import scheduled

STEP = np.dtype(
    [(name, np.int64) for name in ("row", "action", "next_row", "next_action")]
    + [("reward", np.float64), ("discount", np.float64)]
)
TRACE = np.dtype([("tile", np.int64), ("action", np.int64), ("weight", np.float64)])
FADED = 1e-12
"""A trace below this is dropped, so a step costs no more in a large table."""


class TableTransition(NamedTuple):
    """A `Transition`, and what only a learner that keeps no replay buffer knows."""

    action: int
    reward: float
    discount: float
    q: Array
    next_q: Array
    target_q: Array
    next_target_q: Array
    next_action: int
    exploration: float
    """The policy's ε or temperature."""


@rule
def transition(table: Table, step: Step) -> Any:
    if table.tilings > 1 or table.is_masked:
        q = values(table, step.row, step.legal, table.room)
        later = values(table, step.next_row, step.next_legal, table.other_room)
    else:  # a copy would wait for the entry that has just been written
        q, later = table.q[np.uint64(step.row)], table.q[np.uint64(step.next_row)]
    progress = table.progress[0]
    level = scheduled(progress.exploration, progress.steps, progress.episodes)
    return TableTransition(
        step.action, step.reward, step.discount, q, later, q, later, step.next_action, level
    )


@cache
def one_step(target: Target) -> Any:
    @rule
    def learn(keys: Any, table: Table, memory: Any, step: Step) -> None:
        move(table, step.row, step.action, target(keys, transition(table, step)))

    return learn


class Window(NamedTuple):
    """Each player's last n steps, as a ring."""

    steps: Array
    legal: Array
    next_legal: Array


def new_window(length: int, size: Size) -> Window:
    shape = size.players, min(length, size.horizon)
    masks = (np.ones((*shape, size.masked_actions), bool) for _ in range(2))
    return Window(records(shape, STEP), *masks)


@cache
def n_step(target: Target, cuts: bool) -> Any:
    """Sections 7.2 and 7.5 of Sutton and Barto. Tree backup of a greedy policy is a cut."""

    @rule
    def learn(keys: Any, table: Table, window: Window, step: Step) -> None:
        ring, legal = window.steps[step.player], window.legal[step.player]
        next_legal, now, n = window.next_legal[step.player], step.number, len(ring)
        new = ring[now % n]
        new.row, new.action, new.reward, new.discount = step[:4]
        new.next_row, new.next_action = step.next_row, step.next_action
        copy_row(legal[now % n], step.legal)
        copy_row(next_legal[now % n], step.next_legal)
        for start in range(max(0, now - n + 1), now + 1 if step.is_last else now - n + 2):
            reward, discount, end = 0.0, 1.0, 0
            for number in range(start, now + 1):
                end = number % n
                last = ring[end]
                reward, discount = reward + discount * last.reward, discount * last.discount
                if cuts and not is_greedy(table, last.next_row, last.next_action, next_legal[end]):
                    break
            first, last = ring[start % n], ring[end]
            whole = Step(
                first.row,
                first.action,
                reward,
                discount,
                last.next_row,
                last.next_action,
                legal[start % n],
                next_legal[end],
                step.is_last,
                step.player,
                start,
                step.draw,
            )
            move(table, first.row, first.action, target(keys, transition(table, whole)))

    return learn


class Traces(NamedTuple):
    """For each player, a list that ends at the first weight of 0."""

    lists: Array


def new_traces(tilings: int, size: Size) -> Traces:
    most = min(size.tiles * size.actions, size.horizon * tilings)
    return Traces(records((size.players, most + 1), TRACE))


@cache
def with_traces(target: Target, cuts: bool) -> Any:
    """Sarsa(λ) and Watkins's Q(λ): sections 12.7 and 12.10."""

    @rule
    def learn(keys: Any, table: Table, memory: Traces, step: Step) -> None:
        traces, decay = memory.lists[step.player], step.discount * keys.trace_decay
        error = target(keys, transition(table, step)) - value(table, step.row, step.action)
        if cuts and not is_greedy(table, step.next_row, step.next_action, step.next_legal):
            decay = 0.0
        if step.number == 0:
            traces[0].weight = 0.0
        for tiling in range(table.tilings):
            _mark(traces, int(tile(table, step.row, tiling)), step.action, keys.replacing_traces)
        change, kept = table.rate / table.tilings * error, 0
        for place in range(len(traces) - 1):
            old, new = traces[place], traces[kept]
            if old.weight == 0:
                break
            table.q[old.tile, old.action] += change * old.weight
            new.tile, new.action, new.weight = old.tile, old.action, old.weight * decay
            kept += new.weight >= FADED
        traces[kept].weight = 0.0
        table.progress[0].tally.loss_sum += error * error

    return learn


@rule
def _mark(traces: Array, place: int, action: int, replaces: bool) -> None:
    for number in range(len(traces) - 1):
        trace = traces[number]
        if trace.weight == 0:
            trace.tile, trace.action, traces[number + 1].weight = place, action, 0.0
        if trace.tile == place and trace.action == action:
            trace.weight = 1.0 if replaces else trace.weight + 1.0
            return
