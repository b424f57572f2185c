"""Q-learning as a plain loop over NumPy's arrays, with random numbers drawn in blocks."""

import time

import numpy as np
from task import answer, maze_return, read_task

BLOCK = 4096


def main() -> None:
    task = read_task()
    maze, agent, policy, limit = task["maze"], task["agent"], task["policy"], task["limit"]
    moves, rewards, ends = (maze[name].tolist() for name in ("moves", "rewards", "ends"))
    generator, q = np.random.default_rng(task["seed"]), np.zeros((len(moves), 4))
    cell, age, began = int(maze["start"]), 0, time.perf_counter()
    for first in range(0, limit, BLOCK):
        steps = np.arange(first, min(first + BLOCK, limit))
        epsilon = np.interp(steps, [0, policy["duration"]], [policy["start"], policy["epsilon"]])
        explores = (generator.random(len(steps)) < epsilon).tolist()
        for explore, draw in zip(explores, generator.random(len(steps)).tolist(), strict=True):
            if explore:
                action = int(4 * draw)
            else:
                (best,) = (q[cell] == q[cell].max()).nonzero()
                action = best[int(len(best) * draw)]
            after, age = moves[cell][action], age + 1
            target = rewards[after] + (0 if ends[after] else agent["gamma"] * q[after].max())
            q[cell, action] += agent["alpha"] * (target - q[cell, action])
            is_over = ends[after] or age == task["env"]["max_steps"]
            cell, age = (int(maze["start"]), 0) if is_over else (after, age)
    answer(limit, limit, time.perf_counter() - began, maze_return(task, q))


if __name__ == "__main__":
    main()
