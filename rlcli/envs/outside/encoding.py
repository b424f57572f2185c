"""Any of Gymnasium's spaces as the learners take them: one array, and actions numbered from 0."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.errors import InputError
from rlcli.kernels import Array, kernel

MOST_ACTIONS = 4096
_WIDEST_DIGIT = 2**24
"""A whole number with more values than this is treated as a continuous one."""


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
    last, and anything else becomes a vector. With bins, continuous parts become finite."""

    def __init__(self, source: spaces.Space[Any], bins: Bins | None = None) -> None:
        self._source, self._paths = source, [path for path, _ in _leaves(source)]
        boxes = [_as_box(leaf) for _, leaf in _leaves(source)]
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
        self.encode: Callable[[Any], Array]
        if isinstance(source, spaces.Box) and _is_image(source) and not bins:
            kind: Any = np.uint8 if source.dtype == np.uint8 else np.float32
            low, high = (_channels_last(end).astype(kind) for end in (source.low, source.high))
            self.encode, self.space = _channels_last, spaces.Box(low, high, dtype=kind)
        elif self.continuous.any() and not bins:
            flat: Any = spaces.flatten_space(source)
            with np.errstate(over="ignore"):
                low, high = (end.astype(np.float32) for end in (flat.low, flat.high))
            is_plain = isinstance(source, spaces.Box)
            self.encode = np.asarray if is_plain else self._vector
            self.space = spaces.Box(low, high)
        else:
            self._scales = low, high, counts, self.continuous
            self.encode, self.space = self._digits, finite_space(counts)

    def parts(self, observation: Any) -> Array:
        """Every number in an observation, in a new array."""
        if self._paths == [()]:
            return np.array(observation, float).ravel()
        leaves = [reduce(getitem, path, observation) for path in self._paths]
        return np.concatenate(leaves, axis=None, dtype=float)

    def _vector(self, observation: Any) -> Array:
        return np.asarray(spaces.flatten(self._source, observation))

    def _digits(self, observation: Any) -> Array:
        parts = self.parts(observation)
        # A digit out of range would be a read and a write outside the table.
        if not _make_digits(parts, *self._scales):
            raise ValueError(f"The observation {observation!r} is not in {self._source}.")
        return parts


@kernel
def _make_digits(parts: Array, low: Array, high: Array, counts: Array, is_binned: Array) -> bool:
    """In place, and tell whether all are in range. On a few numbers, NumPy would take longer than
    most environments' steps."""
    if len(parts) != len(counts):
        return False
    for part in range(len(parts)):
        digit, last = parts[part] - low[part], counts[part] - 1
        if is_binned[part] and not math.isnan(digit):
            digit = np.floor(min(max(digit / (high[part] - low[part]) * counts[part], 0), last))
        if not 0 <= digit <= last:
            return False
        parts[part] = digit
    return True


def finite_space(counts: Array) -> spaces.Discrete | spaces.Box:
    if len(counts) == 1:
        return spaces.Discrete(int(counts[0]))
    return spaces.Box(0, counts.astype(np.int64) - 1, counts.shape, np.int64)


def common_space(encoders: Sequence[Encoder]) -> spaces.Discrete | spaces.Box:
    """A space for all the players. Where theirs differ it is a vector, and zeros fill the rest."""
    if all(encoder.space == encoders[0].space for encoder in encoders):
        return encoders[0].space
    boxes = [_as_box(encoder.space) for encoder in encoders]
    low, high = np.zeros((2, max(box.low.size for box in boxes)), np.float32)
    for box in boxes:
        size = box.low.size
        low[:size] = np.minimum(low[:size], box.low.ravel())
        high[:size] = np.maximum(high[:size], box.high.ravel())
    is_finite = all(box.dtype == np.int64 for box in boxes)
    return finite_space(high + 1) if is_finite else spaces.Box(low, high)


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


def _is_image(box: spaces.Box) -> bool:
    rank = len(box.shape)
    return rank == 3 or (rank == 2 and box.dtype == np.uint8 and box.high.max() == 255)


def _channels_last(image: Any) -> Array:
    shape = np.shape(image)
    is_first = len(shape) == 3 and shape[0] <= 4 < min(shape[1:])
    return np.moveaxis(image, 0, -1) if is_first else np.atleast_3d(image)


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
