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
from support import experiment

from rlcli.config.catalog import GROUPS, built_in_catalog

pytestmark = pytest.mark.smoke

options = built_in_catalog().options
COMMAND = Path(sysconfig.get_path("scripts"), "rlcli")
SMALL = {
    "maze": ["env.size=5"],
    "blob": ["env.size=3"],
    "pong": [
        *("env.height=7", "env.width=6", "env.glance=0.5", "env.serve_wait=2"),
        *("env.right=scripted", "env.max_steps=500", "limit=200000"),
    ],
    "pursuit": ["env.size=7", "env.pursuers=1", "env.observation=compact"],
    "gym": ["env.id=FrozenLake-v1", "env.kwargs.is_slippery=false"],
    "pettingzoo": ["env.id=own_envs:Relay", "env.teams=false", "limit=1500"],
}
TEXTBOOK_GAMES = {
    "bandit": [],
    "changing_maze": [],
    "cliff": [],
    "maximisation_bias": ["env.mean=1", "env.noise=0.1"],
    "mountain_car": [
        "agent=sarsa",
        "env.bins=8",
        "agent.tilings=8",
        "agent.trace_decay=0.9",
        "limit=100000",
    ],
    "windy": [],
}
TABLES = [name for name in options("agent") if experiment(f"agent={name}").agent.family == "table"]
BRIEF = {"tabular": [], "dqn": ["limit=20000"]}
# Beating random play proves nothing: a paddle that never moves gets about 0, and random play -14.
LEAST_RETURN = {"pong": 10.0, "pursuit": -0.3}


def rlcli(*arguments, command=COMMAND, env=None):
    printed = subprocess.check_output([command, *arguments, "--json"], text=True, env=env)
    return [json.loads(line) for line in printed.splitlines()]


@pytest.fixture(autouse=True)
def _with_own_envs(_in_an_empty_folder):
    shutil.copy(Path(__file__).with_name("own_envs.py"), ".")


def has_learned(result):
    if result["env"] == "pettingzoo":
        return [each["return_mean"] for each in result["agents"].values()] == [2, 5]
    if result["score"] is None:
        return result["return_mean"] > LEAST_RETURN[result["env"]]
    # Greedy play does not explore, so it may settle for less.
    return (0.5 if result["policy"] == "greedy" else 0.9) < result["score"] < 1.01


@pytest.mark.parametrize("env", [env for env in options("env") if env not in TEXTBOOK_GAMES])
def test_the_check_fails_when_nothing_is_learned(env):
    policy = "greedy" if env in ("maze", "blob") else "epsilon_greedy"
    (result,) = rlcli("train", f"env={env}", f"policy={policy}", *SMALL[env], "limit=1")
    assert not has_learned(result), result


@pytest.mark.parametrize("agent", BRIEF)
@pytest.mark.parametrize("env", [env for env in options("env") if env not in TEXTBOOK_GAMES])
def test_every_game_is_learned(env, agent):
    # A policy is compiled anew for each game, so one game stands for the rest.
    policies = options("policy") if env == "maze" else ["epsilon_greedy"]
    policies = [policy for policy in policies if policy != "ucb" or agent == "tabular"]
    overrides = [f"env={env}", f"agent={agent}", f"policy={','.join(policies)}", "workers=1"]
    results = rlcli("train", *overrides, *BRIEF[agent], *SMALL[env], "--out", "grid")
    assert [result["policy"] for result in results] == policies
    for result in results:
        assert has_learned(result), result
        assert result["failed"] == 0 < result["updates"]
    again = rlcli("eval", "grid", "--trust")
    assert [each["returns"] for each in again] == [each["returns"] for each in results]


@pytest.mark.parametrize("env", TEXTBOOK_GAMES)
def test_every_textbook_game_is_learned(env):
    (result,) = rlcli("train", f"env={env}", *TEXTBOOK_GAMES[env])
    if env == "mountain_car":
        assert result["return_mean"] > -150
    else:
        assert result["regret"] < 0.1


def test_every_network_algorithm_solves_a_small_maze():
    networks = ",".join(name for name in options("agent") if name not in TABLES)
    results = rlcli("train", f"agent={networks}", "env.size=5", "limit=40000")
    assert [result["regret"] for result in results] == pytest.approx([0] * len(results), abs=1e-9)


def test_every_table_solves_the_default_maze():
    results = rlcli("train", f"agent={','.join(TABLES)}")
    assert [result["regret"] for result in results] == pytest.approx([0] * len(TABLES), abs=1e-9)


@pytest.mark.parametrize("optimizer", options("optimizer"))
def test_every_optimizer_finds_a_good_policy(optimizer):
    (result,) = rlcli("sweep", f"optimizer={optimizer}", "sweep.trials=40")
    trials = list(csv.DictReader(Path(result["dir"], "trials.csv").read_text().splitlines()))
    count = 36 if optimizer == "grid" else 40
    assert (result["trials"], len(trials), result["failed"]) == (count, count, 0)
    assert result["test"]["score"] > 0.95
    # The defaults would score as much, so the search itself must have moved, and found the optimum.
    assert len({(trial["agent.alpha"], trial["policy.epsilon"]) for trial in trials}) > 5
    returns = [float(trial["return_mean"]) for trial in trials]
    assert max(returns) == pytest.approx(result["test"]["optimal_return"])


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
