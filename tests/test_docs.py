"""The docs' examples, run in order. A block whose first line is `# name.ext` is a file."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    page.stem: re.findall(r"```(sh|yaml|python)\n(.*?)```", page.read_text("utf-8"), re.S)
    for page in PAGES
}
SMALL = {"train": ["limit=2000", "device=cpu"], "sweep": ["sweep.trials=8", "sweep.race_seeds=5"]}
SMALLER = {
    ("inventory", "sweep"): ["limit=1000", "eval.episodes=5", "workers=1"],
    ("teaching", "train"): ["seeds=2"],
    ("research", "train"): ["seeds=2"],
    ("research", "sweep"): ["limit=2000", "sweep.runs=30", "sweep.test_seeds=2"],
}


@pytest.mark.parametrize("page", [page for page, blocks in EXAMPLES.items() if blocks])
def test_examples_run(cli, page, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))  # these runs are the reader's own
    maze = re.search(r"```text\n(#.*?)```", (ROOT / "docs/games.md").read_text("utf-8"), re.S)
    Path("my_maze.txt").write_text(maze[1])
    for language, text in EXAMPLES[page]:
        if named := re.match(r"# (\S+\.\w+)\n", text):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(text)
        elif language == "python":
            exec(text, {})
        else:
            lines = text.replace("\\\n", "").splitlines()
            for words in (shlex.split(line, comments=True) for line in lines):
                if words[0] == "rlcli":
                    done = cli(
                        *words[1:], *SMALL.get(words[1], []), *SMALLER.get((page, words[1]), [])
                    )
                    assert done.status == 0, (words, done.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / path).read_text("utf-8"), re.M)
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]
