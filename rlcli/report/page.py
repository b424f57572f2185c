"""`report.html`: one file, with no script, that asks the network for nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import jinja2

from rlcli.report.canvas import COLOURS, FAINT, GRID, INK, SavedChart
from rlcli.report.tables import Table

MOST_ROWS = 500


class Section(NamedTuple):
    title: str
    sheets: Sequence[Table]
    charts: Sequence[SavedChart]
    settings: Table | None


def page_text(title: str, sections: Sequence[Section], notes: Sequence[str]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rlcli.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        title=title,
        sections=sections,
        notes=notes,
        most_rows=MOST_ROWS,
        themed={"ink": INK, "faint": FAINT, "grid": GRID, "blue": COLOURS[0]},
    )
