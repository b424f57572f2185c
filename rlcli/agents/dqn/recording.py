"""Records work on a CPU once, and then repeats its bare operations on the same memory.

It is to a CPU what a CUDA graph is to a GPU. Python, autograd, views and allocation are most of a
small network's update, and none of them is left.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, UntypedStorage
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from rlcli.agents.dqn.substitutes import substitute

Result = TypeVar("Result")
_PLACEMENT = {"dtype", "layout", "device", "pin_memory", "memory_format"}
"""Arguments that an operation may lack where it is given the tensor to write in."""


class Recorded(Generic[Result]):
    """A call of `work`, which must make the same operations on the same tensors each time. Its
    result is good until the next call."""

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
            recorder.share_memory()
            self._steps = [_repetition(call) for call in recorder.calls]
        return self._result


class _Call(NamedTuple):
    operation: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    made: list[Tensor]
    """The results that have memory of their own."""


@dataclass(eq=False)
class _Buffer:
    """Memory that the work allocated."""

    size: int
    last_use: int = 0
    """The number of a call."""
    views: list[Callable[[UntypedStorage], Tensor]] = field(default_factory=list)
    """Each puts a stand-in at its place in the given memory."""


class _Recorder(TorchDispatchMode):
    """Notes empty stand-ins for new tensors. To hold them all would double the peak of memory."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[_Call] = []
        self._made_at: dict[int, list[_Buffer]] = defaultdict(list)
        self._alive: WeakKeyDictionary[UntypedStorage, _Buffer] = WeakKeyDictionary()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import the compiler: a second's work

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = operation(*args, **kwargs)
        known = {each.untyped_storage() for each in _tensors((args, kwargs))}
        made = [each for each in _tensors(result) if each.untyped_storage() not in known]
        for storage in map(Tensor.untyped_storage, made):
            self._alive[storage] = buffer = _Buffer(storage.nbytes())
            self._made_at[len(self.calls)].append(buffer)
        if made or operation._schema.is_mutable:
            noted = tree_map_only(Tensor, self._stand_in, (args, kwargs, made))
            self.calls.append(_Call(operation, *noted))
            # A resumed run records at another update, which must not change a bit.
            if step := substitute(operation, args, made):
                step()
        return result

    def _stand_in(self, tensor: Tensor) -> Tensor:
        buffer = self._alive.get(tensor.untyped_storage())
        if buffer is None:
            return tensor.detach()
        stand_in = tensor.new_empty(0)
        place = tensor.storage_offset(), tensor.shape, tensor.stride()
        buffer.views.append(lambda home: stand_in.set_(home, *place))
        buffer.last_use = len(self.calls)
        return stand_in

    def share_memory(self) -> None:
        """Give the stand-ins memory. What outlives the work, as its result does, stays where it is.
        The rest takes that of tensors that are done with, which is still in the cache."""
        kept = {buffer: storage for storage, buffer in self._alive.items()}
        vacant: dict[int, list[UntypedStorage]] = defaultdict(list)
        leaving: dict[int, list[UntypedStorage]] = defaultdict(list)
        for at in range(len(self.calls)):
            for buffer in self._made_at[at]:
                if (home := kept.get(buffer)) is None:
                    spare = vacant[buffer.size]
                    home = spare.pop() if spare else UntypedStorage(buffer.size)
                    leaving[buffer.last_use].append(home)
                for put_in in buffer.views:
                    put_in(home)
            for home in leaving[at]:
                vacant[home.nbytes()].append(home)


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


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
