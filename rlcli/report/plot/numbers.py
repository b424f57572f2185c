"""A run's statistic over its seeds: through training, or at its end."""

from dataclasses import replace

import numpy as np

from rlcli.core.episode_log import EPISODE, EVENT, LENGTH, RETURN, STEP
from rlcli.kernels import Array
from rlcli.report.samples import GREEDY, LOGGED, TRAINING, Sample
from rlcli.runner.intervals import Estimate, estimate
from rlcli.runs.records import Curves, read_episodes, timed

MOST_POINTS = 1000
_COLUMNS = {"return": GREEDY, "regret": GREEDY, "train_return": TRAINING}
_FROM_LOG = dict(zip(LOGGED, (RETURN, LENGTH, EVENT), strict=True))

Series = list[tuple[float, Estimate]]


def statistics_of(sample: Sample, is_final: bool) -> list[str]:
    """The names that `curve` or `final` may have something for."""
    columns = {name for each in sample.curves.values() for name in each} - {"step"}
    others = sample.statistics if is_final else [*LOGGED[1:], "seconds"]
    return [*_COLUMNS, *sorted(columns), *others]


def final(sample: Sample, statistic: str) -> Estimate | None:
    if statistic == "regret":
        best = sample.optimal
        found = estimate([] if best is None else np.round(best - np.array(sample.scores), 12))
    elif statistic in ("return", "train_return"):
        found = estimate(sample.scores if statistic == "return" else sample.train_scores)
    elif statistic in sample.statistics:
        found = sample.statistics[statistic]
    else:
        curves = _curves(sample, statistic, "step")
        sound = (each for seed, each in curves.items() if seed not in sample.failures)
        found = estimate(each[statistic][-1] for each in sound if statistic in each)
    return None if found.mean is None else found


def curve(sample: Sample, statistic: str, clock: str, smooth: int) -> Series:
    column = _COLUMNS.get(statistic, statistic)
    curves = _logged(sample, clock) if statistic in ("train_return", *LOGGED[1:]) else {}
    filled = replace(sample, curves=curves or _curves(sample, column, clock))
    times, table = filled.aligned(column, clock, MOST_POINTS)
    if statistic == "regret":
        table = np.round((np.nan if sample.optimal is None else sample.optimal) - table, 12)
    points = zip(times.tolist(), map(estimate, _smoothed(table, smooth).T), strict=True)
    return [(time, value) for time, value in points if value.size]


def _curves(sample: Sample, column: str, clock: str) -> Curves:
    is_timed = "seconds" in (column, clock)
    return timed(sample.curves, sample.source.folder) if is_timed else sample.curves


def _logged(sample: Sample, clock: str) -> Curves:
    """From the log of episodes, which has more rows than `metrics.csv`."""
    logs = read_episodes(sample.source.folder) if sample.has_policy else {}
    rows, found = _curves(sample, "", clock), {}
    for seed, log in logs.items():
        columns = {"episodes": EPISODE, "step": STEP} | _FROM_LOG
        own = {name: log[:, at].astype(float) for name, at in columns.items() if at < log.shape[1]}
        if clock == "seconds" and seed in rows:
            steps, seconds = (np.append(0, rows[seed][name]) for name in ("step", "seconds"))
            own["seconds"] = np.interp(own["step"], steps, seconds)
        found[seed] = own
    return found


def _smoothed(table: Array, points: int) -> Array:
    """A centred moving average along each row, of an odd number of points. Near the ends it takes
    fewer, so that it stays centred. A gap stays a gap."""
    if points < 2 or not table.size:
        return table
    places = np.arange(table.shape[1])
    reach = np.minimum(min(points, len(places)) // 2, np.minimum(places, places[::-1]))
    sums, counts = (
        (totals := np.pad(part.cumsum(1), [(0, 0), (1, 0)]))[:, places + reach + 1]
        - totals[:, places - reach]
        for part in (np.nan_to_num(table), ~np.isnan(table))
    )
    return np.where(np.isnan(table), np.nan, sums / np.maximum(counts, 1))
