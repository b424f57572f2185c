"""For each row of a table, the entries that lead to it, as linked lists. −1 ends a list."""

from typing import NamedTuple

import numpy as np

from rlcli.envs.game import within
from rlcli.kernels import Array, rule


class Predecessors(NamedTuple):
    first: Array
    """By row."""
    following: Array
    """By entry."""

    def match(self, leads_to: Array) -> bool:
        """Whether each entry is linked once, in the list of the row that it leads to, if any."""
        links = np.concatenate(self)
        lists = np.concatenate([np.arange(len(self.first)), leads_to])[links >= 0]
        linked = links[links >= 0]
        return (
            within(links, -1, len(leads_to))
            and np.array_equal(np.sort(linked), np.flatnonzero(leads_to >= 0))
            and np.array_equal(leads_to[linked], lists)
        )


def new_predecessors(rows: int, entries: int) -> Predecessors:
    return Predecessors(np.full(rows, -1), np.full(entries, -1))


@rule
def link(lists: Predecessors, row: int, entry: int) -> None:
    lists.following[entry], lists.first[row] = lists.first[row], entry


@rule
def unlink(lists: Predecessors, row: int, entry: int) -> None:
    after, before = lists.following[entry], lists.first[row]
    if before == entry:
        lists.first[row] = after
    else:
        while before >= 0 and lists.following[before] != entry:
            before = lists.following[before]
        if before >= 0:
            lists.following[before] = after
    lists.following[entry] = -1
