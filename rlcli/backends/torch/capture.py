"""Replays work on a GPU as a CUDA graph, because launching small kernels one by one costs many
times more than running them."""

import gc
from collections.abc import Callable
from functools import cache
from typing import Generic, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")
WARM_UP_CALLS = 3


class Captured(Generic[Result]):
    """A call of `work` on whatever the host's tensors hold at the time.

    It must use the same tensors each time, and never wait for the GPU. The first calls are ordinary
    ones, in which the libraries set themselves up.
    """

    _result: Result

    def __init__(self, work: Callable[..., Result], hosted: list[Tensor]) -> None:
        self._work, self._hosted, self._calls = work, hosted, 0
        self._inputs = [tensor.cuda() for tensor in hosted]
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> Result:
        for there, here in zip(self._inputs, self._hosted, strict=True):
            there.copy_(here, non_blocking=True)
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            _side_stream().wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(_side_stream()):
                self._result = self._work(*self._inputs)
            torch.cuda.current_stream().wait_stream(_side_stream())
            return self._result
        if self._calls == WARM_UP_CALLS + 1:
            self._capture()
        self._graph.replay()
        return self._result

    def _capture(self) -> None:
        # Collecting an older graph in the middle of a capture would spoil the capture.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with torch.cuda.graph(self._graph, stream=_side_stream()):
                self._result = self._work(*self._inputs)
        finally:
            if was_collecting:
                gc.enable()


@cache
def _side_stream() -> torch.cuda.Stream:
    """One for all graphs: cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream()
