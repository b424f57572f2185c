"""Starts Numba without SciPy's linear algebra, whose import would be a tenth of a short run."""

import sys

from rlcli.kernels import kernel

_BLAS = "scipy.linalg.cython_blas"


def start_numba() -> None:
    """On its first kernel, Numba imports BLAS only to see whether `np.convolve` may use it. A None
    in `sys.modules` is Python's way to refuse an import. Code that needs BLAS imports it later."""
    if _BLAS in sys.modules:
        return
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        kernel(_nothing, "void()")
    finally:
        del sys.modules[_BLAS]


def _nothing() -> None:
    pass
