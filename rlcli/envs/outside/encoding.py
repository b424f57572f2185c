"""Any of Gymnasium's spaces as the learners take them: one array, and actions numbered from 0."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.errors import InputError
from rlcli.kernels import Array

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
    (box,) = _boxes(space)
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
        self._source, self._bins = source, None
        boxes = list(_boxes(source))
        self._low, high = (
            np.concatenate([getattr(box, end).ravel() for box in boxes], dtype=float)
            for end in ("low", "high")
        )
        whole = np.concatenate([np.full(box.low.size, box.dtype.kind != "f") for box in boxes])
        counts = high - self._low + 1
        self.continuous = ~whole | (counts > _WIDEST_DIGIT)
        self.bounds = self._low[self.continuous], high[self.continuous]
        if bins and self.continuous.any():
            self._bins = _for_each_part(bins, int(self.continuous.sum()))
            counts[self.continuous], self._low[self.continuous] = self._bins[0], 0

        self.space: spaces.Discrete | spaces.Box
        self._encode: Callable[[Any], Array]
        if isinstance(source, spaces.Box) and _is_image(source) and not self._bins:
            kind: Any = np.uint8 if source.dtype == np.uint8 else np.float32
            low, high = (_channels_last(end).astype(kind) for end in (source.low, source.high))
            self._encode, self.space = _channels_last, spaces.Box(low, high, dtype=kind)
        elif self.continuous.any() and not self._bins:
            flat: Any = spaces.flatten_space(source)
            with np.errstate(over="ignore"):
                low, high = (end.astype(np.float32) for end in (flat.low, flat.high))
            self._encode, self.space = self._vector, spaces.Box(low, high)
        else:
            self._encode, self.space = self._digits, finite_space(counts)

    def __call__(self, observation: Any) -> Array:
        return self._encode(observation)

    def parts(self, observation: Any) -> Array:
        """Every number in an observation."""
        return np.concatenate(list(_arrays(self._source, observation)), axis=None, dtype=float)

    def _vector(self, observation: Any) -> Array:
        is_plain = isinstance(self._source, spaces.Box)
        return np.asarray(observation if is_plain else spaces.flatten(self._source, observation))

    def _digits(self, observation: Any) -> Array:
        parts = self.parts(observation)
        if self._bins:
            counts, low, high = self._bins
            place = (parts[self.continuous] - low) / (high - low) * counts
            parts[self.continuous] = np.minimum(np.maximum(place, 0), counts - 1) // 1
        parts -= self._low
        # A digit out of range would be a read and a write outside the table.
        top = self.space.n - 1 if isinstance(self.space, spaces.Discrete) else self.space.high
        if not ((parts >= 0) & (parts <= top)).all():
            raise ValueError(f"The observation {observation!r} is not in {self._source}.")
        return parts


def finite_space(counts: Array) -> spaces.Discrete | spaces.Box:
    if len(counts) == 1:
        return spaces.Discrete(int(counts[0]))
    return spaces.Box(0, counts.astype(np.int64) - 1, counts.shape, np.int64)


def common_space(encoders: Sequence[Encoder]) -> spaces.Discrete | spaces.Box:
    """A space for all the players. Where theirs differ it is a vector, and zeros fill the rest."""
    if all(encoder.space == encoders[0].space for encoder in encoders):
        return encoders[0].space
    boxes = [next(_boxes(encoder.space)) for encoder in encoders]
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


def _boxes(space: spaces.Space[Any]) -> Iterator[Any]:
    match space:
        case spaces.Box():
            yield space
        case spaces.Discrete():
            yield spaces.Box(space.start, space.start + space.n - 1, (1,), np.int64)
        case spaces.MultiDiscrete():
            yield spaces.Box(space.start, space.start + space.nvec - 1, dtype=np.int64)
        case spaces.MultiBinary():
            yield spaces.Box(0, 1, space.shape, np.int64)
        case spaces.Tuple() | spaces.Dict():
            for part in space.values() if isinstance(space, spaces.Dict) else space:
                yield from _boxes(part)
        case _:
            raise InputError(
                f"Observations in {space} have no fixed size. Wrap the environment so that they "
                "are Discrete, Box, MultiDiscrete, MultiBinary, or a Tuple or Dict of those."
            )


def _arrays(space: spaces.Space[Any], observation: Any) -> Iterator[Any]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for name in space if isinstance(space, spaces.Dict) else range(len(space)):
            yield from _arrays(space[name], observation[name])  # type: ignore[index]
    else:
        yield observation
