"""Any of Gymnasium's spaces as the learners take them: one array."""

import math
import reprlib
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import repeat
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.envs.outside.contract import Breach, leaf_of, stray
from rlcli.errors import InputError
from rlcli.kernels import Array, Record, records, rule

PICTURE_PIXELS, MOST_PLANES = 64, 16
"""Beside an image of at least so many pixels, up to so many other inputs become channels."""
MOST_CELLS = 1024
ENDS = ("low", "high")
_WIDEST_DIGIT = 2**24
"""A whole number with more values than this is treated as a continuous one."""
SCALE = np.dtype([(name, np.float64) for name in ("low", "high", "count", "is_binned")])
"""How one part of an observation becomes a digit. With a count of 0, it stays as it is."""

Leaf = tuple[tuple[Any, ...], Any]
"""A plain space, after the indices that lead to it."""


class Bins(NamedTuple):
    """For each continuous part of an observation, or for all alike."""

    counts: tuple[int, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]


class Encoder:
    """Finite observations become whole numbers from 0, images keep their shape with channels
    last, and anything else becomes a vector. With bins, continuous parts become finite. A few
    numbers that come with an image become its further channels, unless `flatten` is set.

    `read` lays an observation out as `size` numbers of type `kind`, and `scales` makes digits.
    """

    def __init__(
        self,
        source: spaces.Space[Any],
        bins: Bins | None = None,
        channels: str = "auto",
        flatten: bool = False,
    ) -> None:
        self.source, every = source, list(leaves(source))
        self.leaves = [(at, leaf) for at, leaf in every if not _is_text(leaf)] or every
        self.every_leaf = self.leaves
        """Those that are not text. `leaves` leaves out a mask beside an image."""
        self.left_out = [".".join(map(str, at)) for at, leaf in every if _is_text(leaf)]
        boxes = [as_box(leaf) for _, leaf in self.leaves]
        low, high = (
            np.concatenate([getattr(box, end).ravel() for box in boxes], dtype=float)
            for end in ENDS
        )
        whole = np.concatenate([np.full(box.low.size, box.dtype.kind != "f") for box in boxes])
        counts = high - low + 1
        self.continuous = ~whole | (counts > _WIDEST_DIGIT)
        self.bounds = low[self.continuous], high[self.continuous]
        bins = bins if self.continuous.any() else None
        if bins:
            binned = self.continuous
            counts[binned], low[binned], high[binned] = _for_each_part(bins, int(binned.sum()))

        self.space: spaces.Discrete | spaces.Box
        self.read: Callable[[Any], Array] = self.parts
        self.scales = records(0, SCALE)
        precision = np.float64 if any(map(_needs_double, boxes)) else np.float32
        self.kind: Any = precision
        self._channels = channels
        planes = [] if bins or (flatten and every[0][0]) else self._as_planes()
        self.is_board = False
        """Whether it is an image of few and whole numbers, which a table can list."""
        if planes:
            self.leaves = planes
            low, high = (self._stacked(list(map(_flat_bound, planes, repeat(end)))) for end in ENDS)
            is_bytes = all(_fits_byte(leaf) for _, leaf in planes)
            self.kind = np.uint8 if is_bytes else precision
            self.space = spaces.Box(low.astype(self.kind), high.astype(self.kind), dtype=self.kind)
            self.read = self._pixels if len(planes) == 1 else self._planes
            self.is_board = not self.continuous.any() and low.size <= MOST_CELLS
        elif self.continuous.any() and not bins:
            flat: Any = spaces.flatten_space(spaces.Tuple(leaf for _, leaf in self.leaves))
            low, high = flat.low.astype(precision), flat.high.astype(precision)
            self.space = spaces.Box(low, high, dtype=precision)
            if not all(isinstance(leaf, spaces.Box) for _, leaf in self.leaves):
                self.read = self._one_hot
        else:
            self.space, self.scales = finite_space(counts), records(len(counts), SCALE)
            self.scales[:] = list(zip(low, high, counts, self.continuous, strict=True))
            self.kind = np.float32 if source.dtype == np.float32 else np.float64
        self.size = math.prod(self.space.shape or ())
        self.blank = np.resize(self.scales["low"], self.size).astype(self.kind)
        """What `read` might give, for a player that has no observation."""

    def encode(self, observation: Any) -> Array:
        """What the compiled rules make of an observation, in a new array."""
        parts = self.read(observation).astype(self.kind)
        self.check(parts)
        return np.array(list(map(digit_of, parts, self.scales))) if len(self.scales) else parts

    def check(self, parts: Array) -> None:
        if len(self.scales) or not np.isfinite(parts).all():
            place = first_stray(parts, self.scales)
            if place >= 0:
                raise stray(float(parts[place]), self.source)

    def parts(self, observation: Any) -> Array:
        """Every number in an observation."""
        leaves = self._checked(observation)
        return leaves[0].ravel() if len(leaves) == 1 else np.concatenate(leaves, axis=None)

    def _checked(self, observation: Any) -> list[Array]:
        try:
            return [leaf_of(reduce(getitem, at, observation), leaf) for at, leaf in self.leaves]
        except Breach:
            raise
        except (LookupError, TypeError, ValueError):
            shown = reprlib.repr(observation)
            raise Breach(f"the observation {shown} is not in {self.source}") from None

    def _one_hot(self, observation: Any) -> Array:
        return np.concatenate(self._spelled_out(observation), axis=None)

    def _spelled_out(self, observation: Any) -> list[Array]:
        parts = self._checked(observation)
        for place, (part, (_, leaf)) in enumerate(zip(parts, self.leaves, strict=True)):
            if not isinstance(leaf, spaces.Box):
                if not leaf.contains(part.astype(leaf.dtype)):
                    raise Breach(f"the observation holds {part.tolist()}, which is not in {leaf}")
                parts[place] = np.asarray(spaces.flatten(leaf, part.astype(leaf.dtype)))
        return parts

    def _as_planes(self) -> list[Leaf]:
        """The leaves that make up an image, if they can. A mask only binds the actions."""
        kept = [(at, leaf) for at, leaf in self.leaves if at != ("action_mask",)]
        sides = {self._image(leaf.low).shape[:2] for _, leaf in kept if is_image(leaf)}
        if len(sides) != 1:
            return []
        self.sides = sides.pop()
        others = sum(spaces.flatdim(leaf) for _, leaf in kept if not is_image(leaf))
        is_picture = math.prod(self.sides) >= PICTURE_PIXELS and others <= MOST_PLANES
        return kept if is_picture or len(kept) == 1 else []

    def _pixels(self, observation: Any) -> Array:
        return self._image(self._checked(observation)[0]).ravel()

    def _planes(self, observation: Any) -> Array:
        return self._stacked(self._spelled_out(observation)).ravel()

    def _stacked(self, parts: list[Array]) -> Array:
        planes = (
            self._image(part)
            if is_image(leaf)
            else np.broadcast_to(part.ravel(), (*self.sides, part.size))
            for part, (_, leaf) in zip(parts, self.leaves, strict=True)
        )
        return np.concatenate(list(planes), -1)

    def _image(self, image: Array) -> Array:
        return np.moveaxis(image, 0, -1) if self.is_first(image.shape) else np.atleast_3d(image)

    def is_first(self, shape: tuple[int, ...]) -> bool:
        """Of an image's channels. Two equal axes side by side are rows and columns. Otherwise
        channels are the shorter end."""
        if len(shape) < 3 or self._channels != "auto":
            return len(shape) == 3 and self._channels == "first"
        first, middle, last = shape
        return first != middle and (middle == last > 4 or first < last)


