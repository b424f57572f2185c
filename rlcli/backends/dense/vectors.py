"""Vectors of single-precision numbers for compiled code. LLVM fits them to any processor's
registers, and each lane's arithmetic is the same on all."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
"""A cache line's worth. Rows are padded to a multiple of this."""
WIDE = 4 * LANES
"""Enough sums at once to keep the multipliers busy."""


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, _in_llvm(kind.lanes))


def _in_llvm(lanes: int) -> Any:
    return ir.VectorType(ir.FloatType(), lanes)


def _shuffled(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.VectorType(cgutils.int32_t, len(places))(places)
    )


def _spread(context: Any, builder: Any, kind: Any, value: Any, lanes: int) -> Any:
    """A vector as it is, and a number in every lane."""
    if isinstance(kind, Vector):
        return value
    number = context.cast(builder, value, kind, types.float32)
    one = builder.insert_element(_in_llvm(1)(None), number, cgutils.int32_t(0))
    return _shuffled(builder, one, one, [0] * lanes)


def _address(context: Any, builder: Any, kind: Any, place: Any, lanes: int) -> Any:
    memory, at = place
    data = context.make_array(kind)(context, builder, memory).data
    return builder.bitcast(builder.gep(data, [at], inbounds=True), _in_llvm(lanes).as_pointer())


def loader(lanes: int) -> Any:
    """`load(memory, at)` for so many lanes."""

    def load(_: Any, memory: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, memory, arguments, lanes), align=4)

        return Vector(lanes)(memory, types.intp), emit

    return intrinsic(load)


load, load_wide = loader(LANES), loader(WIDE)


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, memory: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _address(context, builder, memory, arguments[:2], vector.lanes)
        builder.store(arguments[2], place, align=4)

    return types.void(memory, types.intp, vector), emit


def _lane_by_lane(function: Any, count: int, make: Callable[..., Any]) -> Any:
    """Define `function` for vectors, any of which may be a number instead."""

    def result(*kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs, lanes = zip(signature.args, arguments, strict=True), signature.return_type.lanes
        return make(builder, *(_spread(context, builder, *pair, lanes) for pair in pairs))

    typers = (lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c))
    type_callable(function)(lambda _: typers[count - 1])
    for vectors in range(1, 2**count):
        kinds = (Vector if vectors >> place & 1 else types.Number for place in range(count))
        lower_builtin(function, *kinds)(emit)
    return function


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, *vectors: Any) -> Any:
        kind = vectors[0].type
        declared = ir.FunctionType(kind, [kind] * len(vectors)), f"llvm.{name}.v{kind.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, *declared), vectors)

    return call


def multiply_add(first: Any, second: Any, onto: Any) -> Any:
    """first × second + onto"""


def square_root(vector: Any) -> Any: ...


def at_least(vector: Any, floor: Any) -> Any:
    """NaN stays NaN, so that divergence shows."""


def where_positive(test: Any, vector: Any) -> Any:
    """0 in the other lanes."""


_lane_by_lane(operator.add, 2, ir.IRBuilder.fadd)
_lane_by_lane(operator.sub, 2, ir.IRBuilder.fsub)
_lane_by_lane(operator.mul, 2, ir.IRBuilder.fmul)
_lane_by_lane(operator.truediv, 2, ir.IRBuilder.fdiv)
_lane_by_lane(abs, 1, _llvm("fabs"))
_lane_by_lane(multiply_add, 3, _llvm("fmuladd"))
_lane_by_lane(square_root, 1, _llvm("sqrt"))
_lane_by_lane(at_least, 2, lambda b, x, floor: b.select(b.fcmp_ordered("<", x, floor), floor, x))
_lane_by_lane(
    where_positive,
    2,
    lambda b, test, x: b.select(b.fcmp_ordered(">", test, x.type(None)), x, x.type(None)),
)


@intrinsic  # type: ignore[untyped-decorator]
def total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (rest,) = arguments
        while half := rest.type.count // 2:
            parts = (_shuffled(builder, rest, rest, [*range(at, at + half)]) for at in (0, half))
            rest = builder.fadd(*parts)
        return builder.extract_element(rest, cgutils.int32_t(0))

    return types.float32(vector), emit


@intrinsic  # type: ignore[untyped-decorator]
def nonzero_lanes(_: Any, vector: Any) -> Any:
    """A bit for each, the first lane's lowest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_unordered("!=", arguments[0], arguments[0].type(None))
        bits = builder.bitcast(flags, ir.IntType(vector.lanes))
        return builder.zext(bits, ir.IntType(64)) if vector.lanes < 64 else bits

    return types.uint64(vector), emit


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_: Any, bits: Any) -> Any:
    """Its place, in a number that is not 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.uint64), emit


NUMBER_TYPES = "BbHhIiQqfd"
"""NumPy's codes for what an observation may be stored as."""


@intrinsic  # type: ignore[untyped-decorator]
def widen(_: Any, stored: Any, number_type: Any, out: Any) -> Any:
    """Fill `out` from bytes that hold one of `NUMBER_TYPES`, so that one kernel serves them all."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source = context.make_array(stored)(context, builder, arguments[0])
        goal = context.make_array(out)(context, builder, arguments[2])
        for number, kind in enumerate(from_dtype(np.dtype(code)) for code in NUMBER_TYPES):
            data = builder.bitcast(source.data, context.get_data_type(kind).as_pointer())
            with (
                builder.if_then(builder.icmp_signed("==", arguments[1], cgutils.intp_t(number))),
                cgutils.for_range(builder, goal.nitems) as loop,
            ):
                value = builder.load(builder.gep(data, [loop.index]))
                wide = context.cast(builder, value, kind, types.float64)
                builder.store(wide, builder.gep(goal.data, [loop.index]))

    return types.void(stored, types.intp, out), emit


BLOCK = 8


@intrinsic  # type: ignore[untyped-decorator]
def transpose_block(_: Any, memory: Any, to: Any, to_stride: Any, at: Any, stride: Any) -> Any:
    """Of `BLOCK` rows and columns. Interleaving the upper rows with the lower, as in a riffle
    shuffle, moves one bit from an entry's column to its row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def row(matrix: Any, number: int) -> Any:
            start, step = matrix
            place = builder.add(start, builder.mul(step, cgutils.intp_t(number)))
            return _address(context, builder, memory, (arguments[0], place), BLOCK)

        rows, half = [builder.load(row(arguments[3:], n), align=4) for n in range(BLOCK)], 4
        orders = [[at + n // 2 + n % 2 * BLOCK for n in range(BLOCK)] for at in (0, half)]
        for _ in range(3):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [_shuffled(builder, *pair, order) for pair in pairs for order in orders]
        for number, values in enumerate(rows):
            builder.store(values, row(arguments[1:3], number), align=4)

    return types.void(memory, *[types.intp] * 4), emit
