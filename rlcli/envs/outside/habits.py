"""What a few steps of random play show of how an environment's instances may be used."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rlcli.envs.outside.isolation import generator_states, isolated

STEPS = 40


class Moment(NamedTuple):
    """A reset or a step."""

    seen: Any
    """The first player's observation."""
    rest: Any = None
    truncated: bool = False


class Habits(NamedTuple):
    remembers: bool = False
    """The same seed and actions play out differently a second time, as under running statistics."""
    shares_state: bool = False
    """Play in one instance changes what happens in another."""
    draws: bool = False
    """It uses random numbers, even if no two episodes are seen to differ."""


def habits_of(make: Callable[[], Any], wander: Callable[[Any, int], Iterator[Moment]]) -> Habits:
    def trace(env: Any, disturbance: Iterator[Moment] | None = None) -> tuple[list[Any], bool]:
        moments = []
        # What goes wrong here will be reported by the run, with its step.
        with isolated(), suppress(Exception, SystemExit):
            before = generator_states()
            for moment in islice(wander(env, 0), STEPS):
                moments.append(_frozen(moment))
                if disturbance:
                    with isolated():
                        next(disturbance)
            return moments, generator_states() != before or _has_drawn(env)
        return [], True

    with isolated():
        with closing(make()) as env:
            (first, draws), (again, _) = trace(env), trace(env)
        remembers, fresh = first != again, first
        if remembers:
            with closing(make()) as env:
                fresh, _ = trace(env)
        with closing(make()) as env, closing(make()) as other:
            disturbed, _ = trace(env, wander(other, STEPS))
    # Where two undisturbed instances differ, a disturbed one shows nothing.
    shares_state = bool(first and disturbed) and first == fresh != disturbed
    return Habits(remembers, shares_state, draws or remembers)


def _frozen(value: Any) -> Any:
    """A copy that compares by value, NaN included."""
    if isinstance(value, dict):
        return {name: _frozen(part) for name, part in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_frozen, value))
    return None if value is None else np.asarray(value, float).tobytes()


def _has_drawn(env: Any) -> bool:
    """Whether Gymnasium's generator has moved since its last seeding."""
    generator = getattr(env.unwrapped, "np_random", None)
    if not isinstance(generator, np.random.Generator):
        return generator is not None
    bits: Any = generator.bit_generator
    return bool(bits.state != type(bits)(bits.seed_seq).state)
