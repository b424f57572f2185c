"""The built-in games for Gymnasium and PettingZoo. Keyword arguments are the `env.*` keys."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any

from rlcli.config.request import Request, refuse_idle
from rlcli.envs.game import Game
from rlcli.envs.gymnasium_env import GameEnv
from rlcli.errors import InputError, nearest_spelling

if TYPE_CHECKING:
    from rlcli.envs.pettingzoo_env import ParallelGame


def _game(name: str, keys: dict[str, Any]) -> Game:
    # These users bring networks, so they get the observation that DQN gets.
    (variant,) = Request([f"env={name}", "agent=dqn"]).variants
    known = [key.removeprefix("env.") for key in variant.defaults.keys if key.startswith("env.")]
    if key := next((key for key in keys if key not in known), None):
        raise InputError(f"The {name} game has no argument {key}.{nearest_spelling(key, known)}")
    point = {f"env.{k}": os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in keys.items()}
    game = variant.game(point)
    refuse_idle([game], [key for key, value in point.items() if value != variant.values[key]])
    return game


def _for_gymnasium(name: str, render_mode: str | None = None, **keys: Any) -> GameEnv:
    return GameEnv(_game(name, keys), render_mode)


def parallel_env(name: str, render_mode: str | None = None, **keys: Any) -> "ParallelGame":
    """A built-in game, such as `pong` or `pursuit`, as a PettingZoo parallel environment."""
    from rlcli.envs.pettingzoo_env import ParallelGame

    if not (game := _game(name, keys)).is_compiled:
        raise InputError(f"{name} is not one of rlcli's own games.")
    return ParallelGame(game, render_mode)


maze, blob = partial(_for_gymnasium, "maze"), partial(_for_gymnasium, "blob")
for _entry_point in (maze, blob):
    _entry_point.metadata = GameEnv.metadata  # type: ignore[attr-defined]
