"""The disk cache of compiled loops."""

import os
import sys
from pathlib import Path

import pytest
from support import PLAIN_DQN, Counter, experiment, learner_for, printed_by

from rlcli.fingerprint import fingerprint

LOOP = """
from rlcli.kernels import kernel
from callee import answer

def make(function):
    @kernel
    def loop():
        return function()
    return loop

loop = make(answer)
print(loop(), sum(loop.stats.cache_hits.values()))
"""
RULE = "from rlcli.kernels import rule\n@rule\ndef {}():\n    return {}\n"


def test_the_disk_cache_hits_until_a_rule_that_is_called_through_its_module_changes():
    Path("loop.py").write_text(LOOP)
    Path("callee.py").write_text("import mine\n" + RULE.format("answer", "mine.f()"))

    def run_with(answer):
        Path("mine.py").write_text(RULE.format("f", answer))
        return printed_by("import loop")

    assert [run_with(1), run_with(1), run_with(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


@pytest.mark.parametrize(
    ("imports", "use", "mine"),
    [
        ("from mine import f", "f()", RULE.format("f", "{}")),
        ("from mine import f", "f()", "from numba import njit\n@njit\ndef f():\n    return {}"),
        ("from mine import f", "f()", "from mine_too import K\n" + RULE.format("f", "K")),
        ("from mine import K", "K", "K = {}"),
        ("import mine", "mine.K", "K = {}"),
        ("import mine", "mine.mine_too.K", "import mine_too"),
        ("from mine import K", "K[1]", "K = (0, {})"),
        ("from mine import K", "K[1000]", "import numpy\nK = numpy.zeros(2000)\nK[1000] = {}"),
        ("from mine import K", "K.A.value", "import enum\nclass K(enum.Enum):\n    A = {}"),
        (
            "from mine import K",
            "K().a",
            "import typing\nclass K(typing.NamedTuple):\n    a: int = {}",
        ),
        ("import mine", "sum([mine.K for _ in range(1)])", "K = {}"),
    ],
)
def test_a_rules_fingerprint_follows_whatever_it_imports(monkeypatch, imports, use, mine):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("callee.py").write_text(f"{imports}\n" + RULE.format("answer", use))

    def with_value(value):
        Path("mine.py").write_text(mine.format(value))
        Path("mine_too.py").write_text(f"K = {value}")
        answer = __import__("callee").answer
        assert answer() == value
        for name in ("callee", "mine", "mine_too"):
            sys.modules.pop(name, None)
        return fingerprint(answer)

    assert with_value(1) == with_value(1) != with_value(2)


TRAINING = f"""
from numba.core import event
import rlcli
with event.install_recorder("numba:compile") as compilations:
    rlcli.train("limit=100 eval.every=0")
    rlcli.train("{PLAIN_DQN} limit=100 eval.every=0")
print(len(compilations.buffer))
"""


def test_a_second_process_compiles_no_loop_and_needs_no_game_that_the_first_had():
    printed_by(TRAINING)
    learner_for(experiment(PLAIN_DQN, Counter(top=1, cap=1)))
    assert printed_by(TRAINING) == ["0"]


def test_a_loop_runs_where_numba_can_write_nowhere():
    # A file in a folder's place stops even the superuser.
    for name in ("__pycache__", "home"):
        Path(name).touch()
    Path("loop.py").write_text(LOOP)
    Path("callee.py").write_text(RULE.format("answer", 7))
    home = {name: str(Path("home").absolute()) for name in ("HOME", "XDG_CACHE_HOME")}
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    assert printed_by("import loop", env=env | home) == ["7", "0"]
    assert [path.name for path in Path().rglob("*.nb[ic]")] == []
