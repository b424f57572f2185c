"""What an algorithm's update rule is written in, so that it runs on every backend.

A rule is given one transition by compiled code, and a batch of them as tensors by PyTorch. Each
operation here has both forms. An illegal action's value is −∞, so all of them obey the mask.
"""

import math
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, NamedTuple, cast

import numpy as np
from numba.extending import overload

from rlcli.kernels import INLINED, Array, Record, records, rule
from rlcli.policies.greedy import highest
from rlcli.schema import keys_of

Values = Any
"""A number or a row of them; in PyTorch, with a batch axis in front."""


class Transition(NamedTuple):
    """A table is its own target network."""

    action: Values
    reward: Values
    """Over several steps, their discounted sum."""
    discount: Values
    """0 where the episode terminated; elsewhere a power of γ, truncation included."""
    q: Values
    next_q: Values
    target_q: Values
    next_target_q: Values
    next_atom: Values = 0.0
    """For a network with several outputs for each action, whose means are the values above: the
    target network's next outputs of one rank. The rule is asked about each rank in turn."""


Target = Callable[[Any, Transition], Values]
"""A rule from the agent's keys and a transition to the value that `q[action]` should move to. It
may branch on the keys, and not on the transition."""


def _operation(batched: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def define(for_one: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(for_one)
        def operation(first: Any, *rest: Any) -> Any:
            is_one = isinstance(first, np.ndarray | np.generic | float | int)
            return (for_one if is_one else batched)(first, *rest)

        overload(operation, jit_options=INLINED)(wraps(for_one)(lambda *_: for_one))
        return operation

    return define


@_operation(lambda q: q.amax(-1))
def best(q: Values) -> Values:
    """The highest value."""
    return highest(q)


@_operation(lambda q: q.argmax(-1))
def argbest(q: Values) -> Values:
    """The first action of highest value."""
    choice = 0
    for action in range(1, len(q)):
        choice = action if q[action] > q[choice] else choice
    return choice


@_operation(lambda q, action: q.gather(-1, action.expand(q.shape[:-1]).unsqueeze(-1)).squeeze(-1))
def at(q: Values, action: Values) -> Values:
    return q[action]


@_operation(lambda q, temperature: temperature * (q / temperature).logsumexp(-1))
def soft_best(q: Values, temperature: float) -> Values:
    """T ln Σ exp(Q / T)."""
    top, total = highest(q), 0.0
    for action in range(len(q)):
        total += math.exp((q[action] - top) / temperature)
    return top + temperature * math.log(total)


@_operation(lambda value, low, high: value.clamp(low, high))
def clip(value: Values, low: float, high: float) -> Values:
    return low if value < low else high if value > high else value


@rule
def loss_slope(error: Values, is_huber: bool) -> Values:
    """The loss's derivative by the Q-value, which is `error` above its target."""
    return clip(error, -1.0, 1.0) if is_huber else 2.0 * error


@rule
def quantile_slope(error: Values, quantile: Values, is_huber: bool) -> Values:
    """The same for quantile regression (Dabney et al. 2018)."""
    return abs((error > 0) * 1.0 - quantile) * loss_slope(error, is_huber)


@rule
def hide_illegal(q: Array, legal: Array) -> None:
    for action in range(len(legal)):
        if not legal[action]:
            q[action] = -np.inf


def keys_record(settings: Any) -> Array:
    """An agent's numbers and flags as an array of one record, which compiled code can read."""
    kind: Any = type(settings)
    keys = records(1, _record_type(kind))
    keys[0] = tuple(getattr(settings, name) for name in keys.dtype.names or ())
    return keys


@cache
def _record_type(kind: type) -> np.dtype[Any]:
    plain = (pair for pair in keys_of(kind).items() if pair[1].kind in (int, float, bool))
    return np.dtype([(name, key.kind) for name, key in plain if not key.optional], align=True)


class _Trial:
    """Stands for a transition, and notes which of its fields are read."""

    def __init__(self) -> None:
        self.read: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        self.read.add(name)
        return getattr(Transition(0, 1.0, 1.0, *np.ones((5, 2))), name)


def fields_read(target: Target, keys: Record) -> set[str]:
    """With these keys. A network is spared the passes whose values the rule never looks at."""
    trial = _Trial()
    target(keys, cast(Transition, trial))
    return trial.read | ({"next_target_q"} if "next_atom" in trial.read else set())
