"""A game of several players behind PettingZoo's parallel interface."""

from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from rlcli.envs.game import PLAYING, TERMINATED, Game


class ParallelGame(ParallelEnv):  # type: ignore[misc]
    """Calls the same rules as the compiled loops, as plain Python. The caller plays every side."""

    def __init__(self, game: Game, render_mode: str | None = None) -> None:
        self.game, self.render_mode = game, render_mode
        self.metadata = {"name": type(game).__name__.lower(), "render_modes": ["ansi"]}
        self.possible_agents = game.player_names
        self.agents: list[str] = []
        self.observation_spaces = {a: deepcopy(game.observation_space) for a in game.player_names}
        self.action_spaces = {agent: spaces.Discrete(game.actions) for agent in game.player_names}
        self._state, self._steps = game.new_states(1)[0], 0
        self._generator = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    @np.errstate(over="ignore")  # random numbers wrap round on purpose
    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if seed is not None:
            self._generator = np.random.default_rng(seed)
        self.game.dynamics.reset(self.game.rules, self._state, self._generator.random())
        self.agents, self._steps = list(self.possible_agents), 0
        seen = {a: self.game.observation_of(self._state, n) for n, a in enumerate(self.agents)}
        return seen, {agent: {} for agent in self.agents}

    @np.errstate(over="ignore")
    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        game, state, (chosen, rewards) = self.game, self._state, self.game.new_turn()
        players = {agent: self.possible_agents.index(agent) for agent in self.agents}
        for agent, player in players.items():
            if not self.action_spaces[agent].contains(actions.get(agent)):
                raise ValueError(f"{agent} needs an action from 0 to {game.actions - 1}.")
            chosen[player] = actions[agent]
        over = game.dynamics.step(game.rules, state, chosen, self._generator.random(), rewards)
        self._steps += 1
        standings = {a: game.dynamics.standing(game.rules, state, n) for a, n in players.items()}
        terminated = {agent: bool(over) or now == TERMINATED for agent, now in standings.items()}
        cut = {
            agent: not terminated[agent] and (now != PLAYING or self._steps >= game.horizon)
            for agent, now in standings.items()
        }
        self.agents = [agent for agent in players if not (terminated[agent] or cut[agent])]
        seen = {agent: game.observation_of(state, player) for agent, player in players.items()}
        paid = {agent: float(rewards[player]) for agent, player in players.items()}
        return seen, paid, terminated, cut, {agent: {} for agent in players}

    def render(self) -> str | None:
        return "\n".join(self.game.picture(self._state)) if self.render_mode == "ansi" else None
