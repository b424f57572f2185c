"""The one place where a game is played: for training, evaluation and `rlcli play`, with any
learner and any number of players. What becomes of each transition is its sink's business."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlcli.core.episode_log import log_episode, new_log
from rlcli.core.mapping import BY_CHANCE, BY_NETWORK, BY_SCRIPT, BY_TABLE, PolicyMapping, lead_of
from rlcli.core.progress import count_episode
from rlcli.envs.game import PLAYING, TERMINATED, WAITING, Dynamics, Game, Rules
from rlcli.kernels import Array, Record, records, redraw, rule, uniform
from rlcli.policies.greedy import choose_greedy, highest
from rlcli.policies.policy import Choose, Holding
from rlcli.policies.schedules import scheduled

EPISODE = np.dtype([("steps", np.int64), ("total", np.float64)])
"""An episode under way, with the lead player's return so far."""

TRANSITION = np.dtype(
    [("row", np.int64), ("value", np.float64)]
    + [(name, np.bool_) for name in ("is_taken", "is_greedy", "terminated", "waits")],
    align=True,
)
"""A player's part in the latest step, beside its action and reward. `row` is the one that it chose
from, and `value` the highest there. A player that is truncated is not `terminated`, so learning
bootstraps. One that `waits` is in the game, and does not have the next turn."""

HOLD = np.dtype([("action", np.int32), ("steps", np.int32)])
"""An exploratory action, and for how many more steps it is taken."""

CHOICE, MOVE, RESTART = range(3)
"""What each step draws a number for."""
BEFORE, AFTER = range(2)


class Collector(NamedTuple):
    """Parallel environments in play, but for the game's own rules and states."""

    progress: Array
    episodes: Array
    """One for each environment."""
    players: Array
    values: tuple[Array, ...]
    """With `players`, the policy mapping."""
    actions: Array
    rewards: Array
    transitions: Array
    masks: Array
    """Indexed [`BEFORE` or `AFTER` the latest step, player, action]: whether it is legal."""
    legal_values: Array
    """Room for the Q-values of the legal actions."""
    horizon: int
    lead: int
    first_episode: int
    """In an evaluation, the number of the first environment's episode."""
    explorers: int
    """So many of the environments have exploring starts."""
    exploring_steps: int
    holds: Array
    """Indexed [environment, player]."""
    log: Array


def new_collector(
    game: Game,
    mapping: PolicyMapping,
    progress: Array,
    envs: int,
    *,
    first_episode: int = 0,
    explorers: int = 0,
    exploring_steps: int = 0,
    is_logged: bool = False,
) -> Collector:
    masked = game.actions if game.dynamics.mask else 0
    return Collector(
        progress,
        records(envs, EPISODE),
        mapping.players,
        tuple(mapping.values),
        *game.new_turn(),
        records(game.players, TRANSITION),
        np.ones((2, game.players, masked), bool),
        np.zeros(masked),
        game.horizon,
        lead_of(game),
        first_episode,
        explorers,
        min(exploring_steps, game.horizon),
        records((envs, game.players), HOLD),
        new_log(is_logged),
    )


@rule
def draw_for(key: np.uint64, step: int, purpose: int, player: int = 0) -> float:
    return uniform(key + np.uint64(player) * np.uint64(0xD1B54A32D192ED03), 3 * step + purpose)


Hook = Callable[[Rules, Record, Collector, Any, int], None]
"""A rule (rules, state, collector, sink, environment)."""


@rule
def ignore(rules: Rules, state: Record, collector: Collector, sink: Any, env: int) -> None:
    pass


class Playing(NamedTuple):
    """The collector's rules for one game, policy and sink."""

    start: Callable[[Rules, Array, Collector, Any], None]
    """(rules, states, collector, sink): begin an episode in every environment."""
    collect: Callable[[Rules, Array, Collector, Any, int, int], bool]
    """(rules, states, collector, sink, environment, its row of the networks' values): make one
    step, and tell whether the episode is over. In training, the next one has then begun."""


