"""`rlcli plot`: one figure of run folders, as the user chooses it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlcli.config.request import user_path
from rlcli.errors import InputError, nearest_spelling
from rlcli.jobs.notebook import Folders, paths_of
from rlcli.report import canvas
from rlcli.report.exports import write_csv
from rlcli.report.formats import counted, one_line
from rlcli.report.plot import numbers
from rlcli.report.plot.arrangement import Name, Placed, arranged
from rlcli.report.plot.choices import CLOCKS, Choices, checked_choices, read_figure_file
from rlcli.report.plot.drawing import Mark, Plot, drawn
from rlcli.report.sources import read_sources
from rlcli.runs.writer import replacing

_SIGNATURE = "rlcli plot"
_METADATA: dict[str, dict[str, str | None]] = {
    ".pdf": {"Creator": _SIGNATURE, "CreationDate": None},
    ".png": {"Software": _SIGNATURE},
    ".svg": {"Creator": _SIGNATURE, "Date": None},
}
_FIRST_COLUMNS = ("panel", "line")
Files = str | Path | Iterable[str | Path]


def plot(
    dirs: Folders = (),
    *,
    out: Files = (),
    config: str | Path | None = None,
    x: str | Sequence[str] | None = None,
    y: str | None = None,
    names: Mapping[str, str] | Sequence[str] | None = None,
    **others: Any,
) -> Plot:
    """Draw runs, grids or sweeps, and return the Matplotlib figure.

    `x` is steps, episodes or seconds for curves; a key for final results against it; or two keys
    for a heat map. `y` is the statistic. `names` gives lines and panels their names and order, as
    in `{"agent=tabular": "Q-learning"}`. `out` is one or more .pdf, .png, .svg or .csv files.

    The other choices are those of `rlcli plot --help`: `only`, `band`, `smooth`, `optimum`, `xlim`,
    `ylim`, `logx`, `logy`, `title`, `xlabel`, `ylabel`, `width`, `height`, `columns`, `font_size`.
    """
    return plot_to_files(dirs, out, config, others | {"x": x, "y": y, "names": names}, None)[0]


def plot_to_files(
    dirs: Folders,
    out: Files,
    config: str | Path | None,
    given: Mapping[str, Any],
    usual_file: Path | None,
) -> tuple[Plot, list[Path]]:
    """What is given wins over the file."""
    runs, files, saved = read_figure_file(user_path(config)) if config else ([], [], {})
    choices = Choices(**saved | checked_choices(given))
    files = [*map(user_path, paths_of(out))] or files or [*filter(None, [usual_file])]
    for path in files:
        _check_writable(path)
    placed = arranged(read_sources(paths_of(dirs) or runs), choices)
    if not choices.x:
        is_by_episode = all(run.sample.is_by_episode for run in placed)
        choices = replace(choices, x=("episodes" if is_by_episode else "steps",))
    choices, marks = _statistic_and_marks(placed, choices)

    with canvas.drawing(choices.font_size):
        figure = drawn(marks, choices)
        figure.caption += _left_out(placed, marks, choices)
        for path in files:
            if (kind := path.suffix.lower()) == ".csv":
                columns = (*_FIRST_COLUMNS, *choices.x, *canvas.ESTIMATE_COLUMNS)
                write_csv(path, columns, map(_row, marks))
                continue
            with replacing(path) as partial:
                figure.savefig(partial, format=kind[1:], dpi=300, metadata=_METADATA[kind])
    return figure, files


def _check_writable(path: Path) -> None:
    """A figure may be drawn again, but no other file is replaced."""
    kind = path.suffix.lower()
    if kind not in (*_METADATA, ".csv"):
        raise InputError(f"{path} must end in {', '.join(_METADATA)} or .csv.")
    if path.exists():
        content = path.read_bytes() if path.is_file() else b""
        is_table = kind == ".csv" and content.startswith(f"{','.join(_FIRST_COLUMNS)},".encode())
        if not (is_table or (kind != ".csv" and _SIGNATURE.encode() in content)):
            raise InputError(f"{path} exists, and rlcli plot did not write it. Name another file.")


def _statistic_and_marks(placed: Sequence[Placed], choices: Choices) -> tuple[Choices, list[Mark]]:
    """By default the greedy return or, where that has no curve, the return in training."""
    for statistic in [choices.y] if choices.y else ["return", "train_return"]:
        chosen = replace(choices, y=statistic)
        marks = [mark for run in placed for mark in _marks(run, chosen)]
        if marks and (
            choices.y or choices.keys or statistic != "return" or len(marks) > len(placed)
        ):
            return chosen, marks
    offers = (numbers.statistics_of(run.sample, bool(choices.keys)) for run in placed)
    known = list(dict.fromkeys(name for offer in offers for name in offer))
    if choices.y in ("", *known):
        cause = " Runs from before times.csv have no seconds." * ("seconds" in choices.x)
        what = choices.y or "return"
        raise InputError(f"No run has recorded {what} against {' and '.join(choices.x)}.{cause}")
    hint = nearest_spelling(choices.y, known) or f" They have {', '.join(known)}."
    raise InputError(f"The runs have no statistic {choices.y}.{hint}")


def _marks(run: Placed, choices: Choices) -> list[Mark]:
    if not choices.keys:
        series = numbers.curve(run.sample, choices.y, CLOCKS[choices.x[0]], choices.smooth)
        return [Mark(run, (time,), value) for time, value in series]
    value = numbers.final(run.sample, choices.y)
    has_place = len(run.ticks) == 1 or None not in run.ticks
    return [Mark(run, run.ticks, value)] if value and has_place else []


def _row(mark: Mark) -> list[Any]:
    place = [
        (at.rank[1] if len(at.rank) > 1 else at.text) if isinstance(at, Name) else at
        for at in mark.place
    ]
    return [mark.run.panel.text, mark.run.line.text, *place, *canvas.estimate_cells(mark.value)]


def _left_out(placed: Sequence[Placed], marks: Sequence[Mark], choices: Choices) -> str:
    shown = {mark.run.sample for mark in marks}
    absent = dict.fromkeys(r.line.text or r.panel.text for r in placed if r.sample not in shown)
    failed = sum(len(sample.failures) for sample in shown)
    unfinished = sum(not sample.finished for sample in shown)
    lost = {name for run in placed for name in run.sample.source.missing}
    notes = {
        f"Left out, with no {one_line(choices.y)} to draw: {'; '.join(absent)}.": absent,
        f"Left out: {counted(failed, 'failed seed')}.": failed,
        f"Gone from its grid: {counted(len(lost), 'run')}.": lost,
        f"Unfinished, and drawn as far as it goes: {counted(unfinished, 'run')}.": unfinished,
    }
    return "".join(f" {note}" for note, applies in notes.items() if applies)
