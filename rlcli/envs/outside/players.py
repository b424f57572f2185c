"""PettingZoo's two interfaces: players that all act at once, and players that take turns."""

import re
from collections.abc import Generator
from itertools import count
from typing import Any

import numpy as np

from rlcli.envs.game import PLAYING, TERMINATED, TRUNCATED, WAITING
from rlcli.envs.outside.actions import Actions, mask_in
from rlcli.envs.outside.connection import Connection, Port, Wiring
from rlcli.envs.outside.contract import RESET, STEP, Breach, returned, reward_of
from rlcli.envs.outside.habits import Moment


def team_of(agent: Any) -> str:
    return re.sub(r"_?\d+$", "", str(agent)) or "agent"


def in_teams(agents: list[Any]) -> list[Any]:
    teams = list(map(team_of, agents))
    return sorted(agents, key=lambda agent: teams.index(team_of(agent)))


class _Players(Connection):
    """An agent that is absent, whether it has left or is yet to come, is cut off."""

    def __init__(self, env: Any, port: Port, wiring: Wiring) -> None:
        super().__init__(env, port, wiring)
        self.players = {agent: n for n, agent in enumerate(in_teams(env.possible_agents))}

    def player(self, agent: Any) -> int:
        if agent not in self.players:
            raise Breach(f"the agent {agent!r} is not among possible_agents")
        return self.players[agent]


class AtOnce(_Players):
    def reset(self, seed: int | None) -> None:
        self.begin()
        observations, infos = returned(self.env.reset(seed=seed), RESET)
        self._take(observations, infos, {})

    def step(self) -> None:
        rho, port = self.wiring.rho, self.port
        chosen = {agent: self.action(self.players[agent]) for agent in self.env.agents}
        observations, paid, terminated, truncated, infos = returned(self.env.step(chosen), STEP)
        self._take(observations, infos, terminated)
        self.tally((infos or {}).get(next(iter(self.players))))
        for agent, player in self.players.items():
            reward = reward_of(paid.get(agent, 0.0))
            port.rewards[player] = reward * rho if rho is not None and reward > 0 else reward
            if terminated.get(agent) or truncated.get(agent):
                port.standings[player] = TERMINATED if terminated.get(agent) else TRUNCATED

    def _take(self, observations: dict[Any, Any], infos: Any, terminated: dict[Any, Any]) -> None:
        self.port.standings[:] = TRUNCATED
        for agent in self.env.agents:
            self.port.standings[self.player(agent)] = PLAYING
            if agent not in observations:
                raise Breach(f"the agent {agent!r} is in play, and has no observation")
        for agent, player in self.players.items():
            if agent in observations:
                info, is_over = (infos or {}).get(agent), bool(terminated.get(agent))
                self.take(player, observations[agent], info, is_over=is_over)

    @staticmethod
    def wander(env: Any, seed: int, obeys: bool) -> Generator[Moment]:
        first, generator = env.possible_agents[0], np.random.default_rng(seed)
        actions = {agent: Actions(env.action_space(agent)) for agent in env.possible_agents}
        for episode in count(seed):
            seen, infos = returned(env.reset(seed=episode), RESET)
            moment = Moment(seen.get(first))
            while True:
                masks = {a: mask_in(seen.get(a), (infos or {}).get(a)) for a in env.agents if obeys}
                yield moment._replace(mask=next((m for m in masks.values() if m is not None), None))
                if not env.agents:
                    break
                chosen = {a: actions[a].draw(generator, masks.get(a)) for a in env.agents}
                seen, paid, terminated, truncated, infos = returned(env.step(chosen), STEP)
                is_cut, info = bool(truncated) and all(truncated.values()), (infos or {}).get(first)
                rest = seen, paid, terminated
                moment = Moment(seen.get(first), rest, is_cut, not env.agents, info)


class InTurn(_Players):
    """A step is one agent's move. Only the agent whose turn comes next is shown anything new."""

    def reset(self, seed: int | None) -> None:
        env = self.env
        self.begin()
        env.reset(seed=seed)
        self.port.standings[:] = TRUNCATED
        for agent in env.agents:
            if agent != env.agent_selection:
                self.take(self.player(agent), env.observe(agent), None, is_over=True)
        self._pass_turn(tallies=False)

    def step(self) -> None:
        env, rewards = self.env, self.port.rewards
        env.step(self.action(self.players[env.agent_selection]))
        paid = env.rewards
        for agent, player in self.players.items():
            rewards[player] = reward_of(paid.get(agent, 0.0))
        self._pass_turn(tallies=bool(self.wiring.figures))

    def _pass_turn(self, tallies: bool) -> None:
        env, standings, goes_on = self.env, self.port.standings, False
        terminations, truncations = env.terminations, env.truncations
        for agent in env.agents:
            player, status = self.player(agent), TRUNCATED if truncations[agent] else WAITING
            status = TERMINATED if terminations[agent] else status
            was_in, standings[player] = standings[player] in (PLAYING, WAITING), status
            goes_on |= status == WAITING
            if was_in and status == TRUNCATED:  # learning bootstraps from this
                self.take(player, env.observe(agent), env.infos.get(agent))
            if tallies and was_in and player == 0 and status != WAITING:
                self.tally(env.infos.get(agent))
        if not goes_on:
            for player in range(len(standings)):  # any that left without a word have ended
                standings[player] = TRUNCATED if standings[player] == TRUNCATED else TERMINATED
            return
        agent = _next_to_move(env)
        player, info = self.player(agent), env.infos.get(agent)
        standings[player] = PLAYING
        self.take(player, env.observe(agent), info)
        if tallies and player == 0:
            self.tally(info)

    def shown_to(self, player: int) -> Any:
        return self.env.observe(list(self.players)[player])

    @staticmethod
    def wander(env: Any, seed: int, obeys: bool) -> Generator[Moment]:
        agents, generator = env.possible_agents, np.random.default_rng(seed)
        actions = {agent: Actions(env.action_space(agent)) for agent in agents}
        for episode in count(seed):
            env.reset(seed=episode)
            paid: list[Any] = [0.0] * len(agents)
            while any(not (env.terminations[a] or env.truncations[a]) for a in env.agents):
                agent = _next_to_move(env)
                seen, info = env.observe(agent), env.infos.get(agent)
                mask, is_first = mask_in(seen, info) if obeys else None, agent == agents[0]
                own = (seen, info) if is_first else (None, None)
                yield Moment(own[0], (seen, paid), info=own[1], mask=mask, rewards=paid)
                env.step(actions[agent].draw(generator, mask))
                paid = [env.rewards.get(each, 0.0) for each in agents]
            is_cut = any(env.truncations.values())
            yield Moment(None, paid, is_cut, True, env.infos.get(agents[0]), rewards=paid)


def _next_to_move(env: Any) -> Any:
    """An agent that has ended takes one last, empty turn."""
    for _ in range(len(env.agents) + 1):
        agent = env.agent_selection
        if not (env.terminations[agent] or env.truncations[agent]):
            return agent
        env.step(None)
    raise Breach("the turn never passes from an agent that has ended")
