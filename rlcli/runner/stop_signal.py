"""Turns Ctrl-C and SIGTERM into a request that training meets where its state is whole."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)
GRACE_SECONDS = 5.0
"""Further signals this soon after the first are ignored, so that they cannot spoil the saving.
A later one stops the work wherever it is, which is the way out of an environment that hangs."""


class Stopped(KeyboardInterrupt):
    """Raised by `check` alone, so the state that it leaves behind can be saved."""


def never() -> bool:
    return False


class _Thread(threading.local):
    def __init__(self) -> None:
        self.is_asked: Callable[[], bool] = never
        self.deferrals = 0


_here = _Thread()


def obey(is_asked: Callable[[], bool]) -> None:
    """From now on, `check` in this thread asks this."""
    _here.is_asked = is_asked


def check() -> None:
    if _here.is_asked():
        raise Stopped


@contextmanager
def deferred() -> Iterator[None]:
    """In here, a signal waits for the next `check`."""
    _here.deferrals += 1
    try:
        yield
    finally:
        _here.deferrals -= 1


@contextmanager
def on_signals() -> Iterator[None]:
    """Take over those of `SIGNALS` that would raise `KeyboardInterrupt`."""
    first: list[float] = []

    def handle(*_: object) -> None:
        if not first:
            first.append(time.monotonic())
            if not _here.deferrals:
                raise KeyboardInterrupt
        elif time.monotonic() - first[0] > GRACE_SECONDS:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    taken = [n for n in SIGNALS if is_main and signal.getsignal(n) is signal.default_int_handler]
    obey(lambda: bool(first))
    try:
        for number in taken:
            signal.signal(number, handle)
        yield
    finally:
        obey(never)
        for number in taken:
            signal.signal(number, signal.default_int_handler)
