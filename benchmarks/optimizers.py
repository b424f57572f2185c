"""Whole sweeps of RL tasks by each optimizer, scored on seeds that no search saw.

    python benchmarks/optimizers.py [--tasks lake,taxi] [--searches 20] [--keep FILE] [ROW...]

A row is an optimizer and its runs, as in `qmc:96`, or with its trials too, as in `tpe:192:128`.
Prints the table in docs/sweeps.md. `--keep` saves each search's result, and reuses those it finds.
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import optuna

from rlcli.config.request import Request
from rlcli.kernels import Array
from rlcli.runner.population import open_pool
from rlcli.runner.watcher import Watcher
from rlcli.search.minimise import Trial
from rlcli.search.optimizers.optimizer import Notes, Search
from rlcli.search.optimizers.optuna_samplers import Sampling
from rlcli.search.study import Study

EPSILON = "policy=epsilon_greedy policy.epsilon=tag(log,interval(0.01,1))"
TABLE = f"{EPSILON} agent.gamma=tag(logit,interval(0.8,0.999)) agent.alpha_decay=interval(0,1)"
ALPHA = "agent.alpha=tag(log,interval(0.003,1))"
DQN = (
    f"agent=dqn_2015 device=cpu {EPSILON} agent.hidden=[16] agent.batch_size=16 agent.num_envs=8 "
    "agent.steps_per_update=8 agent.replay_size=4000 agent.learning_starts=100 eval.episodes=100 "
    "eval.curve_episodes=20 agent.alpha=tag(log,interval(1e-3,0.3)) "
    "agent.alpha_decay=interval(0,1) agent.gamma=tag(logit,interval(0.3,0.99)) "
    "agent.target_every=int(tag(log,interval(8,4000)))"
)
BLOB = "env=blob env.observation=offsets env.enemy_reward=-25 env.max_steps=20"
DEVELOPMENT = {
    "marsh": f"experiment=slippery_maze limit=20000 eval.episodes=200 {TABLE} {ALPHA} "
    "agent.initial_q=interval(-2,2)",
    "blob": f"{BLOB} env.size=4 limit=12000 eval.episodes=300 policy=boltzmann {ALPHA} "
    "agent.gamma=tag(logit,interval(0.5,0.999)) agent.initial_q=interval(-50,50) "
    "policy.temperature=tag(log,interval(0.01,100))",
    "blob_dqn": f"{BLOB} env.size=3 limit=4000 {DQN} agent.n_step=int(interval(1,5)) "
    "agent.reward_scale=tag(log,interval(0.001,1))",
    "lake": f"env=gym env.id=FrozenLake8x8-v1 limit=25000 eval.episodes=100 {TABLE} {ALPHA} "
    "agent.initial_q=interval(0,1) policy.duration=int(tag(log,interval(200,25000)))",
    "taxi": "env=gym env.id=Taxi-v4 env.kwargs.is_rainy=true env.max_steps=50 limit=40000 "
    f"eval.episodes=200 {TABLE} agent.alpha=tag(log,interval(0.03,1)) "
    "agent.initial_q=interval(-20,20)",
    "lake_dqn": f"env=gym env.id=FrozenLake-v1 env.max_steps=60 limit=4000 {DQN} "
    "agent.advantage=interval(0,0.95)",
}
REPORTED = {
    "cliff": "env=gym env.id=CliffWalkingSlippery-v1 env.max_steps=200 limit=10000 "
    f"eval.episodes=100 {TABLE} {ALPHA} agent.initial_q=interval(-200,50)",
    "windy": "env=windy env.gusts=true env.king_moves=true env.max_steps=100 agent=sarsa "
    f"limit=10000 eval.episodes=200 {TABLE} {ALPHA} agent.trace_decay=interval(0,0.99) "
    "agent.initial_q=interval(-50,10)",
    "dyna": f"env.layout=dyna env.slip=0.3 agent=dyna_q limit=3000 eval.episodes=200 {TABLE} "
    f"{ALPHA} agent.planning_steps=int(tag(log,interval(1,30))) agent.initial_q=interval(-2,2)",
    "maze": "env.size=9 env.layout_seed=7 env.slip=0.4 agent=double_q policy=boltzmann limit=2500 "
    f"eval.episodes=200 {ALPHA} agent.gamma=tag(logit,interval(0.8,0.999)) "
    "policy.temperature=tag(log,interval(0.001,10)) agent.initial_q=interval(-2,2)",
    "grid_dqn": f"env.layout=four_by_three env.slip=0.2 env.max_steps=50 limit=800 {DQN} "
    "agent.reward_scale=tag(log,interval(0.1,100))",
    "maze_dqn": f"env.size=7 env.layout_seed=3 env.slip=0.3 env.max_steps=100 limit=3000 {DQN} "
    "agent.exploring_starts=interval(0,0.8) agent.advantage=interval(0,0.95)",
}
"""No optimizer's defaults were chosen on these."""
TASKS = DEVELOPMENT | REPORTED
OPTIMIZERS = ("random", "sa", "asa", "qmc", "tpe")
ROWS = [f"{name}:96" for name in OPTIMIZERS] + ["tpe:192:168", "tpe:192:128", "tpe:192:72"]
ROWS += [f"{name}:48" for name in OPTIMIZERS]
SLOW_ROWS = ["optuna_gp:48", *(f"{name}:400" for name in OPTIMIZERS)]
"""These get a quarter of the searches."""
YARDSTICK = "random:96"
SEED_GAP, HELD_OUT = 10_000, 16


