"""Each training episode's return and length, in a fixed amount of memory."""

import numpy as np

from rlcli.kernels import Array, Record, records, routine, rule

MOST_ROWS = 1000
"""Past this, neighbouring rows are merged, so each stands for 2, 4, 8... episodes."""
COLUMNS = ("episode", "step", "return", "length", "event")
"""The first two are counts at the end of a row's last episode, and the rest are means."""
EPISODE, STEP, RETURN, LENGTH, EVENT = range(len(COLUMNS))

LOG = np.dtype(
    [(name, np.int64) for name in ("used", "merges", "count")]
    + [("sums", np.float64, 3), ("rows", np.float32, (MOST_ROWS, len(COLUMNS)))]
)
"""`count` and `sums` are of the episodes in the last row that is `used`."""
_HEADER, _ROW = LOG.itemsize - LOG["rows"].itemsize, 4 * len(COLUMNS)


def new_log(is_kept: bool) -> Array:
    return records(int(is_kept), LOG)


@rule
def log_episode(log: Record, progress: Record, total: float, steps: int, event: bool) -> None:
    sums = log.sums
    if log.used == 0 or log.count >> log.merges:
        if log.used == MOST_ROWS:
            _merge(log)
        log.used, log.count = log.used + 1, 0
        sums[0] = sums[1] = sums[2] = 0.0
    log.count += 1
    sums[0], sums[1], sums[2] = sums[0] + total, sums[1] + steps, sums[2] + event
    row = log.rows[log.used - 1]
    row[EPISODE], row[STEP] = progress.episodes, progress.steps
    for column in range(3):
        row[RETURN + column] = sums[column] / log.count


@routine
def _merge(log: Record) -> None:
    rows = log.rows
    for row in range(MOST_ROWS // 2):
        for column in range(len(COLUMNS)):
            one, other = rows[2 * row, column], rows[2 * row + 1, column]
            rows[row, column] = other if column < RETURN else (one + other) / 2
    log.used, log.merges = MOST_ROWS // 2, log.merges + 1


def packed(log: Array) -> Array:
    """A view of the bytes that are in use."""
    return log.view(np.uint8)[: _HEADER + _ROW * int(log["used"][0])]


def unpack(saved: Array, log: Array) -> None:
    log.view(np.uint8)[: len(saved)] = saved
    if not 0 <= log["used"][0] <= MOST_ROWS:
        raise ValueError("its log of episodes has too many rows")


def rows_of(saved: Array) -> Array:
    """From what `packed` gave."""
    return saved[_HEADER:].view(np.float32).reshape(-1, len(COLUMNS))
