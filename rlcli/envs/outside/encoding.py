"""Any of Gymnasium's spaces as the learners take them: one array, and actions numbered from 0."""

import math
import reprlib
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.envs.outside.contract import Breach, leaf_of, stray
from rlcli.errors import InputError
from rlcli.kernels import Array, Record, records, rule

MOST_ACTIONS = 4096
_WIDEST_DIGIT = 2**24
"""A whole number with more values than this is treated as a continuous one."""
SCALE = np.dtype([(name, np.float64) for name in ("low", "high", "count", "is_binned")])
"""How one part of an observation becomes a digit. With a count of 0, it stays as it is."""


class Bins(NamedTuple):
    """For each continuous part of an observation, or for all alike."""

    counts: tuple[int, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]


def list_actions(space: spaces.Space[Any]) -> list[Any]:
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        raise InputError(
            f"The actions are {space}, and Q-learning needs discrete ones. Choose a discrete "
            "version of the environment, or wrap it in gymnasium.wrappers.DiscretizeAction."
        )
    box = _as_box(space)
    counts = (box.high - box.low + 1).ravel().tolist()
    if math.prod(counts) > MOST_ACTIONS:
        raise InputError(f"{space} has more than {MOST_ACTIONS:,} actions, which is the limit.")
    every = [np.reshape(digits, box.shape) + box.low for digits in np.ndindex(*counts)]
    is_number = isinstance(space, spaces.Discrete)
    return [action.item() if is_number else action.astype(space.dtype) for action in every]


class Encoder:
    """Finite observations become whole numbers from 0, images keep their shape with channels
    last, and anything else becomes a vector. With bins, continuous parts become finite.

    `read` lays an observation out as `size` numbers of type `kind`, and `scales` makes digits.
    """

    def __init__(
        self, source: spaces.Space[Any], bins: Bins | None = None, channels: str = "auto"
    ) -> None:
        self.source, every = source, list(_leaves(source))
        self._leaves = [(at, leaf) for at, leaf in every if not _is_text(leaf)] or every
        self.left_out = [".".join(map(str, at)) for at, leaf in every if _is_text(leaf)]
        boxes = [_as_box(leaf) for _, leaf in self._leaves]
        low, high = (
            np.concatenate([getattr(box, end).ravel() for box in boxes], dtype=float)
            for end in ("low", "high")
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
        if isinstance(source, spaces.Box) and _is_image(source) and not bins:
            self.kind = np.uint8 if source.dtype in (np.uint8, bool) else precision
            self._planes_first = len(source.shape) == 3 and _is_first(source.shape, channels)
            low, high = (self._image(end).astype(self.kind) for end in (source.low, source.high))
            self.read, self.space = self._pixels, spaces.Box(low, high, dtype=self.kind)
        elif self.continuous.any() and not bins:
            flat: Any = spaces.flatten_space(spaces.Tuple(leaf for _, leaf in self._leaves))
            low, high = flat.low.astype(precision), flat.high.astype(precision)
            self.space = spaces.Box(low, high, dtype=precision)
            if not all(isinstance(leaf, spaces.Box) for _, leaf in self._leaves):
                self.read = self._one_hot
        else:
            self.space, self.scales = finite_space(counts), records(len(counts), SCALE)
            self.scales[:] = list(zip(low, high, counts, self.continuous, strict=True))
            self.kind = np.float32 if source.dtype == np.float32 else np.float64
        self.size = math.prod(self.space.shape or ())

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
            return [leaf_of(reduce(getitem, at, observation), leaf) for at, leaf in self._leaves]
        except Breach:
            raise
        except (LookupError, TypeError, ValueError):
            shown = reprlib.repr(observation)
            raise Breach(f"the observation {shown} is not in {self.source}") from None

    def _one_hot(self, observation: Any) -> Array:
        flat: list[Any] = []
        for part, (_, leaf) in zip(self._checked(observation), self._leaves, strict=True):
            if not (isinstance(leaf, spaces.Box) or leaf.contains(part.astype(leaf.dtype))):
                raise Breach(f"the observation holds {part.tolist()}, which is not in {leaf}")
            flat.append(spaces.flatten(leaf, part.astype(leaf.dtype)))
        return np.concatenate(flat)

    def _pixels(self, observation: Any) -> Array:
        return self._image(self._checked(observation)[0]).ravel()

    def _image(self, image: Array) -> Array:
        return np.moveaxis(image, 0, -1) if self._planes_first else np.atleast_3d(image)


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
    boxes = [_as_box(encoder.space) for encoder in encoders]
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


def _is_image(box: spaces.Box) -> bool:
    rank = len(box.shape)
    return rank == 3 or (rank == 2 and box.dtype == np.uint8 and box.high.max() == 255)


def _is_first(shape: tuple[int, ...], channels: str) -> bool:
    """Two equal axes side by side are rows and columns. Otherwise channels are the shorter end."""
    if channels != "auto":
        return channels == "first"
    first, middle, last = shape
    return first != middle and (middle == last > 4 or first < last)


def _leaves(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each plain space within this one, after the indices that lead to it."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for name, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, (*path, name))
    else:
        yield path, space


def _as_box(space: spaces.Space[Any]) -> Any:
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
