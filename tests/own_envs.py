"""Environments as users write them. Tests copy this file into their working folder."""

import os
import random
import signal
import sys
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
    "deep": (
        spaces.Box(0, 1, (5, 7, 7)),
        lambda n: np.eye(5, dtype=np.float32)[n, :, None, None] * np.ones((7, 7), np.float32),
    ),
    "short": (spaces.Box(0, 2, (3,)), lambda n: np.array([n], np.float32)),
    "halves": (spaces.Box(0, 2, (1,), np.int16), lambda n: np.array([n + 0.5])),
    "half": (spaces.Discrete(4), lambda n: n + 0.5),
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
        return self.next_sign() if self.trouble == "old_reset" else (self.next_sign(), {})

    def next_sign(self):
        self.sign = int(self.np_random.integers(3))
        return self.show(self.sign)

    def step(self, action):
        assert self.action_space.contains(action)
        if self.trouble == "raise":
            raise OSError("the robot is unplugged")
        if self.trouble == "exit":
            sys.exit(0)
        if self.trouble == "old_step":
            return self.next_sign(), 0.0, False, {}
        if self.trouble == "two_rewards":
            return self.next_sign(), np.ones(2), False, False, {}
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


class Meddler(Echo):
    """Overwrites the array of its action, and pays in an array."""

    def __init__(self):
        super().__init__()
        self.action_space = spaces.MultiDiscrete([3], start=[10])

    def step(self, action):
        reward, action[0] = np.array([float(action[0] - 10 == self.sign)]), 10
        self.steps += 1
        return self.next_sign(), reward, self.steps == 4, False, {}


class Flaky(Echo):
    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, np.nan if self.np_random.random() < 1 / 1500 else reward, *rest


class Careless(Echo):
    """Draws from the global generators, also while it is made."""

    def __init__(self):
        super().__init__()
        self.bonus = random.random()

    def next_sign(self):
        self.sign = random.randrange(3)
        return self.show(self.sign)

    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, reward + self.bonus + np.random.normal(0, 0.1), *rest


class Lottery(Echo):
    """Always looks the same, and rarely pays nothing."""

    def next_sign(self):
        self.sign = 0 if self.np_random.random() < 0.97 else None
        return self.show(0)


class Gauge(gymnasium.Env):
    """Pays for telling whether a reading is above 100."""

    observation_space, action_space = spaces.Box(90, 110, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.is_high = self.np_random.integers(2)
        self.reading = 93 + 12 * self.is_high + 2 * self.np_random.random(1, np.float32)
        return self.reading.astype(np.float32), {}

    def step(self, action):
        return self.reading.astype(np.float32), float(action == self.is_high), True, False, {}


class Corridor(gymnasium.Env):
    """Action 1 leads to its end. With `shared`, all instances walk in the same one."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(2)
    common: ClassVar = [0]

    def __init__(self, shared=False):
        self.place = self.common if shared else [0]

    def reset(self, *, seed=None, options=None):
        self.place[0] = 0
        return 0, {}

    def step(self, action):
        self.place[0] = place = min(self.place[0] + action, 4)
        return place, -1.0, place == 4, False, {}


class ThawingLake(FrozenLakeEnv):
    """Its goal is worth less with every step, of which its table knows nothing."""

    def reset(self, **arguments):
        self.age = 0
        return super().reset(**arguments)

    def step(self, action):
        self.age += 1
        state, reward, *rest = super().step(action)
        return state, reward * 0.98**self.age, *rest


def wrapped_lake():
    return gymnasium.wrappers.TransformReward(FrozenLakeEnv(), lambda reward: 2 * reward)


gymnasium.register("Echo-v0", Echo)
gymnasium.register("Odometer-v0", Odometer)
for each in (Meddler, Flaky, Careless, Lottery, Corridor):
    gymnasium.register(f"{each.__name__}-v0", each)
gymnasium.register("Gauge-v0", lambda: gymnasium.wrappers.NormalizeObservation(Gauge()))
gymnasium.register("ThawingLake-v0", ThawingLake, max_episode_steps=100)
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


class Latecomer(ParallelEnv):
    """The guest joins at the second of six steps, and is paid 7 for coming."""

    metadata: ClassVar = {}
    possible_agents = ("host", "guest")

    def observation_space(self, agent):
        return spaces.Discrete(1)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents, self.steps = ["host"], 0
        return {"host": 0}, {}

    def step(self, actions):
        self.steps += 1
        here = self.possible_agents[: self.steps]
        self.agents = list(here) if self.steps < 6 else []
        paid = {agent: 0.0 if agent in actions else 7.0 for agent in here}
        seen, terminated = dict.fromkeys(here, 0), dict.fromkeys(here, False)
        return seen, paid, terminated, dict.fromkeys(here, self.steps == 6), {}


parallel_env = Latecomer
