"""What a game gives to the learners, the solver and Gymnasium."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.kernels import Array, Record, records
from rlcli.schema import Key, Settings

Rules = Any
"""A game's constants, as a named tuple of numbers and arrays that kernels can take."""


def reward_key(meaning: str) -> Key:
    """Bounded, so that no sum of rewards overflows."""
    return Key(meaning, least=-1e12, most=1e12)


class Dynamics(NamedTuple):
    """A game's logic, as functions marked with `rule`.

    A state is a record that they change in place. All chance comes from `draw`, one uniform number
    in [0, 1), so the solver can enumerate the very function that the learners sample. Actions and
    rewards are arrays with one entry for each player. The caller enforces the time limit.
    """

    reset: Callable[[Rules, Record, float], None]
    """(rules, state, draw): the task's true start."""
    scatter: Callable[[Rules, Record, float], None]
    """(rules, state, draw): any state that play could be in, for exploring starts."""
    step: Callable[[Rules, Record, Array, float, Array], bool]
    """(rules, state, actions, draw, rewards): writes the rewards; true if the episode is over."""
    observe: Callable[[Rules, Record, int, Array], None]
    """(rules, state, player, out): writes what that player sees."""
    row: Callable[[Rules, Record, int], int]
    """(rules, state, player): the table row for what that player sees."""


class Model(NamedTuple):
    """What the exact solver needs beside the dynamics."""

    number: Callable[[Rules, Record], int]
    """A rule that gives each state its own number below `size`."""
    size: int
    starts: Array
    start_chances: Array
    draws: Array
    """One draw for each distinct way in which a step can turn out."""
    draw_chances: Array


@dataclass(frozen=True)
class Game(Settings, ABC):
    """A game's settings. A subclass declares its keys, `max_steps` among them."""

    players: ClassVar[int] = 1
    action_names: ClassVar[tuple[str, ...]]
    state_type: ClassVar[np.dtype[Any]]

    @property
    @abstractmethod
    def horizon(self) -> int:
        """The cap on one episode's steps."""

    @property
    @abstractmethod
    def rules(self) -> Rules: ...

    @property
    @abstractmethod
    def dynamics(self) -> Dynamics: ...

    @property
    @abstractmethod
    def observation_space(self) -> spaces.Discrete | spaces.Box: ...

    @property
    @abstractmethod
    def table_rows(self) -> int:
        """How many values `dynamics.row` can take."""

    @property
    @abstractmethod
    def return_ceiling(self) -> float:
        """A return that no policy beats: what sweeps aim at where the optimum is unknown."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """Names by which formulas scale a learner's defaults. Nothing here may need a solution."""

    @abstractmethod
    def state_seen(self, observation: Array) -> Record:
        """A state that looks like this observation."""

    @abstractmethod
    def statistics(self, last_states: Array) -> dict[str, float]:
        """The game's own figures, from the last state of each of many episodes."""

    @abstractmethod
    def picture(self, state: Record) -> list[str]:
        """The state as rows of characters."""

    def model(self, *, every_start: bool) -> Model | None:
        """The game as the solver sees it, if it is small enough to list.

        Unless `every_start` is set, one start may stand for all those symmetric to it.
        """
        return None

    @property
    def observation_shape(self) -> str:
        """In words. A policy can be moved between games for which this is the same."""
        return str(self.observation_space)

    @property
    def actions(self) -> int:
        return len(self.action_names)

    def new_states(self, shape: int | tuple[int, ...]) -> Array:
        return records(shape, self.state_type)

    def new_observations(self, *shape: int) -> Array:
        """Room for `dynamics.observe` to write in. An index takes one cell."""
        space = self.observation_space
        return np.zeros((*shape, *(space.shape or (1,))), space.dtype)

    def new_turn(self) -> tuple[Array, Array]:
        """The action and reward arrays that `dynamics.step` takes."""
        return np.zeros(self.players, np.int64), np.zeros(self.players)
