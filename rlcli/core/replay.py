"""The replay buffer: each observation once, and what was done after it.

Each of the parallel environments fills a ring of its own, with one slot for each observation. A
step leads from its slot to the next one. The newest slot and the last one of an episode have no
step, which is what stops a window at the ring's seam and at an episode's end.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from rlcli.core.collector import AFTER, BEFORE, Collector, Hook
from rlcli.core.scaling import Scaling, note_observation, note_reward
from rlcli.envs.game import Game, Rules, within
from rlcli.kernels import Array, Record, records, rule

_FLAGS = ("is_played", "is_taken", "is_exploratory", "terminated", "waits")
STEP = np.dtype(
    [
        ("reward", np.float32),
        ("value", np.float32),
        ("action", np.int16),
        *((name, np.bool_) for name in _FLAGS),
    ],
    align=True,
)
"""A player's part in the step after a slot, if one `is_played`. It may have a reward from another
player's turn, in which it has taken no action. `value` is its highest Q-value at the time."""


class ReplayBuffer(NamedTuple):
    """Place `p` of an environment's ring is slot `p * envs + env`."""

    frames: Array
    """Indexed [slot × views + view, byte], so that the kernels that read them suit every game."""
    steps: Array
    """Indexed [slot, player]."""
    masks: Array
    """Indexed [slot, player, action], if the game has them."""
    ages: Array
    """For each slot, the steps since its episode began."""
    heads: Array
    """For each environment, the slot of its latest observation."""
    filled: Array
    """One number: the slots up to the last that has been used."""
    views: int
    """Observations in one slot."""
    scaling: Scaling


class Recorder(NamedTuple):
    """The collector's sink for a replay buffer."""

    buffer: ReplayBuffer
    shaped: Array
    """The buffer's frames in the shape that the game writes."""
    flat: Array
    """The same, with a row of numbers for each."""
    is_new: Array
    """For each frame, whether it has been written since the last checkpoint."""
    viewers: Array
    reward_scale: float
    reward_clip: float


def new_recorder(
    game: Game,
    depth: int,
    envs: int,
    viewers: Array,
    scaling: Scaling,
    reward_scale: float,
    reward_clip: float,
) -> Recorder:
    """Memory is not taken until it is written, so a deep buffer costs a short run nothing."""
    slots, views = depth * envs, len(viewers)
    shaped = game.new_observations(slots * views)
    flat = shaped.reshape(len(shaped), -1)
    buffer = ReplayBuffer(
        flat.view(np.uint8),
        records((slots, game.players), STEP),
        np.zeros((slots, game.players, game.actions if game.dynamics.mask else 0), bool),
        np.zeros(slots, np.int32),
        np.arange(-envs, 0),
        np.zeros(1, np.int64),
        views,
        scaling,
    )
    return Recorder(
        buffer, shaped, flat, np.zeros(len(shaped), bool), viewers, reward_scale, reward_clip
    )


def index_state(buffer: ReplayBuffer) -> dict[str, Array]:
    """All but the frames, as far as it is filled."""
    filled = buffer.filled[0]
    used = {"steps": buffer.steps.view(np.uint8), "masks": buffer.masks, "ages": buffer.ages}
    return {name: part[:filled] for name, part in used.items()} | {"heads": buffer.heads}


def restore_index(buffer: ReplayBuffer, saved: Mapping[str, Array], actions: int) -> None:
    """The buffer may be deeper than the one that was saved, as when a run is extended."""
    filled, envs = len(saved["ages"]), len(buffer.heads)
    buffer.filled[0] = filled
    for name, part in index_state(buffer).items():
        part[...] = saved[name]
    indices = (buffer.heads, filled), (buffer.steps["action"][:filled], actions)
    if not all(within(part, 0, end) for part, end in (*indices, (buffer.ages[:filled], np.inf))):
        raise ValueError("its replay buffer points outside itself")
    if filled < len(buffer.ages):  # a ring that had come round no longer leads back to its start
        buffer.steps[["is_played", "is_taken"]][filled - envs : filled] = False, False
        np.minimum(buffer.ages[:filled], np.arange(filled) // envs, out=buffer.ages[:filled])


@cache
def recording(observe: Callable[[Rules, Record, int, Array], None]) -> tuple[Hook, Hook]:
    """What to do after a step, and at the start of an episode."""

    @rule
    def open_slot(
        rules: Rules, state: Record, collector: Collector, sink: Recorder, env: int
    ) -> None:
        buffer = sink.buffer
        slot = buffer.heads[env] = later(buffer, buffer.heads[env], 1)
        buffer.ages[slot] = collector.episodes[env].steps
        buffer.filled[0] = max(buffer.filled[0], slot + 1)
        for player in range(len(collector.values)):
            buffer.steps[slot, player].is_played = buffer.steps[slot, player].is_taken = False
        for view in range(buffer.views):
            observe(rules, state, sink.viewers[view], sink.shaped[slot * buffer.views + view])
            sink.is_new[slot * buffer.views + view] = True
            if len(buffer.scaling.moments):
                note_observation(buffer.scaling, sink.flat[slot * buffer.views + view])

    @rule
    def add(rules: Rules, state: Record, collector: Collector, sink: Recorder, env: int) -> None:
        buffer, slot = sink.buffer, sink.buffer.heads[env]
        for player in range(len(collector.values)):
            made, step = collector.transitions[player], buffer.steps[slot, player]
            step.is_played, step.is_taken, step.is_exploratory = (
                True,
                made.is_taken,
                not made.is_greedy,
            )
            step.terminated, step.waits = made.terminated, made.waits
            reward = collector.rewards[player] * sink.reward_scale
            step.reward = min(max(reward, -sink.reward_clip), sink.reward_clip)
            step.action, step.value = collector.actions[player], made.value
            if len(buffer.scaling.returns) and collector.players[player].learns:
                step.value *= buffer.scaling.totals[0].reward_unit
                kept = collector.progress[0].gamma * (buffer.ages[slot] > 0)
                note_reward(buffer.scaling, env, player, step.reward, kept)
            for action in range(buffer.masks.shape[2]):
                buffer.masks[slot, player, action] = collector.masks[BEFORE, player, action]
                after = collector.masks[AFTER, player, action]
                buffer.masks[later(buffer, slot, 1), player, action] = after
        open_slot(rules, state, collector, sink, env)

    return add, open_slot


@rule
def later(buffer: ReplayBuffer, slot: int, places: int) -> int:
    """The slot so many places on in the same ring, or back if that is negative."""
    slots = len(buffer.ages)
    slot += places * len(buffer.heads)
    return slot - slots if slot >= slots else slot + slots if slot < 0 else slot


@rule
def history(buffer: ReplayBuffer, slot: int) -> int:
    """How many earlier observations of a slot's episode are still stored."""
    slots, envs = len(buffer.ages), len(buffer.heads)
    since_oldest = (slot - buffer.heads[slot % envs] - envs) % slots // envs
    return int(min(buffer.ages[slot], since_oldest))


@rule
def stack_frames(buffer: ReplayBuffer, slot: int, view: int, out: Array) -> None:
    """The rows of a slot's latest frames. An episode's first stands for those before it."""
    out[len(out) - 1] = slot * buffer.views + view
    for back in range(1, len(out)):
        earlier = later(buffer, slot, -min(back, buffer.ages[slot]))
        out[len(out) - 1 - back] = earlier * buffer.views + view
