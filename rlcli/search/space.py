"""The keys that a sweep searches, as a map from the unit cube."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rlcli.config.ranges import Choices, Interval, Range
from rlcli.config.variant import Variant, names_in
from rlcli.config.written import read_range
from rlcli.errors import InputError
from rlcli.runner.experiment import Experiment
from rlcli.search.optimizers.optimizer import Cube

Point = dict[str, Any]
_FEW = 8
_MOST_CHECKED = 100
SEARCHABLE = ("agent.", "policy.", "limit", "episodes", "env.observation", "env.bins")


@dataclass(frozen=True)
class Space:
    ranges: dict[str, Range]

    @property
    def size(self) -> float:
        """How many distinct points there are."""
        return math.prod(values.size for values in self.ranges.values())

    def cube(self, trials: int) -> Cube:
        choices = tuple(map(_choice_count, self.ranges.values()))
        return Cube(choices, trials, lambda position: tuple(self.point(position).values()))

    def point(self, position: Iterable[float]) -> Point:
        pairs = zip(self.ranges.items(), position, strict=True)
        return {key: values.at(float(along)) for (key, values), along in pairs}

    def extremes(self) -> Iterator[Point]:
        """The two far corners, and each key's ends or choices with the others in the middle."""
        middle = self.point([0.5] * len(self.ranges))
        yield from (self.point([end] * len(self.ranges)) for end in (0, 1))
        for key, values in self.ranges.items():
            if isinstance(values, Choices) and values.size <= _MOST_CHECKED:
                ends = values.values
            else:
                ends = values.at(0), values.at(1)
            yield from (middle | {key: end} for end in ends)


def _choice_count(values: Range) -> int | None:
    """A few whole numbers are as good as a list of them."""
    listed = isinstance(values, Choices) or (values.size <= _FEW and values.scale == "linear")
    return int(values.size) if listed else None


def space_of(variant: Variant, untuned: Experiment, *, keeps_limit: bool) -> Space:
    """The ranges that the user gave or, if none, the default ones less the pinned keys."""
    written = variant.space
    if not written and not variant.ranges:
        written = {k: v for k, v in variant.defaults.search.items() if k not in variant.pinned}
        if untuned.run.episodes or keeps_limit:
            written.pop("limit", None)
    names, keys = names_in(untuned), variant.defaults.keys
    if unknown := [key for key in written if key not in keys]:
        raise InputError(f"The search space names {unknown[0]}, which is not a key.")
    ranges = {key: read_range(key, keys[key], each, names) for key, each in written.items()}
    ranges |= variant.ranges
    if not ranges:
        raise InputError(
            "There is nothing to search: every key of the default space has a value. "
            "Give one a range, such as agent.alpha='interval(0.01,1)'."
        )
    for key in ranges:
        if not key.startswith(SEARCHABLE):
            raise InputError(
                f"{key} cannot be searched: trials must share their tasks and be scored alike. "
                "Search limit and the agent's and policy's keys, or compare with rlcli train."
            )
    return Space(ranges)


def shared_space(spaces: Sequence[Space]) -> Space:
    """For several tasks. Where their intervals differ, it spans them all."""
    ranges: dict[str, Range] = {}
    for key in {key: None for space in spaces for key in space.ranges}:
        first, *others = own = [space.ranges.get(key) for space in spaces]
        intervals = [each for each in own if isinstance(each, Interval)]
        if len(intervals) == len(own):
            low, high = min(each.low for each in intervals), max(each.high for each in intervals)
            ranges[key] = replace(intervals[0], low=low, high=high)
        elif first and all(each == first for each in others):
            ranges[key] = first
        else:
            raise InputError(
                f"{key} does not have the same values in all these environments. Give it values "
                "that suit them all, or search each on its own with sweep.joint=false."
            )
    return Space(ranges)
