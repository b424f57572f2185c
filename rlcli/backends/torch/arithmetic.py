"""PyTorch's global settings while a network works, and whether a GPU does."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch

from rlcli.errors import describe

LARGE_PRODUCT = 2**22
"""Multiplications from which oneDNN repays its 10 µs a call."""
_BACKENDS: Any = torch.backends


@contextmanager
def repeatable(is_large: bool = False) -> Iterator[None]:
    """One thread, deterministic convolutions and no TF32, since each changes a sum's last bits.

    Large products go to oneDNN, which on AMD's processors is twice as fast as MKL. The only switch
    that does so also permits bfloat16. Processors with matrix units take that up, so it is used
    only where a trial product keeps its full precision.
    """
    cudnn, on_cpu = _BACKENDS.cudnn, "bf16" if is_large and _keeps_precision() else "ieee"
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.callback(torch.set_flush_denormal, sys.float_info.min / 2 == 0)
        match_thread()
        stack.enter_context(_setting(cudnn, "deterministic", True))
        stack.enter_context(_setting(cudnn, "benchmark", False))
        stack.enter_context(_setting(_BACKENDS.mkldnn.matmul, "fp32_precision", on_cpu))
        for operations in (cudnn.conv, cudnn.rnn, _BACKENDS.cuda.matmul):
            stack.enter_context(_setting(operations, "fp32_precision", "ieee"))
        yield


def match_thread() -> None:
    """The part of `repeatable` that each thread has for itself."""
    torch.set_num_threads(1)
    # Adam's moments for an idle unit decay into subnormals, on which a processor is far slower.
    torch.set_flush_denormal(True)


@contextmanager
def _setting(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@cache
def _keeps_precision() -> bool:
    left, right = torch.rand((2, 4, 256, 256), generator=torch.Generator().manual_seed(0)) - 0.5
    with _setting(_BACKENDS.mkldnn.matmul, "fp32_precision", "bf16"):
        product = left @ right
    return torch.allclose(product.double(), left.double() @ right.double(), rtol=0, atol=1e-4)


@cache
def gpu_fault() -> str | None:
    """Why no GPU can be used, if none can. PyTorch also counts a card that its build has no code
    for as available, so a small convolution and a product are tried."""
    if not torch.cuda.is_available():
        return "PyTorch finds no GPU here"
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones((1, 1, 2, 2), device="cuda")
            (torch.conv2d(ones, ones) @ ones[..., :1, :]).sum().item()
    except RuntimeError as error:
        return f"this build of PyTorch cannot use the GPU ({describe(error).splitlines()[0]})"
    return None