@rule
def digit_of(value: float, scale: Record) -> float:
    """Always in range, since a stray digit would be a read and a write outside a table."""
    digit = value - scale.low
    if scale.is_binned:
        digit = np.floor(digit / (scale.high - scale.low) * scale.count)
    return float(min(max(digit, 0.0), scale.count - 1) if scale.count else value)


@rule
def first_stray(parts: Array, scales: Array) -> int:
    """The place of the first part that its space does not have, or −1."""
    for place in range(len(parts)):
        value = np.float64(parts[place])
        is_sound = math.isfinite(value)
        if len(scales) and scales[place].is_binned:
            is_sound = not math.isnan(value)
        elif len(scales) and scales[place].count:
            is_sound = scales[place].low <= value <= scales[place].high and value == np.floor(value)
        if not is_sound:
            return place
    return -1


def finite_space(counts: Array) -> spaces.Discrete | spaces.Box:
    if len(counts) == 1:
        return spaces.Discrete(int(counts[0]))
    return spaces.Box(0, counts.astype(np.int64) - 1, counts.shape, np.int64)


def common_space(encoders: Sequence[Encoder]) -> spaces.Discrete | spaces.Box:
    """A space for all the players. Where theirs differ it is a vector, and zeros fill the rest."""
    if all(encoder.space == encoders[0].space for encoder in encoders):
        return encoders[0].space
    boxes = [as_box(encoder.space) for encoder in encoders]
    kind = np.float64 if any(map(_needs_double, boxes)) else np.float32
    low, high = np.zeros((2, max(box.low.size for box in boxes)), kind)
    for box in boxes:
        size = box.low.size
        low[:size] = np.minimum(low[:size], box.low.ravel())
        high[:size] = np.maximum(high[:size], box.high.ravel())
    is_finite = all(box.dtype == np.int64 for box in boxes)
    return finite_space(high + 1) if is_finite else spaces.Box(low, high, dtype=kind)


