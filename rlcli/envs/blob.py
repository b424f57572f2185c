"""Blob: on an open board, reach the food and keep off the enemy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Dynamics, Game, Model, reward_key, within
from rlcli.envs.limits import Limits, episode_limits
from rlcli.kernels import Array, Record, rule
from rlcli.schema import Key

MOVES = np.array([(1, 1), (-1, -1), (-1, 1), (1, -1), (1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)])
PLAYER_COLOUR, FOOD_COLOUR, ENEMY_COLOUR = (255, 175, 0), (0, 255, 0), (0, 0, 255)
PIECES = ("player", "food", "enemy")
_POINT = np.dtype([("x", np.int16), ("y", np.int16)])
_MOST_STATES_LISTED = 5_000_000


class BlobRules(NamedTuple):
    size: int
    moving: bool
    step_reward: float
    food_reward: float
    enemy_reward: float


@rule
def _place(rules: BlobRules, piece: Record, cell: int) -> None:
    piece.x, piece.y = divmod(np.uint32(cell), np.uint32(rules.size))


@rule
def _cell(rules: BlobRules, piece: Record) -> int:
    return int(piece.x) * rules.size + int(piece.y)


@rule
def _move(rules: BlobRules, piece: Record, move: int) -> None:
    piece.x = min(max(piece.x + MOVES[move, 0], 0), rules.size - 1)
    piece.y = min(max(piece.y + MOVES[move, 1], 0), rules.size - 1)


@rule
def reset(rules: BlobRules, state: Record, draw: float) -> None:
    # Each piece takes the leading digit of the draw, and skips the cells already taken.
    cells = rules.size * rules.size
    draw *= cells
    player = int(draw)
    draw = (draw - player) * (cells - 1)
    food = int(draw)
    enemy = int((draw - food) * (cells - 2))
    food += food >= player
    enemy += enemy >= min(player, food)
    enemy += enemy >= max(player, food)
    _place(rules, state.player, player)
    _place(rules, state.food, food)
    _place(rules, state.enemy, enemy)


@rule
def step(rules: BlobRules, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    _move(rules, state.player, actions[0])
    if rules.moving:
        both = int(draw * len(MOVES) ** 2)
        _move(rules, state.food, both // len(MOVES))
        _move(rules, state.enemy, both % len(MOVES))
    player = _cell(rules, state.player)
    caught, fed = player == _cell(rules, state.enemy), player == _cell(rules, state.food)
    rewards[0] = rules.enemy_reward if caught else rules.food_reward if fed else rules.step_reward
    return caught or fed


@rule
def number(rules: BlobRules, state: Record) -> int:
    cells = rules.size * rules.size
    setting = _cell(rules, state.food) * cells + _cell(rules, state.enemy)
    return setting * cells + _cell(rules, state.player)


@rule
def image_row(rules: BlobRules, state: Record, player: int) -> int:
    return number(rules, state)


@rule
def _offsets(state: Record) -> tuple[int, int, int, int]:
    player, food, enemy = state.player, state.food, state.enemy
    return player.x - food.x, player.y - food.y, player.x - enemy.x, player.y - enemy.y


@rule
def offsets_row(rules: BlobRules, state: Record, player: int) -> int:
    row = 0
    for offset in _offsets(state):
        row = row * (2 * rules.size - 1) + int(offset) + rules.size - 1
    return row


@rule
def observe_offsets(rules: BlobRules, state: Record, player: int, out: Array) -> None:
    out[0], out[1], out[2], out[3] = _offsets(state)


@rule
def observe_image(rules: BlobRules, state: Record, player: int, out: Array) -> None:
    out[:] = 0
    for channel in range(3):
        out[state.food.x, state.food.y, channel] = FOOD_COLOUR[channel]
        out[state.enemy.x, state.enemy.y, channel] = ENEMY_COLOUR[channel]
        out[state.player.x, state.player.y, channel] = PLAYER_COLOUR[channel]


@dataclass(frozen=True)
class Blob(Game):
    """Reach the food on an open board without meeting the enemy."""

    size: Annotated[int, Key("side of the board", least=2, most=100)]
    moving: Annotated[bool, Key("whether the food and the enemy wander")]
    step_reward: Annotated[float, reward_key("reward for a step that meets nothing")]
    food_reward: Annotated[float, reward_key("reward for meeting the food")]
    enemy_reward: Annotated[float, reward_key("reward for meeting the enemy")]
    observation: Annotated[
        Literal["image", "offsets"], Key("image of the board, or offsets from food and enemy")
    ]
    max_steps: Annotated[int, Key("cap on one episode", least=1, most=10**9)]

    action_names = tuple(f"({x},{y})" for x, y in MOVES)
    state_type = np.dtype([(piece, (np.record, _POINT)) for piece in PIECES])

    @cached_property
    def rules(self) -> BlobRules:
        return BlobRules(*(getattr(self, name) for name in BlobRules._fields))

    @property
    def dynamics(self) -> Dynamics:
        if self.observation == "image":
            return Dynamics(reset, reset, step, observe_image, image_row)
        return Dynamics(reset, reset, step, observe_offsets, offsets_row)

    @cached_property
    def observation_space(self) -> spaces.Box:
        if self.observation == "image":
            return spaces.Box(0, 255, (self.size, self.size, 3), np.uint8)
        return spaces.Box(1 - self.size, self.size - 1, (4,), np.int64)

    @property
    def digits(self) -> tuple[int, ...] | None:
        return None if self.observation == "image" else (2 * self.size - 1,) * 4

    @property
    def table_rows(self) -> int:
        return super().table_rows if self.digits else self.size**6

    @property
    def return_limits(self) -> list[Limits]:
        endings = [(self.food_reward, 1), (self.enemy_reward, 1)]
        return [episode_limits([self.step_reward], endings, self.max_steps)]

    def facts(self) -> dict[str, Any]:
        return {"side": self.size, "moving": self.moving, "image": self.observation == "image"}

    def row_seen(self, observation: Array) -> int:
        if self.digits:
            return super().row_seen(observation)
        # A piece that cannot be seen lies under the one drawn after it.
        states, position = self.new_states(1), (0, 0)
        colours = {"player": PLAYER_COLOUR, "enemy": ENEMY_COLOUR, "food": FOOD_COLOUR}
        for piece, colour in colours.items():
            found = np.argwhere((observation == colour).all(-1))
            states[piece] = position = tuple(found[0]) if len(found) else position
        return number(self.rules, states[0])

    def statistics(self, last_states: Array) -> dict[str, float]:
        caught = last_states["player"] == last_states["enemy"]
        fed = (last_states["player"] == last_states["food"]) & ~caught
        return {"goal_rate": float(fed.mean()), "enemy_rate": float(caught.mean())}

    def admits(self, states: Array) -> bool:
        return all(within(states[piece][axis], 0, self.size) for piece in PIECES for axis in "xy")

    def picture(self, state: Record) -> list[str]:
        board = np.full((self.size, self.size), ".")
        for piece, symbol in ((state.food, "G"), (state.enemy, "X"), (state.player, "A")):
            board[piece.x, piece.y] = symbol
        return ["".join(row) for row in board]

    def model(self, *, every_start: bool) -> Model | None:
        cells = self.size**2
        if cells**3 > _MOST_STATES_LISTED:
            return None
        # Turning or mirroring the board changes no value, so one of each family of up to eight
        # (food, enemy) pairs can stand for the rest.
        board = np.arange(cells).reshape(self.size, self.size)
        views = [np.rot90(side, turns).ravel() for side in (board, board.T) for turns in range(4)]
        pairs = np.min([v[:, None] * cells + v for v in views[: 1 if every_start else 8]], axis=0)
        pairs, family = np.unique(pairs[~np.eye(cells, dtype=bool)], return_counts=True)
        food, enemy = np.divmod(pairs, cells)
        pair, player = np.nonzero(
            (board.ravel() != food[:, None]) & (board.ravel() != enemy[:, None])
        )
        starts = self.new_states(len(pair))
        for piece, cell in zip(PIECES, (player, food[pair], enemy[pair]), strict=True):
            starts[piece]["x"], starts[piece]["y"] = np.divmod(cell, self.size)
        ways = len(MOVES) ** 2 if self.moving else 1
        draws = (np.arange(ways) + 0.5) / ways
        chances = family[pair] / family[pair].sum()
        return Model(number, cells**3, starts, chances, draws, np.full(ways, 1 / ways))
