"""The Python side of the mailbox: instances that answer the compiled loops' calls."""

import ctypes
import math
import sys
import weakref
from collections.abc import Callable, Generator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rlcli.envs.game import PLAYING, TERMINATED, Copies, within
from rlcli.envs.outside import contract, isolation, mailbox
from rlcli.envs.outside.connection import Connection, Port, Wiring
from rlcli.envs.outside.encoding import SCALE, Encoder
from rlcli.envs.outside.mailbox import PROGRESS, REQUESTS, STATE, Mailbox
from rlcli.errors import RunError, SeedError
from rlcli.kernels import Array, kernel, records

LONGEST_HISTORY = 10**6


class Hosting(NamedTuple):
    name: str
    wiring: Wiring
    masked_actions: int
    horizon: int
    strides: Array
    is_standard: bool
    """Whether it is known to use no generator but its own."""
    is_seeded_once: bool
    """For training an Atari game, in which seeding costs the reload of a ROM."""
    is_scored: bool
    """If so, an episode's chances must depend on its own seed alone."""


class HostedCopies(Copies):
    """As a context, it lends the environments the globals for many calls at once."""

    def __init__(self, connect: Callable[[Port], Connection], count: int, hosting: Hosting) -> None:
        mail, self._hosting = _new_mailbox(count, hosting), hosting
        self.figures = np.zeros((count, len(hosting.wiring.figures), 2))
        self.connections: list[Connection] = []
        for own in zip(mail.seen, mail.standings, mail.masks, self.figures, strict=True):
            self.connections.append(connect(Port(mail.actions, mail.rewards, *own)))
            weakref.finalize(self, _close, self.connections[-1])
        self._handlers: list[Callable[[], None]] = []
        for copy, connection in enumerate(self.connections):
            complain = partial(_complain, mail, copy, hosting.wiring.encoders)
            self._handlers += _resetter(connection, mail.progress[copy], hosting), connection.step
            self._handlers += complain, connection.announce, complain
        self._errors: list[BaseException] = []
        server = _serve(self._handlers, mail, hosting.name, self._errors)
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

    def ask_for_rows(self, row_of: Callable[[Array], int]) -> None:
        asked = np.zeros(self.rules.seen.shape[-1] + 1)
        observation, self.rules = asked[:-1], self.rules._replace(asked=asked)

        def answer() -> None:
            asked[-1] = row_of(observation)

        self._handlers[mailbox.ROW :: REQUESTS] = [answer] * len(self.states)

    def episodes(self) -> dict[str, Array]:
        mail = self.rules
        longest = int(mail.progress["steps"].max())
        return {
            "play/progress": mail.progress.view(np.uint8),
            "play/actions": mail.history[:, :longest],
        }

    def replay(self, saved: Mapping[str, Array]) -> bool:
        if "play/actions" not in saved or self._hosting.is_seeded_once:
            return False
        mail, actions = self.rules, saved["play/actions"]
        reached = mail.progress.copy()
        reached.view(np.uint8)[...] = saved["play/progress"]
        mail.history[:, : actions.shape[1]] = actions
        is_whole = within(reached["steps"], 0, actions.shape[1] + 1)
        most = max(map(len, self._hosting.wiring.actions))
        if not (is_whole and within(actions, 0, most) and within(reached["seed"], 0, 2**31)):
            return False
        return bool(self.run(_replay, reached, mail.actions.copy(), mail.rewards.copy()))


@kernel
def _replay(mail: Mailbox, states: Array, reached: Array, actions: Array, rewards: Array) -> bool:
    """Whether each episode's seed and actions lead through all that it had shown."""
    for copy in range(len(states)):
        mailbox.reset(mail, states[copy], reached[copy].seed / 2**31)
        mail.progress[copy].episodes = reached[copy].episodes
        for step in range(reached[copy].steps):
            goes_on = False
            for player in range(len(actions)):
                actions[player], legal = mail.history[copy, step, player], mail.masks[copy, player]
                if mail.standings[copy, player] == PLAYING:
                    goes_on = True
                    if len(legal) and not legal[actions[player]]:
                        return False
            if not goes_on:
                return False
            mailbox.step(mail, states[copy], actions, 0.0, rewards)
        goes_on = False
        for player in range(len(actions)):
            goes_on |= mail.standings[copy, player] == PLAYING
        if not goes_on or mail.progress[copy].trace != reached[copy].trace:
            return False
    return True


def _new_mailbox(count: int, hosting: Hosting) -> Mailbox:
    encoders, players = hosting.wiring.encoders, len(hosting.wiring.encoders)
    width = max(encoder.size for encoder in encoders)
    scales = records((players, width if any(len(each.scales) for each in encoders) else 0), SCALE)
    for own, encoder in zip(scales, encoders, strict=True):
        own[: len(encoder.scales)] = encoder.scales
    remembered = 0 if hosting.is_scored else min(hosting.horizon, LONGEST_HISTORY)
    return Mailbox(
        callback=0,
        horizon=hosting.horizon,
        actions=np.zeros(players, np.int64),
        rewards=np.zeros(players),
        seen=np.zeros((count, players, width), np.result_type(*(each.kind for each in encoders))),
        standings=np.zeros((count, players), np.int64),
        masks=np.zeros((count, players, hosting.masked_actions), bool),
        progress=records(count, PROGRESS),
        history=np.zeros((count, remembered, players), np.int16),
        scales=scales,
        strides=hosting.strides,
        asked=np.zeros(0),
    )


def _close(connection: Connection) -> None:
    with isolation.isolated():
        connection.close()


def _resetter(connection: Connection, progress: Any, hosting: Hosting) -> Callable[[], None]:
    is_first = True

    def start_episode() -> None:
        nonlocal is_first
        if hosting.is_seeded_once and not is_first:
            return connection.reset(None)
        seed = int(progress["seed"])
        if not hosting.is_standard and (is_first or hosting.is_scored):
            connection.seed_generators(seed)
        is_first = False
        return connection.reset(seed)

    return start_episode


def _complain(mail: Mailbox, copy: int, encoders: Sequence[Encoder]) -> None:
    for player, encoder in enumerate(encoders):
        if not math.isfinite(reward := mail.rewards[player]):
            raise contract.stray_reward(reward)
        encoder.check(mail.seen[copy, player, : encoder.size])
        if mailbox.is_stuck(mail, copy, player):
            raise contract.Breach(
                "the action mask leaves no legal action, and the episode has not ended"
            )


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
            episodes, steps, *_ = mail.progress[request // REQUESTS].item()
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
