"""The entry points that Gymnasium calls. Keyword arguments are the `env.*` keys."""

import os
from functools import partial
from typing import Any

from rlcli.config.request import Request
from rlcli.envs.gymnasium_env import GameEnv
from rlcli.errors import InputError, nearest_spelling


def _make(name: str, render_mode: str | None = None, **keys: Any) -> GameEnv:
    # Gymnasium's users bring networks, so they get the observation that DQN gets.
    (variant,) = Request([f"env={name}", "agent=dqn"]).variants
    known = [key.removeprefix("env.") for key in variant.defaults.keys if key.startswith("env.")]
    for key in keys.keys() - set(known):
        raise InputError(f"The {name} game has no argument {key}.{nearest_spelling(key, known)}")
    point = {f"env.{k}": os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in keys.items()}
    game = variant.game(point)
    for key, reason in game.idle_keys().items():
        if keys.get(key, variant.values[f"env.{key}"]) != variant.values[f"env.{key}"]:
            raise InputError(f"{key} would have no effect: {reason}.")
    return GameEnv(game, render_mode)


maze, blob = partial(_make, "maze"), partial(_make, "blob")
for _entry_point in (maze, blob):
    _entry_point.metadata = GameEnv.metadata  # type: ignore[attr-defined]
