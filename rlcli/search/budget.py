"""Divides a sweep's training runs between its search and its race, and gives each its seeds."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

from rlcli.config.sweep_settings import MOST_TRIALS, SweepSettings
from rlcli.config.variant import Variant
from rlcli.errors import InputError
from rlcli.runner.experiment import Experiment

PARTS = ("trials", "seeds", "race_seeds", "finalists")
"""The keys that spell a budget out."""
ENOUGH_TRIALS = 128
"""Beyond twice as many, runs do more as further seeds than as further trials."""
RACE_SHARE, RACE_SHARE_WITH_MODEL = 1 / 4, 1 / 6
"""A model has already set each trial's luck against its neighbours', so it needs less of a race."""


def sweep_settings(variant: Variant, untuned: Experiment, tasks: int) -> SweepSettings:
    """Of `sweep.runs` and the keys that spell a budget out, a default yields to what was given."""
    given = {key.removeprefix("sweep.") for key in variant.pinned if key.startswith("sweep.")}
    spelt_out = (variant.values[f"sweep.{key}"] for key in given & {*PARTS, "seconds"})
    if "runs" not in given and any(value is not None for value in spelt_out):
        variant.values["sweep.runs"] = None
    settings: SweepSettings = variant.section("sweep", SweepSettings, untuned)
    if settings.runs:
        runs = settings.runs * (1 if "runs" in given else tasks)
        unset: dict[str, Any] = {key: None for key in PARTS if key not in given}
        return replace(settings, runs=runs, **unset)
    if nulls := [key for key in PARTS if getattr(settings, key) is None]:
        raise InputError(f"sweep.{nulls[0]} can be null only if sweep.runs is a number.")
    is_by_clock = settings.seconds and "trials" not in given
    return replace(settings, trials=MOST_TRIALS) if is_by_clock else settings


@dataclass(frozen=True)
class Budget:
    """Counts are for one task."""

    trials: int
    seeds_each: int
    tuning_seeds: range
    race_seeds: range
    race_runs: int
    test_seeds: range

    def seeds_of(self, trial: int) -> range:
        """Its own seeds, unless all trials share theirs."""
        first = trial * self.seeds_each % len(self.tuning_seeds)
        return self.tuning_seeds[first : first + self.seeds_each]


def divide(
    settings: SweepSettings, first_seed: int, tasks: int, size: float, has_model: bool
) -> Budget:
    """`size` is the number of points in the space."""
    if not settings.runs:
        trials, seeds, further, finalists = (getattr(settings, key) for key in PARTS)
        ends = itertools.accumulate((seeds, further, settings.test_seeds), initial=first_seed)
        tuning, racing, testing = (range(*pair) for pair in itertools.pairwise(ends))
        return Budget(trials, seeds, tuning, racing, finalists * further, testing)

    runs, share = settings.runs // tasks, RACE_SHARE_WITH_MODEL if has_model else RACE_SHARE
    # Two runs are the least race: the leader against the defaults.
    search = runs - (max(2, round(runs * share)) if runs > 2 and settings.race_seeds != 0 else 0)
    if not (trials := settings.trials):
        seeds = settings.seeds or (1 if size <= search else max(1, search // ENOUGH_TRIALS))
        trials = min(max(1, search // seeds), MOST_TRIALS)
    trained = int(min(trials, size))
    seeds = settings.seeds or max(1, search // trained)
    if (spent := trained * seeds) > runs:
        raise InputError(
            f"sweep.runs must be at least {spent * tasks:,} for these trials, seeds and tasks, "
            f"not {settings.runs:,}."
        )
    tuning = range(first_seed, first_seed + (settings.seeds or spent))
    racing = range(first_seed + spent, first_seed + runs)[: settings.race_seeds]
    testing = range(first_seed + runs, first_seed + runs + settings.test_seeds)
    return Budget(trained, seeds, tuning, racing, runs - spent, testing)
