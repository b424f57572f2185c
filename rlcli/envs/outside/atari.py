"""The standard preprocessing of Atari games (Mnih et al. 2015). Needs the extra `atari`."""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rlcli.errors import InputError
from rlcli.kernels import Array

SIDE, FRAME_SKIP = 84, 4
MOST_FRAMES = 108_000
"""Half an hour of play."""
LONGEST_WAIT = 30
SCREEN = spaces.Box(0, 255, (SIDE, SIDE), np.uint8)


def is_atari(name: str) -> bool:
    """Of Gymnasium's ids and PettingZoo's."""
    return name.startswith(("ALE/", "ale_py:", "atari/")) or "NoFrameskip-v" in name


def load_emulator() -> Path:
    """Register the games with Gymnasium, and give the folder that holds them."""
    if not all(map(importlib.util.find_spec, ("ale_py", "cv2"))):
        raise InputError("Atari games need rlcli's extra, as in pip install '.[atari]'.")
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    return Path(ale_py.__file__).parent


def shrink(frame: Any) -> Array:
    """A whole screen, in colour or not, as the learners see it."""
    import cv2

    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if frame.shape[2:] == (3,) else frame
    return np.asarray(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA))


class _Wrapper:
    def __init__(self, env: Any) -> None:
        self._env = env

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)


class RandomStart(_Wrapper):
    """PettingZoo's emulator leaves nothing to chance, so a game opens with random moves."""

    def reset(self, seed: int | None) -> tuple[dict[str, Any], Any]:
        if seed is not None:
            self._generator = np.random.default_rng(seed)
        seen, infos = self._env.reset()  # with a seed, it would only load the ROM again
        for _ in range(self._generator.integers(1, LONGEST_WAIT + 1)):
            choices = {agent: self._env.action_space(agent).n for agent in self._env.agents}
            moves = {agent: self._generator.integers(count) for agent, count in choices.items()}
            seen, *_, infos = self._env.step(moves)
        return seen, infos


class Preprocessed(_Wrapper):
    """For a PettingZoo game: each action is held for four frames, and the players see the
    brighter of the last two, since some objects are drawn only on every other frame."""

    def observation_space(self, agent: str) -> spaces.Box:
        return SCREEN

    def reset(self, seed: int | None) -> tuple[dict[str, Any], Any]:
        screens, infos = self._env.reset(seed=seed)
        return dict.fromkeys(screens, shrink(next(iter(screens.values())))), infos

    def step(self, actions: dict[str, Any]) -> tuple[Any, ...]:
        frames: list[Array] = []
        totals, ended, cut = (dict.fromkeys(actions, 0) for _ in range(3))
        while len(frames) < FRAME_SKIP and self._env.agents:
            held = {agent: actions[agent] for agent in self._env.agents}
            screens, rewards, now_ended, now_cut, _ = self._env.step(held)
            frames.append(next(iter(screens.values())))
            ended |= now_ended
            cut |= now_cut
            for agent, reward in rewards.items():
                totals[agent] += reward
        screen = shrink(np.max(frames[-2:], 0))
        return dict.fromkeys(self._env.possible_agents, screen), totals, ended, cut, {}
