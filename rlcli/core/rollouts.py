"""Episodes that are played to their end, without learning."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.core.collector import Collector, announcing, ignore, new_collector, playing
from rlcli.core.mapping import PolicyMapping, QFunctions
from rlcli.core.progress import new_progress
from rlcli.envs.game import Copies, Dynamics, Game, Rules
from rlcli.kernels import Array, Record, kernel, rule
from rlcli.policies.epsilon_greedy import choose_epsilon_greedy
from rlcli.policies.schedules import make_schedule


class _Sink(NamedTuple):
    returns: Array
    viewers: Array
    seen: Array
    """Indexed [view, live episode, ...]: what the networks are shown next."""


class Rollouts:
    """Episodes side by side. An episode's chances depend on the key and its number alone."""

    def __init__(
        self,
        game: Game,
        q_functions: QFunctions,
        copies: Copies,
        key: np.uint64,
        numbers: range,
        epsilon: float = 0.0,
    ) -> None:
        count, self._copies = len(numbers), copies
        self._mapping = mapping = PolicyMapping(game, q_functions, count)
        progress = new_progress(key, make_schedule("constant", epsilon, epsilon, 1))
        self._collector = new_collector(game, mapping, progress, count, first_episode=numbers.start)
        self.returns = np.zeros((count, game.players))
        self.steps = self._collector.episodes["steps"]
        seen = game.new_observations(len(mapping.viewers), count)
        self._sink, self._live = _Sink(self.returns, mapping.viewers, seen), np.arange(count)
        self._loop = _play_kernel(game.dynamics, game.actions)
        copies.run(self._loop, self._collector, self._sink, self._live, 0)

    def advance(self, steps: int) -> bool:
        """Play about so many steps, and at least one of each episode. True if any goes on."""
        live, seen, stride = self._live, self._sink.seen, max(1, steps // len(self._live))
        if len(seen):
            self._mapping.consult(lambda view: seen[view, : len(live)], live)
            stride = 1
        self._live = live[: self._copies.run(self._loop, self._collector, self._sink, live, stride)]
        return len(self._live) > 0


@rule
def _add_rewards(rules: Rules, state: Record, collector: Collector, sink: _Sink, env: int) -> None:
    for player in range(len(collector.values)):
        sink.returns[env, player] += collector.rewards[player]


@cache
def _play_kernel(dynamics: Dynamics, width: int) -> Callable[..., Any]:
    observe = dynamics.observe
    announce = announcing(dynamics, choose_epsilon_greedy, width, trains=False)
    start, collect = playing(
        dynamics, choose_epsilon_greedy, width, _add_rewards, ignore, trains=False
    )

    @kernel
    def play(
        rules: Rules, states: Array, collector: Collector, sink: _Sink, live: Array, stride: int
    ) -> int:
        """Play up to `stride` steps of each live episode, or start it if that is 0. Move those that
        go on to the front of `live`, write what their networks see next, and count them."""
        if stride == 0:
            start(rules, states, collector, sink)
        elif announce is not None:
            for place in range(len(live)):
                announce(rules, states, collector, live[place], place)
        going_on = 0
        for place in range(len(live)):
            env = live[place]
            for _ in range(stride):
                if collect(rules, states, collector, sink, env, place):
                    break
            else:
                live[going_on] = env
                for view in range(len(sink.viewers)):
                    observe(rules, states[env], sink.viewers[view], sink.seen[view, going_on])
                going_on += 1
        return going_on

    return play
