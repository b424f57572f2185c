"""Matrix products that keep their sums in registers, and skip the zeros that ReLU leaves."""

from typing import NamedTuple

import numpy as np

from rlcli.backends.dense.vectors import (
    BLOCK,
    LANES,
    WIDE,
    at_least,
    load,
    load_wide,
    lowest_bit,
    multiply_add,
    nonzero_lanes,
    store,
    transpose_block,
)
from rlcli.kernels import Array, routine

TILE_ROWS = 4


class Matrix(NamedTuple):
    """A place in a network's memory."""

    start: int
    stride: int
    """From one row to the next."""


@routine
def multiply(
    memory: Array,
    out: Matrix,
    left: Matrix,
    right: Matrix,
    bias: int,
    floor: float,
    shape: tuple[int, int, int],
) -> None:
    """out = max(left @ right + bias, floor), for so many rows, terms and columns. It may write up
    to `TILE_ROWS` rows past the last, and reads up to `WIDE` terms past it."""
    rows, terms, columns = shape
    wide = columns - columns % WIDE
    # A square of `right` stays in the first cache while every row passes over it.
    for column in range(0, wide, WIDE):
        for first in range(0, terms, WIDE):
            is_last, square = first + WIDE >= terms, right.start + first * right.stride + column
            wanted = ~np.uint64(0) >> np.uint64(max(0, first + WIDE - terms))
            for row in range(rows):
                at, place = (
                    left.start + row * left.stride + first,
                    out.start + row * out.stride + column,
                )
                bits = nonzero_lanes(load_wide(memory, at)) & wanted
                sums = load_wide(memory, place if first else bias + column)
                while bits:
                    term = lowest_bit(bits)
                    factor = memory[np.uint64(at + term)]
                    sums = multiply_add(
                        factor, load_wide(memory, square + term * right.stride), sums
                    )
                    bits &= bits - np.uint64(1)
                store(memory, place, at_least(sums, floor if is_last else -np.inf))
    # Fewer columns would leave the multipliers waiting, so the rest take four rows at a time.
    for column in range(wide, columns, LANES):
        for top in range(0, rows, TILE_ROWS):
            one = two = three = four = load(memory, bias + column)
            at, below = left.start + top * left.stride, right.start + column
            for _ in range(terms):
                vector = load(memory, below)
                one = multiply_add(memory[np.uint64(at)], vector, one)
                two = multiply_add(memory[np.uint64(at + left.stride)], vector, two)
                three = multiply_add(memory[np.uint64(at + 2 * left.stride)], vector, three)
                four = multiply_add(memory[np.uint64(at + 3 * left.stride)], vector, four)
                at, below = at + 1, below + right.stride
            place = out.start + top * out.stride + column
            store(memory, place, at_least(one, floor))
            store(memory, place + out.stride, at_least(two, floor))
            store(memory, place + 2 * out.stride, at_least(three, floor))
            store(memory, place + 3 * out.stride, at_least(four, floor))


@routine
def transpose(memory: Array, out: Matrix, given: Matrix, rows: int, columns: int) -> None:
    """In whole blocks."""
    for top in range(0, rows, BLOCK):
        for column in range(0, columns, BLOCK):
            to, at = (
                out.start + column * out.stride + top,
                given.start + top * given.stride + column,
            )
            transpose_block(memory, to, out.stride, at, given.stride)
