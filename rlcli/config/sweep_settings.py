"""The `sweep.*` keys."""

from dataclasses import dataclass
from typing import Annotated

from rlcli.schema import Key, Settings

MOST_TRIALS = 200_000


@dataclass(frozen=True)
class SweepSettings(Settings):
    """A sweep's budget and seeds. Under `runs`, rlcli chooses whatever is null."""

    trials: Annotated[int | None, Key("distinct points to train", least=1, most=MOST_TRIALS)]
    seeds: Annotated[
        int | None, Key("tuning seeds, the same for every trial", least=1, most=10_000)
    ]
    race_seeds: Annotated[
        int | None, Key("further seeds on which a trial must lead to win", least=0, most=10_000)
    ]
    finalists: Annotated[
        int | None, Key("the race's budget, as that many trials on all its seeds", 1, most=1000)
    ]
    runs: Annotated[
        int | None,
        Key("training runs for search and race together, which rlcli divides", 1, most=1_000_000),
    ]
    seconds: Annotated[
        float | None, Key("time for the search; in place of trials, unless that is given", above=0)
    ]
    stop_early: Annotated[bool, Key("stop trials that do worse on the way than any good one did")]
    test_seeds: Annotated[int, Key("held-out seeds that score the winner", least=1, most=10_000)]
    joint: Annotated[bool, Key("one setting for all the listed environments; false for one each")]
