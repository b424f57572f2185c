"""What the Python functions show in a notebook: a progress bar, and results as a table."""

import html
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

from rlcli.report.formats import counted, figure, from_here, one_line, setting
from rlcli.runner.watcher import Tracker

Folder = str | Path | Mapping[str, Any]
Folders = Folder | Iterable[Folder]
"""Paths, or results, which know their folders."""

SECONDS_PER_FRAME = 0.25
MOST_ROWS = 200
_FIGURES = {
    "return_mean": "mean return",
    "return_se": "standard error",
    "return_median": "median",
    "optimal_return": "optimum",
    "random_return": "random policy",
}
Arguments = ParamSpec("Arguments")


class Results(list[dict[str, Any]]):
    """A list of what `--json` prints, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows = list(map(_cells, self[:MOST_ROWS]))
        headers = list(dict.fromkeys(name for row in rows for name in row))
        if "folder" in headers:
            headers.sort(key="folder".__eq__)
        lines = [_row("th", headers), *(_row("td", (r.get(h, "") for h in headers)) for r in rows)]
        rest = f"<p>And {len(self) - len(rows):,} more.</p>" * (len(self) > len(rows))
        return f"<table>{''.join(lines)}</table>{rest}"


def _cells(result: dict[str, Any]) -> dict[str, str]:
    cells = {key: result[key] for key in ("task", "env", "agent") if result.get(key)}
    named = {"run": result["name"]} if "name" in result else result.get("label") or {}
    cells |= {key: setting(value) for key, value in (named | (result.get("best") or {})).items()}
    scored = result.get("test") or result
    cells |= {"seeds": counted(len(scored["seeds"]), "seed")} if "seeds" in scored else {}
    cells |= {
        heading: figure(scored[name], digits=3)
        for name, heading in _FIGURES.items()
        if scored.get(name) is not None
    }
    if untuned := result.get("default_test"):
        cells["defaults' return"] = figure(untuned["return_mean"], "none", 3)
    cells |= {name: str(scored[name]) for name in ("failed", "verdict") if scored.get(name)}
    return cells | ({"folder": str(from_here(Path(result["dir"])))} if "dir" in result else {})


def _row(tag: str, cells: Iterable[str]) -> str:
    # Jupyter would set text between dollar signs as mathematics, except inside <code>.
    texts = (html.escape(one_line(cell)) for cell in cells)
    safe = (f"<code>{text}</code>" if {"$", "\\"} & set(text) else text for text in texts)
    return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in safe) + "</tr>"


def paths_of(dirs: Folders) -> list[str | Path]:
    listed = [dirs] if isinstance(dirs, str | Path | Mapping) else list(dirs)
    return [each["dir"] if isinstance(each, Mapping) else each for each in listed]


class _Bar(Tracker):
    """Plain HTML, which needs no widgets."""

    def __init__(self) -> None:
        from IPython.display import display

        super().__init__()
        self._handle, self._drawn = display(self._frame(), raw=True, display_id=True), 0.0

    def advance(self, amount: float) -> None:
        super().advance(amount)
        if (now := time.monotonic()) - self._drawn >= SECONDS_PER_FRAME:
            self._drawn = now
            self._handle.update(self._frame(), raw=True)

    def _frame(self) -> dict[str, str]:
        line = self.line()
        bar = f'<progress value="{self.share:.3f}"></progress> {html.escape(line)}'
        return {"text/html": bar, "text/plain": line}

    def close(self) -> None:
        self._handle.update({"text/html": "", "text/plain": ""}, raw=True)


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython and getattr(ipython.get_ipython(), "kernel", None))


def shown(job: Callable[Arguments, list[dict[str, Any]]]) -> Callable[Arguments, Results]:
    """For a job that takes a `watcher`."""

    @wraps(job)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Results:
        if options.get("watcher") or not _is_in_notebook():
            return Results(job(*arguments, **options))
        options["watcher"] = bar = _Bar()
        try:
            return Results(job(*arguments, **options))
        finally:
            bar.close()

    return run
