"""An instance in a process of its own: for a simulator that allows one in each, or is slow."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import cloudpickle
import numpy as np

from rlcli.envs.outside import isolation, modules
from rlcli.envs.outside.connection import Connection, Port, Wiring
from rlcli.envs.outside.contract import Breach, NotFinite

_START = "import sys; sys.path[:] = sys.argv[1:]; from {} import serve; serve()"
CLOSING_SECONDS = 5


class _Worker:
    """It keeps its instance, which may be slow to make, from one use to the next."""

    def __init__(self, maker: Any) -> None:
        self.maker, self.is_busy = maker, False
        command = [sys.executable, "-P", "-c", _START.format(__name__), *sys.path]
        # In a session of its own, a terminal's Ctrl-C reaches only this process.
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )

    def send(self, *messages: bytes) -> None:
        self.is_busy = True
        with suppress(BrokenPipeError):  # `receive` reports it
            self._process.stdin.write(b"".join(messages))
            self._process.stdin.flush()

    def receive(self) -> Any:
        try:
            reply = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise Breach(f"its process ended with status {self._process.wait()}") from None
        self.is_busy = False
        if isinstance(reply, Breach):
            raise reply
        return reply

    def dismiss(self) -> None:
        with suppress(OSError):
            self._process.stdin.close()

    def close(self) -> None:
        self.dismiss()
        try:
            self._process.wait(CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process.stdout.close()


_IDLE: list[_Worker] = []


@atexit.register
def close_idle() -> None:
    idle, _IDLE[:] = list(_IDLE), []
    for worker in idle:
        worker.dismiss()
    for worker in idle:
        worker.close()


class Remote(Connection):
    """Steps overlap once they are announced. `maker` is a function and its arguments."""

    def __init__(
        self,
        maker: tuple[Any, ...],
        kind: Callable[..., Connection],
        port: Port,
        wiring: Wiring,
        is_reusable: bool,
    ) -> None:
        super().__init__(None, port, wiring)
        with isolation.TURN:
            if _IDLE and _IDLE[-1].maker != maker:
                close_idle()
            self._worker = _IDLE.pop() if _IDLE else _Worker(maker)
        self._is_reusable, self._is_announced = is_reusable, False
        given = modules.given_in(repr((maker, wiring.baseline)))
        self._worker.send(
            pickle.dumps(("allow", modules.FOLDERS)),
            cloudpickle.dumps(("connect", given, maker, kind, port, wiring)),
        )

    def _send(self, *message: Any) -> None:
        if self._worker.is_busy:
            self._worker.receive()
        self._worker.send(pickle.dumps(message))

    def _fill(self) -> None:
        for own, given in zip(self.port[1:], self._worker.receive(), strict=True):
            own.flat[:] = np.frombuffer(given, own.dtype)

    def reset(self, seed: int | None) -> None:
        self._is_announced = False
        self._send("reset", seed)
        self._fill()

    def seed_generators(self, seed: int) -> None:
        self._send("seed", seed)

    def announce(self) -> None:
        self._send("step", self.port.actions.tolist())
        self._is_announced = True

    def step(self) -> None:
        if not self._is_announced:
            self.announce()
        self._is_announced = False
        self._fill()

    def close(self) -> None:
        if self._is_reusable and not self._worker.is_busy:
            _IDLE.append(self._worker)
        else:
            self._worker.close()


def serve() -> None:
    """A worker's whole life. It ends when its parent closes the pipe, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the environment prints must not get among the replies
    with suppress(BrokenPipeError):
        _answer(requests, replies)


def _answer(requests: IO[bytes], replies: IO[bytes]) -> None:
    env = connection = None
    while requests.peek():  # type: ignore[attr-defined]
        reply: Any
        try:
            match pickle.load(requests):
                case "allow", folders:
                    modules.allow(folders)
                    continue
                case "connect", given, (make, *arguments), kind, port, wiring:
                    modules.allow({}, given)
                    env = make(*arguments) if env is None else env
                    connection = kind(env, port, wiring)
                case "seed", seed:
                    isolation.seed_generators(seed)
                case "reset", seed if connection:
                    connection.reset(seed)
                case "step", actions if connection:
                    port.actions[:] = actions
                    connection.step()
            reply = [part.tobytes() for part in port[1:]]
        except (Exception, SystemExit) as error:
            fault = NotFinite if isinstance(error, NotFinite) else Breach
            reply = fault(str(error) if isinstance(error, Breach) else isolation.cause_of(error))
        replies.write(pickle.dumps(reply))
        replies.flush()
    if env is not None:
        env.close()
