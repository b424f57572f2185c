"""Every command but `sweep`, on small and large inputs, to find the slow corners.

    python benchmarks/commands.py

Each row is timed once as a whole process and once as a call from Python, after brief runs that
fill the caches. CPU time tells whether the machine was busy.
"""

import os
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial

import gymnasium
from targets import COMMAND

import rlcli

RUNS = {
    "small": "env=maze limit=1e5",
    "seeds": "env.layout=four_by_three env.slip=0.2 limit=5000 eval.episodes=100 seeds=1000",
    "grid": "env.layout=four_by_three limit=5000 seeds=2 agent.alpha=range(0.005,1,0.005)",
    "maze": "env.size=101 limit=1e6",
    "rows": "env.layout=four_by_three env.slip=0.2 limit=1e5 eval.every=10 seeds=5",
    "dqn": "agent=dqn device=cpu env.size=21 env.observation=image limit=5000",
}
"""By the name of the folder. Later rows read these."""
GAMES = ("env=maze", "env.size=201 env.slip=0.1", "env=blob")
Row = tuple[str, Callable[[], object] | None]


def timed(work: Callable[[], object]) -> str:
    began, before = time.perf_counter(), os.times()
    work()
    seconds, after = time.perf_counter() - began, os.times()
    used = sum(after[:4]) - sum(before[:4])  # user and system times, with the children's
    return f"{seconds:.2f} s ({used:.2f} s of CPU)"


def timed_command(arguments: str) -> str:
    command = [COMMAND, *arguments.split()]
    return timed(partial(subprocess.run, command, check=True, capture_output=True))


def commands() -> Iterator[Row]:
    """Each command line, and the same from Python, whose folders are in `py/`."""
    yield from ((line, None) for line in ("--help", "list", "list agent", "config"))
    yield f"config {RUNS['grid']}", None
    for name, overrides in RUNS.items():
        yield f"train {overrides} --out {name}", partial(rlcli.train, overrides, out=f"py/{name}")
    for number, game in enumerate(GAMES):
        yield f"solve {game} --out {number}", partial(rlcli.solve, game, out=f"py/{number}")
    for name in RUNS:
        yield f"eval {name}", partial(rlcli.evaluate, f"py/{name}")
    for name in ("small", "maze", "dqn"):
        yield from ((f"play {name}{option}", None) for option in ("", f" --gif {name}.gif"))
    for name in RUNS:
        yield f"report {name}", partial(rlcli.compare, f"py/{name}")
    for name in RUNS:
        x = "agent.alpha" if name == "grid" else "steps"
        figure = partial(rlcli.plot, f"py/{name}", x=x, out=f"py/{name}.pdf")
        yield f"plot {name} --x {x} --out {name}.pdf", figure
    for name in ("small", "dqn"):
        onnx = partial(rlcli.export, f"py/{name}", f"py/{name}.onnx")
        yield f"export {name} --onnx {name}.onnx", onnx
    logged = partial(rlcli.train, RUNS["seeds"], tensorboard=True)
    yield f"train {RUNS['seeds']} --tensorboard", logged
    for name, limit in {"small": 2e5, "seeds": 6000, "grid": 6000, "dqn": 6000}.items():
        more = f"limit={limit:.0f}"
        yield f"resume {name} {more}", partial(rlcli.resume, f"py/{name}", more)


def calls() -> Iterator[Row]:
    """What a user's own loop calls at every step."""
    for name in ("small", "seeds", "maze", "dqn"):
        policy = rlcli.load(name)
        yield f"rlcli.load({name!r})", partial(rlcli.load, name)
        yield f"rlcli.curves({name!r})", partial(rlcli.curves, name)
        seen = policy.game.observation_of(policy.game.new_states(1)[0])
        yield f"rlcli.load({name!r}).act", partial(policy.act, seen)
    for keys in ({"observation": "index"}, {"observation": "image", "size": 101}):
        yield f"Maze-v0 {keys}: make", partial(gymnasium.make, "rlcli/Maze-v0", **keys)
        env = gymnasium.make("rlcli/Maze-v0", **keys)
        env.reset()
        yield f"Maze-v0 {keys}: step", partial(env.step, 0)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        brief = [rlcli.train(f"{each} limit=10 seeds=2") for each in (RUNS["dqn"], *GAMES)]
        rlcli.compare(brief[0][0]["dir"])
        print("| `rlcli` | whole process | from Python |\n|---|---|---|")
        for line, function in commands():
            cells = f"`{line}`", timed_command(line), timed(function) if function else "-"
            print(f"| {' | '.join(cells)} |", flush=True)
        print("\n| call | microseconds of CPU |\n|---|---|")
        for name, call in calls():
            count, seconds = timeit.Timer(call, timer=time.process_time).autorange()
            print(f"| `{name}` | {1e6 * seconds / count:,.1f} |", flush=True)


if __name__ == "__main__":
    main()
