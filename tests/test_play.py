"""`rlcli play`, a budget in episodes, and the best policy."""

import csv
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import rlcli

SMALL_DQN = "agent=dqn agent.hidden=[8] agent.batch_size=8"


def rows_of(folder):
    return list(csv.DictReader(Path(folder, "metrics.csv").read_text().splitlines()))


def test_play_shows_the_episode_that_was_scored(cli):
    (result,) = rlcli.train("env.layout=dyna env.slip=0.3 eval.episodes=1", out="run")
    steps = int(result["stats"]["episode_steps"])
    assert f"step {steps}   return {result['return_mean']:.5g}" in cli("play", "run").out
    assert cli("play", "run", "--gif", "pictures/run.gif").status == 0
    with Image.open("pictures/run.gif") as film:
        assert film.n_frames == steps + 1
    before, again = (
        Path("pictures/run.gif").read_bytes(),
        cli("play", "run", "--gif", "pictures/run.gif"),
    )
    assert (again.status, "never overwrites" in again.err) == (2, True)
    assert Path("pictures/run.gif").read_bytes() == before


@pytest.mark.parametrize(
    "game",
    [
        "env=blob",
        "env=pong",
        "env=pursuit",
        "env=gym",
        "env=gym env.id=CartPole-v1 env.bins=3",
        "env=pettingzoo",
    ],
)
def test_every_game_can_be_shown(cli, game):
    rlcli.train(f"{game} limit=1 eval.every=0 eval.episodes=1", out="run")
    shown = cli("play", "run", "--steps", "1")
    assert (shown.status, "step 1 " in shown.out, "\x1b" in shown.out) == (0, True, False)
    assert max(map(len, shown.out.splitlines())) <= 80
    assert cli("play", "run", "--steps", "1", "--gif", "run.gif").status == 0
    with Image.open("run.gif") as film:
        assert (film.n_frames, len(film.convert("RGB").getcolors()) > 3) == (2, True)


def test_a_terminal_gets_every_frame():
    rlcli.train("env.layout=four_by_three", out="run")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "rlcli", "play", "run", "--fps", "1000"]
    subprocess.run(command, stdout=theirs, check=True, env=os.environ | {"TERM": "xterm"})
    shown = os.read(ours, 10**5).decode()
    assert all(f"step {step} " in shown for step in range(6))


@pytest.mark.parametrize("agent", ["agent=tabular", f"{SMALL_DQN} agent.num_envs=1"])
def test_a_budget_in_episodes_sets_the_end_the_rows_and_the_schedule(agent):
    (result,) = rlcli.train(
        f"env=blob env.size=3 {agent} episodes=60 seeds=2 eval.every=15", out="run"
    )
    rows = rows_of("run")
    assert [int(row["episodes"]) for row in rows] == [15, 30, 45, 60] * 2
    assert [float(row["exploration"]) for row in rows[:2]] == pytest.approx([0.525, 0.05])
    assert result["steps"] == int(rows[3]["step"]) + int(rows[7]["step"])
    assert rows[3]["step"] != rows[7]["step"]
    (short,) = rlcli.train(f"env=blob env.size=3 {agent} episodes=60 limit=20")
    assert short["steps"] == 20


def test_the_best_policy_is_kept_beside_the_last(cli):
    restless = "experiment=slippery_maze agent.alpha=1 agent.alpha_decay=0 eval.curve_episodes=500"
    (last,) = rlcli.train(f"{restless} seeds=6", out="run")
    for seed, step in enumerate(last["best_steps"]):
        curve = {
            int(r["step"]): float(r["eval_return"])
            for r in rows_of("run")
            if r["seed"] == str(seed)
        }
        assert curve[step] == max(curve.values())
    (best,) = cli("eval", "run", "--best", "--json").results
    assert best["return_mean"] > last["return_mean"] + 0.2
    assert (rlcli.load("run", best=True).q_values(12) != rlcli.load("run").q_values(12)).any()
