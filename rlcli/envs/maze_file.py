"""Reads a maze from text, as editors and spreadsheets save it."""

import csv
import itertools
import logging
import re
from typing import NamedTuple

from rlcli.errors import InputError

WALL, FLOOR, START, GOAL, TRAP = "#.SGX"
LONGEST_SIDE = 2001
_MEANINGS = {symbol: symbol for symbol in "#.SGX"} | {"F": FLOOR, "H": TRAP}
_MEANINGS |= {symbol.lower(): meaning for symbol, meaning in _MEANINGS.items()}
_LEGEND = "# is a wall, . floor, S the start, G a goal and X a trap"
_SEPARATORS = ",;\t"
_BLANKS = _SEPARATORS + '" '
_PUNCTUATION = str.maketrans("", "", _BLANKS)
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_LABEL = re.compile(r"[^\W\d_]{2}\.? \d")
_MOST_NAMED = 10


class _Line(NamedTuple):
    number: int
    text: str

    @property
    def content(self) -> str:
        return self.text.translate(_PUNCTUATION)


class _Row(NamedTuple):
    line: int
    cells: list[str]
    """One symbol each, or empty where the writer left a blank."""


def parse_maze(text: str, source: str) -> tuple[str, ...]:
    """The maze in `text` as equal rows of `#.SGX`. Errors begin with `source`, and so does the
    warning that names the lines which were taken for a title or notes."""
    try:
        lines, captions = _without_captions(text)
        separator = _separator(lines)
        rows = _split(lines, separator)
        _check_symbols(rows)
        rows = _without_margins(rows, separator is not None)
        _check_widths(rows)
        _check_landmarks(rows)
    except (InputError, csv.Error) as error:
        raise InputError(f"{source}: {error}") from None
    if captions:
        named = [f"line {n} {caption.strip(_BLANKS)[:40]!r}" for n, caption in captions]
        if len(named) > _MOST_NAMED:
            named[_MOST_NAMED:] = [f"{len(named) - _MOST_NAMED} more"]
        logging.getLogger("rlcli").warning(
            "%s: skipped as a title or note: %s.", source, ", ".join(named)
        )
    return tuple("".join(_MEANINGS.get(cell, FLOOR) for cell in row.cells) for row in rows)


def _without_captions(text: str) -> tuple[list[_Line], list[_Line]]:
    """The maze's lines, and those of a title above it and notes below it."""
    if not text.strip():
        raise InputError("the file is empty.")
    if "\0" in text:
        raise InputError("this is not UTF-8 text. Save it as plain text or CSV, in UTF-8.")
    lines = [_Line(*pair) for pair in enumerate(text.replace("\xa0", " ").splitlines(), 1)]
    written = [line for line in lines if line.content]
    drawn = [line for line in written if set(line.content) <= _MEANINGS.keys()]
    drawn = drawn or [line for line in written if _share(line.content, set(_MEANINGS)) >= 0.5]
    if not drawn:
        raise InputError(f"no line is a row of a maze: {_LEGEND}.")
    # The F and g of "Fig 3" are symbols, but hardly in a maze of dots and capitals.
    used = set().union(*(line.content for line in drawn))
    used |= set("#.sgx" if "".join(used).islower() else "#.SGX")
    pitch = min((b.number - a.number for a, b in itertools.pairwise(drawn)), default=1)

    def edge(row: _Line, outwards: list[_Line]) -> int:
        """The number of the last line on this side that is the maze's."""
        last = row.number
        for line in outwards:
            is_next = abs(line.number - last) <= pitch
            if line.content and not _is_mistyped_row(line, row, used, is_next):
                break
            if line.content or (line.text and is_next):
                last = line.number
        return last

    first = edge(drawn[0], lines[: drawn[0].number - 1][::-1])
    last = edge(drawn[-1], lines[drawn[-1].number :])
    return lines[first - 1 : last], [line for line in written if not first <= line.number <= last]


def _is_mistyped_row(line: _Line, row: _Line, symbols: set[str], is_next: bool) -> bool:
    """Whether a line with foreign characters is more like the maze's `row` than like a caption."""
    content, text = line.content, line.text.strip(_BLANKS)
    share, shortfall = _share(content, symbols), len(row.text.strip(_BLANKS)) - len(text)
    has_shape = is_next and _outline(line) == _outline(row)
    words = [w for w in _LETTERS.findall(text) if len(set(w)) > 1 and not set(w) <= symbols]
    if _LABEL.search(text) or any(len(word) > 2 or word[0].isupper() for word in words):
        is_phrase = " " in text and sum(each not in symbols for each in content) > 2
        return (share > 0.5 and not is_phrase) or (has_shape and not text.istitle())
    if any(map(str.isdecimal, content)) and 2 * len(text) < shortfall + 2:  # such as "#3"
        return False
    if has_shape or share >= 0.5:
        return True
    cells = line.text.translate(dict.fromkeys(map(ord, _BLANKS), " ")).split()
    is_in_cells = len(cells) == len(content) > 1 and any(_outline(row)) and abs(shortfall) <= 4
    is_one_key = content.isalnum() and len(set(content)) == 1 and abs(shortfall) <= 2
    return is_next and (share >= 0.25 or is_in_cells or is_one_key)