def _for_each_part(bins: Bins, parts: int) -> tuple[Array, Array, Array]:
    for key, values in zip(("bins", "bin_low", "bin_high"), bins, strict=True):
        if len(values) not in (1, parts):
            raise InputError(
                f"env.{key} has {len(values)} values, and the observation has {parts} continuous "
                "parts. Give one value, or one for each."
            )
    counts, low, high = (np.resize(np.array(values, float), parts) for values in bins)
    if (low >= high).any():
        raise InputError("Each value of env.bin_low must be below that of env.bin_high.")
    return counts, low, high


def _is_text(space: spaces.Space[Any]) -> bool:
    return space.dtype is not None and space.dtype.kind in "US"


def _needs_double(box: spaces.Box) -> bool:
    """Whether single precision would make two of its values one."""
    if box.dtype.kind == "f":
        return box.dtype.itemsize > 4
    return bool(box.high.max() > _WIDEST_DIGIT or box.low.min() < -_WIDEST_DIGIT)


def is_image(space: Any) -> bool:
    rank = len(space.shape) if isinstance(space, spaces.Box) else 0
    return rank == 3 or (rank == 2 and space.dtype == np.uint8 and space.high.max() == 255)


def _fits_byte(space: Any) -> bool:
    return not isinstance(space, spaces.Box) or space.dtype in (np.uint8, bool)


def _flat_bound(leaf: Leaf, end: str) -> Array:
    space = leaf[1] if is_image(leaf[1]) else spaces.flatten_space(leaf[1])
    return np.asarray(getattr(space, end))


def leaves(space: Any, path: tuple[Any, ...] = ()) -> Iterator[Leaf]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for name, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from leaves(part, (*path, name))
    else:
        yield path, space


def as_box(space: spaces.Space[Any]) -> Any:
    match space:
        case spaces.Box():
            return space
        case spaces.Discrete():
            return spaces.Box(space.start, space.start + space.n - 1, (1,), np.int64)
        case spaces.MultiDiscrete():
            return spaces.Box(space.start, space.start + space.nvec - 1, dtype=np.int64)
        case spaces.MultiBinary():
            return spaces.Box(0, 1, space.shape, np.int64)
    raise InputError(
        f"Observations in {space} have no fixed size. Wrap the environment so that they "
        "are Discrete, Box, MultiDiscrete, MultiBinary, or a Tuple or Dict of those."
    )
