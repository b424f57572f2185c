"""Lets the compiled loops play an environment that is written in Python.

Its rules pass messages: a kernel leaves the actions in a mailbox and calls back into Python, which
leaves copies of the observations and rewards there. So learners and evaluation are the same for all
games, and never share an array with an environment.
"""

import ctypes
import math
import sys
import weakref
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from rlcli.envs.game import TERMINATED, Copies, Dynamics
from rlcli.envs.outside import contract, isolation
from rlcli.envs.outside.encoding import SCALE, Encoder, digit_of, first_stray
from rlcli.errors import RunError, SeedError
from rlcli.kernels import Array, Record, call_back, records, rule

STATE = np.dtype([("copy", np.int64)])
_PROGRESS = np.dtype([("episodes", np.int64), ("steps", np.int64), ("trace", np.float64)])
"""`trace` sums up all that an episode has shown, so that those which differ can be told apart."""
_RESET, _STEP, _COMPLAIN, _REQUESTS = range(4)


class Port(NamedTuple):
    """One instance's part of the mailbox. Each array has a row for each player."""

    actions: Array
    rewards: Array
    seen: Array
    standings: Array


class Connection(Protocol):
    """One instance of an environment, which reads and writes its port."""

    env: Any

    def reset(self, seed: int | None) -> None: ...

    def step(self) -> None: ...


class Mailbox(NamedTuple):
    callback: int
    seed: Array
    actions: Array
    rewards: Array
    seen: Array
    """Indexed [copy, player, part]: what `Encoder.read` gives."""
    standings: Array
    progress: Array
    scales: Array
    """Indexed [player, part]. It has no parts if no observation is made into digits."""
    strides: Array
    """What each digit of a finite observation adds to its table row."""


@rule
def _check(mail: Mailbox, copy: int) -> None:
    is_sound, trace = True, 0.999 * mail.progress[copy].trace
    for player in range(len(mail.rewards)):
        seen = mail.seen[copy, player]
        is_sound &= math.isfinite(mail.rewards[player])
        is_sound &= first_stray(seen, mail.scales[player]) < 0
        for part in range(len(seen)):
            trace += seen[part] * (part + player + 1.0)
    mail.progress[copy].trace = trace
    if not is_sound:
        call_back(mail.callback, _REQUESTS * copy + _COMPLAIN)


@rule
def reset(mail: Mailbox, state: Record, draw: float) -> None:
    progress, mail.seed[0] = mail.progress[state.copy], int(draw * 2**31)
    progress.episodes, progress.steps, progress.trace = progress.episodes + 1, 0, 0.0
    call_back(mail.callback, _REQUESTS * state.copy + _RESET)
    _check(mail, state.copy)


@rule
def step(mail: Mailbox, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    for player in range(len(actions)):
        mail.actions[player] = actions[player]
    mail.progress[state.copy].steps += 1
    call_back(mail.callback, _REQUESTS * state.copy + _STEP)
    _check(mail, state.copy)
    for player in range(len(actions)):
        rewards[player] = mail.rewards[player]
    return False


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
    number, seen = 0, mail.seen[state.copy, player]
    for part in range(len(mail.strides)):
        number += int(digit_of(seen[part], mail.scales[player, part])) * mail.strides[part]
    return number


@rule
def standing(mail: Mailbox, state: Record, player: int) -> int:
    return int(mail.standings[state.copy, player])


HOSTED = Dynamics(reset, reset, step, observe, row, standing=standing)


class Hosting(NamedTuple):
    name: str
    encoders: Sequence[Encoder]
    strides: Array
    is_standard: bool
    """Whether it is known to carry its own generator from one episode to the next, and to use no
    other. Then training seeds it once, as seeding costs several steps, or the reload of a ROM."""
    is_scored: bool
    """If so, an episode's chances must depend on its own seed alone."""


class HostedCopies(Copies):
    """As a context, it lends the environments the globals for many calls at once."""

    def __init__(self, connect: Callable[[Port], Connection], count: int, hosting: Hosting) -> None:
        mail, self._hosting = _new_mailbox(count, hosting), hosting
        self.connections: list[Connection] = []
        for seen, standings in zip(mail.seen, mail.standings, strict=True):
            self.connections.append(connect(Port(mail.actions, mail.rewards, seen, standings)))
            weakref.finalize(self, _close, self.connections[-1].env)
        handlers: list[Callable[[], None]] = []
        for copy, connection in enumerate(self.connections):
            handlers += _resetter(connection, mail, hosting), connection.step
            handlers.append(partial(_complain, mail, copy, hosting.encoders))
        self._errors: list[BaseException] = []
        server = _serve(handlers, mail, hosting.name, self._errors)
        next(server)
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)(server.send)
        address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        states = records(count, STATE)
        states["copy"] = np.arange(count)
        super().__init__(mail._replace(callback=address), states)
        self._depth = 0
        self._generators: tuple[Any, ...] | None = None

    def __enter__(self) -> None:
        isolation.TURN.acquire()
        self._depth += 1
        if self._depth == 1:
            self._stdout, sys.stdout = sys.stdout, sys.stderr  # prints must not spoil --json
            self._swap_generators()

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        try:
            if self._depth == 0:
                sys.stdout = self._stdout
                self._swap_generators()
        finally:
            isolation.TURN.release()

    def _swap_generators(self) -> None:
        if not self._hosting.is_standard:
            self._generators = isolation.swap_generators(self._generators)

    def run(self, loop: Callable[..., Any], *arguments: Any) -> Any:
        """After an error, play can go on from a reset."""
        with self:
            result = loop(self.rules, self.states, *arguments)
        if self._errors:
            raise self._errors.pop()
        return result


