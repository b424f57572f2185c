"""DQN wholly compiled by JAX, on the maze or on blob's offsets, with rlcli's settings and aids.

Seeds take turns, which on a CPU is quicker than `vmap`.
"""

import time
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from task import BLOB_MOVES, answer, read_task

ROUNDS_IN_A_BLOCK = 100
"""Random numbers are drawn for so many rounds at once."""


@jax.custom_vjp
def looked_up(weight, rows):
    """The sum of these rows. Its gradient is a product, which is quicker than scattering."""
    return sum(weight[part] for part in rows.T)


def looked_up_gradient(kept, gradient):
    rows, inputs = kept
    return sum(part == inputs[:, None] for part in rows.T) @ gradient, None


looked_up.defvjp(
    lambda weight, rows: (looked_up(weight, rows), (rows, jnp.arange(len(weight)))),
    looked_up_gradient,
)


class Blob:
    """A state is the cells of the player, the food and the enemy."""

    actions = len(BLOB_MOVES)

    def __init__(self, task: dict) -> None:
        self.keys, self.size, self.one_hot = (
            task["env"],
            task["env"]["size"],
            task["agent"]["one_hot"],
        )
        self.inputs = 4 * (2 * self.size - 1) if self.one_hot else 4

    def start(self, draws, anywhere):
        cells = self.size**2
        player, food, enemy = ((draws[:, n] * (cells - n)).astype(int) for n in range(3))
        food += food >= player
        enemy += enemy >= jnp.minimum(player, food)
        enemy += enemy >= jnp.maximum(player, food)
        return jnp.stack(jnp.divmod(jnp.stack([player, food, enemy], 1), self.size), 2)

    def step(self, states, actions):
        player = jnp.clip(states[:, 0] + jnp.array(BLOB_MOVES)[actions], 0, self.size - 1)
        fed, caught = ((player == states[:, piece]).all(1) for piece in (1, 2))
        reward = jnp.where(fed, self.keys["food_reward"], self.keys["step_reward"])
        reward = jnp.where(caught, self.keys["enemy_reward"], reward)
        return states.at[:, 0].set(player), reward, fed | caught

    def observe(self, states):
        return (states[:, :1] - states[:, 1:]).reshape(-1, 4)

    def first_layer(self, weight, seen):
        if not self.one_hot:
            return seen * (4 / (self.size - 1)) @ weight
        values = 2 * self.size - 1
        return looked_up(weight, seen + self.size - 1 + values * jnp.arange(4)) * values**0.5


class Maze:
    actions = 4

    def __init__(self, task: dict) -> None:
        self.maze = {name: jnp.asarray(part) for name, part in task["maze"].items()}
        self.inputs = len(self.maze["moves"])

    def start(self, draws, anywhere):
        floor = self.maze["floor"]
        return jnp.where(
            anywhere, floor[(draws[:, 0] * len(floor)).astype(int)], self.maze["start"]
        )

    def step(self, cells, actions):
        after = self.maze["moves"][cells, actions]
        return after, self.maze["rewards"][after], self.maze["ends"][after]

    def observe(self, cells):
        return cells

    def first_layer(self, weight, seen):
        return weight[seen] * self.inputs**0.5


def where(condition, yes, no):
    return jnp.where(condition.reshape(-1, *[1] * (yes.ndim - 1)), yes, no)


