"""Many copies of a game for each member, stepped together by compiled code."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.agents.agent import (
    CHOICE,
    EPISODE,
    MOVE,
    RESTART,
    Member,
    draw_for,
    finish_episode,
    member_records,
)
from rlcli.agents.dqn.settings import DQN
from rlcli.envs.game import Dynamics, Game, Rules
from rlcli.kernels import Array, kernel, records
from rlcli.policies.policy import Choose
from rlcli.policies.schedules import scheduled

ACTION, REWARD, DISCOUNT = range(3)
"""The columns of `Arena.outcomes`."""


class Terms(NamedTuple):
    """How training departs from the task."""

    horizon: int
    explorers: int
    """This many of the copies start anywhere."""
    exploring_steps: int
    reward_scale: float
    reward_clip: float


class Arena:
    """Arrays are indexed [seat, copy, ...]. A round is one step in every copy."""

    def __init__(self, settings: DQN, game: Game, members: Sequence[Member]) -> None:
        shape = (len(members), settings.num_envs)
        self.members = member_records(members)
        self.seated = np.arange(len(members))
        """The member in each seat."""
        self.observations = game.new_observations(*shape)
        """What the next round acts on."""
        self.seen = game.new_observations(*shape, 2)
        """Before and after the latest round's steps; after is never the start of a new episode."""
        self.outcomes = np.zeros((*shape, 3), np.float32)
        terms = Terms(
            game.horizon,
            math.ceil(settings.exploring_starts * settings.num_envs),
            min(settings.exploring_steps, game.horizon),
            settings.reward_scale,
            settings.reward_clip or math.inf,
        )
        self._round = _round_kernel(game.dynamics, members[0].policy.choose)
        games = game.new_states(shape), records(shape, EPISODE)
        self.by_seat = (self.seated, *games, self.observations, self.seen, self.outcomes)
        self._arguments = (game.rules, terms, self.members, *game.new_turn(), *self.by_seat)
        self._round(*self._arguments, np.zeros((*shape, game.actions), np.float32), True)

    def play(self, q: Array) -> None:
        """A round for the first `len(q)` seats, cut short where a member meets its limit."""
        self._round(*self._arguments, q, False)


@cache
def _round_kernel(dynamics: Dynamics, choose: Choose) -> Callable[..., Any]:
    reset, scatter, step, observe, _ = dynamics

    @kernel
    def play_round(
        rules: Rules,
        terms: Terms,
        members: Array,
        actions: Array,
        rewards: Array,
        seated: Array,
        states: Array,
        episodes: Array,
        observations: Array,
        seen: Array,
        outcomes: Array,
        q: Array,
        opening: bool,
    ) -> None:
        for seat in range(len(q)):
            member = members[seated[seat]]
            for copy in range(q.shape[1]):
                state, episode = states[seat, copy], episodes[seat, copy]
                exploring = copy < terms.explorers
                now, restart = -1 - copy, opening
                if not opening and member.steps < member.limit:
                    now = member.steps
                    level = scheduled(member.exploration, now, member.episodes)
                    actions[0] = choose(q[seat, copy], level, draw_for(member.key, now, CHOICE))
                    observe(rules, state, 0, seen[seat, copy, 0])
                    ended = step(rules, state, actions, draw_for(member.key, now, MOVE), rewards)
                    observe(rules, state, 0, seen[seat, copy, 1])

                    outcome, reward = outcomes[seat, copy], rewards[0] * terms.reward_scale
                    outcome[ACTION] = actions[0]
                    outcome[REWARD] = min(max(reward, -terms.reward_clip), terms.reward_clip)
                    outcome[DISCOUNT] = 0.0 if ended else member.gamma

                    member.steps += 1
                    episode.steps += 1
                    episode.total += rewards[0]
                    cap = terms.exploring_steps if exploring else terms.horizon
                    if restart := ended or episode.steps >= cap:
                        finish_episode(member, episode, not exploring)
                if restart and exploring:
                    scatter(rules, state, draw_for(member.key, now, RESTART))
                elif restart:
                    reset(rules, state, draw_for(member.key, now, RESTART))
                observe(rules, state, 0, observations[seat, copy])

    return play_round
