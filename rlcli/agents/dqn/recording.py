"""Records work on a CPU once, and then repeats its bare operations on the same memory.

It is to a CPU what a CUDA graph is to a GPU. Python, autograd, views and allocation are most of a
small network's update, and none of them is left.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, UntypedStorage
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from rlcli.agents.dqn.substitutes import substitute

Result = TypeVar("Result")
_PLACEMENT = {"dtype", "layout", "device", "pin_memory", "memory_format"}
"""Arguments that an operation may lack where it is given the tensor to write in."""


class Recorded(Generic[Result]):
    """A call of `work`, which must make the same operations on the same tensors each time, and
    keep no new tensor but its result. That is good until the next call."""

    _result: Result

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work = work
        self._steps: list[Callable[[], Any]] = []

    def __call__(self) -> Result:
        if self._steps:
            with torch._C._AutoDispatchBelowADInplaceOrView():
                for step in self._steps:
                    step()
        else:
            with _Recorder() as recorder:
                self._result = self._work()
            _share_memory(recorder.calls, self._result)
            self._steps = [_repetition(call) for call in recorder.calls]
        return self._result


class _Call(NamedTuple):
    operation: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    made: list[Tensor]
    """The results that have memory of their own."""


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[_Call] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import the compiler: a second's work

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = operation(*args, **(kwargs or {}))
        args, kwargs = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}))
        known = {_address(each) for each in _tensors((args, kwargs))}
        made = [each.detach() for each in _tensors(result) if _address(each) not in known]
        if made or operation._schema.is_mutable:
            self.calls.append(_Call(operation, args, kwargs, made))
            # A resumed run records at another update, which must not change a bit.
            if step := substitute(operation, args, made):
                step()
        return result


def _repetition(call: _Call) -> Callable[[], Any]:
    operation, args, kwargs, made = call
    if step := substitute(operation, args, made):
        return step
    if not made:
        return partial(operation._op, *args, **kwargs)
    writing, outputs = _writing_form(operation)
    if len(outputs) != len(made):  # as for a convolution's gradients, if not all are wanted
        return lambda: torch._foreach_copy_(made, _tensors(operation(*args, **kwargs)))
    taken = kwargs.keys() & {each.name for each in writing._schema.arguments}
    named = {name: kwargs[name] for name in taken} | dict(zip(outputs, made, strict=True))
    return partial(writing._op, *args, **named)


@cache
def _writing_form(operation: Any) -> tuple[Any, list[str]]:
    """The overload that writes its results in given tensors, and its names for those."""

    def inputs(overload: Any) -> list[str]:
        arguments = overload._schema.arguments
        return [
            str(each.type) for each in arguments if not (each.is_out or each.name in _PLACEMENT)
        ]

    for name in (family := operation.overloadpacket).overloads():
        overload = getattr(family, name)
        outputs = [each.name for each in overload._schema.arguments if each.is_out]
        if outputs and inputs(overload) == inputs(operation):
            return overload, outputs
    return None, []


def _share_memory(calls: list[_Call], result: Any) -> None:
    """Move new tensors into the memory of those that are done with, which is still in the cache."""
    last_use = {_address(each): at for at, call in enumerate(calls) for each in _tensors(call)}
    kept = {_address(each) for each in _tensors(result)}
    homes: dict[int, UntypedStorage] = {}
    vacant: dict[int, list[UntypedStorage]] = defaultdict(list)
    leaving: dict[int, list[UntypedStorage]] = defaultdict(list)
    for at, call in enumerate(calls):
        for tensor in call.made:
            own, address = tensor.untyped_storage(), _address(tensor)
            if own.nbytes() and address not in kept:
                homes[address] = vacant[own.nbytes()].pop() if vacant[own.nbytes()] else own
                leaving[last_use[address]].append(homes[address])
        for home in leaving[at]:
            vacant[home.nbytes()].append(home)
    for tensor in _tensors(calls):
        if (address := _address(tensor)) in homes:
            tensor.set_(homes[address], tensor.storage_offset(), tensor.shape, tensor.stride())


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _address(tensor: Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())
