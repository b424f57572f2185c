"""Compilation by Numba, and the random numbers that compiled code draws."""

import ctypes
import hashlib
import inspect
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Array = NDArray[Any]
Record = Any
"""One element of a NumPy record array: a struct whose fields are attributes."""

# Kernels allocate nothing, so Numba's reference counting is off: its atomic operations on each
# array view would cost more than a step of Q-learning.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


class _Unoptimised(Compiler):  # type: ignore[misc]
    """Leaves a rule for the kernel to optimise. Only there is the length of a row of Q known, and
    LLVM does not unroll a loop again once it has done so for an unknown length."""

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = state.targetctx.codegen().create_library("rule")
        state.library._optimize_final_module = lambda: None
        return super().define_pipelines()


def rule(function: Function) -> Function:
    """Mark a small function that kernels inline and that plain Python can still call."""
    register = register_jitable(forceinline=True, pipeline_class=_Unoptimised, **_OPTIONS)
    return cast(Function, register(function))


def kernel(function: Function) -> Function:
    """Compile a loop that calls rules, and cache it on disk.

    Numba would notice only changes to the loop's own file, so the cache entry is named after the
    source of every rule that the loop can reach.
    """
    digest = hashlib.sha256()
    for reached in _reachable(cast(FunctionType, function), {}):
        digest.update(reached.__qualname__.encode() + _source(reached.__code__.co_filename))
    digest.update(_source(__file__))
    function.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:16]}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled._cache = _DiskCache(function)
    return cast(Function, compiled)


class _DiskCache(FunctionCache):  # type: ignore[misc]
    """What `cache=True` gives, except that a hit does not import all of Numba's compiler and
    SciPy's linear algebra, which would be a third of a short run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _reachable(function: FunctionType, seen: dict[FunctionType, None]) -> dict[FunctionType, None]:
    seen[function] = None
    used = [cell.cell_contents for cell in function.__closure__ or ()]
    used += [function.__globals__.get(name) for name in function.__code__.co_names]
    for value in used:
        if inspect.isfunction(value) and value not in seen:
            _reachable(value, seen)
    return seen


@cache
def _source(file: str) -> bytes:
    return Path(file).read_bytes()


def call_back(address: int, request: int) -> None:
    """Call the ctypes function at this address. From a kernel, that is a way back into Python."""
    ctypes.CFUNCTYPE(None, ctypes.c_int64)(address)(request)


@intrinsic  # type: ignore[untyped-decorator]
def _jump(_: Any, address: Any, request: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        function = ir.FunctionType(ir.VoidType(), [ir.IntType(64)])
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return numba.void(numba.int64, numba.int64), emit


overload(call_back, jit_options=_OPTIONS, strict=False)(
    lambda address, request: lambda address, request: _jump(address, request)
)


def records(shape: int | tuple[int, ...], kind: np.dtype[Any]) -> Array:
    """A zeroed array whose elements have named fields, in Python and in kernels."""
    return np.zeros(shape, _as_record(kind))


@cache
def _as_record(kind: np.dtype[Any]) -> np.dtype[Any]:
    """Always the same object, which Numba's dispatch then recognises at once."""
    return np.dtype((np.record, kind))


class Stream(IntEnum):
    """The independent uses of one seed."""

    TRAINING = 1
    REPLAY = 2
    WEIGHTS = 3
    EVALUATION = 4
    SEARCH = 5
    CURVE = 6


def stream_key(seed: int, stream: Stream, player: int = 0) -> np.uint64:
    """The key from which `uniform` draws one stream of a seed."""
    digest = hashlib.blake2b(
        f"{seed} {stream.value + 100 * player}".encode(), digest_size=8
    ).digest()
    return np.uint64(int.from_bytes(digest, "little"))


@rule
def uniform(key: np.uint64, counter: int) -> float:
    """Number `counter` of a stream, in [0, 1): SplitMix64 (Steele, Lea and Flood 2014).

    There is no state to carry or save, so how a run is cut into calls cannot change its result.
    """
    bits = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@rule
def redraw(draw: float, number: int) -> float:
    """Further uniform numbers from one, for a rule that has several things to leave to chance."""
    return uniform(np.uint64(draw * 2.0**53), number + 1)
