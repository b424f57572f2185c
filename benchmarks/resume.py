"""Kills real commands and resumes them; times checkpoints; measures growth with the work.

python benchmarks/resume.py [kills|cost|growth] [CASE...]
"""

import gc
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

KILLS = 20
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM)
SWEEP = (
    "sweep experiment=slippery_maze sweep.trials=64 sweep.race_seeds=20 sweep.test_seeds=10 "
    "sweep.stop_early=true"
)
CASES = {
    "tabular": "train env.slip=0.2 limit=4e7",
    "dqn": "train agent=dqn device=cpu env.slip=0.1 limit=1e6 agent.replay_size=2e4",
    "two_agents": "train env=pong limit=1.5e7",
    "grid": "train env.slip=0.1 agent.alpha=0.1,0.5 policy=greedy,boltzmann seeds=4 limit=2e6",
    **{
        f"sweep_{name}": f"{SWEEP} optimizer={name}"
        for name in ("sa", "asa", "qmc", "random", "grid", "tpe", "cmaes")
    },
    "dqn_workers": "train env=pong agent=dqn agent.network=lstm device=cpu limit=2e4 seeds=2",
}
GROWTH = {
    "steps": ("train env.slip=0.2 limit=3e7", "train env.slip=0.2 limit=3e8"),
    "dqn_steps": tuple(f"train agent=dqn device=cpu limit={n}" for n in ("1.5e5", "1.5e6")),
    "seeds": ("train seeds=300", "train seeds=3000"),
    "blob_seeds": tuple(f"train env=blob limit=2e5 seeds={n}" for n in (10, 100)),
    "trials": ("sweep sweep.trials=500", "sweep sweep.trials=5000"),
    "cells": ("train env.size=317 limit=1e7", "train env.size=1001 limit=1e7"),
}
COST = {
    "table": "train env=blob limit=4e8",
    "seeds": "train seeds=3000 workers=1",
    "replay": "train env=blob agent=dqn device=cpu env.observation=image limit=3e5",
    "sweep": "sweep sweep.trials=1500 workers=1",
}
_TIMES = ("train_seconds", "seconds")


def start(*arguments: str | Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", "rlcli", *map(str, arguments), "--json"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A shell starts its background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process: subprocess.Popen[bytes]) -> None:
    errors = process.communicate()[1].decode()
    if process.returncode:
        sys.exit(f"{process.args} failed: {errors}")


def begin(command: str, folder: Path) -> subprocess.Popen[bytes]:
    """Returns once there is something to resume."""
    process = start(*command.split(), "checkpoint.seconds=0.1", "--out", folder)
    while not (folder / "resume/plan.json").exists() and process.poll() is None:
        time.sleep(0.01)
    return process


def results_in(folder: Path) -> dict[Path, object]:
    """Every curve, policy, trial and figure, but no timing."""
    found: dict[Path, object] = {}
    for path in folder.rglob("[!.]*"):
        if path.name == "summary.json":
            found[path.relative_to(folder)] = json.loads(
                path.read_text(), object_hook=lambda d: {k: d[k] for k in d if k not in _TIMES}
            )
        elif path.is_file() and not {"resume", "optuna.log"} & {*path.relative_to(folder).parts}:
            found[path.relative_to(folder)] = path.read_bytes()
    return found


def kills(name: str, scratch: Path) -> str:
    chance, began = random.Random(name), time.monotonic()
    process = begin(CASES[name], scratch / "unbroken")
    start_up = time.monotonic() - began
    finish(process)
    work, expected = time.monotonic() - began - start_up, results_in(scratch / "unbroken")
    count, with_state, rounds, slowest = 0, 0, 0, 0.0
    while count < KILLS:
        rounds += 1
        process, wait = begin(CASES[name], folder := scratch / str(rounds)), 0.0
        while count < KILLS:
            with suppress(subprocess.TimeoutExpired):
                process.wait(wait + chance.uniform(0, 0.6 * work))
                break
            os.killpg(process.pid, number := chance.choice(SIGNALS))
            sent, errors = time.monotonic(), process.communicate()[1]
            if number != signal.SIGKILL and b"To go on" in errors:
                slowest = max(slowest, time.monotonic() - sent)
            if not (folder / "summary.json").exists():
                count += 1
                with_state += any(folder.glob("resume/**/[!.]*.safetensors"))
            process, wait = start("resume", folder), start_up
        finish(process)
        if (found := results_in(folder)) != expected:
            sys.exit(f"{name} differs in {[k for k in expected if found.get(k) != expected[k]]}")
    return (
        f"identical after {count} kills over {rounds} runs, {with_state} with a checkpoint; "
        f"the slowest save and exit took {slowest:.2f} s"
    )


def cost(name: str, scratch: Path) -> str:
    """Timed from inside, because two whole runs differ by more than checkpoints cost."""
    import rlcli
    from rlcli.runner.checkpointer import Checkpointer
    from rlcli.runner.store import Store

    gc.set_threshold(200_000)  # as the command does
    spent = 0.0

    def timed(owner: type, method: str) -> object:
        original = getattr(owner, method)

        def wrapper(*arguments: object) -> None:
            nonlocal spent
            before, began = spent, time.perf_counter()
            original(*arguments)
            spent = before + time.perf_counter() - began

        return patch.object(owner, method, wrapper)

    command, *overrides = COST[name].split()
    job, began = getattr(rlcli, command), time.perf_counter()
    with timed(Checkpointer, "save_if_due"), timed(Store, "save_if_due"), timed(Store, "save"):
        job(overrides, out=scratch / "run")
    total = time.perf_counter() - began
    return f"{spent:.2f} s of {total:.1f} s, or {spent / total:.2%}"


def growth(name: str, scratch: Path) -> str:
    figures = []
    for number, command in enumerate(GROWTH[name]):
        began, process = time.monotonic(), start(*command.split(), "--out", scratch / str(number))
        _, status, used = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed")
        seconds, processor = time.monotonic() - began, used.ru_utime + used.ru_stime
        figures.append(f"{seconds:.1f} s ({processor:.1f} s of CPU), {used.ru_maxrss // 1024} MB")
    return "; at ten times: ".join(figures)


def main() -> None:
    # A child's peak memory is never below its parent's, so `growth` goes before any training here.
    parts = {"growth": (growth, GROWTH), "kills": (kills, CASES), "cost": (cost, COST)}
    for part in sys.argv[1:2] or parts:
        measure, cases = parts[part]
        for name in sys.argv[2:] or cases:
            with tempfile.TemporaryDirectory() as scratch:
                print(f"{part}, {name}: {measure(name, Path(scratch))}", flush=True)


if __name__ == "__main__":
    main()
