import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from breaks import Progress, copies_during, files_in, interrupt, results_in
from folders import read_rows

import rlcli
from rlcli.config.catalog import built_in_catalog
from rlcli.runs.plan import config_checksum

MAZE = "env.layout=four_by_three env.slip=0.2 eval.episodes=50"
TABLE = f"{MAZE} limit=3001"
DQN = f"{TABLE} agent=dqn device=cpu agent.batch_size=16 agent.num_envs=7 agent.replay_size=400"
SWEEP = f"{MAZE} sweep.trials=16 sweep.seeds=2 sweep.race_seeds=4 sweep.test_seeds=2"
RUNS = {
    "table": f"{TABLE} seeds=2",
    "episodes": f"{MAZE} episodes=300",
    "two tables": "env=pong limit=20001 eval.episodes=2 eval.curve_episodes=1",
    "a grid of dense networks": f"{DQN} limit=900,3001 agent.learning_starts=50 eval.every=150 "
    "agent.priority=0.5 agent.n_step=3",
    "pytorch": f"{DQN} limit=420 agent.learning_starts=50 agent.network=lstm agent.memory=3 "
    "agent.sequence=4 agent.hidden=[8] agent.replay_size=150 agent.target_every=50 "
    "env.max_steps=12 eval.episodes=2",
}


@pytest.mark.parametrize("name", RUNS)
def test_a_killed_run_resumes_to_the_same_bits(eager, name):
    killed, reports = copies_during(rlcli.train, RUNS[name], 4, 11, 19)
    for folder in killed:
        rlcli.resume(folder, "checkpoint.seconds=null", watcher=(rest := Progress()))
        assert results_in(folder) == results_in("whole")
    assert rest.count < reports - 12


@pytest.mark.parametrize("overrides", [f"{TABLE} agent.alpha=0.1,0.5 seeds=2", DQN])
def test_ctrl_c_saves_again_and_again(overrides):
    rlcli.train(f"{overrides} workers=1", out="whole")
    message = interrupt(rlcli.train, f"{overrides} workers=1", out="my run", at=7)
    assert message == "To go on: rlcli resume 'my run'"
    curves = sorted(Path("my run").rglob("metrics.csv"))[0]
    assert len(read_rows(curves)) == 6  # the evaluation for the seventh is left undone
    interrupt(rlcli.resume, "my run", at=5)
    assert len(read_rows(curves)) == 11
    Path("my run").rename("moved")
    assert rlcli.resume("moved") == rlcli.resume("moved")
    assert results_in("moved") == results_in("whole")


def test_ctrl_c_in_an_evaluation_loses_no_row(monkeypatch):
    rlcli.train(TABLE, out="whole")
    with monkeypatch.context() as patched:
        patched.setattr("rlcli.envs.game.Game.steps_per_call", 150)
        interrupt(rlcli.train, TABLE, out="run", at=5)
    assert len(read_rows("run/metrics.csv")) == 4
    rlcli.resume("run")
    assert results_in("run") == results_in("whole")


@pytest.mark.parametrize("optimizer", built_in_catalog().options("optimizer"))
def test_a_sweep_stopped_halfway_has_the_same_trials(optimizer):
    overrides = f"{SWEEP} optimizer={optimizer} limit=interval(100,900) agent.alpha=interval(0.1,1)"
    rlcli.sweep(f"{overrides} workers=1", out="whole", watcher=(whole := Progress()))
    interrupt(rlcli.sweep, f"{overrides} workers=1", out="run", at=17)
    rlcli.resume("run", watcher=(rest := Progress()))
    assert results_in("run") == results_in("whole")
    assert len(read_rows("run/trials.csv")) == 16
    assert [path.name for path in files_in("run/resume")] == ["plan.json"]
    assert rest.count < whole.count - 8


@pytest.mark.parametrize(
    "overrides",
    [
        "sweep.stop_early=true optimizer=random optimizer.batch=4",
        "objective=steps_per_q env.step_reward=0 sweep.trials=4 policy=greedy,boltzmann",
    ],
)
def test_a_sweep_killed_at_any_stage_ends_the_same(eager, overrides):
    overrides = f"{SWEEP} limit=800 eval.every=0 sweep.seeds=1 {overrides}"
    rlcli.sweep(f"{overrides} workers=1", watcher=(counted := Progress()))
    moments = (int(counted.count * share) for share in (0.4, 0.85, 0.98))
    for folder in copies_during(rlcli.sweep, overrides, *moments)[0]:
        assert any(read_rows(path) for path in folder.rglob("trials.csv"))
        rlcli.resume(folder)
        assert results_in(folder) == results_in("whole")