def build(task: dict):
    """Functions of one seed's key: its trained layers, and their mean greedy return."""
    game = (Blob if task["env"]["name"] == "blob" else Maze)(task)
    agent, policy, limit, horizon = (
        task["agent"],
        task["policy"],
        task["limit"],
        task["env"]["max_steps"],
    )
    copies, batch = agent["num_envs"], agent["batch_size"]
    assert copies == agent["steps_per_update"], "one update a round"
    depth, blocks = min(agent["replay_size"], limit) // copies, limit // copies // ROUNDS_IN_A_BLOCK
    anywhere = jnp.arange(copies) < np.ceil(agent["exploring_starts"] * copies)
    caps, clip = (
        jnp.where(anywhere, agent["exploring_steps"], horizon),
        agent["reward_clip"] or np.inf,
    )

    def values(layers, seen):
        x = game.first_layer(layers[0][0], seen) + layers[0][1]
        for weight, bias in layers[1:]:
            x = jax.nn.relu(x) @ weight + bias
        return x

    def taken(q, actions):
        return (q * jax.nn.one_hot(actions, game.actions)).sum(1)

    def loss(layers, target, before, actions, rewards, discounts, after):
        aim = rewards + discounts * values(target, after).max(1)
        if agent["advantage"]:
            q = values(target, before)
            aim -= agent["advantage"] * jnp.minimum(
                q.max(1) - taken(q, actions), agent["advantage_clip"]
            )
        error = jnp.abs(taken(values(layers, before), actions) - aim)
        is_squared = agent["loss"] == "squared"
        return (error**2 if is_squared else jnp.where(error < 1, error**2 / 2, error - 0.5)).sum()

    def play_round(carried, given):
        (layers, target, mean, square, replay, states, ages), (number, draws, picks) = (
            carried,
            given,
        )
        steps, seen = number * copies, game.observe(states)
        spent = jnp.minimum(steps / policy["duration"], 1)
        explores = draws[:, 3] < policy["start"] + (policy["epsilon"] - policy["start"]) * spent
        actions = jnp.where(
            explores, (draws[:, 4] * game.actions).astype(int), values(layers, seen).argmax(1)
        )
        states, rewards, ended = game.step(states, actions)
        rewards = jnp.clip(rewards * agent["reward_scale"], -clip, clip)
        latest = seen, actions, rewards, agent["gamma"] * ~ended, game.observe(states)
        replay = [
            jax.lax.dynamic_update_slice_in_dim(
                ring, part.astype(ring.dtype), number % depth * copies, 0
            )
            for ring, part in zip(replay, latest, strict=True)
        ]
        is_over = ended | (ages + 1 >= caps)
        states, ages = (
            where(is_over, game.start(draws, anywhere), states),
            jnp.where(is_over, 0, ages + 1),
        )

        rows = (picks * jnp.minimum(number + 1, depth) * copies).astype(int)
        gradient = jax.grad(loss)(layers, target, *(ring[rows] for ring in replay))
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, gradient)
        rate = (
            agent["alpha"]
            * (1 - agent["alpha_decay"] * steps / limit)
            * (steps >= agent["learning_starts"])
        )
        rate *= jnp.sqrt(1 - 0.999 ** (number + 1.0)) / (1 - 0.9 ** (number + 1.0))
        layers = jax.tree.map(
            lambda w, m, v: w - rate * m * jax.lax.rsqrt(v + 1e-16), layers, mean, square
        )
        is_due = (steps + copies) % agent["target_every"] < copies
        target = jax.tree.map(lambda new, old: jnp.where(is_due, new, old), layers, target)
        return (layers, target, mean, square, replay, states, ages), None

    def block(carried, given):
        numbers = given[0] * ROUNDS_IN_A_BLOCK + jnp.arange(ROUNDS_IN_A_BLOCK)
        draws = jax.random.uniform(given[1], (ROUNDS_IN_A_BLOCK, 5 * copies + batch))
        chances = draws[:, batch:].reshape(-1, copies, 5), draws[:, :batch]
        return jax.lax.scan(play_round, carried, (numbers, *chances))[0], None

    def train(key):
        keys, layers = jax.random.split(key, blocks + 1), []
        sizes = list(pairwise([game.inputs, *agent["hidden"], game.actions]))
        for part, (inputs, outputs) in zip(
            jax.random.split(keys[0], len(sizes)), sizes, strict=True
        ):
            first = jax.random.uniform(part, (inputs + 1, outputs), minval=-1) / inputs**0.5
            layers.append((first[1:], first[0]))
        states, zeros = (
            game.start(jax.random.uniform(key, (copies, 3)), anywhere),
            jax.tree.map(jnp.zeros_like, layers),
        )
        seen = jnp.zeros((depth * copies, *game.observe(states).shape[1:]), int)
        replay = [seen, jnp.zeros(len(seen), int), jnp.zeros(len(seen)), jnp.zeros(len(seen)), seen]
        carried = layers, layers, zeros, zeros, replay, states, jnp.zeros(copies, int)
        return jax.lax.scan(block, carried, (jnp.arange(blocks), keys[1:]))[0][0]

    def score(layers, key):
        def advance(carried):
            states, totals, live, age = carried
            states, rewards, ended = game.step(
                states, values(layers, game.observe(states)).argmax(1)
            )
            return states, totals + rewards * live, live & ~ended, age + 1

        count = task["eval"]["episodes"]
        first = (
            game.start(jax.random.uniform(key, (count, 3)), False),
            jnp.zeros(count),
            jnp.ones(count, bool),
            0,
        )
        return jax.lax.while_loop(lambda c: c[2].any() & (c[3] < horizon), advance, first)[1].mean()

    return train, score, blocks * ROUNDS_IN_A_BLOCK


def main() -> None:
    task = read_task()
    train, score, rounds = build(task)
    keys = jax.random.split(jax.random.key(task["seed"]), task["seeds"])
    compiled = jax.jit(lambda keys: jax.lax.map(train, keys)).lower(keys).compile()
    began = time.perf_counter()
    layers = jax.block_until_ready(compiled(keys))
    seconds, updates = time.perf_counter() - began, rounds * task["seeds"]
    mean = float(jax.jit(jax.vmap(score))(layers, keys).mean())
    answer(updates * task["agent"]["num_envs"], updates, seconds, mean)


if __name__ == "__main__":
    main()
