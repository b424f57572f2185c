"""PyTorch's global settings while a network works."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

LARGE_UPDATE = 6_000_000
"""Multiplications in one pass over a block's minibatches, from which `large_products` repays."""


@contextmanager
def repeatable() -> Iterator[None]:
    """One thread and deterministic convolutions: the order of a sum changes its last bits."""
    threads, cudnn = torch.get_num_threads(), torch.backends.cudnn
    flags = cudnn.deterministic, cudnn.benchmark
    torch.set_num_threads(1)
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        cudnn.deterministic, cudnn.benchmark = flags


@contextmanager
def large_products(wanted: bool) -> Iterator[None]:
    """Send matrix products to oneDNN, which on AMD's processors is twice as fast as MKL.

    The only switch that does so also permits bfloat16. Processors with matrix units take that up,
    so it is used only where a trial product keeps its full precision.
    """
    with _precision("bf16" if wanted and _keeps_precision() else "ieee"):
        yield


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
