"""The `sweep.*` keys."""

from dataclasses import dataclass
from typing import Annotated

from rlcli.schema import Key, Settings


@dataclass(frozen=True)
class SweepSettings(Settings):
    """A sweep's budget and seeds."""

    trials: Annotated[int, Key("distinct points to train", least=1, most=1_000_000)]
    seeds: Annotated[int, Key("tuning seeds, the same for every trial", least=1, most=10_000)]
    finalists: Annotated[int, Key("best trials that race for the win", least=1, most=1000)]
    race_seeds: Annotated[int, Key("further seeds for that race", least=0, most=10_000)]
    test_seeds: Annotated[int, Key("held-out seeds that score the winner", least=1, most=10_000)]
