"""Environments as users write them. Tests copy this file into their working folder."""

import os
import signal
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv
from pettingzoo import ParallelEnv

SHOWN = {
    "shifted": (spaces.Discrete(3, start=-7), lambda n: n - 7),
    "tuple": (
        spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=5)]),
        lambda n: (1, n + 5),
    ),
    "dict": (
        spaces.Dict(b=spaces.Discrete(3), a=spaces.MultiBinary(2)),
        lambda n: {"b": n, "a": np.array([0, 1])},
    ),
    "multi": (spaces.MultiDiscrete([3, 2], start=[-1, 4]), lambda n: np.array([n - 1, 5])),
    "binary": (spaces.MultiBinary(3), lambda n: np.eye(3, dtype=np.int8)[n]),
    "mixed": (
        spaces.Dict(x=spaces.Box(0, 2, (1,)), y=spaces.Discrete(2)),
        lambda n: {"x": np.array([n], np.float32), "y": 0},
    ),
    "channels_first": (
        spaces.Box(0, 255, (3, 6, 6), np.uint8),
        lambda n: np.eye(3, dtype=np.uint8)[n, :, None, None] * np.full((6, 6), 255, np.uint8),
    ),
    "text": (spaces.Text(5), str),
    "lying": (spaces.Discrete(2), int),
}


class Echo(gymnasium.Env):
    """Shows one of three signs, and pays 1 for the matching action. Actions start at 10."""

    def __init__(self, kind="shifted", Length=4, trouble=None):
        self.observation_space, self.show = SHOWN[kind]
        self.action_space = spaces.Discrete(3, start=10)
        self.length, self.trouble = Length, trouble

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.next_sign(), {}

    def next_sign(self):
        self.sign = int(self.np_random.integers(3))
        return self.show(self.sign)

    def step(self, action):
        assert self.action_space.contains(action)
        if self.trouble == "raise":
            raise OSError("the robot is unplugged")
        if self.trouble == "print":
            print("chatter")  # noqa: T201
        if self.trouble == "interrupt":
            os.kill(os.getpid(), signal.SIGINT)
        reward, self.steps = float(action - 10 == self.sign), self.steps + 1
        return self.next_sign(), reward, self.steps == self.length, False, {}


class Odometer(gymnasium.Env):
    """Counts in one array, changed in place. It pays 1 a step, and times out by itself."""

    def __init__(self, top=9, cut=3):
        self.observation_space = spaces.Box(0, top, (1,), np.int64)
        self.action_space = spaces.Discrete(1)
        self.count, self.top, self.cut = np.zeros(1, np.int64), top, cut

    def reset(self, *, seed=None, options=None):
        self.count[0] = self.steps = 0
        return self.count, {}

    def step(self, action):
        self.steps += 1
        self.count[0] = min(self.steps, self.top)
        return self.count, 1.0, False, self.steps == self.cut, {}


class BentLake(FrozenLakeEnv):
    """Plays as meant more often than its table says."""

    def step(self, action):
        if self.np_random.random() < 0.3:
            _, self.s, reward, ended = self.P[self.s][action][len(self.P[self.s][action]) // 2]
            return self.s, reward, ended, False, {}
        return super().step(action)


def wrapped_lake():
    return gymnasium.wrappers.TransformReward(FrozenLakeEnv(), lambda reward: 2 * reward)


gymnasium.register("Echo-v0", Echo)
gymnasium.register("Odometer-v0", Odometer)
gymnasium.register("BentLake-v0", BentLake)
gymnasium.register("WrappedLake-v0", wrapped_lake)


class Relay(ParallelEnv):
    """Unlike agents, each paid 1 for its last action. The sprinter leaves after two steps."""

    metadata: ClassVar = {}
    possible_agents = ("sprinter_0", "walker_0")

    def observation_space(self, agent):
        return spaces.Discrete(6) if agent == "walker_0" else spaces.MultiDiscrete([3, 2])

    def action_space(self, agent):
        return spaces.Discrete(3 if agent == "walker_0" else 2, start=1)

    def seen(self):
        return {
            a: self.steps if a == "walker_0" else np.array([self.steps, 1]) for a in self.agents
        }

    def reset(self, seed=None, options=None):
        self.agents, self.steps = list(self.possible_agents), 0
        return self.seen(), {}

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(self.action_space(a).contains(action) for a, action in actions.items())
        self.steps += 1
        paid = {a: float(action == self.action_space(a).n) for a, action in actions.items()}
        ended = {a: self.steps == (5 if a == "walker_0" else 2) for a in actions}
        seen, self.agents = self.seen(), [a for a in self.agents if not ended[a]]
        return seen, paid, ended, dict.fromkeys(actions, False), {}
