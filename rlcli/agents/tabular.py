"""Tabular Q-learning (Watkins 1989), with the whole loop compiled."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import numpy as np

from rlcli.agents.agent import (
    CHOICE,
    EPISODE,
    MOVE,
    RESTART,
    Agent,
    Member,
    Weights,
    draw_for,
    finish_episode,
    member_records,
)
from rlcli.envs.game import Dynamics, Game, Rules
from rlcli.errors import InputError
from rlcli.kernels import Array, kernel, records
from rlcli.policies.greedy import highest
from rlcli.policies.policy import Choose
from rlcli.policies.schedules import scheduled
from rlcli.schema import Key

MOST_ENTRIES = 100_000_000
STEPS_PER_CALL = 1_000_000
"""Ctrl-C has to wait for a compiled call to return."""


@dataclass(frozen=True)
class Tabular(Agent):
    """Q-learning with one table entry for each observation and action."""

    alpha: Annotated[float, Key("learning rate", above=0, most=1)]
    alpha_decay: Annotated[
        float, Key("share of alpha that is gone by the last step, linearly", least=0, most=1)
    ]
    gamma: Annotated[float, Key("discount", least=0, most=1)]
    initial_q: Annotated[float, Key("value of every entry at the start")]

    uses_device = False
    step_effort = 10

    @property
    def block_capacity(self) -> int:
        return 1

    def block_key(self) -> Hashable:
        return Tabular

    def check(self, game: Game) -> None:
        if (entries := game.table_rows * game.actions) > MOST_ENTRIES:
            raise InputError(
                f"A table for this game would have {entries:,} entries, and the limit is "
                f"{MOST_ENTRIES:,}. Use a smaller env.size, or agent=dqn."
            )

    def weight_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        return {"q": (game.table_rows, game.actions)}

    def training_bytes(self, game: Game, limit: int) -> int:
        return 8 * game.table_rows * game.actions

    def learner(self, game: Game, members: Sequence[Member], device: str) -> "TableLearner":
        return TableLearner(game, members, self.initial_q)

    def q_function(self, game: Game, weights: Weights, device: str) -> Array:
        return weights["q"]

    def rates(self) -> tuple[float, float, float]:
        return self.alpha, self.alpha * (1 - self.alpha_decay), self.gamma


class TableLearner:
    """A block of one member."""

    def __init__(self, game: Game, members: Sequence[Member], initial_q: float) -> None:
        (member,) = members
        self.members = member_records(members)
        # Double precision: at γ 0.9, single cannot tell actions apart 150 moves from the goal.
        self.table = np.full((game.table_rows, game.actions), initial_q)
        self._loop = _learning_kernel(game.dynamics, member.policy.choose, game.actions)
        play = (game.new_states(1), records(1, EPISODE), *game.new_turn())
        self._arguments = (game.rules, game.horizon, self.members, self.table, *play)
        self._steps, self._limit = 0, member.limit
        self.advance(0)

    def advance(self, until: int) -> None:
        self._steps = min(until, self._limit, self._steps + STEPS_PER_CALL)
        self._loop(*self._arguments, self._steps)

    def weights(self, member: int) -> Weights:
        return {"q": self.table}


@cache
def _learning_kernel(dynamics: Dynamics, choose: Choose, width: int) -> Callable[..., Any]:
    reset, step, row_of = dynamics.reset, dynamics.step, dynamics.row

    @kernel
    def learn(
        rules: Rules,
        horizon: int,
        members: Array,
        q: Array,
        states: Array,
        episodes: Array,
        actions: Array,
        rewards: Array,
        until: int,
    ) -> None:
        member, state, episode = members[0], states[0], episodes[0]
        assert q.shape[1] == width  # which also lets the compiler unroll the loops over actions
        key, gamma, first = member.key, member.gamma, member.steps
        if first == 0:
            reset(rules, state, draw_for(key, -1, RESTART))
        row, loss = np.uint64(row_of(rules, state, 0)), 0.0
        for now in range(first, until):
            level = scheduled(member.exploration, now, member.episodes)
            actions[0] = action = choose(q[row], level, draw_for(key, now, CHOICE))
            ended = step(rules, state, actions, draw_for(key, now, MOVE), rewards)
            next_row = np.uint64(row_of(rules, state, 0))

            target = rewards[0] if ended else rewards[0] + gamma * highest(q[next_row])
            error = target - q[row, np.uint64(action)]
            q[row, np.uint64(action)] += scheduled(member.alpha, now, 0) * error
            loss += error * error

            episode.steps += 1
            episode.total += rewards[0]
            if ended or episode.steps >= horizon:
                finish_episode(member, episode, True)
                reset(rules, state, draw_for(key, now, RESTART))
                next_row = np.uint64(row_of(rules, state, 0))
            row = next_row
        member.steps = member.updates = until
        member.tally.updates += until - first
        member.tally.loss_sum += loss

    return learn
