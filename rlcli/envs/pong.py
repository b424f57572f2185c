"""Two-player pong, with the reward that runs from rivalry to cooperation (Tampuu et al. 2017)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.envs.game import Dynamics, Game, within
from rlcli.envs.limits import Limits
from rlcli.envs.sides import LEARN, SCRIPTED, Side, role_key
from rlcli.kernels import Array, Record, redraw, rule
from rlcli.schema import Key

STAY, UP, DOWN, FIRE = range(4)
PADDLE = 3
"""Cells in a paddle. The one that the ball meets sets its slope: up, flat or down."""
OWN, OTHER, BALL, TRAIL = range(4)


class PongRules(NamedTuple):
    height: int
    width: int
    rho: float
    glance: float
    points: int
    serve_wait: int
    frame_skip: int


@rule
def _hold(rules: PongRules, state: Record, server: int) -> None:
    """The ball waits in the middle of the server's paddle."""
    state.x, state.y = server * (rules.width - 1), state.paddles[server] + 1
    state.dx = state.dy = 0


@rule
def reset(rules: PongRules, state: Record, draw: float) -> None:
    for player in range(2):
        state.paddles[player], state.scores[player] = (rules.height - PADDLE) // 2, 0
    state.waited = state.paddle_bounces = state.wall_bounces = state.serving_frames = 0
    _hold(rules, state, int(2 * draw))


@rule
def scatter(rules: PongRules, state: Record, draw: float) -> None:
    reset(rules, state, draw)
    for player in range(2):
        state.paddles[player] = int(redraw(draw, player) * (rules.height - PADDLE + 1))
    state.x, state.y = 1 + int(redraw(draw, 2) * (rules.width - 2)), int(draw * rules.height)
    state.dx, state.dy = 2 * int(2 * redraw(draw, 3)) - 1, int(3 * redraw(draw, 4)) - 1


@rule
def _serve(rules: PongRules, state: Record, actions: Array, draw: float) -> None:
    server = int(state.x > 0)
    _hold(rules, state, server)
    state.waited += 1
    state.serving_frames += 1
    if actions[server] == FIRE or state.waited >= rules.serve_wait:
        state.dx, state.dy, state.waited = 1 - 2 * server, int(3 * draw) - 1, 0


@rule
def _fly(rules: PongRules, state: Record, draw: float, rewards: Array) -> None:
    if not 0 <= state.y + state.dy < rules.height:
        state.dy = -state.dy
        state.wall_bounces += 1
    state.x += state.dx
    state.y += state.dy
    if 0 < state.x < rules.width - 1:
        return
    receiver = int(state.x > 0)
    slope = state.y - state.paddles[receiver] - 1
    # If every ball could be returned, rivals would rally for ever too.
    if abs(slope) <= 1 and (state.dy == 0 or draw >= rules.glance):
        state.dx, state.dy = -state.dx, slope
        state.paddle_bounces += 1
    else:
        rewards[receiver] -= 1.0
        rewards[1 - receiver] += rules.rho
        state.scores[1 - receiver] += 1
        _hold(rules, state, 1 - receiver)


@rule
def step(rules: PongRules, state: Record, actions: Array, draw: float, rewards: Array) -> bool:
    rewards[0] = rewards[1] = 0.0
    for frame in range(rules.frame_skip):
        for player in range(2):
            moved = state.paddles[player] + int(actions[player] == DOWN) - (actions[player] == UP)
            state.paddles[player] = min(max(moved, 0), rules.height - PADDLE)
        chance = redraw(draw, frame) if frame else draw
        if state.dx == 0:
            _serve(rules, state, actions, chance)
        else:
            _fly(rules, state, chance, rewards)
        if max(state.scores[0], state.scores[1]) >= rules.points:
            return True
    return False


@rule
def follow_ball(rules: PongRules, state: Record, player: int, script: int, draw: float) -> int:
    """Serve at once, and keep the paddle's middle on the row that the ball will be in next."""
    if state.dx == 0:
        return FIRE
    coming = state.y + state.dy
    if not 0 <= coming < rules.height:
        coming = state.y - state.dy
    middle = state.paddles[player] + 1
    return UP if coming < middle else DOWN if coming > middle else STAY


@rule
def _view(rules: PongRules, state: Record, player: int) -> tuple[int, int, int, int, int, int]:
    """Mirrored for the right player, so that a policy can play either side."""
    x, dx = int(state.x), int(state.dx)
    if player:
        x, dx = rules.width - 1 - x, -dx
    own, other = int(state.paddles[player]), int(state.paddles[1 - player])
    return x, int(state.y), dx, int(state.dy), own, other


@rule
def row(rules: PongRules, state: Record, player: int) -> int:
    x, y, dx, dy, own, other = _view(rules, state, player)
    places = rules.height - PADDLE + 1
    return ((((x * rules.height + y) * 3 + dx + 1) * 3 + dy + 1) * places + own) * places + other


@rule
def observe_state(rules: PongRules, state: Record, player: int, out: Array) -> None:
    out[0], out[1], out[2], out[3], out[4], out[5] = _view(rules, state, player)


@rule
def observe_image(rules: PongRules, state: Record, player: int, out: Array) -> None:
    x, y, dx, dy, own, other = _view(rules, state, player)
    out[:] = 0
    for cell in range(PADDLE):
        out[own + cell, 0, OWN] = out[other + cell, rules.width - 1, OTHER] = 255
    out[y, x, BALL] = 255
    out[min(max(y - dy, 0), rules.height - 1), min(max(x - dx, 0), rules.width - 1), TRAIL] = 255


