"""A task's tables as text, which the terminal, the page, Markdown and LaTeX all show."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rlcli.report.findings import findings_of, verdict_of
from rlcli.report.formats import counted, figure, in_words, one_line
from rlcli.report.inference import interquartile_mean
from rlcli.report.labels import shown, written
from rlcli.report.samples import Sample
from rlcli.report.sources import Source
from rlcli.report.tasks import Comparison, Pairs
from rlcli.runner.intervals import FEWEST_FOR_MEDIAN, Bounds, Estimate

NOTHING = "-"
_MOST_FAILURES_SHOWN = 5


class Table(NamedTuple):
    """The first column names the row."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    notes: list[str]

    def stacked_headers(self) -> list[list[str]]:
        """The lines of each heading, broken to about the width of the cells below it."""
        return [
            textwrap.wrap(
                header, max(len(header) // 2 + 2, *map(len, cells)), break_long_words=False
            )
            or [""]
            for header, *cells in zip(self.headers, *self.rows, strict=True)
        ]


def tables_of(task: Comparison) -> list[Table]:
    final = _returns(task), _pairs("Differences of return", task.pairs)
    online = _train_returns(task), _pairs("Differences of return in training", task.train_pairs)
    made = (*final, *online, _agents(task), _statistics(task), _sweeps(task))
    return [sheet for sheet in made if sheet.rows]


def settings_of(task: Comparison) -> Table:
    """Every key of the runs that the figures show."""
    sources = dict.fromkeys([*(sample.source for sample in task.leaders), *task.sweeps])
    columns = [source.settings | dict.fromkeys(source.space, "searched") for source in sources]
    rows = [
        [one_line(key), *(shown(each[key]) if key in each else NOTHING for each in columns)]
        for key in sorted({key for each in columns for key in each})
    ]
    return Table("Settings", ["key", *(task.sources[source] for source in sources)], rows, [])


def _sheet(title: str, rows: list[list[tuple[str, str]]], notes: list[str]) -> Table:
    """From rows of (heading, cell). A column with nothing in it is left out."""
    columns = [
        column for column in zip(*rows, strict=True) if any(cell != NOTHING for _, cell in column)
    ]
    cells = [[cell for _, cell in row] for row in zip(*columns, strict=True)]
    return Table(title, [column[0][0] for column in columns], cells, notes)


def _number(value: float | None) -> str:
    return figure(value, NOTHING, _digits(value or 0))


def _digits(value: float) -> int:
    return 3 if abs(value) < 10 else 2 if abs(value) < 100 else 1


def _span(bounds: Bounds) -> str:
    """With digits enough that the two ends differ."""
    low, high = bounds
    apart = 1 - math.floor(math.log10(high - low)) if high - low > 1e-9 else 0
    digits = max(_digits(max(abs(low), abs(high))), apart)
    return f"{figure(low, digits=digits)} to {figure(high, digits=digits)}"


def _percent(share: float) -> str:
    """With digits enough that only none is 0% and only all is 100%."""
    margin = min(share, 1 - share)
    digits = max(0, -2 - math.floor(math.log10(margin))) if margin else 0
    return f"{share:.{digits}%}"


def _uncertainty(error: float | None, bounds: Bounds | None) -> list[tuple[str, str]]:
    """The standard error stands in where there is no interval."""
    return [
        ("95% interval", _span(bounds) if bounds else NOTHING),
        ("standard error", NOTHING if bounds or error is None else _error(error)),
    ]


def _error(error: float) -> str:
    """With digits enough that a spread does not look like none."""
    return figure(error, digits=max(_digits(error), _first_digit(error)))


def _first_digit(value: float) -> int:
    return -math.floor(math.log10(value)) if value > 1e-9 else 0


def _centres(value: Estimate) -> list[tuple[str, str]]:
    middle = value.median_interval
    return [
        ("mean", _number(value.mean)),
        *_uncertainty(value.standard_error, value.interval),
        ("median (95% CI)", f"{_number(value.median)} ({_span(middle)})" if middle else NOTHING),
    ]


def _train_returns(task: Comparison) -> Table:
    rows = [[("run", s.name), *_centres(s.train_mean)] for s in task.samples if s.train_scores]
    note = "A seed's figure is the mean of all its training episodes, exploration included."
    return _sheet("Return in training", rows, [note])


def _returns(task: Comparison) -> Table:
    rows = []
    for sample in task.samples:
        rate, bounds, steps = task.solving(sample)
        span = f" ({_percent(bounds[0])} to {_percent(bounds[1])})" if bounds else ""
        rows.append(
            [
                ("run", sample.name + ("" if sample.finished else " (unfinished)")),
                ("seeds", f"{len(sample.seeds):,}"),
                *_centres(sample.mean),
                ("IQM", _number(interquartile_mean(sample.scores))),
                ("regret", _number(task.regret(sample))),
                ("solved (95% CI)", NOTHING if rate is None else _percent(rate) + span),
                ("steps to solve", figure(steps, "never" if rate == 0 else NOTHING, 0)),
                ("failed", f"{len(sample.failures):,}" if sample.finished else NOTHING),
            ]
        )
    return _sheet("Final greedy return", rows, [_yardsticks(task), *_cautions(task)])


def _yardsticks(task: Comparison) -> str:
    known = f"Optimum {'unknown' if task.optimal is None else _number(task.optimal)}"
    if task.random is not None:
        known += f", random policy {_number(task.random)}"
    if task.bar is None:
        return f"{known}. For solve rates, give --target a return."
    return (
        f"{known}. Solved means a return of at least {_number(task.bar.value)} ({task.bar.reason})."
    )


def _cautions(task: Comparison) -> Iterator[str]:
    means = [sample.mean for sample in task.samples]
    if any(mean.size == 1 for mean in means):
        yield "One seed gives no interval: train with seeds=10 or more."
    if any(mean.size > 1 and not mean.interval for mean in means):
        yield (
            "A mean has an interval only where the limits of a return are known. A standard error "
            "does not allow for outcomes that these seeds did not show."
        )
    if any(1 < mean.size < FEWEST_FOR_MEDIAN for mean in means):
        yield f"The median has an interval from {FEWEST_FOR_MEDIAN} seeds on."
    for grid, name in dict.fromkeys((s.name, name) for s in task.sources for name in s.missing):
        yield f"Missing from {grid}, and from this report: {one_line(name)}."
    if not all(sample.finished for sample in task.samples):
        yield "An unfinished run shows each seed's latest greedy return, and is in no comparison."
    failures = [(each, *failure) for each in task.samples for failure in each.failures.items()]
    if failures:
        yield "Failed seeds count as unsolved, and the means and curves leave them out."
    for sample, seed, cause in failures[:_MOST_FAILURES_SHOWN]:
        yield f"{sample.name}, seed {seed}: {one_line(cause)}"


def _pairs(title: str, pairs: Pairs) -> Table:
    rows = [
        [
            ("first vs second", f"{first.name} vs {second.name}"),
            ("difference", _number(difference)),
            *_uncertainty(error, bounds),
            ("first wins", _percent(wins)),
            ("p", "none" if chance is None else f"{chance:.3f}" if chance >= 1e-3 else "<0.001"),
        ]
        for first, second, (difference, error, bounds, wins, chance) in pairs.listed
    ]
    notes = [
        "The difference is of the means. First wins is the share of pairs of seeds in which the "
        "first run's is higher, and p is from Mann and Whitney's test that the runs are alike."
    ]
    if pairs.possible > 1:
        notes.append(f"Intervals and p are Bonferroni-corrected for {pairs.possible:,} pairs.")
    return _sheet(title, rows, notes)


def _estimates(title: str, found: Mapping[Sample, Mapping[str, Estimate]]) -> Table:
    names = dict.fromkeys(name for each in found.values() for name in each)
    rows = [
        [("run", sample.name), *((name, _with_margin(each.get(name))) for name in names)]
        for sample, each in found.items()
        if each
    ]
    has_margins = any("±" in cell for row in rows for _, cell in row[1:])
    notes = ["Means over seeds, ± the standard error."] if has_margins else []
    return _sheet(title, rows, notes)


def _with_margin(value: Estimate | None) -> str:
    if value is None or value.mean is None or not value.standard_error:
        return _number(value.mean if value else None)
    digits = max(_digits(value.mean), _first_digit(value.standard_error))
    return f"{figure(value.mean, digits=digits)} ± {figure(value.standard_error, digits=digits)}"


def _agents(task: Comparison) -> Table:
    found = {s: {one_line(k): v for k, v in s.agents.items()} for s in task.samples}
    return _estimates("Return of each agent", found)


def _statistics(task: Comparison) -> Table:
    found = {s: {in_words(k): v for k, v in s.statistics.items()} for s in task.samples}
    return _estimates("The game's statistics", found)


def _sweeps(task: Comparison) -> Table:
    rows, notes = [], []
    for source, name in task.sweeps.items():
        summary: Mapping[str, Any] = source.summary or {}
        rows.append(
            [
                ("sweep", name + ("" if summary else " (unfinished)")),
                ("trials", f"{len(source.trials):,}"),
                ("failed", f"{source.trials.text('status').count('failed'):,}"),
                ("lowest in tuning", _number(_lowest_cost(source))),
                ("winner in tuning", _number(summary.get("tuning_cost"))),
                ("winner held out", _number(summary.get("test_cost"))),
                ("defaults held out", _number(summary.get("default_test_cost"))),
            ]
        )
        if summary.get("defaults_won"):
            notes.append(f"No trial of {name} beat the defaults in the race, so they won.")
        elif summary.get("best"):
            notes.append(f"Winner of {name}: {written(summary['best'])}")
            notes += filter(None, (verdict_of(summary), *findings_of(summary)))
        elif summary:
            notes.append(f"All {counted(len(source.trials), 'trial')} of {name} failed.")
    notes.append("Costs on the tuning seeds are flattered by luck.")
    return _sheet("Costs of the sweeps", rows, notes)


def _lowest_cost(source: Source) -> float | None:
    costs = source.complete_costs
    return None if np.isnan(costs).all() else float(np.nanmin(costs))
