"""Draws one policy's minibatches from the replay buffer, for every backend. Windows and the ends
of episodes are settled here, so an update sees only arrays of a fixed size."""

from typing import NamedTuple

import numpy as np

from rlcli.core.priorities import LEAST_ERROR, draw_leaf, new_tree, priority, set_priority
from rlcli.core.replay import ReplayBuffer, history, later, stack_frames
from rlcli.kernels import Array, Record, records, redraw, routine, rule, uniform

ATTEMPTS = 200
"""To find a slot in which the player took a step. If all fail, that sample gets no weight."""

SAMPLE = np.dtype(
    [(name, np.int64) for name in ("slot", "next_slot", "player", "action", "ahead")]
    + [(name, np.float64) for name in ("reward", "discount", "weight", "error")]
)
"""A step that is learned from. In a sequence, it bootstraps from the observation `ahead`. The
update fills in `error`: how far its Q-value was above the target."""


class Window(NamedTuple):
    """What one sample covers, and how it is drawn."""

    n_step: int
    cuts: bool
    """Whether a return of several steps stops before an exploratory action."""
    trace_decay: float
    """λ: below 1, a share of the return bootstraps at each step, from the value stored there."""
    frames: int
    sequence: int
    """Steps in a row for a recurrent network; 0 for others."""
    burn_in: int
    priority: float
    importance: float
    """The first exponent of the correction for priorities. It rises to 1."""


class Sampler(NamedTuple):
    key: np.uint64
    window: Window
    players: Array
    """Those whose steps it draws."""
    views: Array
    """Each one's place among a slot's observations."""
    tree: Array
    """Empty without priorities."""
    leaves: Array
    """For each sample, its leaf of the tree, or -1."""
    rows: Array
    """Of frames, indexed [observation, sample, frame]: one observation more than steps."""
    batch: Array
    """`SAMPLE` records, indexed [step × sample]."""
    reward_unit: Array
    """One number: what its network's outputs are now in units of, or 0 before there is any."""


def new_sampler(
    key: np.uint64, window: Window, players: Array, views: Array, samples: int, slots: int
) -> Sampler:
    steps = max(1, window.sequence)
    return Sampler(
        key,
        window,
        players,
        views,
        new_tree(slots * len(players)) if window.priority else np.zeros(0),
        np.zeros(samples, np.int64),
        np.zeros((steps + 1, samples, window.frames), np.int64),
        records(steps * samples, SAMPLE),
        np.zeros(1),
    )


@routine
def sample(sampler: Sampler, buffer: ReplayBuffer, progress: Record) -> None:
    """Fill in the minibatch for the update that `progress` has just counted."""
    tree, window, players, samples = (
        sampler.tree,
        sampler.window,
        sampler.players,
        len(sampler.leaves),
    )
    least, per_unit = np.inf, 1 / sampler.reward_unit[0] if sampler.reward_unit[0] else 1.0
    for number in range(samples):
        draw = uniform(sampler.key, progress.updates * samples + number)
        leaf = sampler.leaves[number] = _pick(sampler, buffer, draw)
        if len(tree) and leaf >= 0:
            least = min(least, priority(tree, leaf))
    budget = progress.alpha
    spent = (progress.episodes if budget.by_episode else progress.steps) / budget.duration
    correction = window.importance + (1 - window.importance) * min(spent, 1.0)

    for number in range(samples):
        leaf = sampler.leaves[number]
        slot, own, weight, burn_in = max(leaf, 0), 0, 1.0 * (leaf >= 0), 0
        if len(players) > 1:
            slot, own = divmod(slot, len(players))
        if len(tree) and leaf >= 0:
            weight = (least / priority(tree, leaf)) ** correction
        if window.sequence:
            slot = _sequence_start(buffer, slot, window)
            burn_in = window.burn_in if buffer.ages[slot] else 0
        for step in range(len(sampler.rows) - 1):
            stack_frames(buffer, slot, sampler.views[own], sampler.rows[step, number])
            most = min(window.n_step, window.sequence - step) if window.sequence else window.n_step
            made = sampler.batch[step * samples + number]
            count = _n_steps(buffer, made, slot, players[own], progress.gamma, most, window)
            made.reward *= per_unit
            made.ahead = (step + count) * samples + number
            made.weight = weight if count and step >= burn_in else 0.0
            slot = later(buffer, slot, min(count, 1)) if window.sequence else made.next_slot
        stack_frames(buffer, slot, sampler.views[own], sampler.rows[-1, number])


