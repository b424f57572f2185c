"""One sweep: search on the tuning seeds, race the best on more, then test on held-out ones."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from rlcli.config.catalog import FORMULAS
from rlcli.config.sweep_settings import MOST_TRIALS, SweepSettings
from rlcli.config.variant import Variant
from rlcli.errors import describe
from rlcli.kernels import Stream, stream_key
from rlcli.runner.entries import Entry, Outcome, Wanted
from rlcli.runner.experiment import Experiment
from rlcli.runner.population import Population
from rlcli.runner.resources import check_memory
from rlcli.runner.store import Store
from rlcli.runner.training import Pool
from rlcli.runner.watcher import Watcher
from rlcli.runner.yardstick import yardstick_for
from rlcli.search.minimise import Trial, minimise
from rlcli.search.objectives.objective import Baseline, Objective
from rlcli.search.optimizers.optimizer import Optimizer, Search
from rlcli.search.race import race
from rlcli.search.space import Point, space_of
from rlcli.search.stopping import Stopping
from rlcli.search.trial_runner import TrialRunner


@dataclass(frozen=True)
class Tested:
    """A configuration on the held-out seeds."""

    experiment: Experiment
    outcomes: Callable[..., Iterator[Outcome]]
    """Reads them from the store, with their `weights` or without."""
    cost: float | None
    failure: str | None


class Study:
    """A sweep's settings, its three sets of seeds, and its three stages."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        if variant.values["eval.opponent"] is None:
            # Rivals that learn together win as much as they lose, however good they are.
            variant.values["eval.opponent"] = variant.game({}).fixed_opponent
        self.untuned = variant.experiment({})
        self.settings: SweepSettings = variant.section("sweep", SweepSettings, self.untuned)
        if self.settings.seconds and "sweep.trials" not in variant.pinned:
            self.settings = replace(self.settings, trials=MOST_TRIALS)
        self.space = space_of(variant, self.untuned)
        sizes = {"trials": self.settings.trials, "dimensions": len(self.space.ranges)}
        self.optimizer: Optimizer = variant.section("optimizer", Optimizer, self.untuned, **sizes)
        self.objective: Objective = variant.section("objective", Objective, self.untuned)

        counts = (self.settings.seeds, self.settings.race_seeds, self.settings.test_seeds)
        ends = itertools.accumulate(counts, initial=self.untuned.run.seed)
        self.tuning_seeds, self.race_seeds, self.test_seeds = (
            range(*pair) for pair in itertools.pairwise(ends)
        )
        self._extremes = [self.held_out(point) for point in self.space.extremes()]

    def check(self) -> None:
        """Refuse what could not run or be judged. This may take a moment, to solve the game."""
        for experiment in self._extremes:
            experiment.check_trainable()
            check_memory([experiment])
            self.objective.check(experiment, self.baseline)
        self.start_search()

    @cached_property
    def baseline(self) -> Baseline:
        longest = max(each.run.limit for each in (self.untuned, *self._extremes))
        return Baseline(yardstick_for(self.untuned), self.untuned.run.limit, longest)

    def config(self) -> dict[str, Any]:
        """The config that repeats this sweep."""
        sections = {
            "optimizer": self.optimizer,
            "objective": self.objective,
            "sweep": self.settings,
        }
        config = self.untuned.config | self.variant.config_of(sections)
        config[FORMULAS] = config.pop(FORMULAS)  # to the end, out of a reader's way
        config["sweep"]["space"] = {key: each.written() for key, each in self.space.ranges.items()}
        return config

    def runner(self, pool: Pool, store: Store | None = None) -> TrialRunner:
        return TrialRunner(self.variant, self.objective, self.baseline, pool, store or Store())

    def search(self, search: Search, runner: TrialRunner, watcher: Watcher) -> Iterator[Trial]:
        settings, stopwatch, shown = self.settings, runner.store.stopwatch(), 0.0
        stopping = Stopping() if settings.stop_early else None
        if settings.seconds:
            watcher.begin("searching", math.ceil(settings.seconds), "seconds")
        else:
            watcher.begin("searching", int(min(settings.trials, self.space.size)), "trials")

        def run(trials: Sequence[Trial]) -> None:
            units = 0 if settings.seconds else len(trials)
            runner.tune(trials, self.tuning_seeds, stopping, lambda s: watcher.advance(s * units))

        def time_spent() -> float:
            nonlocal shown
            if not settings.seconds:
                return 0.0
            watcher.advance((now := stopwatch()) - shown)
            shown = now
            return now / settings.seconds

        return minimise(search, self.space, run, settings.trials, time_spent)

    def race(
        self, runner: TrialRunner, trials: Sequence[Trial], defaults: Trial, watcher: Watcher
    ) -> Trial | None:
        """Fills in `defaults`, which the search never ran. If no trial ran, nothing is raced."""
        if not any(trial.status == "complete" for trial in trials):
            return None

        def extend(runners: Sequence[tuple[Trial, range]]) -> list[float]:
            runs = sum(len(seeds) for _, seeds in runners)
            return runner.extend(runners, lambda share: watcher.advance(share * runs))

        budget = self.settings.finalists * len(self.race_seeds)
        first = len(self.tuning_seeds)
        watcher.begin("racing", budget + first + len(self.race_seeds), "runs")
        runner.tune([defaults], self.tuning_seeds, None, lambda s: watcher.advance(s * first))
        return race(trials, defaults, self.race_seeds, first, budget, extend)

    def test(self, runner: TrialRunner, winner: Trial, watcher: Watcher) -> tuple[Tested, Tested]:
        """The winner and the untuned configuration, each exactly as `rlcli train` would run it."""
        points = [winner.point, {}] if winner.point else [{}]
        both, count = [self.held_out(point) for point in points], len(self.test_seeds)
        watcher.begin("testing", count * sum(each.run.limit for each in both), "steps")
        is_read = Wanted.WEIGHTS in self.objective.needs
        entries = [
            Entry(each, seed, (), is_read or (number == 0 and seed in each.kept_seeds), True)
            for number, each in enumerate(both)
            for seed in self.test_seeds
        ]
        population = Population(entries, runner.store)
        population.train(runner.pool, Wanted.RUN | Wanted.ERRORS, watcher.advance)
        tested = [
            _tested(runner, each, partial(population.outcomes, range(at * count, (at + 1) * count)))
            for at, each in enumerate(both)
        ]
        return tested[0], tested[-1]

    def start_search(self) -> Search:
        generator = np.random.default_rng(stream_key(self.untuned.run.seed, Stream.SEARCH))
        return self.optimizer.start(self.space.cube(self.settings.trials), generator)

    def held_out(self, point: Point) -> Experiment:
        seeds = {"seed": self.test_seeds.start, "seeds": len(self.test_seeds)}
        return self.variant.experiment(point | seeds)


def _tested(
    runner: TrialRunner, experiment: Experiment, outcomes: Callable[..., Iterator[Outcome]]
) -> Tested:
    try:
        return Tested(experiment, outcomes, runner.cost(experiment, outcomes(), []), None)
    except Exception as error:
        return Tested(experiment, outcomes, None, describe(error))
