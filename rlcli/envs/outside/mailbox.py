"""Lets the compiled loops play an environment that is written in Python.

Its rules pass messages: a kernel leaves the actions in a mailbox and calls back into Python, which
leaves copies of the observations and rewards there. So learners and evaluation are the same for all
games, and never share an array with an environment.
"""

import math
from typing import NamedTuple

import numpy as np

from rlcli.envs.game import PLAYING, Dynamics
from rlcli.envs.outside.encoding import digit_of, first_stray
from rlcli.kernels import Array, Record, call_back, rule

STATE = np.dtype([("copy", np.int64)])
PROGRESS = np.dtype(
    [(name, np.int64) for name in ("episodes", "steps", "seed")] + [("trace", np.float64)]
)
"""`trace` sums up all that an episode has shown, so that those which differ can be told apart."""
RESET, STEP, COMPLAIN, ANNOUNCE, ROW, REQUESTS = range(6)


class Mailbox(NamedTuple):
    callback: int
    horizon: int
    actions: Array
    rewards: Array
    seen: Array
    """Indexed [copy, player, part]: what `Encoder.read` gives."""
    standings: Array
    masks: Array
    """Indexed [copy, player, action], with no actions if the game has no masks."""
    progress: Array
    history: Array
    """Indexed [copy, step, player]: the actions of the episode under way."""
    scales: Array
    """Indexed [player, part]. It has no parts if no observation is made into digits."""
    strides: Array
    """What each digit of a finite observation adds to its table row."""
    asked: Array
    """For a table that grows: an observation, and then room for its row. Otherwise empty."""


@rule
def is_stuck(mail: Mailbox, copy: int, player: int) -> bool:
    """Whether a player must act, and its mask lets it do nothing."""
    legal = mail.masks[copy, player]
    if len(legal) == 0 or mail.standings[copy, player] != PLAYING:
        return False
    for is_legal in legal:
        if is_legal:
            return False
    return bool(mail.progress[copy].steps < mail.horizon)


@rule
def _check(mail: Mailbox, copy: int) -> None:
    is_sound, trace = True, 0.999 * mail.progress[copy].trace
    for player in range(len(mail.rewards)):
        seen = mail.seen[copy, player]
        is_sound &= math.isfinite(mail.rewards[player]) and not is_stuck(mail, copy, player)
        is_sound &= first_stray(seen, mail.scales[player]) < 0
        for part in range(len(seen)):
            trace += seen[part] * (part + player + 1.0)
    mail.progress[copy].trace = trace
    if not is_sound:
        call_back(mail.callback, REQUESTS * copy + COMPLAIN)


@rule
def reset(mail: Mailbox, state: Record, draw: float) -> None:
    progress = mail.progress[state.copy]
    progress.episodes, progress.steps, progress.trace = progress.episodes + 1, 0, 0.0
    progress.seed = int(draw * 2**31)
    call_back(mail.callback, REQUESTS * state.copy + RESET)
    _check(mail, state.copy)


@rule
def step(mail: Mailbox, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    progress = mail.progress[state.copy]
    for player in range(len(actions)):
        mail.actions[player] = actions[player]
        if progress.steps < mail.history.shape[1]:
            mail.history[state.copy, progress.steps, player] = actions[player]
    progress.steps += 1
    call_back(mail.callback, REQUESTS * state.copy + STEP)
    _check(mail, state.copy)
    for player in range(len(actions)):
        rewards[player] = mail.rewards[player]
    return False


@rule
def announce(mail: Mailbox, state: Record, actions: Array) -> None:
    for player in range(len(actions)):
        mail.actions[player] = actions[player]
    call_back(mail.callback, REQUESTS * state.copy + ANNOUNCE)


@rule
def observe(mail: Mailbox, state: Record, player: int, out: Array) -> None:
    seen, scales = mail.seen[state.copy, player], mail.scales[player]
    if len(scales):
        for part in range(len(seen)):
            out.flat[part] = digit_of(seen[part], scales[part])
    else:
        for part in range(len(seen)):
            out.flat[part] = seen[part]


@rule
def row(mail: Mailbox, state: Record, player: int) -> int:
    if len(mail.asked):
        observe(mail, state, player, mail.asked)
        mail.asked[-1] = 0  # which stands after an error
        call_back(mail.callback, REQUESTS * state.copy + ROW)
        return int(mail.asked[-1])
    number, seen = 0, mail.seen[state.copy, player]
    for part in range(len(mail.strides)):
        number += int(digit_of(seen[part], mail.scales[player, part])) * mail.strides[part]
    return number


@rule
def by_hand(mail: Mailbox, state: Record, player: int, script: int, draw: float) -> int:
    """A person's choice is left in the mailbox before the step."""
    return int(mail.actions[player])


@rule
def standing(mail: Mailbox, state: Record, player: int) -> int:
    return int(mail.standings[state.copy, player])


@rule
def mask(mail: Mailbox, state: Record, player: int, out: Array) -> None:
    for action in range(len(out)):
        out[action] = mail.masks[state.copy, player, action]


def hosted_dynamics(is_masked: bool, announces: bool) -> Dynamics:
    return Dynamics(
        *(reset, reset, step, observe, row, by_hand, standing),
        mask=mask if is_masked else None,
        announce=announce if announces else None,
    )
