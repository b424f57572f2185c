"""Work on a device, from arrays of the host's and into others.

On a GPU it can be replayed as a CUDA graph, copies and all, because launching small kernels one by
one costs many times more than running them.
"""

import gc
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from rlcli.kernels import Array

Work = Callable[..., Sequence[Tensor]]
WARM_UP_CALLS = 3
"""Ordinary calls before a graph is captured, in which the libraries set themselves up."""


def staged(device: str, kind: DTypeLike, *shape: int) -> Array:
    """Zeros that a `Launch` can read or fill. A GPU needs them in pinned memory."""
    zeros = np.zeros(shape, kind)
    return torch.from_numpy(zeros).pin_memory().numpy() if device == "cuda" else zeros


class Launch:
    """A call gives `work` what the `given` arrays hold at the time, and puts its results into
    `answers`. For a graph, `work` must do the same each time, and never wait for the GPU. It is
    not kept, as that would tie its owner's memory up in a reference cycle."""

    def __init__(
        self,
        given: Sequence[Array],
        answers: Sequence[Array],
        device: str,
        as_graph: bool,
    ) -> None:
        self._device, self._calls = device, 0
        self._given, self._answers = ([*map(torch.from_numpy, each)] for each in (given, answers))
        self._graph = torch.cuda.CUDAGraph() if as_graph and device == "cuda" else None

    def __call__(self, work: Work) -> None:
        self._calls += 1
        if self._graph is None:
            self._run(work)
        elif self._calls <= WARM_UP_CALLS:
            _side_stream().wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(_side_stream()):
                self._run(work)
            torch.cuda.current_stream().wait_stream(_side_stream())
        else:
            if self._calls == WARM_UP_CALLS + 1:
                self._capture(work, self._graph)
            self._graph.replay()
        if self._device == "cuda" and self._answers:
            torch.cuda.current_stream().synchronize()

    def _run(self, work: Work) -> None:
        results = work(*(part.to(self._device, non_blocking=True) for part in self._given))
        for answer, result in zip(self._answers, results, strict=True):
            _fetch(result, answer)

    def _capture(self, work: Work, graph: torch.cuda.CUDAGraph) -> None:
        # Collecting an older graph in the middle of a capture would spoil the capture.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with torch.cuda.graph(graph, stream=_side_stream(), capture_error_mode="thread_local"):
                self._run(work)
        finally:
            if was_collecting:
                gc.enable()


def _fetch(result: Tensor, answer: Tensor) -> None:
    answer.copy_(result.reshape(answer.shape), non_blocking=True)


@cache
def _side_stream() -> torch.cuda.Stream:
    """One for all graphs: cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream()
