"""Lets the compiled loops play an environment that is written in Python.

Its rules only pass messages: a kernel leaves the actions in a mailbox and calls back into Python,
which leaves observations and rewards there. So learners and evaluation are the same for all games.
"""

import ctypes
import math
import sys
import weakref
from collections.abc import Callable, Generator, Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple, Protocol

import numpy as np

from rlcli.envs.game import FINISHED, Copies, Dynamics
from rlcli.kernels import Array, Record, call_back, records, rule

STATE = np.dtype([("copy", np.int64)])
_RESET, _STEP = range(2)


class Connection(Protocol):
    """One instance of an environment. It writes into arrays with a row for each player."""

    env: Any

    def reset(self, seed: int, seen: Array, standings: Array) -> None: ...

    def step(self, actions: Array, seen: Array, standings: Array, rewards: Array) -> None: ...


class Mailbox(NamedTuple):
    callback: int
    seed: Array
    actions: Array
    rewards: Array
    seen: Array
    """Indexed [copy, player, part]."""
    standings: Array
    strides: Array
    """What each digit of a finite observation adds to its table row."""


@rule
def reset(mail: Mailbox, state: Record, draw: float) -> None:
    mail.seed[0] = int(draw * 2**31)
    call_back(mail.callback, 2 * state.copy + _RESET)


@rule
def step(mail: Mailbox, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    for player in range(len(actions)):
        mail.actions[player] = actions[player]
    call_back(mail.callback, 2 * state.copy + _STEP)
    for player in range(len(actions)):
        rewards[player] = mail.rewards[player]
    return False


@rule
def observe(mail: Mailbox, state: Record, player: int, out: Array) -> None:
    seen = mail.seen[state.copy, player]
    for part in range(len(seen)):
        out.flat[part] = seen[part]


@rule
def row(mail: Mailbox, state: Record, player: int) -> int:
    number = 0
    for digit in range(len(mail.strides)):
        number += int(mail.seen[state.copy, player, digit]) * mail.strides[digit]
    return number


@rule
def standing(mail: Mailbox, state: Record, player: int) -> int:
    return int(mail.standings[state.copy, player])


HOSTED = Dynamics(reset, reset, step, observe, row, standing=standing)


class HostedCopies(Copies):
    def __init__(self, connections: Sequence[Connection], seen: Array, strides: Array) -> None:
        """`seen` is room for observations, indexed [copy, player, ...]."""
        self.connections = connections
        count, players = seen.shape[:2]
        turn = np.zeros(1, np.int64), np.zeros(players, np.int64), np.zeros(players)
        standings = np.zeros((count, players), np.int64)
        mail = Mailbox(
            0, *turn, seen.reshape(count, players, math.prod(seen.shape[2:])), standings, strides
        )
        self._errors: list[BaseException] = []
        server = _serve(connections, mail, self._errors)
        next(server)
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)(server.send)
        address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        states = records(count, STATE)
        states["copy"] = np.arange(count)
        super().__init__(mail._replace(callback=address), states)
        for connection in connections:
            weakref.finalize(self, connection.env.close)

    def run(self, loop: Callable[..., Any], *arguments: Any) -> Any:
        with redirect_stdout(sys.stderr):  # what an environment prints must not spoil --json
            result = super().run(loop, *arguments)
        if self._errors:
            raise self._errors[0]
        return result


def _serve(
    connections: Sequence[Connection], mail: Mailbox, errors: list[BaseException]
) -> Generator[None, int, None]:
    """No exception can pass through a kernel, so it is kept for `run`, and play stops.

    This is a generator because it resumes inside its `try`. A function would meet a pending Ctrl-C
    before its first line, and ctypes would drop it.
    """
    copies = list(zip(connections, mail.seen, mail.standings, strict=True))
    try:
        while True:
            copy, request = divmod((yield), 2)
            connection, seen, standings = copies[copy]
            if request == _STEP:
                connection.step(mail.actions, seen, standings, mail.rewards)
            else:
                connection.reset(int(mail.seed[0]), seen, standings)
    except GeneratorExit:
        raise
    except BaseException as error:
        errors.append(error)
        mail.standings[:] = FINISHED
    while True:
        yield
