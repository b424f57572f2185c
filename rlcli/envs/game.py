"""What a game gives to the learners, the solver, Gymnasium and PettingZoo."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from rlcli.envs.sides import LEARN, RANDOM, Side
from rlcli.errors import InputError
from rlcli.kernels import Array, Record, records, rule
from rlcli.schema import Key, Settings

Rules = Any
"""A game's constants, as a named tuple of numbers and arrays that kernels can take."""

PLAYING, TERMINATED, TRUNCATED, WAITING = range(4)
"""A player's standing. One that is truncated is out as after a time limit: learning bootstraps.
One that is waiting does not act now, and will have another turn."""


def within(values: Array, low: Any, high: Any) -> bool:
    """Whether all are at least `low` and below `high`."""
    return bool(((values >= low) & (values < high)).all())


def reward_key(meaning: str) -> Key:
    """Bounded, so that no sum of rewards overflows."""
    return Key(meaning, least=-1e12, most=1e12)


@rule
def always_playing(rules: Rules, state: Record, player: int) -> int:
    return PLAYING


@rule
def no_script(rules: Rules, state: Record, player: int, script: int, draw: float) -> int:
    return 0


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
    script: Callable[[Rules, Record, int, int, float], int] = no_script
    """(rules, state, player, script, draw): the action under that one of its side's scripts."""
    standing: Callable[[Rules, Record, int], int] = always_playing
    """(rules, state, player): whether it still takes part. An episode with no player is over."""
    mask: Callable[[Rules, Record, int, Array], None] | None = None
    """(rules, state, player, out): writes whether each action is legal. Without it, all are."""
    event: Callable[[Rules, Record], bool] | None = None
    """(rules, state): whether the episode that ended in this state had `Game.event`."""
    tick: Callable[[Rules, Record, int], None] | None = None
    """(rules, state, steps): before each step of training, tells it how many there have been."""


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


class Copies:
    """Room to play so many episodes of a game at once."""

    def __init__(self, rules: Rules, states: Array) -> None:
        self.rules, self.states = rules, states

    def run(self, loop: Callable[..., Any], *arguments: Any) -> Any:
        """Call a kernel whose first arguments are the rules and the states."""
        return loop(self.rules, self.states, *arguments)


