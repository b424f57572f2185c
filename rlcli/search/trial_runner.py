"""Trains trials on seeds and turns what happened into costs. Whatever goes wrong in one trial is
recorded against that trial alone."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rlcli.config.variant import Variant
from rlcli.errors import RunError, describe
from rlcli.runner.entries import Entry, Outcome, Wanted
from rlcli.runner.experiment import Experiment
from rlcli.runner.population import Population
from rlcli.runner.store import Store
from rlcli.runner.training import Pool
from rlcli.search.minimise import Trial
from rlcli.search.objectives.objective import Baseline, Objective
from rlcli.search.stopping import Stopping


class TrialRunner:
    def __init__(
        self, variant: Variant, objective: Objective, baseline: Baseline, pool: Pool, store: Store
    ) -> None:
        self._variant, self._objective, self._baseline = variant, objective, baseline
        self.pool, self.store = pool, store
        self._measures: dict[int, list[Any]] = defaultdict(list)

    def tune(
        self,
        trials: Sequence[Trial],
        seeds: range,
        stopping: Stopping | None,
        report: Callable[[float], None],
    ) -> None:
        """Fill in new trials. `report` is told of shares of this work."""
        work = [(trial, seeds) for trial in trials]
        for trial, experiment, outcomes in self._train(work, stopping, report):
            trial.stopped = any(outcome.stopped for outcome in outcomes)
            trial.figures["steps"] = sum(outcome.steps for outcome in outcomes)
            with _recording_failure(trial):
                trial.cost = self.cost(experiment, outcomes, self._measures[trial.number])
                trial.figures["return_mean"] = statistics.fmean(o.final.mean for o in outcomes)
                if stopping and not trial.stopped:
                    stopping.record(trial.cost, outcomes)

    def extend(
        self, work: Sequence[tuple[Trial, range]], report: Callable[[float], None]
    ) -> list[float]:
        """Run trials on more seeds, and give each one's cost on all the seeds that it has had."""
        costs = dict.fromkeys((trial.number for trial, _ in work), math.inf)
        for trial, experiment, outcomes in self._train(work, None, report):
            with _recording_failure(trial):
                costs[trial.number] = self.cost(experiment, outcomes, self._measures[trial.number])
        return list(costs.values())

    def cost(
        self, experiment: Experiment, outcomes: Iterable[Outcome], measures: list[Any]
    ) -> float:
        """Add these outcomes to `measures`, and give the cost of all. Raises if there is none."""
        for outcome in outcomes:
            if outcome.failure:
                raise RunError(f"seed {outcome.seed}: {outcome.failure}")
            if isinstance(measured := outcome.measured, str):
                raise RunError(measured)
            measures.append(self._measure(experiment, outcome) if measured is None else measured)
        cost = float(self._objective.cost(experiment, measures, self._baseline))
        if not math.isfinite(cost):
            raise RunError(f"the cost is {cost}")
        return cost

    def _measure(self, experiment: Experiment, outcome: Outcome) -> Any:
        return self._objective.measure_seed(experiment, outcome, self._baseline)

    def _spare_weights(self, entry: Entry, outcome: Outcome) -> None:
        """Every trial's weights would fill the disk, so keep the number that they come to."""
        if outcome.weights and not outcome.failure:
            try:
                if type(measure := self._measure(entry.experiment, outcome)) not in (int, float):
                    return
                outcome.measured = measure
            except Exception as error:
                outcome.measured = describe(error)
        outcome.weights = outcome.best_weights = None

    def _train(
        self,
        work: Sequence[tuple[Trial, range]],
        stopping: Stopping | None,
        report: Callable[[float], None],
    ) -> Iterator[tuple[Trial, Experiment, list[Outcome]]]:
        built = []
        for trial, seeds in work:
            with _recording_failure(trial):
                built.append((trial, self._variant.experiment(trial.point), seeds))
        bars = stopping.bars() if stopping else ()
        entries = [
            Entry(experiment, seed, bars, is_trial=True)
            for _, experiment, seeds in built
            for seed in seeds
        ]
        steps = sum(entry.experiment.run.limit for entry in entries)
        wanted = self._objective.needs | Wanted.ERRORS
        population = Population(entries, self.store)
        population.train(self.pool, wanted, lambda n: report(n / steps), self._spare_weights)
        outcomes = population.outcomes(range(len(entries)))
        for trial, experiment, seeds in built:
            yield trial, experiment, list(itertools.islice(outcomes, len(seeds)))


@contextmanager
def _recording_failure(trial: Trial) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        trial.failure = describe(error)
