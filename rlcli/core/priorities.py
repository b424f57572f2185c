"""The sum tree of prioritised replay (Schaul et al. 2016).

Node `n` is the sum of nodes `2n` and `2n + 1`. The leaves are the second half, one for each slot
and player. Node 0 holds the greatest priority so far, which new steps are given.
"""

import numpy as np

from rlcli.kernels import Array, routine, rule

LEAST_ERROR = 1e-3
"""Added to every error, so that no step is never drawn."""


def new_tree(leaves: int) -> Array:
    tree = np.zeros(2 * leaves + 2)
    tree[0] = 1
    return tree


def saved_priorities(tree: Array, leaves: int) -> Array:
    """The greatest so far, and those of the first leaves."""
    return np.concatenate([tree[:1], tree[len(tree) // 2 :][:leaves]])


def restore_priorities(tree: Array, saved: Array) -> None:
    end = len(tree) // 2
    tree[0], tree[1:], tree[end : end + len(saved) - 1] = saved[0], 0, saved[1:]
    while end > 1:
        first = (end + 1) // 2
        tree[first:end] = tree[2 * first : 2 * end : 2] + tree[2 * first + 1 : 2 * end : 2]
        end = first


@rule
def priority(tree: Array, leaf: int) -> float:
    return float(tree[len(tree) // 2 + leaf])


@routine
def set_priority(tree: Array, leaf: int, value: float) -> None:
    node = len(tree) // 2 + leaf
    tree[node], tree[0] = value, max(tree[0], value)
    while node > 1:
        node >>= 1
        tree[np.uint64(node)] = tree[np.uint64(2 * node)] + tree[np.uint64(2 * node + 1)]


@rule
def draw_leaf(tree: Array, draw: float) -> int:
    """A leaf, with a chance proportional to its priority."""
    node, rest = 1, draw * tree[1]
    while node < len(tree) // 2:
        left = tree[np.uint64(2 * node)]
        goes_right = (rest >= left) & (tree[np.uint64(2 * node + 1)] > 0)
        node, rest = 2 * node + goes_right, rest - left * goes_right
    return node - len(tree) // 2