@dataclass(frozen=True)
class Pong(Game):
    """Two paddles and a ball, as rivals (rho 1) or partners (rho -1)."""

    rho: Annotated[float, Key("the scorer's reward; the player who misses gets -1", -1, most=1)]
    left: Annotated[str, role_key("the left paddle", SCRIPTED)]
    right: Annotated[str, role_key("the right paddle", SCRIPTED)]
    share: Annotated[bool, Key("whether the two paddles learn one table or network")]
    height: Annotated[int, Key("rows of the court", least=4, most=200)]
    width: Annotated[int, Key("columns of the court, the paddles' included", least=4, most=200)]
    glance: Annotated[float, Key("chance that a steep ball gets past a paddle", least=0, most=1)]
    points: Annotated[int, Key("points that win a game", least=1, most=10_000)]
    serve_wait: Annotated[int, Key("frames after which a serve is forced", least=1, most=10**9)]
    frame_skip: Annotated[int, Key("frames for which an action is held", least=1, most=100)]
    observation: Annotated[
        Literal["state", "image"], Key("state of ball and paddles, or image of the court")
    ]
    max_steps: Annotated[int, Key("cap on one game", least=1, most=10**9)]

    action_names = ("stay", "up", "down", "fire")
    state_type = np.dtype(
        [(name, np.int64) for name in ("x", "y", "dx", "dy", "waited")]
        + [(name, np.int64, (2,)) for name in ("paddles", "scores")]
        + [(name, np.int64) for name in ("paddle_bounces", "wall_bounces", "serving_frames")]
    )
    player_channel = BALL
    sides_are_alike = True
    paper_statistics = (
        "paddle_bounces_per_point",
        "wall_bounces_per_paddle_bounce",
        "serving_steps_per_point",
    )
    for_tables = "Use env.observation=state."

    @cached_property
    def rules(self) -> PongRules:
        return PongRules(*(getattr(self, name) for name in PongRules._fields))

    @property
    def dynamics(self) -> Dynamics:
        observe = observe_image if self.observation == "image" else observe_state
        return Dynamics(reset, scatter, step, observe, row, follow_ball)

    @cached_property
    def sides(self) -> tuple[Side, ...]:
        # With one policy between them, each paddle's side goes by the left's name.
        return tuple(
            Side("left" if self.share else name, (name,), getattr(self, name), name, (SCRIPTED,))
            for name in ("left", "right")
        )

    @property
    def fixed_opponent(self) -> str | None:
        # Below 0 every miss costs both, so their return together is what they are after.
        return SCRIPTED if self.rho >= 0 and self.left == self.right == LEARN else None

    @cached_property
    def observation_space(self) -> spaces.Box:
        if self.observation == "image":
            return spaces.Box(0, 255, (self.height, self.width, 4), np.uint8)
        lowest = self.height - PADDLE
        high = np.array([self.width - 1, self.height - 1, 1, 1, lowest, lowest])
        return spaces.Box(np.array([0, 0, -1, -1, 0, 0]), high, dtype=np.int64)

    @property
    def observation_shape(self) -> str:
        return f"the {self.observation} of a {self.height}×{self.width} pong court"

    @property
    def digits(self) -> tuple[int, ...] | None:
        space = self.observation_space
        return None if self.observation == "image" else tuple((space.high - space.low + 1).tolist())

    @property
    def return_limits(self) -> list[Limits]:
        # The worst game is lost. Below a rho of 0, the other's misses on the way cost too.
        least = -self.points + min(0.0, self.rho) * (self.points - 1)
        return [(least, max(0.0, self.rho) * self.points)] * 2

    def facts(self) -> dict[str, Any]:
        return {
            "image": self.observation == "image",
            "states": self.width * self.height * 9 * (self.height - PADDLE + 1) ** 2,
            "self_play": self.left == self.right == LEARN,
        }

    def statistics(self, last_states: Array) -> dict[str, float]:
        scores = last_states["scores"]
        # A rally that the cap cut short counts as a point, so these stay finite if none is lost.
        rallies = scores.sum() + (scores.max(1) < self.points).sum()
        paddle, wall = last_states["paddle_bounces"].sum(), last_states["wall_bounces"].sum()
        lead = 1 if self.left != LEARN and self.right == LEARN else 0
        won = scores[:, lead].sum()
        figures = (
            paddle / rallies,
            wall / max(paddle, 1),
            last_states["serving_frames"].sum() / rallies,
        )
        return {
            **dict(zip(self.paper_statistics, map(float, figures), strict=True)),
            "point_rate": float(won / scores.sum()) if scores.any() else 0.5,
        }

    def admits(self, states: Array) -> bool:
        x, y, dx, dy = (states[name] for name in ("x", "y", "dx", "dy"))
        return (
            within(np.array([dx, dy]), -1, 2)
            and within(np.array([x, x + dx]), 0, self.width)
            and within(y, 0, self.height)
            and within(states["paddles"], 0, self.height - PADDLE + 1)
        )

    def picture(self, state: Record) -> list[str]:
        court = np.full((self.height, self.width), " ")
        left, right = state.paddles
        court[left : left + PADDLE, 0], court[right : right + PADDLE, -1] = "[", "]"
        court[state.y, state.x] = "o"
        return ["#" * self.width, *map("".join, court), "#" * self.width]

    def caption(self, state: Record) -> str:
        return f"score {state.scores[0]}:{state.scores[1]}"
