"""Masked, turn-based and awkward environments. Tests copy this file into their working folder."""

import os
import time
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class Doors(gymnasium.Env):
    """Door n pays n, and the one that is shown is locked. The best play earns 5/3 a step."""

    observation_space = action_space = spaces.Discrete(3)

    def __init__(self, gives="info", pay=None, pause=0, keeps_seed=True):
        self.gives, self.pause, self.keeps_seed = gives, pause, keeps_seed
        self.factor = pay["each"]["factor"] if pay else 1
        if gives == "method":
            self.action_masks = self.mask

    def mask(self):
        return (np.arange(3) != self.locked) & (self.gives != "nothing legal" or self.steps < 2)

    def show(self, **info):
        self.locked = int(self.np_random.integers(3))
        return self.locked, info | ({} if self.gives == "method" else {"action_mask": self.mask()})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed if self.keeps_seed else None)
        self.steps = 0
        return self.show()

    def step(self, action):
        assert action != self.locked, "that door is locked"
        time.sleep(self.pause)
        self.steps += 1
        seen, info = self.show(cost=2 - action, is_done=self.steps == 6, note="text")
        return seen, float(self.factor * action), self.steps == 6, False, info


class LicensedDoors(Doors):
    running: ClassVar = []

    def __init__(self, crashes=False):
        assert not self.running, "the licence is in use"
        self.running.append(self)
        self.crashes = crashes and "serve" in " ".join(os.sys.orig_argv)
        super().__init__()

    def step(self, action):
        if self.crashes:
            os._exit(7)
        return super().step(action)

    def close(self):
        self.running.clear()


class Bonus(gymnasium.RewardWrapper):
    def __init__(self, env, amount):
        super().__init__(env)
        self.amount = amount

    def reward(self, reward):
        return reward + self.amount


def lowest_door(observation, action_mask):
    return np.flatnonzero(action_mask)[0]


def locked_door(observation):
    return observation


class Nim(AECEnv):
    """Take 1 to 3 of 6 sticks; the last one wins. The first player wins by leaving 4.

    The sticks are shown among so many other digits that no full table would fit.
    """

    metadata: ClassVar = {}
    possible_agents = ("player_0", "player_1")

    def observation_space(self, agent):
        sticks, mask = spaces.MultiDiscrete([7] * 12), spaces.MultiBinary(3)
        return spaces.Dict(observation=sticks, action_mask=mask)

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def observe(self, agent):
        mask = (np.arange(3) < self.sticks).astype(np.int8)
        return {"observation": np.full(12, self.sticks), "action_mask": mask}

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = list(self.possible_agents), "player_0"
        self.rewards, self.infos = dict.fromkeys(self.agents, 0), {a: {} for a in self.agents}
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in "ab")
        self.sticks = 6

    def step(self, action):
        assert 1 <= action <= self.sticks
        self.sticks -= action
        mover, self.agent_selection = sorted(self.agents, key=self.agent_selection.__ne__)
        if not self.sticks:
            self.rewards = {mover: 1, self.agent_selection: -1}
            self.terminations = dict.fromkeys(self.agents, True)


PICTURE = spaces.Box(0, 255, (3, 8, 9), np.uint8)
SPACES = {
    "index": spaces.Discrete(5, start=-2),
    "vector": spaces.Box(-3, 5, (3,)),
    "counter": spaces.Box(1e9, 1e9 + 9, (2,), np.float64),
    "tuple": spaces.Tuple([spaces.Discrete(4), spaces.Discrete(3, start=7)]),
    "mixed": spaces.Dict(x=spaces.Box(0, 2, (2, 2)), y=spaces.MultiDiscrete([2, 3], start=[1, 0])),
    "image": PICTURE,
    "board": spaces.Box(-1, 1, (2, 2, 2), np.int8),
    "camera": spaces.Dict(camera=PICTURE, gauge=spaces.Box(-1, 1, (2,)), gear=spaces.Discrete(2)),
    "masked": spaces.Dict(n=spaces.Discrete(9), action_mask=spaces.Box(0, 1, (5,), np.int8)),
}


class Noise(gymnasium.Env):
    """Shows samples of a space. Its mask, if it has one, is for each part of an action."""

    action_space = spaces.Tuple([spaces.Discrete(2, start=1), spaces.MultiDiscrete([3])])

    def __init__(self, kind):
        self.observation_space = SPACES[kind]

    def show(self):
        seen = self.observation_space.sample()
        if isinstance(seen, dict) and "action_mask" in seen:
            seen["action_mask"][[self.np_random.integers(2), self.np_random.integers(2, 5)]] = 1
        return seen

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.show(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.show(), 0.0, True, False, {}


class Board(gymnasium.Env):
    """A wall in the first channel, and a piece in the second."""

    observation_space, action_space = spaces.Box(0, 1, (5, 5, 2), bool), spaces.Discrete(2)

    def __init__(self, kind):
        self.kind = kind

    def show(self):
        seen, column = np.zeros((5, 5, 2), bool), self.np_random.integers(5)
        seen[0, :, 0] = seen[2, column * (self.kind != "stands"), 1] = True
        seen[3, 0, 1] = self.kind == "splits" and column == 0
        return seen

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(), {}

    def step(self, action):
        return self.show(), 0.0, True, False, {}
