"""The replay's index: what was done after each stored observation, and where the rings stand.

Each copy of a game fills a ring of its own, with one slot for each observation. A step leads from
its slot to the next one, so nothing is stored twice. The newest slot and the last one of an episode
have no step, which is what stops a window at the ring's seam and at an episode's end.
"""

from typing import NamedTuple

import numpy as np

from rlcli.envs.game import within
from rlcli.kernels import Array, records, rule

STEP = np.dtype(
    [("reward", np.float32), ("action", np.int16), ("is_taken", np.bool_), ("ends", np.bool_)]
)
"""`ends` is false after a time-out."""


class Ledger(NamedTuple):
    """Place `p` of a copy's ring is slot `p * copies + copy`."""

    steps: Array
    """Indexed [member, slot, player]."""
    ages: Array
    """Indexed [member, slot]: the steps since its episode began."""
    heads: Array
    """Indexed [member, copy]: the slot of the latest observation."""
    filled: Array
    """For each member, the slots up to the last that has been used."""
    views: int
    """Observations in one slot."""


def new_ledger(members: int, depth: int, copies: int, players: int, views: int) -> Ledger:
    slots = depth * copies
    heads = np.tile(np.arange(-copies, 0), (members, 1))
    ages = np.zeros((members, slots), np.int32)
    steps = records((members, slots, players), STEP)
    return Ledger(steps, ages, heads, np.zeros(members, np.int64), views)


def is_sound(ledger: Ledger) -> bool:
    """Whether every slot that it names exists."""
    slots = ledger.ages.shape[1]
    return (
        within(ledger.heads, 0, slots)
        and within(ledger.filled, 0, slots + 1)
        and within(ledger.ages, 0, np.inf)
    )


@rule
def later(ledger: Ledger, slot: int, places: int) -> int:
    """The slot so many places on in the same ring, or back if that is negative."""
    slots = int(ledger.ages.shape[1])
    slot += places * int(ledger.heads.shape[1])
    return slot - slots if slot >= slots else slot + slots if slot < 0 else slot


@rule
def open_slot(ledger: Ledger, member: int, copy: int, age: int) -> None:
    slot = ledger.heads[member, copy] = later(ledger, ledger.heads[member, copy], 1)
    ledger.ages[member, slot] = age
    ledger.filled[member] = max(ledger.filled[member], slot + 1)
    for player in range(ledger.steps.shape[2]):
        ledger.steps[member, slot, player].is_taken = False


@rule
def frame_row(ledger: Ledger, member: int, slot: int, view: int) -> int:
    return int((member * ledger.ages.shape[1] + slot) * ledger.views + view)


@rule
def history(ledger: Ledger, member: int, slot: int) -> int:
    """How many earlier observations of a slot's episode are still stored."""
    slots, copies = ledger.ages.shape[1], ledger.heads.shape[1]
    since_oldest = (slot - ledger.heads[member, slot % copies] - copies) % slots // copies
    return int(min(ledger.ages[member, slot], since_oldest))
