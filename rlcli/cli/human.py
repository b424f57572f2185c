"""A person's side of a game, in the terminal."""

from typing import Any

import numpy as np
from rich.text import Text

from rlcli.cli.terminal import console, printable
from rlcli.errors import InputError
from rlcli.jobs.play import Episode, Position


def play_against(episode: Episode) -> None:
    for position in episode.against_people(_ask):
        _show(position)
        console().print(
            printable(f"The game is over. {position.player}'s return: {position.total:zg}")
        )


def _ask(position: Position) -> int:
    _show(position)
    by_name = {_name(position.actions[choice]): choice for choice in position.legal}
    while True:
        try:
            typed = console().input(printable(f"{position.player}, move ({' '.join(by_name)}): "))
        except EOFError:
            raise InputError("The input ended before the game did.") from None
        if (name := "".join(typed.split())) in by_name:
            return by_name[name]
        console().print(printable(f"{typed!r} is not a legal move."))


def _name(action: Any) -> str:
    if isinstance(action, dict):
        action = tuple(action.values())
    if isinstance(action, tuple):
        return ",".join(map(_name, action))
    return ",".join(map(str, np.ravel(action).tolist()))


def _show(position: Position) -> None:
    out = console()
    for player, action in position.moves:
        out.print(printable(f"{player} played {_name(action)}."))
    if position.drawing:
        out.print(Text.from_ansi(str(position.drawing)))
    else:
        for line in _described(position):
            out.print(printable(line))


def _described(position: Position) -> list[str]:
    """PettingZoo gives a board as two planes of 0 and 1: own pieces, and the opponent's."""
    seen, names = position.observation, list(map(_name, position.actions))
    seen = seen.get("observation", seen) if isinstance(seen, dict) else seen
    if not (
        isinstance(seen, np.ndarray) and seen.shape[2:] == (2,) and np.isin(seen, (0, 1)).all()
    ):
        return f"You see: {seen}".splitlines()
    sides = seen.shape[:2]
    empty = np.reshape(names, sides) if len(names) == seen[..., 0].size else np.full(sides, ".")
    rows = np.where(seen[..., 0], "X", np.where(seen[..., 1], "O", empty)).tolist()
    rows += [names] * (len(names) == sides[1])
    width = max(len(cell) for row in rows for cell in row)
    return ["You are X.", *(" ".join(cell.rjust(width) for cell in row) for row in rows)]
