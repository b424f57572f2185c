"""One sweep: search on the tuning seeds, race the best on more, then test on held-out ones."""

import itertools
import math
import statistics
from collections import defaultdict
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
from rlcli.search.race import race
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
        self._outcomes: dict[int, list[Outcome]] = defaultdict(list)

    @property
    def baseline(self) -> Baseline:
        return Baseline(yardstick_for(self.untuned), self.untuned.run.limit)

    def config(self) -> dict[str, Any]:
        """The config that repeats this sweep. What follows a searched key stays a formula."""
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
            work = [(trial, self.tuning_seeds) for trial in trials]
            for trial, cost in zip(
                trials, self._train(pool, work, len(trials), watcher), strict=True
            ):
                trial.cost, outcomes = cost, self._outcomes[trial.number]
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
        def extend(runners: Sequence[tuple[Trial, int]]) -> list[float]:
            had = [
                len(self._outcomes[trial.number]) - len(self.tuning_seeds) for trial, _ in runners
            ]
            work = [
                (t, self.race_seeds[n:seeds]) for (t, seeds), n in zip(runners, had, strict=True)
            ]
            return self._train(pool, work, sum(len(seeds) for _, seeds in work), watcher)

        budget = self.settings.finalists * len(self.race_seeds)
        watcher.begin("racing", budget, "runs")
        return race(trials, len(self.tuning_seeds), len(self.race_seeds), budget, extend)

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
        self, pool: Pool, work: Sequence[tuple[Trial, range]], units: int, watcher: Watcher
    ) -> list[float]:
        """Run trials on more seeds, and give each one's cost on all the seeds that it has had."""
        experiments = [self.variant.experiment(trial.point) for trial, _ in work]
        pairs = list(zip(experiments, work, strict=True))
        entries = [Entry(experiment, seed) for experiment, (_, seeds) in pairs for seed in seeds]
        share = units / sum(entry.experiment.run.limit for entry in entries)
        outcomes = iter(
            train_entries(pool, entries, keep=False, report=lambda n: watcher.advance(n * share))
        )
        for trial, seeds in work:
            self._outcomes[trial.number] += itertools.islice(outcomes, len(seeds))
        return [self._cost(each, self._outcomes[trial.number]) for each, (trial, _) in pairs]

    def _cost(self, experiment: Experiment, outcomes: Sequence[Outcome]) -> float:
        if any(outcome.failure for outcome in outcomes):
            return math.inf
        cost = self.objective.cost(experiment, outcomes, self.baseline)
        return cost if math.isfinite(cost) else math.inf
