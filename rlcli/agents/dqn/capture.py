"""Replays a function's GPU work as a CUDA graph. Launching small kernels one by one costs many
times more than running them."""

from collections.abc import Callable

import torch

WARM_UP_CALLS = 3


class Captured:
    """Calls `work`, which must read and write the same tensors each time, and never wait for the
    GPU. The first calls are real ones that let the libraries set themselves up."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work, self._calls = work, 0
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream()

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._work()
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._calls == WARM_UP_CALLS + 1:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._work()
        self._graph.replay()
