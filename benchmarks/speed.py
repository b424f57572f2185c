"""rlcli and its peers side by side, at equal work, with each process confined to the same cores.

    python benchmarks/speed.py [SECTION...]

A contest runs its entrants in turn, several times over, so that a drift in the machine's speed
meets them all. Ratios are taken within each turn. Every peer is given rlcli's composed config; a
slow one gets fewer steps where only its rate counts. It prints the table in docs/performance.md.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from targets import COMMAND

from rlcli.config.request import Request

TURNS = 3
PEERS = {
    "JAX, table": "jax_table",
    "JAX": "jax_dqn",
    "NumPy loop": "numpy_table",
    "pyqlearning": "pyqlearning_table",
    "Stable-Baselines3": "sb3_dqn",
}
MAZE = "env.size=21 eval.every=0"
BLOB = "env=blob env.observation=offsets agent=dqn device=cpu"
SMALL_UPDATES = (
    f"{BLOB} agent.hidden=[64,64] agent.batch_size=64 agent.num_envs=4 agent.steps_per_update=4 "
    "eval.episodes=100 eval.every=0"
)
SWITCHES = (
    "agent.layer_norm=true",
    "agent.dueling=true",
    "agent.double=true",
    "agent.advantage=0.5",
    "agent.n_step=8",
    "agent.priority=0.6",
    "agent.gradient_clip=1",
    "agent.frames=4",
    "agent.normalise_rewards=true",
)
BRIEF_SB3 = {"Stable-Baselines3": "limit=12000 seeds=1 agent.learning_starts=100"}


class Timed(NamedTuple):
    result: dict
    seconds: float
    megabytes: float


def timed(command: list, cores: int, folder: str) -> Timed:
    allowed = sorted(os.sched_getaffinity(0))[-cores:]
    began = time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    ) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed.")
    return Timed(json.loads(printed), time.perf_counter() - began, usage.ru_maxrss / 1000)


def run(name: str, overrides: str, cores: int) -> Timed:
    overrides = f"workers={cores} {overrides}"
    with tempfile.TemporaryDirectory() as folder:
        if name not in PEERS:
            return timed([COMMAND, "train", *overrides.split(), "--json"], cores, folder)
        ((_, experiment),) = Request(overrides).grid()
        task = dict(experiment.config)
        if task["env"]["name"] == "maze":
            rules = experiment.game.rules
            parts = ("moves", "rewards", "ends", "floor")
            task["maze"] = {part: getattr(rules, part).tolist() for part in parts}
            task["maze"]["start"] = rules.start
        Path(folder, "task.json").write_text(json.dumps(task))
        peer = Path(__file__).absolute().with_name("peers") / f"{PEERS[name]}.py"
        return timed([sys.executable, peer, "task.json"], cores, folder)


def contest(title: str, shared: str, entrants: dict[str, str], unit: str, cores: int = 1) -> None:
    """The first entrant is rlcli. `unit` is `steps` or `updates` to compare rates, or `seconds` to
    compare whole processes."""
    first = next(iter(entrants))
    run(first, f"{shared} {entrants[first]}", cores)  # fills the compilers' caches
    turns = [
        {
            name: run(name, f"{shared} seed={100 * turn} {own}", cores)
            for name, own in entrants.items()
        }
        for turn in range(1, TURNS + 1)
    ]

    def speed(each: Timed) -> float:
        is_rate = unit != "seconds"
        return each.result[unit] / each.result["train_seconds"] if is_rate else 1 / each.seconds

    for name in entrants:
        runs = [turn[name] for turn in turns]
        ratios = sorted(speed(turn[first]) / speed(turn[name]) for turn in turns)
        ahead = f"{digits(statistics.median(ratios))} ({digits(ratios[0])} to {digits(ratios[-1])})"
        if unit == "seconds":
            figure = f"return {min(each.result['return_mean'] for each in runs):.2f} or more"
        else:
            figure = f"{digits(statistics.median(map(speed, runs)))} {unit}/s"
        seconds = statistics.median(each.seconds for each in runs)
        cells = (
            title if name == first else "",
            name.partition(",")[0] if name in PEERS else name,
            figure,
            f"{seconds:.1f} s for {runs[0].result['steps']:,} steps",
            f"{max(each.megabytes for each in runs):,.0f} MB",
            "" if name == first else ahead,
        )
        print(f"| {' | '.join(cells)} |", flush=True)


def digits(value: float) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded / 1e6:g} M" if rounded >= 1e6 else f"{rounded:,g}"


def tables() -> None:
    slow = {"NumPy loop": "limit=3e5", "pyqlearning": "limit=1500"}
    contest(
        "Table, `seeds=1`", f"{MAZE} limit=5e7", {"rlcli": "", "JAX, table": ""} | slow, "steps"
    )
    many = f"{MAZE} limit=2e6 seeds=64"
    contest("Table, `seeds=64`", many, {"rlcli": "", "JAX, table": ""}, "steps")
    contest("The same on 2 cores", many, {"rlcli": "", "rlcli, 1 worker": "workers=1"}, "steps", 2)


def updates() -> None:
    for task, limit in (
        ("seeds=1", 1_000_000),
        ("seeds=16", 60_000),
        ("seeds=16 agent.one_hot=false", 60_000),
    ):
        entrants = {"rlcli": "", "JAX": ""} | BRIEF_SB3
        contest(f"DQN, `{task}`", f"{SMALL_UPDATES} {task} limit={limit}", entrants, "updates")


def variants() -> None:
    """JAX has none of the switches on, which spares it their cost."""
    entrants = {"rlcli": "", "JAX": ""}
    for width, limit in ((32, 400_000), (128, 100_000), (256, 40_000), (512, 12_000)):
        hidden = f"agent.hidden=[{width},{width}]"
        contest(f"`{hidden}`", f"{SMALL_UPDATES} {hidden} limit={limit}", entrants, "updates")
    for switch in SWITCHES:
        entrants = {"rlcli": switch, "JAX": ""}
        contest(f"`{switch}`", f"{SMALL_UPDATES} limit=100000", entrants, "updates")


def results() -> None:
    entrants = {"rlcli": "", "NumPy loop": "", "JAX, table": ""}
    contest("11×11 maze, table", "env=maze", entrants, "seconds", 2)
    contest("11×11 maze, DQN", "agent=dqn device=cpu", {"rlcli": "", "JAX": ""}, "seconds", 2)
    entrants = {"rlcli": "", "JAX": "", "Stable-Baselines3": ""}
    contest("Blob's offsets, DQN", BLOB, entrants, "seconds", 2)
    contest("The same, `limit=160000`", f"{BLOB} limit=160000", entrants, "seconds", 2)


def cartpole() -> None:
    entrants = {"rlcli": "", "Stable-Baselines3": ""}
    contest("CartPole, DQN", "env=gym agent=dqn device=cpu", entrants, "seconds", 2)


def gpu() -> None:
    for seeds in (1, 64):
        shared = f"{SMALL_UPDATES} device=cuda seeds={seeds} limit=100000"
        contest(f"DQN on a GPU, `seeds={seeds}`", shared, {"rlcli": ""} | BRIEF_SB3, "updates")


SECTIONS: dict[str, Callable[[], None]] = {
    section.__name__: section for section in (tables, updates, variants, results, cartpole, gpu)
}


def main() -> None:
    asked = sys.argv[1:] or [name for name in SECTIONS if name != "gpu"]
    if unknown := set(asked) - SECTIONS.keys():
        sys.exit(f"No section {', '.join(unknown)}. The sections are {', '.join(SECTIONS)}.")
    print("| task | who | measured | whole process | peak memory | rlcli is ahead by |")
    print("|---|---|---|---|---|---|")
    for name in asked:
        SECTIONS[name]()


if __name__ == "__main__":
    main()
