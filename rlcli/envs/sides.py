"""Who plays each side of a game: a learner, chance, a script, or a policy from another run."""

from pathlib import Path
from typing import NamedTuple

from rlcli.errors import InputError, nearest_spelling
from rlcli.schema import Key, plain_name

LEARN, RANDOM, SCRIPTED, HUMAN = "learn", "random", "scripted", "human"


class Side(NamedTuple):
    name: str
    players: tuple[str, ...]
    role: str
    """`learn`, `random`, one of `scripts`, or the absolute path of a run folder."""
    key: str = ""
    """The game's field that holds the role."""
    scripts: tuple[str, ...] = ()
    shares: bool = True
    """Whether its players learn one table or network between them."""
    policy: str = ""
    """The name of that one, if other sides share it too."""

    @property
    def is_frozen(self) -> bool:
        return self.role not in (LEARN, RANDOM, *self.scripts)


def role_key(whose: str, *scripts: str) -> Key:
    """A key that says who plays a side."""
    roles = (LEARN, RANDOM, *scripts)
    admitted = f"{', '.join(roles)}, or a run folder"

    def settle(text: str) -> str:
        if plain_name(text) in roles:
            return plain_name(text)
        if not (folder := Path(text).expanduser()).is_dir():
            raise InputError(
                f"{text} cannot play {whose}: it must be {admitted}.{nearest_spelling(text, roles)}"
            )
        return str(folder.absolute())

    return Key(f"who plays {whose}: {admitted}", load=settle)