def _share(content: str, symbols: set[str]) -> float:
    return sum(map(content.count, symbols)) / len(content)


def _outline(line: _Line) -> list[bool]:
    return [character in _SEPARATORS + " " for character in line.text]


def _separator(lines: list[_Line]) -> str | None:
    """A spreadsheet's separator. One stray comma is a wrong symbol, and tabs may only indent."""
    for mark in _SEPARATORS:
        in_most = 2 * sum(mark in line.text for line in lines) > sum(
            bool(text) for _, text in lines
        )
        if in_most and any(mark in line.text.strip() for line in lines):
            return mark
    return None


def _split(lines: list[_Line], separator: str | None) -> list[_Row]:
    """Cut lines into cells: at a spreadsheet's separator, at every other column, or at each."""
    body = [line.text.strip() for line in lines]
    if separator:
        cut = [next(csv.reader([line.text], delimiter=separator), []) for line in lines]
    else:
        texts = [line.text.expandtabs() for line in lines]
        if len({len(text) for text in body if text}) == 1 and not any(" " in t for t in body):
            texts = body if any(FLOOR in text for text in body) else texts
        indent = min(len(text) - len(text.lstrip()) for text in texts if text.strip())
        if _is_spaced([text[indent:].rstrip() for text in texts if text.strip()]):
            texts = [text[indent::2] for text in texts]
        cut = [list(text) for text in texts]
    return [
        _Row(line.number, [cell.strip() for cell in cells])
        for line, cells in zip(lines, cut, strict=True)
        if line.text.strip(" ") or (line.text and not separator)
    ]


def _is_spaced(texts: list[str]) -> bool:
    if any(text[1::2].strip() for text in texts):
        return False
    return set(texts[0][::2]) == {WALL} or not any(" " in text[::2] for text in texts)


def _check_symbols(rows: list[_Row]) -> None:
    for row in rows:
        if wrong := set(row.cells) - _MEANINGS.keys() - {""}:
            column = min(map(row.cells.index, wrong))
            raise InputError(
                f"unknown symbol {row.cells[column][:20]!r} at line {row.line}, "
                f"column {column + 1}: {_LEGEND}."
            )


def _without_margins(rows: list[_Row], is_sheet: bool) -> list[_Row]:
    """Drop blank rows and columns around the maze, unless they could be its floor."""
    filled = [row for row in rows if any(row.cells)]
    left = min(next(i for i, cell in enumerate(row.cells) if cell) for row in filled)
    ends = [len(row.cells) - next(i for i, c in enumerate(row.cells[::-1]) if c) for row in filled]
    right = max(ends)
    kept = [
        _Row(row.line, row.cells[left:right])
        for row in rows
        if filled[0].line <= row.line <= filled[-1].line
    ]
    symbols = {cell for row in kept for cell in row.cells}
    if FLOOR in map(_MEANINGS.get, symbols):
        # Floor is drawn here, so blanks after a row's last symbol are padding.
        return [_Row(row.line, row.cells[left:end]) for row, end in zip(filled, ends, strict=True)]
    edges = {
        "above": (rows[0].line < kept[0].line, kept[0].cells),
        "below": (rows[-1].line > kept[-1].line, kept[-1].cells),
        "left of": (left > 0, [row.cells[0] for row in kept if row.cells]),
        "right of": (
            all(len(row.cells) > right for row in filled),
            [row.cells[-1] for row in kept if row.cells],
        ),
    }
    for side, (has_margin, edge) in edges.items():
        # A sheet's empty cells are cells even if no other is empty; spaces round text are not.
        if has_margin and (is_sheet or "" in symbols) and set(edge) != {WALL}:
            raise InputError(
                f"the blanks {side} the maze could be floor or a margin. Write the floor as '.'."
            )
    return kept


def _check_widths(rows: list[_Row]) -> None:
    widths = [len(row.cells) for row in rows]
    if max(len(rows), *widths) > LONGEST_SIDE:
        raise InputError(f"a maze may have at most {LONGEST_SIDE} rows and columns.")
    usual = max(dict.fromkeys(widths), key=widths.count)
    for row, width in zip(rows, widths, strict=True):
        if width != usual:
            raise InputError(
                f"line {row.line} has {width} cells where other rows have {usual}. "
                "Make every row the same length, with '.' for floor."
            )


def _check_landmarks(rows: list[_Row]) -> None:
    starts = [row.line for row in rows for cell in row.cells if cell in ("S", "s")]
    if not starts:
        raise InputError("the maze has no start. Mark one cell with S.")
    if len(starts) > 1:
        raise InputError(f"a second start is on line {starts[1]}. Mark only one cell with S.")
    if not any("G" in row.cells or "g" in row.cells for row in rows):
        raise InputError("the maze has no goal. Mark a cell with G.")
