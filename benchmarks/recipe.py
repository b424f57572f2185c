"""One recipe on public environments, with no key but `env.id` and `limit`.

    python benchmarks/recipe.py [SECTION...] [KEY=VALUE...]

It needs the extra `bench`, and prints the tables in docs/learners.md. Keys such as `agent=pqn` or
`seeds=3` apply to every task. No default was tuned on these seeds.
"""

import math
import os
import statistics
import sys
from typing import NamedTuple

from targets import rlcli


class Task(NamedTuple):
    name: str
    limit: int
    target: float | None = None
    keys: str = ""


SECTIONS = {
    "classic": [
        Task("CartPole-v1", 50_000, 500),
        Task("Acrobot-v1", 200_000, -80),
        Task("MountainCar-v0", 200_000, -105),
        Task("Blackjack-v1", 100_000, -0.06),
    ],
    "harder": [
        Task("LunarLander-v3", 300_000, 240),
        Task("minigrid:MiniGrid-DoorKey-5x5-v0", 200_000, 0.95),
    ],
    "minatar": [
        Task("minatar:MinAtar/Breakout-v1", 1_000_000, 10),
        Task("minatar:MinAtar/Seaquest-v1", 1_000_000, 20),
        Task("minatar:MinAtar/SpaceInvaders-v1", 1_000_000, 44),
    ],
    "unseen": [
        Task("minigrid:MiniGrid-KeyCorridorS3R1-v0", 100_000),
        Task("minigrid:MiniGrid-RedBlueDoors-6x6-v0", 100_000),
        Task("minigrid:MiniGrid-LavaCrossingS9N1-v0", 100_000),
        Task("minigrid:MiniGrid-MemoryS7-v0", 100_000),
        Task("ALE/Breakout-v5", 100_000, keys="env.kwargs.obs_type=ram"),
        Task("ALE/SpaceInvaders-v5", 100_000, keys="env.kwargs.obs_type=ram"),
    ],
    "atari": [Task("ALE/Pong-v5", 1_000_000, 15, "seeds=1")],
}


def main() -> None:
    keys = " ".join(word for word in sys.argv[1:] if "=" in word)
    names = [word for word in sys.argv[1:] if "=" not in word] or list(SECTIONS)
    print("| task | steps | target | median | worst | random | seeds | s a seed |")
    print("|---|---|---|---|---|---|---|---|")
    for task in (task for name in names for task in SECTIONS[name]):
        shared = f"env=gym env.id={task.name} limit={task.limit} agent=dqn seed=100 seeds=5"
        (result,), seconds = rlcli(f"train {shared} {task.keys} {keys}")
        returns = result["returns"]
        figures = statistics.median(returns), min(returns), result["random_return"]
        rounds = math.ceil(len(returns) / len(os.sched_getaffinity(0)))  # a seed to a core
        cells = (
            *(
                task.name.rpartition(":")[2],
                f"{result['steps'] // len(returns):,}",
                task.target or "",
            ),
            *(f"{value:.4g}" for value in figures),
            *(len(returns), f"{seconds / rounds:.1f}"),
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
