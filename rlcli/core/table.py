"""What a tabular algorithm is written in: a step of experience, and operations on a table.

The operations obey the mask, add up tiles and choose the step size, so a rule need not.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rlcli.core.tiles import Tiling
from rlcli.core.update_rule import best, hide_illegal
from rlcli.kernels import Array, rule


class Step(NamedTuple):
    """From one of a player's turns to its next, or to the end of its episode."""

    row: int
    action: int
    reward: float
    discount: float
    """γ, or 0 if the episode terminated. The next row and action then repeat this step's."""
    next_row: int
    next_action: int
    """Only for a method that `waits`. At a time-out it is drawn from the policy."""
    legal: Array
    next_legal: Array
    """Both are empty in a game without masks."""
    is_last: bool
    player: int
    number: int
    """Among the player's steps in this episode, from 0."""
    draw: float
    """A uniform number for the rule's own use."""


class Table(NamedTuple):
    q: Array
    """Indexed [tile, action]. With one tiling, a tile is a row."""
    updates: Array
    """How often each entry has moved, if it `averages`."""
    tiling: Tiling
    room: Array
    other_room: Array
    """Each for a row of values."""
    progress: Array
    rate: float
    tilings: int
    averages: bool
    is_masked: bool


class Size(NamedTuple):
    """What a method's arrays are measured in."""

    rows: int
    tiles: int
    actions: int
    masked_actions: int
    """The length of a mask."""
    players: int
    horizon: int


class Memory(NamedTuple):
    """A method's own arrays, of which each table has a set, are a named tuple like this one.

    They go into checkpoints. Fields of records that are named `row`, `next_row`, `tile`, `action`
    or `next_action` are checked when one is read, as compiled code checks no index. For any other
    index, give the tuple a method `is_sound()`.
    """

    nothing: int = 0


class Method(NamedTuple):
    """How an algorithm learns from each step."""

    learn: Callable[[Any, Table, Any, Step], None]
    """A rule (the agent's keys, table, memory, step)."""
    memory: Callable[[Size], Any] = lambda size: Memory()
    waits: bool = False
    """Whether it learns from a step only when the next action has been chosen."""
    effort: int = 1
    """Roughly, in entries that one step moves."""


@rule
def tile(table: Table, row: int, tiling: int) -> np.uint64:
    rest = np.uint64(row)
    if table.tilings == 1:
        return rest
    sizes, found = table.tiling.sizes, np.uint64(0)
    for digit in range(len(sizes) - 1, -1, -1):
        found += table.tiling.parts[digit, rest % sizes[digit], tiling]
        rest //= sizes[digit]
    return found


@rule
def value(table: Table, row: int, action: int) -> float:
    total: float = table.q[tile(table, row, 0), np.uint64(action)]
    for tiling in range(1, table.tilings):
        total += table.q[tile(table, row, tiling), np.uint64(action)]
    return total


@rule
def values(table: Table, row: int, legal: Array, out: Array) -> Array:
    """Written to `out`, which is one of the table's rooms. An illegal action's is −∞."""
    first = table.q[tile(table, row, 0)]
    for action in range(len(out)):
        out[action] = first[action]
    for tiling in range(1, table.tilings):
        more = table.q[tile(table, row, tiling)]
        for action in range(len(out)):
            out[action] += more[action]
    if table.is_masked:
        hide_illegal(out, legal)
    return out


@rule
def is_greedy(table: Table, row: int, action: int, legal: Array) -> bool:
    q = values(table, row, legal, table.room)
    return bool(q[action] >= best(q))


@rule
def move(table: Table, row: int, action: int, target: float) -> None:
    """One step of the value towards the target. The tiles share it."""
    error, column = target - value(table, row, action), np.uint64(action)
    for tiling in range(table.tilings):
        place, rate = tile(table, row, tiling), table.rate
        if table.averages:
            table.updates[place, column] += 1
            rate = 1 / table.updates[place, column]
        table.q[place, column] += rate / table.tilings * error
    table.progress[0].tally.loss_sum += error * error


@rule
def holding(table: Table, q: Array, updates: Array) -> Table:
    """The same operations on other entries."""
    return Table(q, updates, *table[2:])


@rule
def copy_row(out: Array, row: Array) -> None:
    """In a kernel, an assignment of whole arrays would allocate."""
    for place in range(len(out)):
        out[place] = row[place]
