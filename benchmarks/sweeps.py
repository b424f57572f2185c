"""A small and a large sweep with every optimizer, to find what a sweep costs beside its training.

    python benchmarks/sweeps.py

Each is timed as a whole process and as a call of `rlcli.sweep`, on one core, with the caches full.
Trials are so short that the time is mostly that of proposing, building, scoring and recording them.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import rlcli
from rlcli.config.catalog import built_in_catalog

SHARED = "experiment=slippery_maze limit=2000 eval.episodes=20 sweep.seeds=2 workers=1"
SHARED += " sweep.race_seeds=8 sweep.test_seeds=4"
SIZES = (20, 1000)


def as_process(overrides: str, out: str) -> None:
    command = [sys.executable, "-m", "rlcli", "sweep", *overrides.split(), "--out", out]
    subprocess.run(command, check=True, capture_output=True)


def seconds(sweep: Callable[..., object], optimizer: str, trials: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        sweep(f"{SHARED} optimizer={optimizer} sweep.trials={trials}", out=f"{folder}/sweep")
        return time.perf_counter() - began


def main() -> None:
    print("| optimizer | trials | process, s | call, s | ms a trial |\n|---|---|---|---|---|")
    for optimizer in built_in_catalog().options("optimizer"):
        seconds(rlcli.sweep, optimizer, SIZES[0])
        for trials in SIZES:
            process, call = (seconds(way, optimizer, trials) for way in (as_process, rlcli.sweep))
            figures = f"{process:.2f} | {call:.2f} | {1000 * call / trials:.2f}"
            print(f"| `{optimizer}` | {trials:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
