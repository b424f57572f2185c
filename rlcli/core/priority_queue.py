"""A priority queue of the numbers below a bound, as a tournament tree.

Node n holds the greater of nodes 2n and 2n + 1, and the second half of the array holds each
number's priority, or 0. Of equal priorities, the least number comes first.
"""

import numpy as np

from rlcli.kernels import Array, rule


def new_queue(bound: int) -> Array:
    return np.zeros(2 << (bound - 1).bit_length())


@rule
def is_empty(queue: Array) -> bool:
    return not queue[1] > 0


@rule
def push(queue: Array, number: int, priority: float) -> None:
    """One that is already there keeps the higher of its two priorities."""
    node = len(queue) // 2 + number
    while node and queue[node] < priority:
        queue[node] = priority
        node //= 2


@rule
def pop(queue: Array) -> int:
    node, leaves = 1, len(queue) // 2
    while node < leaves:
        node = 2 * node + (queue[2 * node + 1] > queue[2 * node])
    number, queue[node] = node - leaves, 0.0
    while node > 1:
        node //= 2
        queue[node] = max(queue[2 * node], queue[2 * node + 1])
    return number


def holds_only_below(queue: Array, bound: int) -> bool:
    """Whether it is a tournament, of numbers below the bound."""
    leaves = len(queue) // 2
    is_tree = np.array_equal(queue[1:leaves], queue[2:].reshape(-1, 2).max(1))
    return is_tree and not queue[leaves + bound :].any()
