"""The environments that one search must serve together."""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rlcli.config.ranges import Choices
from rlcli.config.variant import Variant
from rlcli.errors import InputError
from rlcli.runner.experiment import Experiment
from rlcli.runner.yardstick import yardstick_for
from rlcli.search.objectives.objective import Baseline
from rlcli.search.space import SEARCHABLE

MOST_TASKS = 1000


@dataclass(frozen=True)
class SweepTask:
    variant: Variant
    untuned: Experiment
    extremes: list[Experiment]
    """At the ends of the space."""

    @cached_property
    def baseline(self) -> Baseline:
        longest = max(each.run.limit for each in (self.untuned, *self.extremes))
        return Baseline(yardstick_for(self.untuned), self.untuned.run.limit, longest)


def switch(variant: Variant, key: str) -> bool:
    """A key that is needed before its section can be built."""
    return bool(variant.defaults.keys[key].check(key, variant.values[key]))


def _is_of_task(key: str) -> bool:
    return key.partition(".")[0] == "env" and not key.startswith(SEARCHABLE)


def split_tasks(variant: Variant) -> Iterator[Variant]:
    """One for each combination of the listed values of the environment's keys."""
    listed = {
        key: each.values
        for key, each in variant.ranges.items()
        if _is_of_task(key) and isinstance(each, Choices)
    }
    if (count := math.prod(map(len, listed.values()))) > MOST_TASKS:
        raise InputError(f"This sweep has {count:,} tasks, and the limit is {MOST_TASKS:,}.")
    for values in itertools.product(*listed.values()):
        chosen, one = dict(zip(listed, values, strict=True)), copy.copy(variant)
        one.label, one.values = variant.label | chosen, variant.values | chosen
        one.pinned = variant.pinned | chosen.keys()
        one.ranges = {key: each for key, each in variant.ranges.items() if key not in listed}
        yield one


def searched_together(variants: Sequence[Variant]) -> list[list[Variant]]:
    """Those whose labels differ only in the environment, unless `sweep.joint` is off."""
    groups: dict[Any, list[Variant]] = {}
    for variant in variants:
        rest = [pair for pair in variant.label.items() if not _is_of_task(pair[0])]
        is_joint = switch(variant, "sweep.joint")
        groups.setdefault(repr(rest) if is_joint else variant, []).append(variant)
    return list(groups.values())
