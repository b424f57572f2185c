"""Tabular Q-learning (Watkins 1989), with the whole loop compiled."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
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
    draw_for,
    finish_episode,
    member_records,
    overwrite,
    plain,
)
from rlcli.agents.lineup import (
    BY_TABLE,
    Lineup,
    Minds,
    Weights,
    anyone_playing,
    as_table,
    brains_of,
    decide,
    lead_of,
)
from rlcli.envs.game import FINISHED, PLAYING, Dynamics, Game, Rules
from rlcli.errors import InputError
from rlcli.kernels import Array, kernel, records
from rlcli.policies.greedy import highest
from rlcli.policies.policy import Choose
from rlcli.policies.schedules import scheduled
from rlcli.schema import Key

MOST_ENTRIES = 100_000_000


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
                f"{MOST_ENTRIES:,}. Use a smaller game, or agent=dqn."
            )

    def brain_shapes(self, game: Game) -> dict[str, tuple[int, ...]]:
        return {"q": (game.table_rows, game.actions)}

    def training_bytes(self, game: Game, limit: int) -> int:
        return 8 * game.table_rows * game.actions * len(brains_of(game))

    def learner(
        self, game: Game, members: Sequence[Member], frozen: Minds, device: str
    ) -> "TableLearner":
        return TableLearner(game, members, frozen, self.initial_q)

    def q_function(self, game: Game, weights: Weights, device: str) -> Array:
        return weights["q"]

    def rates(self) -> tuple[float, float, float]:
        return self.alpha, self.alpha * (1 - self.alpha_decay), self.gamma


class TableLearner:
    """A block of one member."""

    def __init__(
        self, game: Game, members: Sequence[Member], frozen: Minds, initial_q: float
    ) -> None:
        (member,) = members
        self.members = member_records(members)
        minds = {player: as_table(game, q) for player, q in frozen.items()}
        self._tables = {}
        for brain in brains_of(game):
            # Double precision: at γ 0.9, single cannot tell actions apart 150 moves from the goal.
            table = np.full((game.table_rows, game.actions), initial_q)
            self._tables[brain.prefix + "q"] = table
            minds |= dict.fromkeys(brain.players, table)
        lineup = Lineup(game, minds)
        self._copies, self._steps_per_call = game.open(1), game.steps_per_call
        self._loop = _learning_kernel(game.dynamics, member.policy.choose, game.actions)
        self._episodes, self._game = records(1, EPISODE), game
        play = self._episodes, *game.new_turn()
        self._arguments = (
            game.horizon,
            lead_of(game),
            self.members,
            lineup.parts,
            lineup.values,
            *play,
        )
        self._start_episode()

    def _start_episode(self) -> None:
        self._episodes[0] = (0, 0.0)
        self._copies.run(self._loop, *self._arguments, 0, 0)

    def advance(self, until: int) -> None:
        self._copies.run(self._loop, *self._arguments, until, self._steps_per_call)

    def weights(self, member: int) -> Weights:
        return self._tables

    def state(self) -> dict[str, Array]:
        play = {"members": self.members, "states": self._copies.states, "episodes": self._episodes}
        return plain(play) | {f"table/{name}": table for name, table in self._tables.items()}

    def replayed(self, *, only_new: bool) -> tuple[Array, Array]:
        return np.zeros(0, np.int64), np.zeros(0)

    def restore(self, state: Mapping[str, Array], replayed: Iterable[tuple[Array, Array]]) -> None:
        overwrite(self.state(), state, self._game, self._copies.states)
        if not self._game.is_compiled:
            self._start_episode()


@cache
def _learning_kernel(dynamics: Dynamics, choose: Choose, width: int) -> Callable[..., Any]:
    reset, _, step, _, row_of, script, standing = dynamics

    @kernel
    def learn(
        rules: Rules,
        states: Array,
        horizon: int,
        lead: int,
        members: Array,
        parts: Array,
        tables: tuple[Array, ...],
        episodes: Array,
        actions: Array,
        rewards: Array,
        until: int,
        most_steps: int,
    ) -> None:
        member, state, episode, players = members[0], states[0], episodes[0], len(tables)
        # A tuple's length is known to the compiler, so one player costs no more than in a loop of
        # its own. The assertion lets it unroll the loops over actions.
        alone = players == 1
        assert tables[0].shape[1] == width
        key, gamma, first, loss = member.key, member.gamma, member.steps, 0.0
        if most_steps == 0:
            reset(rules, state, draw_for(key, first - 1, RESTART))
        # Counters are kept in locals, which the compiler can hold in registers.
        now, last = first, min(until, member.limit, first + most_steps)
        age, total, finished = episode.steps, episode.total, member.episodes
        while now < last:
            level = scheduled(member.exploration, now, finished)
            for player in range(players):
                part = parts[player]
                part.is_playing = alone or standing(rules, state, player) == PLAYING
                if part.is_playing:
                    row = row_of(rules, state, player) if alone or part.kind == BY_TABLE else 0
                    q, draw = tables[player][np.uint64(row)], draw_for(key, now, CHOICE, player)
                    part.row = row
                    if alone:
                        actions[player] = choose(q, level, draw)
                    else:
                        actions[player] = decide(
                            script, choose, rules, state, player, part, q, level, draw
                        )
            ended = step(rules, state, actions, draw_for(key, now, MOVE), rewards)

            rate = scheduled(member.alpha, now, finished)
            for player in range(players):
                part, table = parts[player], tables[player]
                if alone or (part.is_playing and part.explores):
                    target = rewards[player]
                    if not (ended or standing(rules, state, player) == FINISHED):
                        target += gamma * highest(table[np.uint64(row_of(rules, state, player))])
                    entry = np.uint64(part.row), np.uint64(actions[player])
                    error = target - table[entry]
                    table[entry] += rate * error
                    loss += error * error

            now, age, total = now + 1, age + 1, total + rewards[0 if alone else lead]
            if ended or age >= horizon or not anyone_playing(standing, rules, state, players):
                member.steps, episode.total = now, total
                finish_episode(member, episode, True)
                reset(rules, state, draw_for(key, now - 1, RESTART))
                age, total, finished = 0, 0.0, member.episodes
                if finished >= member.episode_mark:
                    break
        member.steps, episode.steps, episode.total = now, age, total
        member.updates = member.steps
        member.tally.updates += member.steps - first
        member.tally.loss_sum += loss

    return learn
