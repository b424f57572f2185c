"""One seed's schedules and counters, as the record that compiled loops keep up to date."""

import numpy as np

from rlcli.kernels import Array, Record, records, rule
from rlcli.policies.schedules import SCHEDULE, Schedule

NEVER = np.iinfo(np.int64).max

TALLY = np.dtype(
    [
        ("episodes", np.int64),
        ("return_sum", np.float64),
        ("return_min", np.float64),
        ("return_max", np.float64),
        ("updates", np.int64),
        ("loss_sum", np.float64),
    ]
)
"""What has happened since the last row of metrics."""
EMPTY_TALLY = (0, 0.0, np.inf, -np.inf, 0, 0.0)

PROGRESS = np.dtype(
    [
        ("key", np.uint64),
        ("limit", np.int64),
        ("episode_limit", np.int64),
        ("episode_mark", np.int64),
        ("gamma", np.float64),
        ("alpha", (np.record, SCHEDULE)),
        ("exploration", (np.record, SCHEDULE)),
        ("steps", np.int64),
        ("episodes", np.int64),
        ("updates", np.int64),
        ("tally", (np.record, TALLY)),
    ]
)
"""Training pauses where `episodes` reaches `episode_mark`. The count of steps is also the state of
the random generator."""
COUNTERS = ["limit", "episode_mark", "steps", "episodes", "updates", "tally"]
"""The fields that a resumed seed takes from its checkpoint. The rest come from its settings."""


def new_progress(
    key: np.uint64, exploration: Schedule, limit: int = NEVER, episodes: int | None = None
) -> Array:
    """An array of one record."""
    progress = records(1, PROGRESS)
    record = progress[0]
    record["key"], record["limit"], record["exploration"] = key, limit, exploration
    record["episode_limit"] = record["episode_mark"] = episodes or NEVER
    record["tally"] = EMPTY_TALLY
    return progress


@rule
def count_episode(progress: Record, total: float) -> None:
    progress.episodes += 1
    if progress.episodes >= progress.episode_limit:
        progress.limit = progress.steps
    tally = progress.tally
    tally.episodes += 1
    tally.return_sum += total
    tally.return_min = min(tally.return_min, total)
    tally.return_max = max(tally.return_max, total)


@rule
def may_go_on(progress: Record, until: int) -> bool:
    is_short: bool = progress.steps < min(until, progress.limit)
    return is_short and progress.episodes < progress.episode_mark