@cache
def playing(
    dynamics: Dynamics, choose: Choose, width: int, on_step: Hook, on_start: Hook, *, trains: bool
) -> Playing:
    reset, scatter, step, _, _, _, standing, mask, event, tick = dynamics
    act, note_masks = _acting(dynamics, choose, width), _masking(dynamics) if mask else None
    holds = isinstance(choose, Holding)

    @rule
    def begin(
        rules: Rules, state: Record, collector: Collector, sink: Any, env: int, now: int
    ) -> None:
        episode, draw = collector.episodes[env], draw_for(collector.progress[0].key, now, RESTART)
        episode.steps, episode.total = 0, 0.0
        for player in range(len(collector.values) if holds else 0):
            collector.holds[env, player].steps = 0
        if trains and env < collector.explorers:
            scatter(rules, state, draw)
        else:
            reset(rules, state, draw)
        on_start(rules, state, collector, sink, env)

    @rule
    def clock(collector: Collector, env: int) -> int:
        """In an evaluation, an episode's chances depend on its number alone, so that policies meet
        the same luck."""
        if trains:
            return int(collector.progress[0].steps)
        return int(((collector.first_episode + env) << 32) + collector.episodes[env].steps)

    @rule
    def start(rules: Rules, states: Array, collector: Collector, sink: Any) -> None:
        for env in range(len(collector.episodes)):
            collector.episodes[env].steps = 0
            now = clock(collector, env)
            # In training, these are numbers that no step draws.
            begin(rules, states[env], collector, sink, env, -1 - env - now if trains else now)

    @rule
    def collect(
        rules: Rules, states: Array, collector: Collector, sink: Any, env: int, place: int
    ) -> bool:
        progress, state, episode = collector.progress[0], states[env], collector.episodes[env]
        # A tuple's length is known to the compiler, so one player costs no more than in a loop of
        # its own.
        key, now, players = progress.key, clock(collector, env), len(collector.values)
        level = scheduled(progress.exploration, now, progress.episodes)
        if trains and tick is not None:
            tick(rules, state, now)
        if note_masks is not None:
            note_masks(rules, state, collector.masks[BEFORE], True)
        for player in range(players):
            is_taken = players == 1 or standing(rules, state, player) == PLAYING
            collector.transitions[player].is_taken = is_taken
            if is_taken:
                draw = draw_for(key, now, CHOICE, player)
                collector.actions[player] = act(
                    rules, state, collector, env, player, place, level, draw
                )

        terminated = step(
            rules, state, collector.actions, draw_for(key, now, MOVE), collector.rewards
        )
        goes_on = False
        for player in range(players):
            status = TERMINATED if terminated else standing(rules, state, player)
            collector.transitions[player].terminated = status == TERMINATED
            collector.transitions[player].waits = status == WAITING
            goes_on |= status == PLAYING
        if note_masks is not None and not terminated:
            note_masks(rules, state, collector.masks[AFTER], False)
        episode.steps += 1
        episode.total += collector.rewards[0 if players == 1 else collector.lead]
        on_step(rules, state, collector, sink, env)
        progress.steps += 1

        explores = trains and env < collector.explorers
        if goes_on and episode.steps < (
            collector.exploring_steps if explores else collector.horizon
        ):
            return False
        if trains:
            if not explores:  # only the task's own episodes count
                count_episode(progress, episode.total)
                has_event = event is not None and event(rules, state)
                log_episode(collector.log[0], progress, episode.total, episode.steps, has_event)
            begin(rules, state, collector, sink, env, now)
        return True

    return Playing(start, collect)


def _acting(dynamics: Dynamics, choose: Choose, width: int) -> Callable[..., int]:
    row_of, script, is_masked = dynamics.row, dynamics.script, dynamics.mask is not None
    duration, otherwise = choose if isinstance(choose, Holding) else (None, choose)

    @rule
    def act(
        rules: Rules,
        state: Record,
        collector: Collector,
        env: int,
        player: int,
        place: int,
        level: float,
        draw: float,
    ) -> int:
        """Learners follow `choose`, and frozen policies are greedy."""
        role, values = collector.players[player], collector.values[player]
        is_alone = len(collector.values) == 1
        if not is_alone and role.kind == BY_SCRIPT:
            return script(rules, state, player, role.script, draw)
        row = place if role.kind == BY_NETWORK else 0
        if role.kind == BY_TABLE:
            row = collector.transitions[player].row = row_of(rules, state, player)
        assert values.shape[1] == width  # which lets the compiler unroll the loops over actions
        q, count = values[np.uint64(row)], role.actions
        if is_masked:  # a policy is shown the legal actions alone, so any policy obeys the mask
            count = _keep_legal(q, collector.masks[BEFORE, player], collector.legal_values)
            q = collector.legal_values[:count]
        legal = collector.masks[BEFORE, player]
        if role.kind == BY_CHANCE:
            choice = int(draw * count)
        elif is_alone or role.learns:
            choice = otherwise(q, level, draw if duration is None else redraw(draw, 0))
        else:
            choice = choose_greedy(q, 0.0, draw)
        action = _nth_legal(legal, choice) if is_masked else choice
        if duration is not None and role.learns:
            held = collector.holds[env, player]
            if held.steps <= 0 or (is_masked and not legal[held.action]):
                held.steps, choice = duration(level, draw), int(redraw(draw, 1) * count)
                held.action = _nth_legal(legal, choice) if is_masked else choice
            if held.steps > 0:
                action, held.steps = held.action, held.steps - 1
        made = collector.transitions[player]
        made.value = highest(q)
        made.is_greedy = values[np.uint64(row), action] >= made.value
        return action

    return act


def _masking(dynamics: Dynamics) -> Callable[[Rules, Record, Array, bool], None]:
    standing, mask = dynamics.standing, dynamics.mask

    @rule
    def note_masks(rules: Rules, state: Record, masks: Array, must_act: bool) -> None:
        for player in range(len(masks)):
            status, legal, count = standing(rules, state, player), masks[player], 0
            if status != TERMINATED:
                mask(rules, state, player, legal)  # type: ignore[misc]
                for is_legal in legal:
                    count += is_legal
            if count == 0:
                if must_act and status == PLAYING:
                    raise ValueError("The action mask leaves no legal action in a live episode.")
                legal[:] = True

    return note_masks


@rule
def _keep_legal(q: Array, legal: Array, out: Array) -> int:
    count = 0
    for action in range(len(legal)):
        out[count] = q[action]
        count += legal[action]
    return count


@rule
def _nth_legal(legal: Array, skipped: int) -> int:
    for action in range(len(legal)):
        skipped -= legal[action]
        if skipped < 0:
            return action
    return 0
