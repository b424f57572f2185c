"""Draws minibatches. Observations stay on the device that learns from them; compiled code on the
host picks them from the ledger, and works out each step's reward and discount."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from rlcli.agents.dqn.ledger import Ledger, frame_row, history, later
from rlcli.agents.dqn.network import joined
from rlcli.agents.dqn.priorities import draw_leaf, priority
from rlcli.kernels import Array, kernel, redraw, rule, uniform

ATTEMPTS = 200
"""To find a slot in which the player took a step. If all fail, that sample gets no weight."""
ACTION, AHEAD = range(2)
REWARD, DISCOUNT, WEIGHT = range(3)


class Window(NamedTuple):
    """What one sample covers."""

    n_step: int
    frames: int
    sequence: int
    """Steps in a row for a recurrent network; 0 for others."""
    burn_in: int
    importance: float
    """The first exponent of the correction for priorities. It rises to 1."""


class Plan(NamedTuple):
    """A minibatch on the host. A sample is one step, or a sequence of them."""

    rows: Array
    """Indexed [seat, observation, sample, frame]. A sample has one observation more than steps."""
    whole: Array
    """Indexed [`ACTION` or `AHEAD`, seat, step × sample]."""
    real: Array
    """Indexed [`REWARD`, `DISCOUNT` or `WEIGHT`, seat, step × sample]."""
    picks: Array
    """Indexed [seat, sample]: its leaf of the sum tree, or -1."""


def new_plan(seats: int, samples: int, window: Window) -> Plan:
    steps = max(1, window.sequence)
    return Plan(
        np.zeros((seats, steps + 1, samples, window.frames), np.int64),
        np.zeros((2, seats, steps * samples), np.int64),
        np.zeros((3, seats, steps * samples), np.float32),
        np.zeros((seats, samples), np.int64),
    )


class Batch(NamedTuple):
    """Indexed [member, step × sample], but for `observations`, which go on for one step more."""

    observations: Tensor
    actions: Tensor
    ahead: Tensor
    """In a sequence: the observation from which each step bootstraps."""
    rewards: Tensor
    discounts: Tensor
    """Zero where the episode ended; a power of γ elsewhere, time-outs included."""
    weights: Tensor


def gather(frames: Tensor, rows: Tensor, whole: Tensor, real: Tensor) -> Batch:
    """The batch for a plan."""
    seen = frames.index_select(0, rows.view(-1)).unflatten(0, (len(rows), -1, rows.shape[3]))
    return Batch(joined(seen), *whole, *real)


@rule
def _n_steps(
    ledger: Ledger, member: int, slot: int, player: int, gamma: float, most: int
) -> tuple[float, float, int]:
    """The discounted reward, the discount after it, and the steps that they cover."""
    reward, discount, count = 0.0, 1.0, 0
    while count < most and ledger.steps[member, slot, player].is_taken:
        step = ledger.steps[member, slot, player]
        reward, count = reward + discount * step.reward, count + 1
        discount = 0.0 if step.ends else discount * gamma
        slot = later(ledger, slot, 1)
    return reward, discount, count


@rule
def _stack(ledger: Ledger, member: int, slot: int, view: int, out: Array) -> None:
    """The rows of a slot's latest frames. An episode's first stands for those before it."""
    out[-1] = frame_row(ledger, member, slot, view)
    for back in range(1, len(out)):
        earlier = later(ledger, slot, -min(back, ledger.ages[member, slot]))
        out[-1 - back] = frame_row(ledger, member, earlier, view)


@rule
def _pick(
    ledger: Ledger, member: int, players: Array, tree: Array, frames: int, draw: float
) -> int:
    """A step of one of these players whose frames are all still stored, as its leaf."""
    for attempt in range(ATTEMPTS):
        leaves = ledger.filled[member] * len(players)
        leaf = draw_leaf(tree, draw) if len(tree) else int(draw * leaves)
        slot, own = divmod(leaf, len(players)) if len(players) > 1 else (leaf, 0)
        if (
            leaf < leaves
            and ledger.steps[member, slot, players[own]].is_taken
            and (
                frames == 1
                or history(ledger, member, slot) >= min(frames - 1, ledger.ages[member, slot])
            )
        ):
            return leaf
        draw = redraw(draw, attempt)
    return -1


@rule
def _sequence_start(ledger: Ledger, member: int, slot: int, window: Window) -> int:
    """Sequences tile an episode from its start, and overlap by the burn-in. The memory is empty
    at a sequence's start, so the burn-in only fills it, unless the episode starts there too."""
    age, stride = ledger.ages[member, slot], window.sequence - window.burn_in
    back = age - max(0, age - window.burn_in) // stride * stride
    return later(ledger, slot, -min(back, history(ledger, member, slot)))


@kernel
def draw_plan(
    ledger: Ledger,
    members: Array,
    seated: Array,
    keys: Array,
    players: Array,
    views: Array,
    trees: Array,
    window: Window,
    plan: Plan,
) -> None:
    """Each seated member's minibatch from these players' steps. Empty trees mean no priorities."""
    _, observations, samples, _ = plan.rows.shape
    for seat, member in enumerate(seated):
        tree, record = trees[member], members[member]
        least = np.inf
        for sample in range(samples):
            draw = uniform(keys[member], record.updates * samples + sample)
            leaf = plan.picks[seat, sample] = _pick(
                ledger, member, players, tree, window.frames, draw
            )
            if len(tree) and leaf >= 0:
                least = min(least, priority(tree, leaf))
        budget = record.alpha  # which keeps its length when a run is extended
        progress = (record.episodes if budget.by_episode else record.steps) / budget.duration
        correction = window.importance + (1 - window.importance) * min(progress, 1.0)

        for sample, leaf in enumerate(plan.picks[seat]):
            slot, own, weight, burn_in = max(leaf, 0), 0, 1.0 * (leaf >= 0), 0
            if len(players) > 1:
                slot, own = divmod(slot, len(players))
            if len(tree) and leaf >= 0:
                weight = (least / priority(tree, leaf)) ** correction
            if window.sequence:
                slot = _sequence_start(ledger, member, slot, window)
                burn_in = window.burn_in if ledger.ages[member, slot] else 0
            for step in range(observations - 1):
                _stack(ledger, member, slot, views[own], plan.rows[seat, step, sample])
                most = (
                    min(window.n_step, window.sequence - step) if window.sequence else window.n_step
                )
                reward, discount, count = _n_steps(
                    ledger, member, slot, players[own], record.gamma, most
                )
                at = step * samples + sample
                plan.whole[ACTION, seat, at] = ledger.steps[member, slot, players[own]].action
                plan.whole[AHEAD, seat, at] = at + count * samples
                plan.real[REWARD, seat, at], plan.real[DISCOUNT, seat, at] = reward, discount
                plan.real[WEIGHT, seat, at] = weight if count and step >= burn_in else 0.0
                slot = later(ledger, slot, min(count, 1) if window.sequence else count)
            _stack(ledger, member, slot, views[own], plan.rows[seat, -1, sample])
