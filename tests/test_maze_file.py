import itertools
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import experiment

from rlcli import InputError
from rlcli.envs.maze_file import parse_maze

ROWS = ("########", "#G.#..S#", "#..#.X.#", "#......#", "########")
CLEAN = "\n".join(ROWS) + "\n"


def sheet(separator, floor="."):
    return "".join(separator.join(row).replace(".", floor) + "\r\n" for row in ROWS)


SAVED = {
    "clean": CLEAN,
    "no last newline": CLEAN.rstrip(),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "lower case": CLEAN.lower(),
    "lake letters": CLEAN.replace(".", "F").replace("X", "H"),
    "spaces for floor": CLEAN.replace(".", " "),
    "indented spaces for floor": "".join(f"  {row.replace('.', ' ')} \n" for row in ROWS),
    "spaced": sheet(" "),
    "spaced with blank floor": sheet(" ", " "),
    "padded": "\n\n" + "".join(f"\t{row}  \n" for row in ROWS) + " \n",
    "first indent lost": "\n    ".join(ROWS),
    "double spaced": CLEAN.replace("\n", "\n\n"),
    "title": "Übung 2, the hard one\n\n" + CLEAN,
    "title as wide as the maze": "# Week 3\n" + CLEAN,
    "legend": CLEAN + "\nS = start, G = goal\n",
    "code fence": f"```text\n{CLEAN}```\n",
    "csv": sheet(",", ""),
    "csv with a line of spaces": sheet(",", "").replace("\r\n", "\r\n  \r\n", 1),
    "quoted csv": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "commas and spaces": sheet(", "),
    "semicolons and title": "Week 3;;;;;;;\r\n;;;;;;;\r\n" + sheet(";", ""),
    "sheet away from the corner": ",,,,,,,,\n"
    + "".join(f",{line}\n" for line in sheet(",", "").split()),
    "tabs": sheet("\t"),
    "tabs with blank floor": sheet("\t", ""),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_maze_as_people_save_it(form):
    Path("maze.txt").write_bytes(SAVED[form].encode())
    assert experiment("env.layout=maze.txt").game.plan.rows == ROWS


def test_a_title_in_another_encoding_is_still_a_title():
    Path("maze.txt").write_bytes(SAVED["title"].encode("cp1252"))
    assert experiment("env.layout=maze.txt").game.plan.rows == ROWS


OPEN = ("...G", ".#.X", "S...")
TITLES = ["Fig 3", "Fig. 3", "FIG 3", "Fig3", "## Fig 3", "### Fig 3 ###", "Ex 1", "Ex. 12", "Maze"]
TITLES += ["Figs", "Size 5x5", "HS 2024", "S = start, G = goal", "# wall", "```", "迷路"]


@pytest.mark.parametrize("title", TITLES)
def test_a_title_or_note_changes_nothing_and_is_named(title, caplog):
    for rows, separator in itertools.product((ROWS, OPEN), ("", " ", ";")):
        drawn = "\n".join(map(separator.join, rows))
        for maze in (drawn, drawn.lower(), drawn.replace(".", "F").replace("X", "H")):
            caplog.clear()
            assert parse_maze(f"{title}\n{maze}\n{title}", "m.txt") == rows
            assert caplog.messages == [
                f"m.txt: skipped as a title or note: line 1 {title!r}, "
                f"line {len(rows) + 2} {title!r}."
            ]


@pytest.mark.parametrize("row", [".oo", "oo.", "ooo", "ooooo", ".ooo.", ".00", ".ab", "o.", ".--"])
@pytest.mark.parametrize("separator", ["", " ", ",", "\t"])
def test_a_mistyped_first_or_last_row_is_no_note(row, separator):
    for rows, newline in itertools.product(([*OPEN, row], [row, *OPEN]), ("\n", "\n\n")):
        with pytest.raises(InputError, match="unknown symbol"):
            parse_maze(newline.join(map(separator.join, rows)), "")


def test_a_run_names_a_skipped_line_once():
    Path("maze.txt").write_text(f"Fig 3\x1b[2J\n{CLEAN}")
    command = ["train", "env.layout=maze.txt", "limit=100", "agent.alpha=0.1,0.5", "--json"]
    done = subprocess.run([sys.executable, "-m", "rlcli", *command], capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stderr.count(r"maze.txt: skipped as a title or note: line 1 'Fig 3\x1b[2J'") == 1


def test_blank_cells_at_the_edge_of_an_open_sheet_are_floor():
    assert parse_maze(",,,G\n,#,,X\nS,,,\n", "") == ("...G", ".#.X", "S...")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "is empty"),
        (CLEAN.replace("S", ".").encode(), "no start"),
        (CLEAN.replace("G", ".").encode(), "no goal"),
        (CLEAN.replace("X", "S").encode(), "second start is on line 3"),
        (CLEAN.replace("X", "o").encode(), "'o' at line 3, column 6"),
        (CLEAN.replace("X", ",").encode(), "',' at line 3, column 6"),
        (CLEAN.replace("#......#", "#....#").encode(), "line 4 has 6 cells"),
        (CLEAN.replace("#......#", "#..#...#").encode(), "cannot be reached"),
        (b"S.X.G", "cannot be reached"),
        (b"oooo\nS..G\n....", "'o' at line 1, column 1"),
        (b",,,\nS,,#,G\n,,,\n", "could be floor or a margin"),
        (b"0,1\n1,0\n", "no line is a row"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (b"S" + b"." * 3000 + b"G", "at most 2001"),
    ],
)
def test_a_broken_maze_is_refused_with_its_cause(content, message):
    Path("maze.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"maze.txt: .*{message}"):
        experiment("env.layout=maze.txt")


@st.composite
def mazes(draw):
    height, width = draw(st.integers(1, 5)), draw(st.integers(2, 5))
    rest = draw(
        st.lists(st.sampled_from("..#X"), min_size=height * width - 2, max_size=height * width - 2)
    )
    cells = draw(st.permutations([*rest, "S", "G"]))
    return tuple("".join(cells[row * width :][:width]) for row in range(height))


@given(mazes(), st.sampled_from(["", " ", ",", ";", "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_any_maze_with_dotted_floor_is_read_back(rows, separator, newline):
    assert parse_maze(newline.join(separator.join(row) for row in rows), "") == rows


@given(mazes(), st.sampled_from([",", ";"]))
def test_a_sheet_with_blank_floor_is_read_back_or_refused(rows, separator):
    text = "\n".join(separator.join(row).replace(".", "") for row in rows)
    try:
        read = parse_maze(text, "")
    except InputError as error:
        read = rows if "floor or a margin" in str(error) else error
    assert read == rows


@given(st.text('#.SGX ,;\t\n"?', max_size=30))
def test_any_text_gives_a_rectangle_or_a_message(text):
    try:
        rows = parse_maze(text, "")
    except InputError:
        return
    assert len(set(map(len, rows))) == 1
    assert "".join(rows).count("S") == 1


@given(mazes(), st.data(), st.sampled_from(["", "o", "0", "?", "..", "é"]))
def test_one_slip_of_the_finger_never_gives_another_maze(rows, data, slip):
    walled = ["#" * (len(rows[0]) + 2), *(f"#{row}#" for row in rows), "#" * (len(rows[0]) + 2)]
    row = data.draw(st.integers(0, len(walled) - 1))
    column = data.draw(st.integers(0, len(walled[0]) - 1))
    walled[row] = walled[row][:column] + slip + walled[row][column + 1 :]
    with pytest.raises(InputError, match=f"line {row + 1}"):
        parse_maze("\n".join(walled), "")
