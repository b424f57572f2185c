"""A game behind Gymnasium's interface."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Game


class GameEnv(gymnasium.Env[Any, Any]):
    """Calls the same rules as the compiled loops, as plain Python."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi"], "render_fps": 8}  # type: ignore[misc]

    def __init__(self, game: Game, render_mode: str | None = None) -> None:
        self.game = game
        self.render_mode = render_mode
        self.observation_space = game.observation_space
        self.action_space = spaces.Discrete(game.actions)
        self._state = game.new_states(1)[0]
        self._actions, self._rewards = game.new_turn()
        self._steps = 0

    @np.errstate(over="ignore")  # random numbers wrap round on purpose
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.game.dynamics.reset(self.game.rules, self._state, self.np_random.random())
        self._steps = 0
        return self.game.observation_of(self._state), {}

    @np.errstate(over="ignore")
    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"An action is 0 to {self.game.actions - 1}, not {action!r}.")
        self._actions[0] = action
        terminated = self.game.dynamics.step(
            self.game.rules, self._state, self._actions, self.np_random.random(), self._rewards
        )
        self._steps += 1
        truncated = not terminated and self._steps >= self.game.horizon
        return (
            self.game.observation_of(self._state),
            float(self._rewards[0]),
            terminated,
            truncated,
            {},
        )

    def render(self) -> Any:
        return "\n".join(self.game.picture(self._state)) if self.render_mode == "ansi" else None
