"""A space's discrete actions, numbered from 0, and which of them a mask allows."""

import itertools
import math
import reprlib
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from rlcli.envs.outside.contract import Breach
from rlcli.envs.outside.encoding import as_box, leaves
from rlcli.errors import InputError
from rlcli.kernels import Array

MOST_ACTIONS = 4096
MASK = "action_mask"
MOST_SPARSE_ACTIONS = 16_384
"""For one `Discrete`, of which a mask usually leaves few: chess has 4,672."""


class Actions:
    """The last part of an action varies fastest."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        parts = [leaf for _, leaf in leaves(space)]
        kinds = spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
        if not parts or not all(isinstance(leaf, kinds) for leaf in parts):
            raise InputError(
                f"The actions are {space}, and Q-learning needs discrete ones. Choose a discrete "
                "version of the environment, or add a wrapper, as in "
                "'env.wrappers=[{DiscretizeAction:{bins:5}}]'."
            )
        self.space, boxes = space, list(map(as_box, parts))
        least = [int(low) for box in boxes for low in box.low.ravel()]
        self.counts = [int(size) + 1 for box in boxes for size in (box.high - box.low).ravel()]
        self.are_numbers = isinstance(space, spaces.Discrete)
        most = MOST_SPARSE_ACTIONS if self.are_numbers else MOST_ACTIONS
        if math.prod(self.counts) > most:
            raise InputError(f"{space} has more than {most:,} actions, which is the limit.")
        ranges = (range(a, a + n) for a, n in zip(least, self.counts, strict=True))
        self.numbers = list(itertools.product(*ranges))
        """Those that make up each action."""
        self.listed = [_built(space, iter(numbers)) for numbers in self.numbers]

    def __len__(self) -> int:
        return len(self.listed)

    def __getitem__(self, choice: int) -> Any:
        """A copy, which an environment is free to change."""
        action = self.listed[choice]
        if isinstance(action, np.ndarray):
            return action.copy()
        return action if self.are_numbers else deepcopy(action)

    def choice_of(self, action: Any) -> int | None:
        """The reverse of indexing; `None` for what is no action."""
        try:
            parts = (np.ravel(reduce(getitem, at, action)) for at, _ in leaves(self.space))
            return self.numbers.index(tuple(np.concatenate(list(parts)).tolist()))
        except (LookupError, TypeError, ValueError):
            return None

    def every(self) -> Array:
        return np.ones(len(self), bool)

    def legal(self, given: Any) -> Array:
        """From a flag for each action, or from flags for the values of each part of one."""
        if isinstance(given, np.ndarray) and self.are_numbers and given.shape == (len(self),):
            return _flags(given)
        flags, several = _flags(np.concatenate(list(_arrays(given)))), len(self.counts) > 1
        is_joint = isinstance(given, np.ndarray) and list(given.shape) == self.counts
        if several and len(flags) == sum(self.counts) and not is_joint:
            each = np.split(flags, np.cumsum(self.counts)[:-1])
            return np.asarray(reduce(np.logical_and.outer, each)).ravel()
        if len(flags) != len(self):
            raise Breach(
                f"the action mask has {len(flags):,} entries, and there are {len(self):,} actions"
            )
        return flags

    def draw(self, generator: np.random.Generator, mask: Any) -> Any:
        """A legal action at random, or `None` if there is none."""
        choices = np.arange(len(self)) if mask is None else np.flatnonzero(self.legal(mask))
        return self[int(choices[generator.integers(len(choices))])] if len(choices) else None


def mask_in(observation: Any, info: Any, method: Callable[[], Any] | None = None) -> Any:
    """The mask as the environment gives it, or `None`."""
    if isinstance(observation, dict) and MASK in observation:
        return observation[MASK]
    if info and MASK in info:
        return info[MASK]
    return method() if method else None


def _built(space: Any, numbers: Iterator[int]) -> Any:
    if isinstance(space, spaces.Tuple):
        return tuple(_built(part, numbers) for part in space)
    if isinstance(space, spaces.Dict):
        return {name: _built(part, numbers) for name, part in space.items()}
    if isinstance(space, spaces.Discrete):
        return next(numbers)
    return np.fromiter(numbers, space.dtype, math.prod(space.shape)).reshape(space.shape)


def _arrays(given: Any) -> Iterator[Array]:
    if isinstance(given, Mapping):
        given = [given[name] for name in sorted(given)]  # as a Dict orders its keys
    if isinstance(given, tuple | list) and given and not np.isscalar(given[0]):
        for part in given:
            yield from _arrays(part)
    else:
        yield np.ravel(given)


def _flags(given: Array) -> Array:
    """Anything but 0 and 1, such as a list of actions or a penalty on logits, would be misread."""
    if given.dtype.kind in "biuf":
        flags = given.astype(bool)
        if given.dtype.kind == "b" or flags.astype(given.dtype).tobytes() == (given + 0).tobytes():
            return flags
    raise Breach(f"the action mask must hold 0 and 1, and is {reprlib.repr(given.tolist())}")
