"""What a few steps of random play show of how an environment's instances may be used."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rlcli.envs.outside.isolation import generator_states, isolated
from rlcli.errors import InputError

STEPS = 40


class Moment(NamedTuple):
    """A reset or a step."""

    seen: Any
    """The first player's observation."""
    rest: Any = None
    truncated: bool = False
    is_last: bool = False
    """Whether it ends an episode."""
    info: Any = None
    mask: Any = None
    rewards: Any = 0.0
    """Each player's, where they take turns."""


class Habits(NamedTuple):
    remembers: bool = False
    """The same seed and actions play out differently a second time, as under running statistics."""
    shares_state: bool = False
    """Play in one instance changes what happens in another."""
    draws: bool = False
    """It uses random numbers, even if no two episodes are seen to differ."""
    draws_globally: bool = False
    """It takes them from a generator that its instances share."""
    is_exclusive: bool = False
    """No second instance can be made in a process."""

    @property
    def is_alone(self) -> bool:
        """Whether an instance needs a process to itself."""
        return self.shares_state or self.is_exclusive


def habits_of(make: Callable[[], Any], wander: Callable[[Any, int], Iterator[Moment]]) -> Habits:
    """An instance has been made before, so one that fails now fails for not being the first."""

    def trace(env: Any, disturbance: Iterator[Moment] | None = None) -> tuple[list[Any], bool]:
        moments = []
        # What goes wrong here will be reported by the run, with its step.
        with isolated(), suppress(Exception, SystemExit):
            before = generator_states()
            for moment in islice(wander(env, 0), STEPS):
                moments.append(_frozen(moment[:3]))
                if disturbance:
                    with isolated():
                        next(disturbance)
            return moments, generator_states() != before
        return [], True

    found = Habits(draws=True, draws_globally=True)
    try:
        with isolated():
            with closing(make()) as env:
                (first, is_global), has_drawn = trace(env), _has_drawn(env)
                remembers, fresh = first != trace(env)[0], first
            found = Habits(remembers, False, is_global or has_drawn or remembers, is_global)
            if remembers:
                with closing(make()) as env:
                    fresh, _ = trace(env)
            with closing(make()) as env, closing(make()) as other:
                disturbed, _ = trace(env, wander(other, STEPS))
    except InputError:
        return found._replace(is_exclusive=True)
    # Where two undisturbed instances differ, a disturbed one shows nothing.
    return found._replace(shares_state=bool(first and disturbed) and first == fresh != disturbed)


def _frozen(value: Any) -> Any:
    """A copy that compares by value, NaN included."""
    if isinstance(value, dict):
        return {name: _frozen(part) for name, part in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_frozen, value))
    is_plain = value is None or isinstance(value, str)
    return value if is_plain else np.asarray(value, float).tobytes()


def _has_drawn(env: Any) -> bool:
    """Whether Gymnasium's generator has moved since its last seeding."""
    generator = getattr(getattr(env, "unwrapped", env), "np_random", None)
    if not isinstance(generator, np.random.Generator):
        return generator is not None
    bits: Any = generator.bit_generator
    return bool(bits.state != type(bits)(bits.seed_seq).state)
