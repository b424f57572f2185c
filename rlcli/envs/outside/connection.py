"""One instance of an environment, between its own interface and its part of the mailbox."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rlcli.envs.outside import isolation, modules
from rlcli.envs.outside.actions import MASK, Actions, mask_in
from rlcli.envs.outside.contract import Breach
from rlcli.envs.outside.encoding import Encoder
from rlcli.envs.outside.survey import figure
from rlcli.errors import InputError, describe
from rlcli.kernels import Array

FINAL, TOTAL = range(2)


class Port(NamedTuple):
    """Each array but the last has a row for each player."""

    actions: Array
    rewards: Array
    seen: Array
    standings: Array
    masks: Array
    figures: Array
    """Indexed [key of `info`, `FINAL` or `TOTAL`], for the episode so far."""


class Wiring(NamedTuple):
    """All that a connection needs to know of its game."""

    encoders: Sequence[Encoder]
    actions: Sequence[Actions]
    wants_masks: bool
    figures: tuple[str, ...]
    baseline: str | None = None
    baseline_players: tuple[int, ...] = ()
    rho: float | None = None


class Connection(ABC):
    def __init__(self, env: Any, port: Port, wiring: Wiring) -> None:
        self.env, self.port, self.wiring = env, port, wiring
        self.mask_method: Callable[[], Any] | None = None
        self._latest: list[tuple[Any, Any]] = [(None, None)] * len(wiring.encoders)
        self._baseline = baseline_policy(wiring.baseline) if wiring.baseline else None

    @abstractmethod
    def reset(self, seed: int | None) -> None: ...

    @abstractmethod
    def step(self) -> None: ...

    def announce(self) -> None:  # noqa: B027
        """The port has the actions of the next step."""

    def seed_generators(self, seed: int) -> None:
        isolation.seed_generators(seed)

    def close(self) -> None:
        self.env.close()

    def shown_to(self, player: int) -> Any:
        """Its observation now, as the environment gives it."""
        return self._latest[player][0]

    def begin(self) -> None:
        self.port.figures[:], self.port.masks[:] = 0, False
        for seen, encoder in zip(self.port.seen, self.wiring.encoders, strict=True):
            seen[: encoder.size] = encoder.blank

    def take(self, player: int, observation: Any, info: Any, *, is_over: bool = False) -> None:
        """Copy what a player is given, so that the environment is free to change its arrays."""
        parts, masks = self.wiring.encoders[player].read(observation), self.port.masks[player]
        self.port.seen[player, : len(parts)], self._latest[player] = parts, (observation, info)
        if self.wiring.wants_masks and not is_over:
            given, actions = mask_in(observation, info, self.mask_method), self.wiring.actions
            if len(masks):
                masks[: len(actions[player])] = given is None or actions[player].legal(given)
            elif given is not None:
                raise late_mask()

    def tally(self, info: Any) -> None:
        for key, sums in zip(self.wiring.figures if info else (), self.port.figures, strict=False):
            if (value := figure(info.get(key))) is not None:
                sums[FINAL], sums[TOTAL] = value, sums[TOTAL] + value

    def action(self, player: int) -> Any:
        actions = self.wiring.actions[player]
        if self._baseline and player in self.wiring.baseline_players:
            legal = self.port.masks[player, : len(actions)]
            return self._baseline(*self._latest[player], legal, actions)
        # The learners have as many actions as the player with the most. For others they repeat.
        return actions[self.port.actions[player] % len(actions)]


def late_mask() -> Breach:
    return Breach(f"it gives an {MASK} now, and gave none at first. Give one from the reset on")


def baseline_policy(name: str) -> Callable[[Any, Any, Array, Actions], Any]:
    """The user's function of an observation. It also gets `info` and the mask, if it names them."""
    try:
        function = modules.find(name)
        wanted = inspect.signature(function).parameters if function else {}
    except Exception as error:
        raise InputError(f"Cannot load env.baseline={name}: {describe(error)}") from error
    if not function:
        raise InputError(f"env.baseline must name a function as module:name, and {name} does not.")

    def choose(observation: Any, info: Any, legal: Array, actions: Actions) -> Any:
        offered = {"info": info, MASK: legal.copy() if len(legal) else actions.every()}
        action = function(observation, **{key: offered[key] for key in offered if key in wanted})
        choice = actions.choice_of(action)
        if choice is None or (len(legal) and not legal[choice]):
            reason = f"is not in {actions.space}" if choice is None else "the mask forbids"
            raise Breach(f"env.baseline={name} chose {action}, which {reason}")
        return actions[choice]

    return choose
