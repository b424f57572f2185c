"""Compilation by Numba, and the random numbers that compiled code draws."""

import ctypes
import hashlib
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

from rlcli.fingerprint import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])
Array = NDArray[Any]
Record = Any
"""One element of a NumPy record array: a struct whose fields are attributes."""

# Kernels allocate nothing, so Numba's reference counting is off: its atomic operations on each
# array view would cost more than a step of Q-learning.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
INLINED = OPTIONS | {"forceinline": True, "no_cfunc_wrapper": True}


def rule(function: Function) -> Function:
    """Mark a small function that kernels inline and that plain Python can still call."""
    return cast(Function, register_jitable(**INLINED)(function))


def routine(function: Function) -> Function:
    """A rule that is too large to be worth a copy at each call."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def kernel(function: Function, signature: Any = None) -> Function:
    """Compile a loop that calls rules, and cache it on disk if anywhere can be written.

    Numba would notice only changes to the loop's own file, so the cache entry is named after all
    the code and constants that the loop can reach.
    """
    function.__qualname__ = function.__name__  # it may have been compiled before
    function.__qualname__ += f"_{fingerprint(function, signature or ())}"
    try:
        numba.njit(cache=True)(function)
    except RuntimeError:
        return cast(Function, numba.njit(signature, nogil=True, **OPTIONS)(function))
    return cast(Function, numba.njit(signature, cache=True, nogil=True, **OPTIONS)(function))


def call_back(address: int, request: int) -> None:
    """Call the ctypes function at this address. From a kernel, that is a way back into Python."""
    ctypes.CFUNCTYPE(None, ctypes.c_int64)(address)(request)


@intrinsic  # type: ignore[untyped-decorator]
def _jump(_: Any, address: Any, request: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        function = ir.FunctionType(ir.VoidType(), [ir.IntType(64)])
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return numba.void(numba.int64, numba.int64), emit


overload(call_back, jit_options=OPTIONS, strict=False)(
    lambda address, request: lambda address, request: _jump(address, request)
)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def local_copy(_: Any, array: Any, length: Any) -> Any:
    """In a kernel, a copy on its stack of a short array whose length is a constant. Nothing else
    can write there, so the compiler can keep the elements in registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        copy = context.make_array(array)(context, builder, arguments[0])
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(copy.data.type.pointee, length.literal_value))
        room.align = 8
        count = cgutils.intp_t(length.literal_value)
        size = context.get_abi_sizeof(copy.data.type.pointee)
        cgutils.raw_memcpy(builder, room, copy.data, count, size)
        copy.data = builder.bitcast(room, copy.data.type)
        copy.shape = cgutils.pack_array(builder, [count])
        return copy._getvalue()

    return array(array, length), emit


@intrinsic  # type: ignore[untyped-decorator]
def copy_back(_: Any, array: Any, copy: Any) -> Any:
    """Ends a `local_copy`. An assignment would make the compiler hold each byte on its own."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        home, local = (context.make_array(array)(context, builder, each) for each in arguments)
        size = context.get_abi_sizeof(home.data.type.pointee)
        cgutils.raw_memcpy(
            builder, home.data, local.data, builder.extract_value(local.shape, 0), size
        )

    return numba.void(array, copy), emit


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