def _new_mailbox(count: int, hosting: Hosting) -> Mailbox:
    encoders, players = hosting.encoders, len(hosting.encoders)
    width = max(encoder.size for encoder in encoders)
    scales = records((players, width if any(len(each.scales) for each in encoders) else 0), SCALE)
    for own, encoder in zip(scales, encoders, strict=True):
        own[: len(encoder.scales)] = encoder.scales
    seen = np.zeros((count, players, width), np.result_type(*(each.kind for each in encoders)))
    turn = np.zeros(1, np.int64), np.zeros(players, np.int64), np.zeros(players)
    standings, progress = np.zeros((count, players), np.int64), records(count, _PROGRESS)
    return Mailbox(0, *turn, seen, standings, progress, scales, hosting.strides)


def _close(env: Any) -> None:
    with isolation.isolated():
        env.close()


def _resetter(connection: Connection, mail: Mailbox, hosting: Hosting) -> Callable[[], None]:
    is_first, is_standard, is_scored = True, hosting.is_standard, hosting.is_scored

    def start_episode() -> None:
        nonlocal is_first
        if is_standard and not (is_first or is_scored):
            return connection.reset(None)
        seed = mail.seed.item()
        if not is_standard and (is_first or is_scored):
            isolation.seed_generators(seed)
        is_first = False
        return connection.reset(seed)

    return start_episode


def _complain(mail: Mailbox, copy: int, encoders: Sequence[Encoder]) -> None:
    for player, encoder in enumerate(encoders):
        if not math.isfinite(reward := mail.rewards[player]):
            raise contract.stray_reward(reward)
        encoder.check(mail.seen[copy, player, : encoder.size])


def _serve(
    handlers: Sequence[Callable[[], None]], mail: Mailbox, name: str, errors: list[BaseException]
) -> Generator[None, int, None]:
    """No exception can pass through a kernel, so it is kept for `run`, and play stops.

    This is a generator because it resumes inside its `try`. A function would meet a pending Ctrl-C
    before its first line, and ctypes would drop it.
    """
    request = 0
    while True:
        try:
            while True:
                request = yield
                if not errors:
                    handlers[request]()
        except GeneratorExit:
            raise
        except (Exception, SystemExit) as error:
            episodes, steps, _ = mail.progress[request // _REQUESTS].item()
            where = f"step {steps:,}" if steps else "the reset"
            errors.append(explained(error, f"{name}, at {where} of episode {episodes:,}"))
        except BaseException as error:
            errors.append(error)
        mail.standings[:], mail.seen[:], mail.rewards[:] = TERMINATED, 0, 0


def explained(error: Exception | SystemExit, where: str) -> RunError:
    cause = " ".join(str(error).split())
    cause = cause if isinstance(error, contract.Breach) else isolation.cause_of(error)
    kind = SeedError if isinstance(error, contract.NotFinite) else RunError
    found = kind(f"{where}: {cause.rstrip('.')}.")
    found.__cause__ = error
    return found
