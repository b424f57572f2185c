"""The `sweep.*` keys."""

from dataclasses import dataclass
from typing import Annotated

from rlcli.schema import Key, Settings

MOST_TRIALS = 200_000


@dataclass(frozen=True)
class SweepSettings(Settings):
    """A sweep's budget and seeds."""

    trials: Annotated[int, Key("distinct points to train", least=1, most=MOST_TRIALS)]
    seconds: Annotated[
        float | None, Key("time for the search; in place of trials, unless that is given", above=0)
    ]
    stop_early: Annotated[bool, Key("stop trials that do worse on the way than any good one did")]
    seeds: Annotated[int, Key("tuning seeds, the same for every trial", least=1, most=10_000)]
    race_seeds: Annotated[
        int, Key("further seeds on which a trial must lead to win", least=0, most=10_000)
    ]
    finalists: Annotated[
        int, Key("the race's budget, as that many trials on all its seeds", least=1, most=1000)
    ]
    test_seeds: Annotated[int, Key("held-out seeds that score the winner", least=1, most=10_000)]
