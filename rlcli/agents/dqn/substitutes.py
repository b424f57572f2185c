"""Quicker ways than PyTorch's own to make a few of its operations on a CPU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from rlcli.agents.dqn.arithmetic import LARGE_PRODUCT
from rlcli.kernels import Array, kernel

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
        function = partial(_add_rows, True)
    elif operation is aten._embedding_bag_backward.default:
        function = partial(_add_rows, False)
    else:
        return None
    arrays = tree_map_only(Tensor, partial(Tensor.numpy, force=True), (*args[:2], made[0]))
    return partial(function, *arrays)


@kernel
def _add_rows(into_bags: bool, given: Array, rows: Array, totals: Array) -> None:
    """Add a table's rows up in their bags or, for the gradient, each bag to its rows."""
    bags = len(totals) if into_bags else len(given)
    length = len(rows) // bags
    totals[:] = 0
    for bag in range(bags):
        for row in rows[bag * length : (bag + 1) * length]:
            total, part = totals[bag if into_bags else row], given[row if into_bags else bag]
            for place in range(len(total)):
                total[place] += part[place]
