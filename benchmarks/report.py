"""Times `rlcli report` as a user runs it, on real runs, and weighs its page.

    python benchmarks/report.py

Times are for the whole process with warm caches. CPU time tells whether the machine was busy.
It prints the table in docs/performance.md.
"""

import tempfile
from contextlib import chdir
from pathlib import Path

from commands import timed_command

POLICIES = "policy=greedy,epsilon_greedy,boltzmann seeds=20"
CASES = {
    "three policies, 20 seeds each": f"train {POLICIES}",
    "the tutorial's study": f"train experiment=slippery_maze {POLICIES} limit=5e5",
    "1,000 seeds": "train experiment=slippery_maze seeds=1000 eval.episodes=100",
    "a sweep of 10,000 trials": "sweep env.layout=four_by_three env.slip=0.2 optimizer=sa "
    "sweep.trials=10000 sweep.seeds=1 limit=2000 eval.episodes=100",
}


def main() -> None:
    print("| folder | making it | its report | the page |\n|---|---|---|---|")
    for name, command in CASES.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            making = timed_command(f"{command} --out study")
            reporting = timed_command("report study --out report")
            size = Path("report/report.html").stat().st_size
        print(f"| {name} | {making} | {reporting} | {size / 1e6:.2f} MB |", flush=True)


if __name__ == "__main__":
    main()
