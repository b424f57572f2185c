"""Prioritised replay (Schaul et al. 2016), on a sum tree for each member.

Node `n` is the sum of nodes `2n` and `2n + 1`. The leaves are the second half, one for each slot
and player. Node 0 holds the greatest priority so far, which new steps are given.
"""

import numpy as np

from rlcli.agents.dqn.ledger import Ledger, later
from rlcli.kernels import Array, kernel, rule

LEAST_ERROR = 1e-3
"""Added to every error, so that no step is never drawn."""


def new_trees(members: int, leaves: int) -> Array:
    trees = np.zeros((members, 2 * leaves + 2))
    trees[:, 0] = 1
    return trees


@rule
def priority(tree: Array, leaf: int) -> float:
    return float(tree[len(tree) // 2 + leaf])


@rule
def set_priority(tree: Array, leaf: int, value: float) -> None:
    node = len(tree) // 2 + leaf
    tree[node], tree[0] = value, max(tree[0], value)
    while node > 1:
        node //= 2
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@rule
def draw_leaf(tree: Array, draw: float) -> int:
    """A leaf, with a chance proportional to its priority."""
    node, rest = 1, draw * tree[1]
    while node < len(tree) // 2:
        node *= 2
        if rest >= tree[node] and tree[node + 1] > 0:
            rest -= tree[node]
            node += 1
    return node - len(tree) // 2


@kernel
def admit_round(trees: Array, ledger: Ledger, seated: Array, players: Array) -> None:
    """Give the latest round's steps a priority, and take it from those that it overwrote."""
    for member in seated:
        for head in ledger.heads[member]:
            for back in range(3):  # a round opens two slots at most
                slot = later(ledger, head, -back)
                for own, player in enumerate(players):
                    tree, leaf = trees[member], slot * len(players) + own
                    is_taken = ledger.steps[member, slot, player].is_taken
                    if is_taken != (priority(tree, leaf) > 0):
                        set_priority(tree, leaf, tree[0] if is_taken else 0.0)


@kernel
def learn_errors(trees: Array, seated: Array, picks: Array, errors: Array, power: float) -> None:
    for seat, member in enumerate(seated):
        for place, leaf in enumerate(picks[seat]):
            if leaf >= 0 and np.isfinite(errors[seat, place]):
                set_priority(trees[member], leaf, (errors[seat, place] + LEAST_ERROR) ** power)
