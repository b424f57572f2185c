"""Many copies of a game for each member, stepped together by compiled code."""

import math
from collections.abc import Callable, Mapping, Sequence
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
    overwrite,
    plain,
)
from rlcli.agents.dqn.ledger import Ledger, frame_row, is_sound, new_ledger, open_slot
from rlcli.agents.dqn.settings import DQN
from rlcli.agents.lineup import (
    BY_NETWORK,
    BY_TABLE,
    Lineup,
    Minds,
    anyone_playing,
    decide,
    lead_of,
)
from rlcli.envs.game import FINISHED, PLAYING, Dynamics, Game, Rules
from rlcli.kernels import Array, Record, kernel, records, rule
from rlcli.policies.policy import Choose
from rlcli.policies.schedules import scheduled

RESULT, NEXT = range(2)
"""What a step led to, and what is acted on next. They differ where an episode was restarted."""


class Terms(NamedTuple):
    """How training departs from the task."""

    horizon: int
    lead: int
    explorers: int
    """This many of the copies start anywhere."""
    exploring_steps: int
    reward_scale: float
    reward_clip: float


class Sights(NamedTuple):
    """The latest round's observations, indexed [`RESULT` or `NEXT`, seat, view, copy, ...]."""

    seen: Array
    rows: Array
    """Where each belongs among the replay's frames."""
    viewers: Array


class Arena:
    """A round is one step in every copy. A member's seat is its row in what the networks read."""

    def __init__(self, settings: DQN, game: Game, members: Sequence[Member], frozen: Minds) -> None:
        count, copies = len(members), settings.num_envs
        self._game, self.members = game, member_records(members)
        self.lineup = Lineup(game, frozen, count * copies, training=True)
        viewers = self.lineup.viewers
        depth = settings.replay_depth(max(member.limit for member in members))
        self.ledger = new_ledger(count, depth, copies, game.players, len(viewers))
        shape = (2, count, len(viewers), copies)
        self.sights = Sights(game.new_observations(*shape), np.zeros(shape, np.int64), viewers)
        self.seated = np.arange(count)
        """The member in each seat."""
        self.kept = np.zeros((count, copies), np.float32)
        """By seat and copy: 0 where an episode has just begun, and memories must be cleared."""
        self.by_seat = (self.seated, self.kept, *self.sights.seen, *self.sights.rows)
        self.copies, self.episodes = game.open(count * copies), records(count * copies, EPISODE)
        terms = Terms(
            game.horizon,
            lead_of(game),
            math.ceil(settings.exploring_starts * copies),
            min(settings.exploring_steps, game.horizon),
            settings.reward_scale,
            settings.reward_clip or math.inf,
        )
        self._round = _round_kernel(game.dynamics, members[0].policy.choose)
        self._arguments = (
            *(terms, self.members, self.seated, self.episodes, self.lineup.parts),
            *(self.lineup.values, *game.new_turn(), self.ledger, self.sights, self.kept),
        )
        self.start_episodes()

    def start_episodes(self) -> None:
        self.episodes[:] = (0, 0.0)
        self.copies.run(self._round, *self._arguments, len(self.seated), True)

    def state(self) -> dict[str, Array]:
        memories = {f"memory{player}": each for player, each in self.lineup.memories.items()}
        return plain(
            {"members": self.members, "seated": self.seated, "kept": self.kept}
            | {"states": self.copies.states, "episodes": self.episodes}
            | {"seen": self.sights.seen, "rows": self.sights.rows}
            | {name: getattr(self.ledger, name) for name in ("steps", "ages", "heads", "filled")}
            | memories
        )

    def restore(self, saved: Mapping[str, Array]) -> None:
        overwrite(self.state(), saved, self._game, self.copies.states)
        if sorted(self.seated) != list(range(len(self.seated))) or not is_sound(self.ledger):
            raise ValueError("its replay points outside itself")

    def play(self, seats: int) -> bool:
        """A round for the first seats, on the values in the lineup, cut short where a member meets
        its limit. True if a member has reached its `episode_mark`."""
        if self.lineup.memories:
            copies, seen = self.kept.shape[1], self.sights.seen[NEXT, :seats]
            lanes = (self.seated[:seats, None] * copies + np.arange(copies)).ravel()
            fresh = self.kept[:seats].ravel() == 0
            self.lineup.consult(lambda view: np.concatenate(seen[:, view]), lanes, fresh)
        return bool(self.copies.run(self._round, *self._arguments, seats, False))


