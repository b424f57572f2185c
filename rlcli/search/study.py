"""One sweep: search on the tuning seeds, race the best on more, then test on held-out ones."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcli.config.catalog import flatten
from rlcli.config.formulas import is_formula
from rlcli.config.sweep_settings import SweepSettings
from rlcli.config.variant import Variant
from rlcli.kernels import Stream, stream_key
from rlcli.runner.blocks import Entry, Outcome, train_entries
from rlcli.runner.experiment import Experiment, Pool
from rlcli.runner.memory import check_memory
from rlcli.runner.watcher import Watcher
from rlcli.runner.yardstick import yardstick_for
from rlcli.search.minimise import Trial, minimise
from rlcli.search.objectives import Baseline, Objective
from rlcli.search.optimizers.optimizer import Optimizer
from rlcli.search.space import Point, space_of


@dataclass(frozen=True)
class Tested:
    """A configuration on the held-out seeds."""

    experiment: Experiment
    outcomes: list[Outcome]
    cost: float


class Study:
    """Building one checks everything that can be checked before training."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.untuned = variant.experiment({})
        self.settings: SweepSettings = variant.section("sweep", SweepSettings, self.untuned)
        self.space = space_of(variant, self.untuned)
        sizes = {"trials": self.settings.trials, "dimensions": len(self.space.ranges)}
        self.optimizer: Optimizer = variant.section("optimizer", Optimizer, self.untuned, **sizes)
        self.objective: Objective = variant.section("objective", Objective, self.untuned)

        counts = (self.settings.seeds, self.settings.race_seeds, self.settings.test_seeds)
        ends = itertools.accumulate(counts, initial=self.untuned.run.seed)
        self.tuning_seeds, self.race_seeds, self.test_seeds = (
            range(*pair) for pair in itertools.pairwise(ends)
        )
        self._extremes = [self._held_out(point) for point in self.space.extremes()]
        for experiment in self._extremes:
            check_memory([experiment])
        self._tuning: dict[int, list[Outcome]] = {}

    @property
    def baseline(self) -> Baseline:
        return Baseline(yardstick_for(self.untuned), self.untuned.run.limit)

    def config(self) -> dict[str, Any]:
        """The config that repeats this sweep. A value that follows a searched key stays a formula."""
        sections = {
            "optimizer": self.optimizer,
            "objective": self.objective,
            "sweep": self.settings,
        }
        config = self.variant.experiment({}).config | self.variant.config_of(sections)
        fixed = dict(flatten(config))
        for experiment in self._extremes:
            for key, value in flatten(experiment.config):
                written = self.variant.values.get(key)
                if value != fixed[key] and is_formula(written) and key not in self.space.ranges:
                    section, _, name = key.rpartition(".")
                    (config[section] if section else config)[name] = written
        config["sweep"]["space"] = {key: each.written() for key, each in self.space.ranges.items()}
        return config

    def search(self, pool: Pool, watcher: Watcher) -> list[Trial]:
        def run(trials: Sequence[Trial]) -> None:
            trained = self._train(pool, trials, self.tuning_seeds, watcher)
            for trial, (experiment, outcomes) in zip(trials, trained, strict=True):
                self._tuning[trial.number] = outcomes
                trial.cost = self._cost(experiment, outcomes)
                if math.isfinite(trial.cost):
                    scores = [outcome.score.mean for outcome in outcomes if outcome.score]
                    trial.figures["return_mean"] = statistics.fmean(scores)
                else:
                    causes = (outcome.failure for outcome in outcomes)
                    trial.failure = next(filter(None, causes), "the cost is not a number")

        generator = np.random.default_rng(stream_key(self.untuned.run.seed, Stream.SEARCH))
        search = self.optimizer.start(len(self.space.ranges), generator)
        watcher.begin("searching", self.settings.trials, "trials")
        return minimise(search, self.space, self.settings.trials, run)

    def race(self, pool: Pool, trials: Sequence[Trial], watcher: Watcher) -> Trial | None:
        """The winner. The least of many noisy costs is mostly luck, so the best get more seeds."""
        sound = sorted((trial for trial in trials if not trial.failure), key=lambda t: t.cost)
        finalists = sound[: self.settings.finalists]
        if len(finalists) < 2 or not self.race_seeds:
            return next(iter(finalists), None)
        watcher.begin("racing", len(finalists), "finalists")
        costs = [
            self._cost(experiment, self._tuning[trial.number] + outcomes)
            for trial, (experiment, outcomes) in zip(
                finalists, self._train(pool, finalists, self.race_seeds, watcher), strict=True
            )
        ]
        for trial, cost in zip(finalists, costs, strict=True):
            trial.figures["race_cost"] = cost
        return finalists[costs.index(min(costs))]

    def test(self, pool: Pool, point: Point, stage: str, watcher: Watcher) -> Tested:
        """Exactly what `rlcli train` would do with this configuration and the held-out seeds."""
        experiment = self._held_out(point)
        watcher.begin(stage, experiment.run.limit * experiment.run.seeds, "steps")
        entries = [Entry(experiment, seed) for seed in experiment.seeds]
        outcomes = train_entries(pool, entries, keep=True, report=watcher.advance)
        return Tested(experiment, outcomes, self._cost(experiment, outcomes))

    def _held_out(self, point: Point) -> Experiment:
        seeds = {"seed": self.test_seeds.start, "seeds": len(self.test_seeds)}
        return self.variant.experiment(point | seeds)

    def _train(
        self, pool: Pool, trials: Sequence[Trial], seeds: range, watcher: Watcher
    ) -> list[tuple[Experiment, list[Outcome]]]:
        experiments = [self.variant.experiment(trial.point) for trial in trials]
        entries = [Entry(experiment, seed) for experiment in experiments for seed in seeds]
        share = len(trials) / sum(entry.experiment.run.limit for entry in entries)
        outcomes = iter(
            train_entries(pool, entries, keep=False, report=lambda n: watcher.advance(n * share))
        )
        return [(each, list(itertools.islice(outcomes, len(seeds)))) for each in experiments]

    def _cost(self, experiment: Experiment, outcomes: Sequence[Outcome]) -> float:
        if any(outcome.failure for outcome in outcomes):
            return math.inf
        cost = self.objective.cost(experiment, outcomes, self.baseline)
        return cost if math.isfinite(cost) else math.inf
