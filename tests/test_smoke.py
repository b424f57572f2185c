"""`make smoke`: everything briefly through the installed command, and the wheel as users get it."""

import csv
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from rlcli.config.catalog import GROUPS, built_in_catalog

pytestmark = pytest.mark.smoke

options = built_in_catalog().options
COMMAND = Path(sysconfig.get_path("scripts"), "rlcli")
SMALL = {
    "maze": ["env.size=5"],
    "blob": ["env.size=3"],
    "pong": ["env.height=5", "env.width=6", "env.right=scripted", "env.max_steps=500"],
    "pursuit": ["env.size=7", "env.pursuers=1", "env.observation=compact"],
    "gym": ["env.id=FrozenLake-v1", "env.kwargs.is_slippery=false"],
    "pettingzoo": ["env.id=classic/rps-v2", "env.teams=false", "env.others=random", "limit=300"],
}
BRIEF = {"tabular": [], "dqn": ["limit=20000"]}


def rlcli(*arguments, command=COMMAND, env=None):
    printed = subprocess.check_output([command, *arguments, "--json"], text=True, env=env)
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.parametrize("agent", options("agent"))
@pytest.mark.parametrize("env", options("env"))
def test_every_game_is_learned(env, agent):
    # A policy is compiled anew for each game, so two games stand for the rest.
    policies = options("policy") if env in ("maze", "blob") else ["epsilon_greedy"]
    overrides = [f"env={env}", f"agent={agent}", f"policy={','.join(policies)}", "workers=1"]
    results = rlcli("train", *overrides, *BRIEF[agent], *SMALL[env], "--out", "grid")
    assert [result["policy"] for result in results] == policies
    for result in results:
        # Greedy play does not explore, and nothing beats chance at rock, paper, scissors.
        learns = result["policy"] != "greedy" and env != "pettingzoo"
        assert result["return_mean"] > result["random_return"] or not learns, result
        if result["score"] is not None:
            assert (0.9 if learns else -float("inf")) < result["score"] < 1.01, result
        assert result["failed"] == 0 < result["updates"]
    assert [r["returns"] for r in rlcli("eval", "grid")] == [r["returns"] for r in results]


@pytest.mark.parametrize("optimizer", options("optimizer"))
def test_every_optimizer_finds_a_good_policy(optimizer):
    (result,) = rlcli("sweep", f"optimizer={optimizer}", "sweep.trials=40", "sweep.race_seeds=20")
    trials = list(csv.DictReader(Path(result["dir"], "trials.csv").read_text().splitlines()))
    count = 36 if optimizer == "grid" else 40
    assert (result["trials"], len(trials), result["failed"]) == (count, count, 0)
    assert result["test"]["score"] > 0.95


def test_a_sweep_of_dqn():
    budget = ["sweep.trials=8", "sweep.race_seeds=2", "sweep.finalists=1", "sweep.test_seeds=2"]
    (result,) = rlcli("sweep", "agent=dqn", "env.size=5", "limit=10000", *budget)
    assert result["trials"] == 8
    assert result["test"]["score"] > 0.9


def test_the_wheel_holds_everything():
    root = Path(__file__).parents[1]
    for name in ("rlcli", "conf"):
        shutil.copytree(root / name, Path("source", name), ignore=shutil.ignore_patterns("__py*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(root / name, "source")
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", "site"]
    subprocess.check_call([sys.executable, "-m", "pip", *install, "./source"])

    def shipped(folder):
        files = (
            path for path in folder.rglob("*") if path.suffix in (".py", ".yaml", ".txt", ".html")
        )
        return {path.relative_to(folder) for path in files}

    expected = shipped(root / "rlcli") | {"conf" / path for path in shipped(root / "conf")}
    assert shipped(Path("site/rlcli")) == expected
    installed = {"command": "site/bin/rlcli", "env": os.environ | {"PYTHONPATH": "site"}}
    listed = {(each["group"], each["option"]) for each in rlcli("list", **installed)}
    assert listed >= {(group, option) for group in GROUPS for option in options(group)}
    (result,) = rlcli("train", "env.layout=dyna", **installed)
    assert result["return_mean"] == pytest.approx(0.48)
