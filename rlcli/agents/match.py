"""Episodes that are played to their end, without learning."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from rlcli.agents.agent import CHOICE, MOVE, RESTART, draw_for
from rlcli.agents.lineup import BY_NETWORK, BY_TABLE, Lineup, Minds, anyone_playing, decide
from rlcli.envs.game import PLAYING, Copies, Dynamics, Game, Rules
from rlcli.kernels import Array, kernel
from rlcli.policies.epsilon_greedy import choose_epsilon_greedy


class Match:
    """Episodes side by side. An episode's chances depend on the key and its number alone, so
    policies meet the same luck."""

    def __init__(
        self,
        game: Game,
        minds: Minds,
        copies: Copies,
        key: np.uint64,
        numbers: range,
        epsilon: float = 0.0,
    ) -> None:
        count, self._copies = len(numbers), copies
        self._lineup = lineup = Lineup(game, minds, count)
        self.returns, self.steps = np.zeros((count, game.players)), np.zeros(count, np.int64)
        self._live, self._seen = np.arange(count), game.new_observations(len(lineup.viewers), count)
        self._loop = _play_kernel(game.dynamics, game.actions)
        self._arguments = (
            *(game.horizon, key, numbers.start, float(epsilon), self.returns, self.steps),
            *(lineup.parts, lineup.values, lineup.viewers, self._seen),
            *game.new_turn(),
        )
        copies.run(self._loop, *self._arguments, self._live, 0)

    def advance(self, steps: int) -> bool:
        """Play about so many steps, and at least one of each episode. True if any goes on."""
        live, stride = self._live, max(1, steps // len(self._live))
        if len(self._seen):
            self._lineup.consult(lambda view: self._seen[view, : len(live)], live, slice(0))
            stride = 1
        self._live = live[: self._copies.run(self._loop, *self._arguments, live, stride)]
        return len(self._live) > 0


@cache
def _play_kernel(dynamics: Dynamics, width: int) -> Callable[..., Any]:
    reset, _, step, observe, row_of, script, standing = dynamics
    choose = choose_epsilon_greedy

    @kernel
    def advance(
        rules: Rules,
        states: Array,
        horizon: int,
        key: np.uint64,
        first: int,
        epsilon: float,
        returns: Array,
        steps: Array,
        parts: Array,
        values: tuple[Array, ...],
        viewers: Array,
        seen: Array,
        actions: Array,
        rewards: Array,
        live: Array,
        stride: int,
    ) -> int:
        """Play up to `stride` steps of each live episode, or start it if that is 0. Move those that
        go on to the front of `live`, write what their networks see next, and count them."""
        assert values[0].shape[1] == width
        going_on, players = 0, len(values)
        for place in range(len(live)):
            episode = live[place]
            state, origin, over = states[episode], (first + episode) << 32, False
            if stride == 0:
                reset(rules, state, draw_for(key, origin, RESTART))
            for now in range(origin + steps[episode], origin + steps[episode] + stride):
                for player in range(players):
                    if standing(rules, state, player) == PLAYING:
                        part = parts[player]
                        row = place if part.kind == BY_NETWORK else 0
                        row = row_of(rules, state, player) if part.kind == BY_TABLE else row
                        q, draw = values[player][row], draw_for(key, now, CHOICE, player)
                        actions[player] = decide(
                            script, choose, rules, state, player, part, q, epsilon, draw
                        )
                ended = step(rules, state, actions, draw_for(key, now, MOVE), rewards)
                steps[episode] += 1
                for player in range(players):
                    returns[episode, player] += rewards[player]
                ended = ended or not anyone_playing(standing, rules, state, players)
                if over := ended or steps[episode] >= horizon:
                    break
            if not over:
                live[going_on] = episode
                for view, player in enumerate(viewers):
                    observe(rules, state, player, seen[view, going_on])
                going_on += 1
        return going_on

    return advance
