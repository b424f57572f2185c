"""Exact values by value iteration (Bellman 1957) on a game's own step rule.

Effort is counted in transitions visited, about a nanosecond each, and never by the clock: whether
an optimum is known depends on the config alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.envs.game import Dynamics, Game, Rules
from rlcli.kernels import Array, Record, kernel

MOST_TRANSITIONS = 60_000_000
"""Memory for the list of transitions is four bytes each."""
LISTING_EFFORT = 10
"""Finding a transition costs about as much as visiting it this many times."""
SWEEP_EFFORT = 5_000
"""Python's overhead for one sweep over the states."""
SETTLED = 1e-13


class Solution(NamedTuple):
    """The best play from each state of `Transitions.states`."""

    values: Array
    actions: Array


@dataclass(frozen=True)
class Transitions:
    """Every state that play can reach, and where each action and draw takes it."""

    states: Array
    successors: Array
    """Indexed [action, draw, state]. 0 is the end of the episode and i + 1 is `states[i]`."""
    rewards: Array
    """Expected, indexed [action, state]."""
    draw_chances: Array
    start_chances: Array
    """For the first states."""
    legal: Array | None
    """Indexed [action, state], if the game has masks."""

    def from_start(self, values: Array) -> float:
        return float((values[: len(self.start_chances)] * self.start_chances).sum())

    def best(self, steps: int, effort: float, gamma: float = 1.0) -> Solution | None:
        """Optimal play with `steps` steps to go, or nothing if that takes more than `effort`."""
        count = len(self.states)
        values, actions = np.zeros(count + 1), np.zeros(count, np.int64)
        chances, q = gamma * self.draw_chances, np.empty_like(self.rewards)
        for _ in range(steps):
            effort -= 3 * self.successors.size + SWEEP_EFFORT
            if effort < 0:
                return None
            for action, successors in enumerate(self.successors):
                _back_up(successors, chances, self.rewards[action], values, q[action])
            if self.legal is not None:
                q[~self.legal] = np.finfo(float).min / 2
            if not _improve(q, values[1:], actions):
                break
        return Solution(values[1:], actions)

    def random(self, steps: int, effort: float) -> Array | None:
        """The values of uniformly random play, or nothing if that takes more than `effort`."""
        if steps * (self.successors.size + SWEEP_EFFORT) > effort:
            return None
        actions, _, count = self.successors.shape
        successors = self.successors.reshape(-1, count)
        chances, rewards = np.tile(self.draw_chances / actions, actions), self.rewards.mean(0)
        values, spare = np.zeros(count + 1), np.zeros(count + 1)
        for _ in range(steps):
            if self.legal is None:
                _back_up(successors, chances, rewards, values, spare[1:])
            else:
                q = self.rewards + self.draw_chances @ values[self.successors]
                spare[1:] = q.mean(0, where=self.legal)
            values, spare = spare, values
        return values[1:]


def list_transitions(game: Game, effort: float, *, every_start: bool = False) -> Transitions | None:
    """Search outwards from the starts; nothing if the game is too large for `effort`."""
    model = game.model(every_start=every_start)
    if model is None:
        return None
    ways = game.actions * len(model.draws)
    room = min(model.size, int(min(effort / LISTING_EFFORT, MOST_TRANSITIONS)) // ways)
    if room < len(model.starts):
        return None
    states = game.new_states(room + 1)  # the last is scratch space
    states[: len(model.starts)] = model.starts
    successors = np.empty((game.actions, len(model.draws), room), np.uint32)
    rewards = np.zeros((game.actions, room))
    count = _search_kernel(game.dynamics, model.number)(
        game.rules,
        states,
        len(model.starts),
        np.zeros(model.size, np.uint32),
        (model.draws, model.draw_chances),
        game.new_turn(),
        (successors, rewards),
    )
    if count > room:
        return None
    return Transitions(
        states[:count],
        np.ascontiguousarray(successors[..., :count]),
        np.ascontiguousarray(rewards[:, :count]),
        model.draw_chances,
        model.start_chances,
        _legal(game, states[:count]),
    )


def _legal(game: Game, states: Array) -> Array | None:
    if not (mask := game.dynamics.mask):
        return None
    legal = np.zeros((len(states), game.actions), bool)
    for state, out in zip(states, legal, strict=True):
        mask(game.rules, state, 0, out)
    return np.asarray((legal | ~legal.any(1, keepdims=True)).T)


@cache
def _search_kernel(
    dynamics: Dynamics, number: Callable[[Rules, Record], int]
) -> Callable[..., int]:
    step = dynamics.step

    @kernel
    def search(
        rules: Rules, states: Array, count: int, places: Array, chance: Any, turn: Any, out: Any
    ) -> int:
        draws, draw_chances = chance
        actions, paid = turn
        successors, rewards = out
        scratch = len(states) - 1
        for state in range(count):
            places[number(rules, states[state])] = state + 1
        state = 0
        while state < count:
            for action in range(len(successors)):
                actions[0] = action
                for way in range(len(draws)):
                    states[scratch] = states[state]
                    place = 0
                    if not step(rules, states[scratch], actions, draws[way], paid):
                        found = number(rules, states[scratch])
                        if places[found] == 0:
                            if count == scratch:
                                return count + 1
                            states[count] = states[scratch]
                            count += 1
                            places[found] = count
                        place = places[found]
                    successors[action, way, state] = place
                    rewards[action, state] += draw_chances[way] * paid[0]
            state += 1
        return count

    return search


@kernel
def _back_up(successors: Array, chances: Array, rewards: Array, values: Array, out: Array) -> None:
    for state in range(len(out)):
        out[state] = rewards[state]
    for way in range(len(chances)):
        chance, ahead = chances[way], successors[way]
        for state in range(len(out)):
            out[state] += chance * values[ahead[state]]


@kernel
def _improve(q: Array, values: Array, actions: Array) -> bool:
    """Take each state's best action, and tell whether any value is still changing."""
    is_changing = False
    for state in range(len(values)):
        # A tie keeps the action that first reached this value. Where steps are free, the other
        # tied actions may go round in circles.
        best, old = q[np.uint64(actions[state]), state], values[state]
        bar = best + SETTLED * abs(best)
        for action in range(len(q)):
            if q[action, state] > bar:
                best, actions[state] = q[action, state], action
                bar = best + SETTLED * abs(best)
        if not is_changing and best != old:
            is_changing = abs(best - old) / max(abs(best), abs(old)) > SETTLED
        values[state] = best
    return is_changing
