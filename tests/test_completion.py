import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rlcli.cli.app import app
from rlcli.config.catalog import GROUPS
from rlcli.jobs.describe import list_options


def bash_asks(*words):
    """Bash makes a word of each `=`. The last word is the one at the cursor."""
    line = "\n".join(["rlcli", *words])
    return {"_RLCLI_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(len(words))}


def offered(environment):
    return CliRunner().invoke(app, env=environment, prog_name="rlcli").stdout.split()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["rep"], ["report"]),
        (["list", "op"], ["optimizer"]),
        (["train", "launcher", "="], ["local", "ray"]),
        (["train", "seeds", "=", "2", "policy", "=", "b"], ["boltzmann"]),
        (["train", "policy", "=", "greedy,ep"], ["greedy,epsilon_greedy"]),
        (["train", "env", "=", "maze", "see"], ["seed=", "seeds="]),
        (["sweep", "env.sli"], ["env.slip=", "env.slip=VALUE"]),
    ],
)
def test_bash(words, expected):
    assert offered(bash_asks(*words)) == expected


def test_a_shell_that_keeps_words_whole_and_a_users_own_options():
    Path("mine/policy").mkdir(parents=True)
    Path("mine/policy/bold.yaml").write_text("daring: 1")
    asked = {"_RLCLI_COMPLETE": "complete_fish", "_TYPER_COMPLETE_FISH_ACTION": "get-args"}
    line = "rlcli train --config-dir mine policy"
    values = offered(asked | {"_TYPER_COMPLETE_ARGS": f"{line}=bol"})
    assert values == ["policy=boltzmann", "policy=bold"]
    assert offered(asked | {"_TYPER_COMPLETE_ARGS": f"{line}.da"})[0] == "policy.daring="


def test_every_option_and_key_is_offered_and_nothing_else():
    options = list_options(None, None)
    expected = {f"{each['group']}={each['option']}" for each in options if each["group"] in GROUPS}
    expected |= {f"{key['key']}=" for each in options for key in each["keys"]}
    assert set(offered(bash_asks("train", ""))) == expected


def test_completion_skips_heavy_imports():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rlcli"],
        env=os.environ | bash_asks("train", "lim"),
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "limit=" in done.stdout.split()
    assert not imported & {"numba", "torch", "matplotlib", "hydra"}