@dataclass(frozen=True)
class Game(Settings, ABC):
    """A game's settings. A subclass declares its keys, `max_steps` among them."""

    action_names: ClassVar[tuple[str, ...]]
    state_type: ClassVar[np.dtype[Any]]
    player_channel: ClassVar[int] = 0
    """The channel of an image whose brightest pixel is the player."""
    for_tables: ClassVar[str] = "Use agent=dqn."
    """The way out, where a table cannot read the observation."""
    sides_are_alike: ClassVar[bool] = False
    """Whether a policy that learned on one side can play another."""
    event: ClassVar[str | None] = None
    """The name of something that an episode may have, whose rate is followed through training."""

    def for_seed(self, seed: int) -> Self:
        """The game that one seed plays, where each has a problem of its own."""
        return self

    @property
    def horizon(self) -> int:
        """The cap on one episode's steps."""
        return int(self.max_steps)  # type: ignore[attr-defined]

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
    def has_images(self) -> bool:
        return len(self.observation_space.shape or ()) == 3

    @property
    def digits(self) -> tuple[int, ...] | None:
        """If `dynamics.row` reads an observation as the digits of a number, counted from their
        least values, how many values each has."""
        space = self.observation_space
        return (int(space.n),) if isinstance(space, spaces.Discrete) else None

    @property
    def binned(self) -> tuple[bool, ...]:
        """For each of the `digits`, whether the key `bins` cut it from a continuous value."""
        return ()

    @property
    def table_rows(self) -> int:
        """How many values `dynamics.row` can take. Raises `InputError` if tables cannot play."""
        return int(np.prod(self._digits_for_tables(), dtype=object))

    def row_seen(self, observation: Array) -> int:
        """The table row for an observation."""
        return int(self.rows_seen(observation.reshape(1, -1))[0])

    def rows_seen(self, observations: Array) -> Array:
        """The table row for each of many observations, where there are `digits`."""
        digits = tuple((observations - self._least_digits).T)
        return np.asarray(np.ravel_multi_index(digits, self._digits_for_tables()))

    def every_observation(self) -> Array:
        """The observation for each table row, where there are `digits`."""
        digits = self._digits_for_tables()
        return np.asarray(np.indices(digits).reshape(len(digits), -1).T + self._least_digits)

    def _digits_for_tables(self) -> tuple[int, ...]:
        if self.digits is None:
            raise InputError(f"A table cannot read {self.observation_shape}. {self.for_tables}")
        return self.digits

    @cached_property
    def _least_digits(self) -> Any:
        return getattr(self.observation_space, "low", 0)

    @property
    def return_limits(self) -> list[tuple[float, float]] | None:
        """For each player, the least and the most that any one episode can return, if known."""
        return None

    def facts(self) -> dict[str, Any]:
        """Names by which formulas scale a learner's defaults. Nothing here may need a solution."""
        return {}

    def remarks(self) -> dict[str, str]:
        """What a run says of the game at its start, by title."""
        return {}

    def statistics(self, last_states: Array) -> dict[str, float]:
        """The game's own figures, from the last state of each of many episodes."""
        return {}

    def picture(self, state: Record) -> list[str]:
        """The state as rows of characters. `#` is a wall, `A` and `B` are players, `G` is a goal,
        `X` a danger, `o` a ball, and `[` and `]` are paddles."""
        return [str(state)]

    def admits(self, states: Array) -> bool:
        """Whether the rules can go on from these states, which a file gave. Compiled code does not
        check an index, so a state that is used as one must be checked here."""
        return True

    def caption(self, state: Record) -> str:
        """What a picture leaves out, such as the score."""
        return ""

    def model(self, *, every_start: bool) -> Model | None:
        """The game as the solver sees it, if it is small enough to list.

        Unless `every_start` is set, one start may stand for all those symmetric to it.
        """
        return None

    @property
    def observation_shape(self) -> str:
        """In words. A policy can be moved between games for which this is the same."""
        return str(self.observation_space)

    def encode(self, observation: Any, player: int = 0) -> Any:
        """What the learners see of an observation as the environment gives it."""
        return observation

    def action_for(self, choice: int, player: int = 0) -> Any:
        """What the environment takes for the learners' action number `choice`."""
        return choice

    @property
    def is_compiled(self) -> bool:
        """Whether its rules run without Python."""
        return True

    @property
    def steps_per_call(self) -> int:
        """How long a compiled loop may play on: progress and Ctrl-C wait for it to return."""
        return 1_000_000 // self.players if self.is_compiled else 200

    @property
    def is_partly_seen(self) -> bool:
        """Whether good play needs a memory."""
        return False

    @cached_property
    def sides(self) -> tuple[Side, ...]:
        """Players are numbered through the sides, in order."""
        return (Side("player", ("player",), LEARN),)

    @property
    def has_one_view(self) -> bool:
        """Whether all players always see the same, so that a replay need keep it only once."""
        return False

    @property
    def fixed_opponent(self) -> str | None:
        """Where rivals learn together, the role against which a sweep measures skill."""
        learning = [side for side in self.sides if side.role == LEARN]
        return None if len(learning) < 2 else next(iter(learning[-1].scripts), RANDOM)

    def against(self, role: str) -> Self:
        """The game with this role for every side but the first that learns."""
        own = next((side.key for side in self.sides if side.role == LEARN), self.sides[0].key)
        return replace(self, **{side.key: role for side in self.sides if side.key != own})

    @cached_property
    def player_names(self) -> list[str]:
        return [name for side in self.sides for name in side.players]

    @cached_property
    def players(self) -> int:
        return len(self.player_names)

    @property
    def actions(self) -> int:
        return len(self.action_names)

    def actions_of(self, player: int) -> int:
        return self.actions

    def open(self, count: int) -> Copies:
        return Copies(self.rules, self.new_states(count))

    def new_states(self, shape: int | tuple[int, ...]) -> Array:
        return records(shape, self.state_type)

    def new_observations(self, *shape: int) -> Array:
        """Room for `dynamics.observe` to write in. An index takes one cell."""
        space = self.observation_space
        return np.zeros((*shape, *(space.shape or (1,))), space.dtype)

    def new_turn(self) -> tuple[Array, Array]:
        """The action and reward arrays that `dynamics.step` takes."""
        return np.zeros(self.players, np.int64), np.zeros(self.players)

    def observation_of(self, state: Record, player: int = 0) -> Any:
        """What a player sees, as an element of `observation_space`."""
        out = self.new_observations()
        self.dynamics.observe(self.rules, state, player, out)
        return out.item() if isinstance(self.observation_space, spaces.Discrete) else out
