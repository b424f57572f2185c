"""Quicker ways than PyTorch's own to make a few of its operations on a CPU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from rlcli.agents.dqn.arithmetic import LARGE_PRODUCT
from rlcli.kernels import Array, kernel, rule

aten = torch.ops.aten


def substitute(operation: Any, args: Sequence[Any], made: list[Tensor]) -> Callable[[], Any] | None:
    """A call that writes the first of the operation's results again, if there is a quicker one.

    Bags are summed, and of equal length, as those of `Layered` are.
    """
    function: Callable[..., Any]
    if operation is aten.bmm.default and args[0].numel() * args[1].shape[2] < LARGE_PRODUCT:
        function = np.matmul
    elif operation is aten.mul.Scalar:  # which cannot write in a given tensor without a copy
        function = np.multiply
    elif operation in (aten._embedding_bag.default, aten._embedding_bag_forward_only.default):
        function = _sum_rows
    elif operation is aten._embedding_bag_backward.default:
        function = _add_to_rows
    else:
        return None
    arrays = tree_map_only(Tensor, partial(Tensor.numpy, force=True), (*args[:2], made[0]))
    return partial(function, *arrays)


@kernel
def _sum_rows(table: Array, rows: Array, sums: Array) -> None:
    length = len(rows) // len(sums)
    sums[:] = 0
    for bag in range(len(sums)):
        for row in rows[bag * length : (bag + 1) * length]:
            _add(sums[bag], table[row])


@kernel
def _add_to_rows(sums: Array, rows: Array, table: Array) -> None:
    length = len(rows) // len(sums)
    table[:] = 0
    for bag in range(len(sums)):
        for row in rows[bag * length : (bag + 1) * length]:
            _add(table[row], sums[bag])


@rule
def _add(total: Array, part: Array) -> None:
    for place in range(len(total)):
        total[place] += part[place]
