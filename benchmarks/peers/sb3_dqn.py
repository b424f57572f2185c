"""Stable-Baselines3's DQN: on blob's offsets with rlcli's settings, on CartPole with RL Zoo's."""

import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv
from task import BLOB_MOVES, answer, read_task

CARTPOLE_STEPS = 50_000
CARTPOLE = {
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "gamma": 0.99,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
    "exploration_fraction": 0.16,
    "exploration_final_eps": 0.04,
    "policy_kwargs": {"net_arch": [256, 256]},
}


class Blob(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(len(BLOB_MOVES))

    def __init__(self, task: dict, scaled: bool) -> None:
        self.keys, self.size = task["env"], task["env"]["size"]
        self.observation_space = gymnasium.spaces.Box(-4, 4, (4,))
        agent = task["agent"]
        self.scale, self.clip = (
            (agent["reward_scale"], agent["reward_clip"]) if scaled else (1, np.inf)
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        cells = self.np_random.choice(self.size**2, 3, replace=False).tolist()
        (self.player, self.food, self.enemy), self.age = (divmod(c, self.size) for c in cells), 0
        return self.offsets(), {}

    def offsets(self) -> np.ndarray:
        (x, y), (a, b), (c, d) = self.player, self.food, self.enemy
        return np.array([x - a, y - b, x - c, y - d], np.float32) * (4 / (self.size - 1))

    def step(self, action):
        moved = zip(self.player, BLOB_MOVES[action], strict=True)
        self.player = tuple(min(max(here + move, 0), self.size - 1) for here, move in moved)
        met = (
            "enemy" if self.player == self.enemy else "food" if self.player == self.food else "step"
        )
        reward = min(max(self.keys[f"{met}_reward"] * self.scale, -self.clip), self.clip)
        self.age += 1
        return self.offsets(), reward, met != "step", self.age == self.keys["max_steps"], {}


def blob_model(task: dict) -> DQN:
    agent, policy = task["agent"], task["policy"]
    return DQN(
        "MlpPolicy",
        DummyVecEnv([lambda: Blob(task, scaled=True)] * agent["num_envs"]),
        learning_rate=lambda left: agent["alpha"] * (1 - agent["alpha_decay"] * (1 - left)),
        buffer_size=agent["replay_size"],
        learning_starts=agent["learning_starts"],
        batch_size=agent["batch_size"],
        gamma=agent["gamma"],
        train_freq=agent["steps_per_update"] // agent["num_envs"],
        target_update_interval=agent["target_every"],
        exploration_fraction=policy["duration"] / task["limit"],
        exploration_final_eps=policy["epsilon"],
        policy_kwargs={"net_arch": agent["hidden"]},
        seed=task["seed"],
        device=task["device"],
    )


def main() -> None:
    task = read_task()
    if task["workers"]:
        torch.set_num_threads(task["workers"])
    if task["env"]["name"] == "blob":
        model, steps, test = blob_model(task), task["limit"], lambda: Blob(task, scaled=False)
    else:
        model = DQN("MlpPolicy", "CartPole-v1", seed=task["seed"], device="cpu", **CARTPOLE)
        steps, test = CARTPOLE_STEPS, lambda: gymnasium.make("CartPole-v1")
    began = time.perf_counter()
    model.learn(steps)
    seconds, episodes = time.perf_counter() - began, task["eval"]["episodes"]
    mean, _ = evaluate_policy(model, DummyVecEnv([test] * min(episodes, 50)), episodes, warn=False)
    answer(steps, model._n_updates, seconds, float(mean))


if __name__ == "__main__":
    main()
