"""One sweep: search on the tuning seeds, race the best on more, then test on held-out ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlcli.config.catalog import FORMULAS
from rlcli.config.variant import Variant
from rlcli.errors import describe
from rlcli.kernels import Stream, stream_key
from rlcli.runner.entries import Entry, Outcome, Wanted
from rlcli.runner.experiment import Experiment
from rlcli.runner.population import Population
from rlcli.runner.resources import check_memory
from rlcli.runner.store import Store
from rlcli.runner.training import Pool
from rlcli.runner.watcher import Scaled, Watcher
from rlcli.search.budget import divide, sweep_settings
from rlcli.search.findings import Findings
from rlcli.search.minimise import Trial, minimise
from rlcli.search.objectives.objective import Objective
from rlcli.search.optimizers.annealer_settings import AnnealerSettings
from rlcli.search.optimizers.optimizer import Optimizer, Search
from rlcli.search.race import halving_race, race
from rlcli.search.space import Point, shared_space, space_of
from rlcli.search.stopping import Stopping
from rlcli.search.tasks import SweepTask, searched_together, split_tasks, switch
from rlcli.search.trial_runner import TrialRunner


class Tested(NamedTuple):
    """A configuration on the held-out seeds of each task."""

    experiments: list[Experiment]
    outcomes: list[Callable[..., Iterator[Outcome]]]
    """Each reads them from the store, with their `weights` or without."""
    cost: float | None
    failure: str | None


class Study:
    """A sweep's settings, its budget and its three stages. Each variant is one task."""

    def __init__(self, *variants: Variant) -> None:
        for variant in variants:
            if variant.values["eval.opponent"] is None:
                # Rivals that learn together win as much as they lose, however good they are.
                variant.values["eval.opponent"] = variant.game({}).fixed_opponent
        pairs, count = [(each, each.experiment({})) for each in variants], len(variants)
        # The task with the fewest runs by default is the one whose runs take longest.
        offers = [sweep_settings(*pair, count) for pair in pairs]
        self.settings = min(offers, key=lambda each: each.runs or each.trials or 0)
        variant, self.untuned = pairs[offers.index(self.settings)]
        self.space = shared_space([space_of(*pair, keeps_limit=count > 1) for pair in pairs])

        is_annealer = issubclass(variant.defaults.classes["optimizer"], AnnealerSettings)
        self.has_model = is_annealer and switch(variant, "optimizer.model")
        first_seed, size = self.untuned.run.seed, self.space.size
        self.budget = divide(self.settings, first_seed, count, size, self.has_model)
        sizes = {"trials": self.budget.trials, "dimensions": len(self.space.ranges)}
        self.optimizer: Optimizer = variant.section("optimizer", Optimizer, self.untuned, **sizes)
        self.objective: Objective = variant.section("objective", Objective, self.untuned)
        self.tasks = [
            SweepTask(each, untuned, [self.held_out(each, end) for end in self.space.extremes()])
            for each, untuned in pairs
        ]

    def check(self) -> None:
        """Refuse what could not run or be judged. This may take a moment, to solve the game."""
        for task in self.tasks:
            for experiment in task.extremes:
                experiment.check_trainable()
                check_memory([experiment])
                self.objective.check(experiment, task.baseline)
        self.start_search()

    def config(self, task: SweepTask) -> dict[str, Any]:
        """The config that repeats this sweep, or its part on one of several tasks."""
        sections = {
            "optimizer": self.optimizer,
            "objective": self.objective,
            "sweep": self.settings,
        }
        config = task.untuned.config | task.variant.config_of(sections)
        config[FORMULAS] = config.pop(FORMULAS)  # to the end, out of a reader's way
        config["sweep"]["space"] = {key: each.written() for key, each in self.space.ranges.items()}
        return config

    def runner(self, pool: Pool, store: Store | None = None) -> TrialRunner:
        return TrialRunner(self.tasks, self.objective, pool, store or Store())

    def search(self, search: Search, runner: TrialRunner, watcher: Watcher) -> Iterator[Trial]:
        settings, budget = self.settings, self.budget
        stopwatch, shown = runner.store.stopwatch(), 0.0
        stoppings = [Stopping(wary=bool(settings.runs)) for _ in self.tasks if settings.stop_early]
        if settings.seconds:
            watcher.begin("searching", math.ceil(settings.seconds), "seconds")
        else:
            watcher.begin("searching", int(min(budget.trials, self.space.size)), "trials")

        def run(trials: Sequence[Trial]) -> None:
            units = 0 if settings.seconds else len(trials)
            work = [(trial, budget.seeds_of(trial.number)) for trial in trials]
            runner.tune(work, stoppings, Scaled(watcher, units))

        def time_spent() -> float:
            nonlocal shown
            if not settings.seconds:
                return 0.0
            watcher.advance((now := stopwatch()) - shown)
            shown = now
            return now / settings.seconds

        return minimise(search, self.space, run, budget.trials, time_spent)

    def race(
        self, runner: TrialRunner, trials: Sequence[Trial], defaults: Trial, watcher: Watcher
    ) -> Trial | None:
        """Fills in `defaults`, which the search never ran. If no trial ran, nothing is raced."""
        if not any(trial.status == "complete" for trial in trials):
            return None

        def extend(runners: Sequence[tuple[Trial, range]]) -> list[float]:
            count = sum(len(seeds) for _, seeds in runners)
            return runner.extend(runners, Scaled(watcher, count))

        first, further, runs = self.budget.seeds_each, self.budget.race_seeds, self.budget.race_runs
        if self.settings.runs:
            watcher.begin("racing", runs, "runs")
            ranked = Findings(self.space, trials).ranking(self.has_model)
            runner.forget_measures()  # they come from unlike seeds, and hold the leaders' luck
            return halving_race(ranked, self.settings.finalists, defaults, further, runs, extend)
        watcher.begin("racing", runs + first + len(further), "runs")
        runner.tune([(defaults, self.budget.tuning_seeds)], [], Scaled(watcher, first))
        return race(trials, defaults, further, first, runs, extend)

    def test(self, runner: TrialRunner, winner: Trial, watcher: Watcher) -> tuple[Tested, Tested]:
        """The winner and the untuned configuration, each exactly as `rlcli train` would run it."""
        points, seeds = [winner.point, {}] if winner.point else [{}], self.budget.test_seeds
        tasks, count = len(self.tasks), len(seeds)
        made = [self.held_out(task.variant, point) for point in points for task in self.tasks]
        watcher.begin("testing", count * sum(each.run.limit for each in made), "steps")
        is_read = Wanted.WEIGHTS in self.objective.needs
        entries = [
            Entry(each, seed, (), is_read or (number < tasks and seed in each.kept_seeds), True)
            for number, each in enumerate(made)
            for seed in seeds
        ]
        population = Population(entries, runner.store)
        population.train(runner.pool, Wanted.RUN | Wanted.ERRORS, watcher)
        readers: list[Callable[..., Iterator[Outcome]]] = [
            partial(population.outcomes, range(at * count, (at + 1) * count))
            for at in range(len(made))
        ]
        tested = [
            _tested(runner, made[at : at + tasks], readers[at : at + tasks])
            for at in range(0, len(made), tasks)
        ]
        return tested[0], tested[-1]

    def start_search(self) -> Search:
        generator = np.random.default_rng(stream_key(self.untuned.run.seed, Stream.SEARCH))
        return self.optimizer.start(self.space.cube(self.budget.trials), generator)

    def held_out(self, variant: Variant, point: Point) -> Experiment:
        seeds = self.budget.test_seeds
        return variant.experiment(point | {"seed": seeds.start, "seeds": len(seeds)})


def studies_of(variants: Sequence[Variant]) -> list[Study]:
    """A study for each choice of options, over all the environments that are listed."""
    tasks = [task for variant in variants for task in split_tasks(variant)]
    return [Study(*group) for group in searched_together(tasks)]


def _tested(
    runner: TrialRunner,
    experiments: list[Experiment],
    outcomes: list[Callable[..., Iterator[Outcome]]],
) -> Tested:
    try:
        cost = runner.cost(experiments, [read() for read in outcomes], [[] for _ in outcomes])
    except Exception as error:
        return Tested(experiments, outcomes, None, describe(error))
    return Tested(experiments, outcomes, cost, None)
