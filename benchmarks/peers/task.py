"""What a peer is given and what it answers. Peers never import rlcli, or they would pay for it."""

import json
import sys
from pathlib import Path

import numpy as np

BLOB_MOVES = [(1, 1), (-1, -1), (-1, 1), (1, -1), (1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)]


def read_task() -> dict:
    """rlcli's composed config, with the maze's arrays under `maze`."""
    task = json.loads(Path(sys.argv[1]).read_text())
    task["maze"] = {name: np.array(part) for name, part in task.get("maze", {}).items()}
    return task


def maze_return(task: dict, q: np.ndarray) -> float:
    """Of the greedy policy, on ground that does not slip."""
    maze, total = task["maze"], 0.0
    cell = int(maze["start"])
    for _ in range(task["env"]["max_steps"]):
        cell = maze["moves"][cell, q[cell].argmax()]
        total += maze["rewards"][cell]
        if maze["ends"][cell]:
            break
    return total


def answer(steps: int, updates: int, seconds: float, mean_return: float | None) -> None:
    """With the names that `rlcli train --json` has."""
    figures = {"steps": steps, "updates": updates, "train_seconds": seconds}
    print(json.dumps(figures | {"return_mean": mean_return}))
