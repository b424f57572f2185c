"""The libraries' global settings while a network works."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

LARGE_PRODUCT = 2**22
"""Multiplications from which oneDNN repays its 10 µs a call. NumPy's BLAS takes 1 µs."""


@contextmanager
def repeatable(is_large: bool = False) -> Iterator[None]:
    """One thread and deterministic convolutions: the order of a sum changes its last bits.

    Large products go to oneDNN, which on AMD's processors is twice as fast as MKL. The only switch
    that does so also permits bfloat16. Processors with matrix units take that up, so it is used
    only where a trial product keeps its full precision.
    """
    threads, cudnn = torch.get_num_threads(), torch.backends.cudnn
    flags = cudnn.deterministic, cudnn.benchmark
    torch.set_num_threads(1)
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        with _precision("bf16" if is_large and _keeps_precision() else "ieee"):
            yield
    finally:
        torch.set_num_threads(threads)
        cudnn.deterministic, cudnn.benchmark = flags


@contextmanager
def for_training(is_large: bool) -> Iterator[None]:
    # NumPy makes the small products. Divergence is reported with its seed, not as a warning.
    with (
        repeatable(is_large),
        _without_subnormals(),
        _blas().limit(limits=1),
        np.errstate(all="ignore"),
    ):
        yield


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """Adam's moments for an idle unit decay into these, on which a processor is far slower."""
    were_flushed = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(were_flushed)


@contextmanager
def _precision(name: str) -> Iterator[None]:
    products: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, products.fp32_precision = products.fp32_precision, name
    try:
        yield
    finally:
        products.fp32_precision = before


@cache
def _keeps_precision() -> bool:
    left, right = torch.rand((2, 4, 256, 256), generator=torch.Generator().manual_seed(0)) - 0.5
    with _precision("bf16"):
        product = left @ right
    return torch.allclose(product.double(), left.double() @ right.double(), rtol=0, atol=1e-4)