@rule
def _pick(sampler: Sampler, buffer: ReplayBuffer, draw: float) -> int:
    """A step whose frames are all still stored, as its leaf."""
    players, frames = sampler.players, sampler.window.frames
    leaves = buffer.filled[0] * len(players)
    for attempt in range(ATTEMPTS):
        leaf = draw_leaf(sampler.tree, draw) if len(sampler.tree) else int(draw * leaves)
        slot, own = divmod(leaf, len(players)) if len(players) > 1 else (leaf, 0)
        if (
            leaf < leaves
            and buffer.steps[slot, players[own]].is_taken
            and (frames == 1 or history(buffer, slot) >= min(frames - 1, buffer.ages[slot]))
        ):
            return leaf
        draw = redraw(draw, attempt)
    return -1


@rule
def _n_steps(
    buffer: ReplayBuffer,
    made: Record,
    slot: int,
    player: int,
    gamma: float,
    most: int,
    window: Window,
) -> int:
    """Fill in a sample from the player's turns that follow a slot, and count them. A turn lasts
    until its next one, and does not count before then."""
    step = buffer.steps[slot, player]
    made.slot, made.player, made.action = slot, player, step.action
    made.reward, made.discount, made.next_slot = 0.0, 1.0, slot
    reward, discount, count, goes_on = 0.0, 1.0, 0, step.is_taken
    while goes_on:
        reward, waits = reward + discount * step.reward, step.waits
        if not waits:
            discount, count = discount * gamma * (not step.terminated), count + 1
        slot = later(buffer, slot, 1)
        step = buffer.steps[slot, player]
        if waits:
            goes_on = step.is_played
        else:
            made.reward, made.discount, made.next_slot = reward, discount, slot
            goes_on = count < most and step.is_taken and not (window.cuts and step.is_exploratory)
            if window.trace_decay < 1:
                reward += discount * (1 - window.trace_decay) * step.value
                discount *= window.trace_decay
    return count


@rule
def follow_reward_unit(sampler: Sampler, buffer: ReplayBuffer) -> float:
    """Take up the buffer's unit. Gives the factor on the network's outputs that keeps its values
    as they were (van Hasselt et al. 2016)."""
    before, now = sampler.reward_unit[0], buffer.scaling.totals[0].reward_unit
    sampler.reward_unit[0] = now
    return float(before / now) if before else 1.0


@rule
def _sequence_start(buffer: ReplayBuffer, slot: int, window: Window) -> int:
    """Sequences tile an episode from its start, and overlap by the burn-in. The memory is empty
    at a sequence's start, so the burn-in only fills it, unless the episode starts there too."""
    age, stride = buffer.ages[slot], window.sequence - window.burn_in
    back = age - max(0, age - window.burn_in) // stride * stride
    return later(buffer, slot, -min(back, history(buffer, slot)))


@rule
def admit_round(sampler: Sampler, buffer: ReplayBuffer) -> None:
    """Give the latest round's steps a priority, and take it from those that it overwrote."""
    tree, players = sampler.tree, sampler.players
    for env in range(len(buffer.heads) if len(tree) else 0):
        for back in range(3):  # a round opens two slots at most
            slot = later(buffer, buffer.heads[env], -back)
            for own in range(len(players)):
                leaf, is_taken = (
                    slot * len(players) + own,
                    buffer.steps[slot, players[own]].is_taken,
                )
                if is_taken != (priority(tree, leaf) > 0):
                    set_priority(tree, leaf, tree[0] if is_taken else 0.0)


@rule
def learn_errors(sampler: Sampler, is_huber: bool) -> float:
    """Set the minibatch's priorities from its errors, and give its mean loss."""
    samples, total = len(sampler.leaves), 0.0
    for number in range(samples):
        worst = 0.0
        for at in range(number, len(sampler.batch), samples):
            weight, error = sampler.batch[at].weight, abs(sampler.batch[at].error)
            if weight:
                part = min(error, 1.0)
                total += weight * (part * (error - part / 2) if is_huber else error * error)
                worst = max(worst, error)
        if len(sampler.tree) and sampler.leaves[number] >= 0 and worst < np.inf:
            value = (worst + LEAST_ERROR) ** sampler.window.priority
            set_priority(sampler.tree, sampler.leaves[number], value)
    return total / len(sampler.batch)
