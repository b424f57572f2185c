"""Q-learning wholly compiled by JAX: one scan, with random numbers drawn in blocks.

Several seeds go through `vmap`, which is quicker than taking turns.
"""

import itertools
import os
import time

# Lets XLA make one native loop of the scan, instead of dispatching each of its operations.
os.environ["XLA_FLAGS"] = (
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
)

import jax
import jax.numpy as jnp
import numpy as np
from task import answer, maze_return, read_task

BLOCK = 10_000


def highest(row):
    return jnp.maximum(jnp.maximum(row[0], row[1]), jnp.maximum(row[2], row[3]))


def main() -> None:
    task = read_task()
    maze, agent, policy = task["maze"], task["agent"], task["policy"]
    moves, rewards, ends = (
        jnp.asarray(maze[name]).ravel() for name in ("moves", "rewards", "ends")
    )
    start, blocks = int(maze["start"]), task["limit"] // BLOCK

    def step(carried, chance):
        # Each step first writes the last one's value. A write after the reads would copy the table.
        (q, entry, value, cell, age), (explores, draw) = carried, chance
        q = jax.lax.dynamic_update_index_in_dim(q, value, entry, 0)
        row = jax.lax.dynamic_slice_in_dim(q, 4 * cell, 4)
        ranks = list(itertools.accumulate((row[n] == highest(row)).astype(int) for n in range(4)))
        greedy = sum((rank <= (draw * ranks[-1]).astype(int)).astype(int) for rank in ranks[:3])
        entry = 4 * cell + jnp.where(explores, (4 * draw).astype(int), greedy)
        after = moves[entry]
        ahead = highest(jax.lax.dynamic_slice_in_dim(q, 4 * after, 4))
        target = rewards[after] + jnp.where(ends[after], 0, agent["gamma"] * ahead)
        value = q[entry] + agent["alpha"] * (target - q[entry])
        is_over = ends[after] | (age + 1 == task["env"]["max_steps"])
        return (
            q,
            entry,
            value,
            jnp.where(is_over, start, after),
            jnp.where(is_over, 0, age + 1),
        ), None

    def block(carried, number_and_key):
        number, key = number_and_key
        spent = jnp.minimum((number * BLOCK + jnp.arange(BLOCK)) / policy["duration"], 1)
        epsilon = policy["start"] + (policy["epsilon"] - policy["start"]) * spent
        # As in rlcli, one number decides whether to explore and then which action to take.
        draws = jax.random.uniform(key, (BLOCK,))
        explores = draws < epsilon
        draws = jnp.where(explores, draws / epsilon, (draws - epsilon) / (1 - epsilon))
        return jax.lax.scan(step, carried, (explores, jnp.minimum(draws, 0.999999)))[0], None

    def train(key):
        first = jnp.zeros(len(moves)), 0, 0.0, start, 0
        return jax.lax.scan(block, first, (jnp.arange(blocks), jax.random.split(key, blocks)))[0][0]

    keys = jax.random.split(jax.random.key(task["seed"]), task["seeds"])
    compiled = (
        jax.jit(lambda keys: jax.vmap(train)(keys) if len(keys) > 1 else train(keys[0])[None])
        .lower(keys)
        .compile()
    )
    began = time.perf_counter()
    tables = np.asarray(compiled(keys))
    seconds, steps = time.perf_counter() - began, task["seeds"] * blocks * BLOCK
    answer(
        steps, steps, seconds, float(np.mean([maze_return(task, q.reshape(-1, 4)) for q in tables]))
    )


if __name__ == "__main__":
    main()
