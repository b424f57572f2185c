"""Fills a report's folder: figures, tables and, last, the page."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rlcli.report.aggregate import Aggregate
from rlcli.report.aggregate_figures import aggregate_charts
from rlcli.report.canvas import Chart, SavedChart, drawing, save_chart
from rlcli.report.exports import latex, markdown, write_csv
from rlcli.report.learning_figures import learning_charts
from rlcli.report.online_figures import online_charts
from rlcli.report.page import Section, page_text
from rlcli.report.pong_figures import pong_charts
from rlcli.report.sources import PAGE
from rlcli.report.sweep_figures import sweep_charts
from rlcli.report.tables import Table, settings_of
from rlcli.report.tasks import Comparison
from rlcli.runner.watcher import Watcher

MOST_TASKS_DRAWN = 12
_MOST_NAMES_IN_TITLE = 4
_PLAIN_FIELDS = (
    "task",
    "name",
    "finished",
    "return_mean",
    "return_se",
    "return_median",
    "return_iqm",
    "optimal_return",
    "random_return",
    "regret",
    "solved_at",
    "solve_rate",
    "steps_to_solve",
    "failed",
    "train_return_mean",
    "train_return_se",
)


def publish(
    folder: Path,
    tables: Mapping[Comparison, Sequence[Table]],
    own_charts: Mapping[Comparison, Iterable[Chart]],
    aggregate: Aggregate | None,
    notes: list[str],
    watcher: Watcher,
) -> None:
    """`own_charts` are those that need more than the files, and may add to `notes` as they are
    drawn."""
    tasks, sections = list(tables), []
    if len(tasks) > MOST_TASKS_DRAWN:
        notes.append(f"Only the first {MOST_TASKS_DRAWN} of {len(tasks):,} tasks have figures.")
    watcher.begin("drawing", min(len(tasks), MOST_TASKS_DRAWN), "tasks")
    overall = {aggregate.title: aggregate.tables()} if aggregate else {}
    with drawing():
        if aggregate:
            saved = _save(folder, "", aggregate_charts(aggregate))
            sections.append(Section(aggregate.title, overall[aggregate.title], saved, None))
        if pong := _save(folder, "", pong_charts(tasks)):
            sections.append(Section("Pong", [], pong, None))
        for number, task in enumerate(tasks[:MOST_TASKS_DRAWN], 1):
            charts = itertools.chain(
                learning_charts(task),
                online_charts(task, notes),
                own_charts[task],
                sweep_charts(task),
            )
            saved = _save(folder, f"task{number}_" if len(tasks) > 1 else "", charts)
            sections.append(Section(task.title, tables[task], saved, settings_of(task)))
            watcher.advance(1)
    sections += [Section(task.title, tables[task], [], None) for task in tasks[MOST_TASKS_DRAWN:]]

    _write_results(folder / "table.csv", [result for task in tasks for result in task.results])
    by_title = {task.title: sheets for task, sheets in tables.items()} | overall
    (folder / "table.md").write_text(markdown(by_title), encoding="utf-8")
    (folder / "table.tex").write_text(latex(by_title), encoding="utf-8")
    (folder / PAGE).write_text(page_text(_title(tasks), sections, notes), encoding="utf-8")


def _save(folder: Path, prefix: str, charts: Iterable[Chart]) -> list[SavedChart]:
    seen: Counter[str] = Counter()
    saved = []
    for chart in charts:
        seen[chart.name] += 1
        suffix = f"_{seen[chart.name]}" if seen[chart.name] > 1 else ""
        saved.append(save_chart(chart, folder, prefix + chart.name + suffix))
    return saved


def _write_results(path: Path, results: Sequence[Mapping[str, Any]]) -> None:
    intervals = ("return_ci", "return_median_ci", "solve_rate_ci")
    ends = [f"{name}_{end}" for name in intervals for end in ("low", "high")]
    rows = (
        [
            *(result[name] for name in _PLAIN_FIELDS),
            len(result["seeds"]),
            *(end for name in intervals for end in result[name] or (None, None)),
        ]
        for result in results
    )
    write_csv(path, [*_PLAIN_FIELDS, "seeds", *ends], rows)


def _title(tasks: Sequence[Comparison]) -> str:
    names = list(dict.fromkeys(source.name for task in tasks for source in task.sources))
    more = len(names) - _MOST_NAMES_IN_TITLE
    return ", ".join(names[:_MOST_NAMES_IN_TITLE]) + (f" and {more:,} more" if more > 0 else "")