@rule
def _gather(
    observe: Callable[[Rules, Record, int, Array], None],
    rules: Rules,
    state: Record,
    ledger: Ledger,
    sights: Sights,
    which: int,
    seat: int,
    member: int,
    copy: int,
) -> None:
    """Take every view of the state, for the newest slot of its ring."""
    for view, player in enumerate(sights.viewers):
        observe(rules, state, player, sights.seen[which, seat, view, copy])
        row = frame_row(ledger, member, ledger.heads[member, copy], view)
        sights.rows[which, seat, view, copy] = row


@cache
def _round_kernel(dynamics: Dynamics, choose: Choose) -> Callable[..., Any]:
    reset, scatter, step, observe, row_of, script, standing = dynamics

    @kernel
    def play_round(
        rules: Rules,
        states: Array,
        terms: Terms,
        members: Array,
        seated: Array,
        episodes: Array,
        parts: Array,
        values: tuple[Array, ...],
        actions: Array,
        rewards: Array,
        ledger: Ledger,
        sights: Sights,
        kept: Array,
        seats: int,
        opening: bool,
    ) -> bool:
        copies, players, at_mark = kept.shape[1], len(values), False
        for seat in range(seats):
            number = seated[seat]
            member = members[number]
            for copy in range(copies):
                state, episode = states[number * copies + copy], episodes[number * copies + copy]
                exploring, restart = copy < terms.explorers, opening
                now = -1 - copy - member.steps  # an opening draws numbers that no step does
                if not opening:
                    now = member.steps
                    if now >= member.limit:
                        break
                    level = scheduled(member.exploration, now, member.episodes)
                    for player in range(players):
                        part = parts[player]
                        part.is_playing = standing(rules, state, player) == PLAYING
                        if part.is_playing:
                            row = seat * copies + copy if part.kind == BY_NETWORK else 0
                            row = row_of(rules, state, player) if part.kind == BY_TABLE else row
                            q, draw = values[player][row], draw_for(member.key, now, CHOICE, player)
                            actions[player] = decide(
                                script, choose, rules, state, player, part, q, level, draw
                            )
                    ended = step(rules, state, actions, draw_for(member.key, now, MOVE), rewards)

                    for player in range(players):
                        taken = ledger.steps[number, ledger.heads[number, copy], player]
                        taken.is_taken, taken.action = parts[player].is_playing, actions[player]
                        reward = rewards[player] * terms.reward_scale
                        taken.reward = min(max(reward, -terms.reward_clip), terms.reward_clip)
                        taken.ends = ended or standing(rules, state, player) == FINISHED
                    member.steps += 1
                    episode.steps += 1
                    episode.total += rewards[terms.lead]
                    open_slot(ledger, number, copy, episode.steps)
                    _gather(observe, rules, state, ledger, sights, RESULT, seat, number, copy)

                    cap = terms.exploring_steps if exploring else terms.horizon
                    over = ended or not anyone_playing(standing, rules, state, players)
                    if restart := over or episode.steps >= cap:
                        finish_episode(member, episode, not exploring)
                        at_mark |= member.episodes >= member.episode_mark
                if restart:
                    if exploring:
                        scatter(rules, state, draw_for(member.key, now, RESTART))
                    else:
                        reset(rules, state, draw_for(member.key, now, RESTART))
                    open_slot(ledger, number, copy, 0)
                if opening:
                    _gather(observe, rules, state, ledger, sights, RESULT, seat, number, copy)
                _gather(observe, rules, state, ledger, sights, NEXT, seat, number, copy)
                kept[seat, copy] = not restart
        return at_mark

    return play_round
