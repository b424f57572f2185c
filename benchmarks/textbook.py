"""Sutton and Barto's figures: what each experiment gives, and how long it takes with its report.

python benchmarks/textbook.py [--out DIR] [EXPERIMENT | rates]...
"""

import argparse
import csv
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from rlcli.config.request import Request

RETURN, LENGTH = "return of an episode", "steps per episode"
FIGURES = {
    "ten_armed_testbed": ("% optimal action", 10),
    "optimistic_start": ("% optimal action", 10),
    "ucb_testbed": (RETURN, 100),
    "windy_gridworld": ("episodes completed", 1),
    "cliff_walking": (RETURN, 100),
    "cliff_step_sizes": None,
    "maximisation_bias": ("% left", 10),
    "dyna_maze": (LENGTH, 10),
    "blocking_maze": ("cumulative reward", 1),
    "shortcut_maze": ("cumulative reward", 1),
    "mountain_car": (LENGTH, 10),
}
"""The curve that the book draws, and how many of its last points are averaged."""
NEAR_OPTIMAL = 25
"""Steps in the Dyna maze. The shortest route has 14, and ε-greedy takes about 17."""
ONE_STEP = ("tabular", "sarsa", "expected_sarsa", "double_q", "monte_carlo")
STEPS = 20_000_000


def run(*words):
    """Its JSON objects, and the processor time that it took."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "rlcli", *map(str, words), "--json"]
    lines = subprocess.run(
        command, stdout=subprocess.PIPE, check=True, text=True
    ).stdout.splitlines()
    return list(map(json.loads, lines)), sum(
        resource.getrusage(resource.RUSAGE_CHILDREN)[:2]
    ) - before


def reproduce(name, root):
    experiment, folder, page = f"experiment={name}", root / name, root / f"{name}_report"
    run("train", experiment, "seeds=1", "--out", root / f"{name}_warm")
    _, training = run("train", experiment, "workers=1", "--out", folder)
    results, reporting = run("report", folder, "--out", page)
    print(f"{name}: {len(results[0]['seeds'])} seeds, {training:.1f} s + {reporting:.1f} s")
    if FIGURES[name] is None:
        for each in (each for each in results if each["label"]["agent.alpha"] == 1):
            print(
                f"  {each['name']}: {each['train_return_mean']:.1f} ± {each['train_return_se']:.1f}"
            )
        return
    curve, last = FIGURES[name]
    lines = defaultdict(list)
    with (page / "episodes.csv").open(encoding="utf-8") as file:
        for row in (row for row in csv.DictReader(file) if row["curve"] == curve):
            lines[row["run"]].append((float(row["mean"]), float(row["standard_error"])))
    for label, points in lines.items():
        means, errors = zip(*points, strict=True)
        text = f"ends at {statistics.fmean(means[-last:]):.4g} (a point ± {errors[-1]:.2g})"
        if name == "maximisation_bias":
            text += f", peaks at {max(means):.3g}"
        if name == "dyna_maze":
            text += f", near optimal from {1 + [mean < NEAR_OPTIMAL for mean in means].index(True)}"
        print(f"  {label}: {text}")


def rates():
    for agent in ONE_STEP:
        ((_, experiment),) = Request(f"agent={agent} env.size=21 limit={STEPS}").grid()
        learner, began = experiment.agent.learner(experiment.training(0)), time.process_time()
        while learner.progress[0]["steps"] < STEPS:
            learner.advance(STEPS)
        print(f"{agent}: {STEPS / (time.process_time() - began) / 1e6:.1f} M steps/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*FIGURES, "rates"])
    parser.add_argument("--out", type=Path, help="keep the runs and reports here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names:
            rates() if name == "rates" else reproduce(name, arguments.out or Path(scratch))
