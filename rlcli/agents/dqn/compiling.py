"""Work on a population, fused by PyTorch's compiler."""

import warnings
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from rlcli.agents.dqn.arithmetic import repeatable
from rlcli.agents.dqn.substitutes import aten
from rlcli.agents.dqn.update import Population
from rlcli.errors import describe


def compiled(
    work: Callable[..., Any], population: Population, *given: Tensor
) -> Callable[[], Any] | None:
    """A call of `work(population, *given)`, unless the compiler fails.

    This is `torch.compile`'s own compiler, on a graph that is traced once. `torch.compile` would
    check at every call that nothing has changed, which adds half to a small update's time.
    """
    from torch import _inductor as inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    inputs, structure = tree_flatten((population.state, given))

    def whole(*tensors: Tensor) -> list[Any]:
        state, rest = tree_unflatten(tensors, structure)
        return [work(population.on(state), *rest)]

    options = {"cpp_wrapper": True, "size_asserts": False}
    try:
        with repeatable():
            graph = make_fx(whole, _SPELLED_OUT, "fake", _allow_non_fake_inputs=True)(*inputs)
            fused: Any = inductor.compile(graph, inputs, options)
    except RuntimeError as error:
        cause = describe(error).splitlines()[0]
        warnings.warn(f"Training without agent.compile, and so more slowly: {cause}", stacklevel=1)
        return None
    return lambda: fused(*inputs)[0]


# The compiler cannot fuse what it cannot see into, so these operations are spelled out for it.


def _sum_rows(table: Tensor, rows: Tensor, starts: Tensor, *_: Any) -> tuple[Tensor, ...]:
    return table[rows.view(len(starts), -1)].sum(1), rows[:0], starts, starts


def _add_to_rows(sums: Tensor, rows: Tensor, *rest: Any) -> Tensor:
    _starts, _bags, _lengths, _largest, height, *_ = rest
    table = sums.new_zeros((height, sums.shape[1]))
    return table.index_put_((rows.view(len(sums), -1),), sums.unsqueeze(1), accumulate=True)


def _adams_steps(*lists: list[Tensor], beta1: float, beta2: float, eps: float, **_: Any) -> None:
    for step, gradient, mean, square, count in zip(*filter(None, lists), strict=True):
        mean.lerp_(gradient, 1 - beta1)
        square.lerp_(gradient.square(), 1 - beta2)
        spread = (square / (1 - beta2**count)).sqrt()
        step.copy_(-mean / (1 - beta1**count) / (spread + eps))


_SPELLED_OUT: dict[Any, Any] = {
    aten._embedding_bag.default: _sum_rows,
    aten._embedding_bag_forward_only.default: _sum_rows,
    aten._embedding_bag_backward.default: _add_to_rows,
    aten._fused_adamw_.default: _adams_steps,
}
