"""Trains trials on seeds and turns what happened into costs. Whatever goes wrong in one trial is
recorded against that trial alone."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rlcli.errors import RunError, describe
from rlcli.runner.entries import Entry, Outcome, Wanted
from rlcli.runner.experiment import Experiment
from rlcli.runner.population import Population
from rlcli.runner.store import Store
from rlcli.runner.training import Pool
from rlcli.runner.watcher import Scaled, Watcher
from rlcli.search.minimise import Trial
from rlcli.search.objectives.objective import Objective
from rlcli.search.stopping import Stopping
from rlcli.search.tasks import SweepTask

Work = Sequence[tuple[Trial, range]]
"""Trials, each with the seeds on which it trains in every task."""


class TrialRunner:
    def __init__(
        self, tasks: Sequence[SweepTask], objective: Objective, pool: Pool, store: Store
    ) -> None:
        self._tasks, self._objective = tasks, objective
        self.pool, self.store, self.runs = pool, store, 0
        self._measures: dict[int, list[list[Any]]] = defaultdict(lambda: [[] for _ in tasks])

    def tune(self, work: Work, stoppings: Sequence[Stopping], watcher: Watcher) -> None:
        """Fill in new trials. `stoppings` has one for each task, or none. `watcher` is told of
        shares of this work."""
        for trial, experiments, by_task in self._train(work, stoppings, watcher):
            outcomes = list(itertools.chain(*by_task))
            trial.stopped = any(outcome.stopped for outcome in outcomes)
            trial.figures["steps"] = sum(outcome.steps for outcome in outcomes)
            with _recording_failure(trial):
                trial.cost = self.cost(experiments, by_task, self._measures[trial.number])
                if len(by_task) == 1:
                    trial.figures["return_mean"] = statistics.fmean(o.final.mean for o in outcomes)
                for stopping, own in zip(() if trial.stopped else stoppings, by_task, strict=False):
                    stopping.record(trial.cost, own)

    def extend(self, work: Work, watcher: Watcher) -> list[float]:
        """Run trials on more seeds, and give each one's cost on all the seeds that it has had."""
        costs = dict.fromkeys((trial.number for trial, _ in work), math.inf)
        for trial, experiments, by_task in self._train(work, [], watcher):
            with _recording_failure(trial):
                costs[trial.number] = self.cost(experiments, by_task, self._measures[trial.number])
        return list(costs.values())

    def forget_measures(self) -> None:
        self._measures.clear()

    def cost(
        self,
        experiments: Sequence[Experiment],
        by_task: Sequence[Iterable[Outcome]],
        measures: list[list[Any]],
    ) -> float:
        """Add each task's outcomes to its `measures`, and give the cost of all. Raises if there
        is none."""
        objective, costs = self._objective, []
        judge = objective.cost if len(self._tasks) == 1 else objective.normalised_cost
        for task, made, outcomes, own in zip(
            self._tasks, experiments, by_task, measures, strict=True
        ):
            own += [self._measure(task, made, outcome) for outcome in outcomes]
            costs.append(float(judge(made, own, task.baseline)))
        if not math.isfinite(cost := sum(costs) / len(costs)):
            raise RunError(f"the cost is {cost}")
        return cost

    def _measure(self, task: SweepTask, experiment: Experiment, outcome: Outcome) -> Any:
        if outcome.failure:
            raise RunError(f"seed {outcome.seed}: {outcome.failure}")
        if isinstance(outcome.measured, str):
            raise RunError(outcome.measured)
        if outcome.measured is not None:
            return outcome.measured
        return self._objective.measure_seed(experiment, outcome, task.baseline)

    def _spare_weights(self, task: SweepTask, entry: Entry, outcome: Outcome) -> None:
        """Every trial's weights would fill the disk, so keep the number that they come to."""
        if outcome.weights and not outcome.failure:
            try:
                measure = self._measure(task, entry.experiment, outcome)
                if type(measure) not in (int, float):
                    return
                outcome.measured = measure
            except Exception as error:
                outcome.measured = describe(error)
        outcome.weights = outcome.best_weights = None

    def _train(
        self, work: Work, stoppings: Sequence[Stopping], watcher: Watcher
    ) -> Iterator[tuple[Trial, list[Experiment], list[list[Outcome]]]]:
        built = []
        for trial, seeds in work:
            with _recording_failure(trial):
                made = [task.variant.experiment(trial.point) for task in self._tasks]
                built.append((trial, made, seeds))
        entries = [
            Entry(
                experiment, seed, stoppings[at].bars(trial.number) if stoppings else (), True, True
            )
            for trial, made, seeds in built
            for at, experiment in enumerate(made)
            for seed in seeds
        ]
        task_of = {id(e): t for _, made, _ in built for e, t in zip(made, self._tasks, strict=True)}
        steps = sum(entry.experiment.run.limit for entry in entries)
        population = Population(entries, self.store)
        population.train(
            self.pool,
            self._objective.needs | Wanted.ERRORS,
            Scaled(watcher, 1 / max(1, steps)),
            lambda entry, end: self._spare_weights(task_of[id(entry.experiment)], entry, end),
        )
        self.runs += len(entries)
        outcomes = population.outcomes(range(len(entries)))
        for trial, made, seeds in built:
            yield trial, made, [list(itertools.islice(outcomes, len(seeds))) for _ in made]


@contextmanager
def _recording_failure(trial: Trial) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        trial.failure = describe(error)
