"""Work on a population, as it is written or fused by PyTorch's compiler."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rlcli.agents.dqn.arithmetic import repeatable
from rlcli.agents.dqn.update import Population
from rlcli.errors import describe
from rlcli.kernels import Array


def compiled(
    work: Callable[..., Any],
    population: Population,
    fixed: Tensor,
    examples: Sequence[Array],
) -> Callable[..., Any]:
    """`work(population, fixed, *tensors)` as a function of tensors like these examples.

    This is `torch.compile`'s own compiler, on a graph that is traced once. `torch.compile` would
    check at every call that nothing has changed, which adds half to a small update's time.
    """
    from torch import _inductor as inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    state = population.state

    def whole(*tensors: Tensor) -> list[Any]:
        return [work(population.on(tensors[: len(state)]), *tensors[len(state) :])]

    inputs: list[Any] = [*state, fixed, *map(torch.from_numpy, examples)]
    rewritten: dict[Any, Any] = {torch.ops.aten.baddbmm.default: _product_then_bias}
    options = {"cpp_wrapper": True, "size_asserts": False}
    try:
        with repeatable():
            graph = make_fx(whole, rewritten, "fake", _allow_non_fake_inputs=True)(*inputs)
            fused: Any = inductor.compile(graph, inputs, options)
    except RuntimeError as error:
        cause = describe(error).splitlines()[0]
        warnings.warn(f"Training without agent.compile, and so more slowly: {cause}", stacklevel=1)
        return partial(work, population, fixed)
    return lambda *tensors: fused(*state, fixed, *tensors)[0]


def _product_then_bias(bias: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Apart from the product, the bias is fused with the ReLU that follows."""
    return bias + torch.bmm(left, right)
