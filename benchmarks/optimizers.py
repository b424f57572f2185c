"""Every optimizer on every task, with the same budget, scored on noise that it never saw.

    python benchmarks/optimizers.py [--repeats 20] [TASK...]

Prints the table in docs/performance.md: median held-out costs, and time inside each optimizer.
"""

import argparse
import itertools
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import loky
import numpy as np

from rlcli.config.catalog import built_in_catalog
from rlcli.config.request import Request
from rlcli.kernels import Array
from rlcli.runner.population import open_pool
from rlcli.runner.watcher import Watcher
from rlcli.search.minimise import Trial, minimise
from rlcli.search.optimizers.optimizer import Notes, Search
from rlcli.search.study import Study

TRIALS = 200
FIRST_SEED = 100_000
"""No optimizer's defaults were tuned on the seeds from here on."""


class Timed(Search):
    def __init__(self, search: Search) -> None:
        self._search, self.seconds = search, 0.0

    def ask(self, progress: float) -> Array:
        self.seconds -= time.perf_counter()
        points = self._search.ask(progress)
        self.seconds += time.perf_counter()
        return points

    def tell(self, costs: Array) -> Sequence[Notes]:
        self.seconds -= time.perf_counter()
        notes = self._search.tell(costs)
        self.seconds += time.perf_counter()
        return notes


def study_of(overrides: str, optimizer: str, seed: int) -> Study:
    shared = f"optimizer={optimizer} seed={seed} sweep.trials={TRIALS} workers=1"
    return Study(Request(f"{shared} {overrides}").variants[0])


def game(overrides: str, optimizer: str, seed: int) -> tuple[float, float]:
    """A whole sweep: search, race and held-out test."""
    study, watcher = study_of(overrides, optimizer, seed), Watcher()
    search = Timed(study.start_search())
    with open_pool([study.untuned]) as pool:
        runner = study.runner(pool)
        trials = list(study.search(search, runner, watcher))
        winner = study.race(runner, trials, watcher)
        cost = study.test(runner, winner, watcher)[0].cost
    return cost, search.seconds / len(trials)


def function(
    cost: Callable[[Array], float], noise: float, optimizer: str, seed: int
) -> tuple[float, float]:
    """A function of four keys, shifted at random. Its best trial is scored without the noise."""
    keys = ("agent.initial_q", "agent.gamma", "policy.epsilon", "policy.start")
    study = study_of(" ".join(f"{key}=interval(0,1)" for key in keys), optimizer, seed)
    generator = np.random.default_rng(seed)
    centre, search = generator.uniform(0.2, 0.8, len(keys)), Timed(study.start_search())

    def true_cost(trial: Trial) -> float:
        return float(cost(np.array(list(trial.point.values())) - centre))

    def run(trials: Sequence[Trial]) -> None:
        for trial in trials:
            trial.cost = true_cost(trial) + noise * generator.standard_normal()

    trials = list(minimise(search, study.space, run, TRIALS))
    return true_cost(min(trials, key=lambda trial: trial.cost)), search.seconds / len(trials)


def rosenbrock(offset: Array) -> float:
    x = 1 + 4 * offset
    return np.log1p((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


def ackley(offset: Array) -> float:
    x = 20 * offset
    bowl, ripples = np.exp(-0.2 * np.sqrt(np.mean(x**2))), np.exp(np.mean(np.cos(2 * np.pi * x)))
    return 20 + np.e - 20 * bowl - ripples


def ellipsoid(offset: Array) -> float:
    return (np.array([100, 30, 10, 3]) * offset**2).sum()


RACE = "sweep.race_seeds=64 sweep.finalists=6 sweep.test_seeds=20"
TASKS = {
    "maze": partial(game, f"experiment=slippery_maze sweep.seeds=4 {RACE}"),
    "blob": partial(game, "env=blob env.size=4 eval.episodes=4000 sweep.test_seeds=10"),
    "rosenbrock": partial(function, rosenbrock, 0.3),
    "ackley": partial(function, ackley, 0.5),
    "ellipsoid": partial(function, ellipsoid, 0.1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), metavar="TASK")
    parser.add_argument("--repeats", type=int, default=20)
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + 1000 * arguments.repeats, 1000)
    optimizers = built_in_catalog().options("optimizer")

    medians, overheads = defaultdict(list), defaultdict(list)
    with loky.ProcessPoolExecutor() as pool:
        for optimizer, task in itertools.product(optimizers, arguments.tasks):
            costs, seconds = zip(*pool.map(partial(TASKS[task], optimizer), seeds), strict=True)
            medians[optimizer].append(f"{statistics.median(costs):.3f}")
            overheads[optimizer] += seconds
    print(f"| optimizer | {' | '.join(arguments.tasks)} | ms a trial |")
    print("|---" * (len(arguments.tasks) + 2) + "|")
    for name in optimizers:
        overhead = 1000 * statistics.median(overheads[name])
        print(f"| `{name}` | {' | '.join(medians[name])} | {overhead:.3f} |")


if __name__ == "__main__":
    main()