class Timed(Search):
    def __init__(self, search: Search) -> None:
        self._search, self.seconds = search, 0.0

    def ask(self, progress: float) -> Array:
        self.seconds -= time.process_time()
        points = self._search.ask(progress)
        self.seconds += time.process_time()
        return points

    def tell(self, costs: Array) -> Sequence[Notes]:
        self.seconds -= time.process_time()
        notes = self._search.tell(costs)
        self.seconds += time.process_time()
        return notes


def study_of(task: str, row: str, seed: int) -> Study:
    name, runs, *trials = row.split(":")
    # Optuna's samplers do best when they see each result before the next proposal.
    optimizer = "tpe optimizer.batch=1" if name in ("tpe", "optuna_gp") else name
    budget = f"sweep.runs={runs} " + "".join(f"sweep.trials={each}" for each in trials)
    (variant,) = Request(f"{TASKS[task]} optimizer={optimizer} {budget} seed={seed}").variants
    # The presets are tuned, and would win many races. The middle of each range is a first guess.
    space = Study(variant).space
    variant.values |= space.point([0.5] * len(space.ranges)) | {"workers": 1}
    return Study(variant)


def search_once(task: str, row: str, number: int) -> tuple[float, float]:
    """The winner's held-out regret, and the seconds inside the optimizer."""
    study, watcher = study_of(task, row, seed := (number + 1) * SEED_GAP), Watcher()
    search = Timed(study.start_search())
    if row.startswith("optuna_gp"):
        axes = [optuna.distributions.FloatDistribution(0, 1)] * len(study.space.ranges)
        search = Timed(Sampling(optuna.samplers.GPSampler(seed=seed), axes, 1))
    with open_pool([study.untuned]) as pool:
        runner = study.runner(pool)
        trials = list(study.search(search, runner, watcher))
        winner = Trial(-2, study.race(runner, trials, Trial(-1, {}), watcher).point)
        assert runner.runs <= study.settings.runs
        runner.tune([(winner, range(seed - HELD_OUT, seed))], [], watcher)
    optimal, random, _ = study.tasks[0].baseline.yardstick
    return optimal - winner.figures.get("return_mean", random), search.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=ROWS + SLOW_ROWS, metavar="ROW")
    parser.add_argument("--tasks", default=",".join(REPORTED))
    parser.add_argument("--searches", type=int, default=20)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    tasks, keep = arguments.tasks.split(","), arguments.keep
    known = json.loads(keep.read_text()) if keep and keep.exists() else {}

    def results(row: str) -> Array:
        """Indexed [figure, task, search]."""
        count = arguments.searches // (4 if row in SLOW_ROWS else 1)
        for task in tasks:
            done = known.setdefault(f"{task} {row}", [])
            done += [search_once(task, row, number) for number in range(len(done), count)]
            if keep:
                keep.write_text(json.dumps(known))
        return np.array([known[f"{task} {row}"][:count] for task in tasks]).transpose(2, 0, 1)

    scales = results(YARDSTICK)[0].mean(1)
    print(f"| optimizer | runs | {' | '.join(tasks)} | together | own seconds |")
    print("|---" * (len(tasks) + 4) + "|")
    for row in arguments.rows:
        (regrets, seconds), (name, runs, *trials) = results(row), row.split(":")
        columns = [*regrets, (regrets / scales[:, None]).mean(0)]
        cells = [
            f"{each.mean():.3f} ± {each.std(ddof=1) / len(each) ** 0.5:.3f}" for each in columns
        ]
        title = f"`{name}`" + "".join(f", {each} trials" for each in trials)
        print(f"| {title} | {runs} | {' | '.join(cells)} | {seconds.mean():.2f} |", flush=True)


if __name__ == "__main__":
    main()
