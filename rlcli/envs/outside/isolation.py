"""Keeps an environment's use of the process's globals apart from the caller's."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from rlcli.errors import InputError, describe

TURN = threading.RLock()
"""The globals serve one environment at a time."""


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):  # an environment that uses it has imported it
        torch.default_generator.manual_seed(seed)


def generator_states() -> tuple[Any, ...]:
    numpys: Any = np.random.get_state(legacy=False)
    if "key" in numpys["state"]:  # a list compares, and is set several times as fast
        numpys["state"]["key"] = numpys["state"]["key"].tolist()
    torch = sys.modules.get("torch")
    return random.getstate(), numpys, torch and bytearray(torch.get_rng_state().numpy())


def swap_generators(states: tuple[Any, ...] | None) -> tuple[Any, ...]:
    """Put these states, or else those of seed 0, in the global generators. Gives the former."""
    before = generator_states()
    if states:
        random.setstate(states[0])
        np.random.set_state(states[1])
        if states[2]:
            torch = sys.modules["torch"]
            torch.set_rng_state(torch.frombuffer(states[2], dtype=torch.uint8))
    else:
        seed_generators(0)
    return before


@contextmanager
def isolated() -> Iterator[None]:
    """What an environment prints must not spoil --json, and what it draws must repeat."""
    with TURN, redirect_stdout(sys.stderr):
        callers = swap_generators(None)
        try:
            yield
        finally:
            swap_generators(callers)


@contextmanager
def making(name: str) -> Iterator[None]:
    """Around making an environment, whose failure is a fault of the input."""
    try:
        with isolated():
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot make env.id={name}: {cause_of(error)}") from error


def cause_of(error: Exception | SystemExit) -> str:
    cause = f"it called sys.exit({error.code!r})" if isinstance(error, SystemExit) else None
    return " ".join((cause or describe(error)).split())  # type: ignore[arg-type]