def test_a_sweep_against_the_clock_keeps_its_trials_and_its_spent_time(monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr("time.monotonic", lambda: next(ticks) / 1000)
    overrides = f"{SWEEP} sweep.trials=9999 limit=50 optimizer=sa workers=1 sweep.seconds=0.012"
    rlcli.sweep(overrides, out="whole")
    interrupt(rlcli.sweep, overrides, out="run", at=5)
    before = [row["cost"] for row in read_rows("run/trials.csv")]
    rlcli.resume("run")
    after = [row["cost"] for row in read_rows("run/trials.csv")]
    assert 0 < len(before) < len(after)
    assert after[: len(before)] == before
    assert len(after) == pytest.approx(len(read_rows("whole/trials.csv")), rel=0.2)


def test_an_optimizer_that_does_not_repeat_is_refused(monkeypatch):
    interrupt(rlcli.sweep, f"{SWEEP} limit=50 workers=1", out="run", at=9)
    monkeypatch.setattr("rlcli.search.study.stream_key", lambda *_: 99)
    before = files_in("run")
    with pytest.raises(rlcli.InputError, match="holds other trials"):
        rlcli.resume("run")
    assert files_in("run") == before


def test_a_replay_is_saved_in_parts_that_go_when_overwritten(eager):
    (early, late), _ = copies_during(rlcli.train, DQN, 6, 19)
    for folder in (early, late):
        assert 2 < len(list(folder.glob("resume/task0/replay*"))) < 7
        assert len(list(folder.glob("resume/task0/state*"))) == 2


@pytest.mark.parametrize("agent", ["tabular", "dqn"])
def test_an_outside_environment_resumes_as_if_unbroken(agent):
    overrides = f"env=gym env.id=FrozenLake-v1 env.use_table=false agent={agent} device=cpu"
    overrides += " limit=960 eval.every=48 eval.episodes=2" + " agent.num_envs=4" * (agent == "dqn")
    interrupt(rlcli.train, overrides, out="run", at=9)
    (result,) = rlcli.resume("run", watcher=(watcher := Progress()))
    assert not any("start again" in line for line in watcher.said)
    assert result["steps"] == 960
    rlcli.train(overrides, out="unbroken")
    assert read_rows("run/metrics.csv") == read_rows("unbroken/metrics.csv")


def test_a_run_from_a_gpu_resumes_and_evaluates_without_one(monkeypatch):
    interrupt(rlcli.train, DQN, out="run", at=5)
    config, path = Path("run/config.yaml"), Path("run/resume/plan.json")
    config.write_text(config.read_text().replace("device: cpu", "device: cuda"))
    plan = json.loads(path.read_text())
    plan["parts"][0] |= {"device": "auto", "checksum": config_checksum(Path("run"))}
    path.write_text(json.dumps(plan))
    monkeypatch.setattr("rlcli.backends.torch.arithmetic.gpu_fault", lambda: "there is none")
    (result,) = rlcli.resume("run")
    summary = Path("run/summary.json")
    summary.write_text(summary.read_text().replace('"device": "cpu"', '"device": "cuda"'))
    assert (result["device"], result["steps"]) == ("cpu", 3001)
    assert rlcli.evaluate("run")[0]["returns"] == result["returns"]


@pytest.mark.skipif(os.name != "posix", reason="uses process groups")
def test_real_signals_at_random_moments():
    overrides = [*MAZE.split(), "agent.alpha=0.1,0.5", "limit=2e7"]
    overrides.append("checkpoint.seconds=0.02")
    rlcli.train(overrides, out="whole")
    chance, arguments = random.Random(0), ["train", *overrides, "--out", "run"]
    for number in (signal.SIGKILL, signal.SIGTERM):
        saved = set(Path("run").glob("resume/*/state*"))
        process = psutil.Popen(
            [sys.executable, "-m", "rlcli", *arguments], stderr=subprocess.PIPE, text=True
        )
        while set(Path("run").glob("resume/*/state*")) <= saved and process.poll() is None:
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.05))
        process.send_signal(number)
        _, errors = process.communicate(timeout=60)
        arguments = ["resume", "run"]
    assert process.returncode == 130
    assert errors.endswith("\nInterrupted. To go on: rlcli resume run\n")
    assert "Traceback" not in errors
    rlcli.resume("run")
    assert results_in("run") == results_in("whole")
