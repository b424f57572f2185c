"""Tables as CSV, Markdown and LaTeX. In each, a user's text can only be text."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rlcli.report.tables import Table
from rlcli.runs.writer import write_table

_LATEX = {symbol: "\\" + symbol for symbol in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "`": r"\textasciigrave{}",
    # At the start of a row, these would be read as options of the line break before it.
    "[": "{[}",
    "*": "{*}",
}


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    write_table(path, [_inert(name) for name in columns], ([*map(_inert, row)] for row in rows))


def _inert(cell: Any) -> Any:
    """A spreadsheet shows what follows an apostrophe as text, and never runs it as a formula."""
    if isinstance(cell, str):
        return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def markdown(tables: Mapping[str, Sequence[Table]]) -> str:
    """`tables` has each task's sheets under its title."""
    blocks = []
    for title, sheets in tables.items():
        blocks.append(f"## {_markdown_text(title)}")
        for sheet in sheets:
            header, *rows = (map(_markdown_text, row) for row in (sheet.headers, *sheet.rows))
            rule = [":--", *["--:"] * (len(sheet.headers) - 1)]
            lines = (f"| {' | '.join(row)} |" for row in (header, rule, *rows))
            blocks += [f"### {sheet.title}", "\n".join(lines), *map(_markdown_text, sheet.notes)]
    return "\n\n".join(blocks) + "\n"


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&#~]", r"\\\g<0>", text)


def latex(tables: Mapping[str, Sequence[Table]]) -> str:
    lines = [r"% Needs \usepackage[T1]{fontenc} and \usepackage{booktabs,graphicx}."]
    for title, sheets in tables.items():
        for sheet in sheets:
            lines += ["", *_latex_table(title, sheet)]
    return "\n".join(lines) + "\n"


def _latex_table(title: str, sheet: Table) -> Iterator[str]:
    caption = _latex_text(" ".join([f"{sheet.title} on {title}.", *sheet.notes]))
    yield from (r"\begin{table}[htbp]", r"\centering", rf"\caption{{{caption}}}", r"\smallskip")
    yield r"\setlength{\tabcolsep}{4pt}"
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{l{'r' * (len(sheet.headers) - 1)}}}"
    yield from (
        r"\toprule",
        " & ".join(map(_latex_header, sheet.stacked_headers())) + r" \\",
        r"\midrule",
    )
    for name, *cells in sheet.rows:
        numbers = (re.sub(r"(?<!\w)-(?=\d)", "$-$", _latex_text(cell)) for cell in cells)
        yield " & ".join([_latex_text(name), *numbers]) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table}")


def _latex_header(lines: Sequence[str]) -> str:
    text = r" \\ ".join(map(_latex_text, lines))
    return rf"\shortstack[r]{{{text}}}" if len(lines) > 1 else text


def _latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(symbol, symbol) for symbol in text)
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # doubled, they would become one ligature
