"""`rlcli resume DIR limit=N`."""

import shutil
from pathlib import Path

import pytest
import yaml
from breaks import Progress, files_in, interrupt, results_in
from folders import read_rows
from support import PLAIN_DQN

import rlcli

MAZE = "env.layout=four_by_three env.slip=0.2 eval.episodes=50 workers=1"
DQN = f"{MAZE} {PLAIN_DQN} device=cpu agent.num_envs=5 agent.replay_size=400"
learners = pytest.mark.parametrize(
    "overrides", [MAZE, f"{DQN} agent.priority=0.5 agent.n_step=3"], ids=["table", "dqn"]
)


def config_in(folder):
    return yaml.safe_load(Path(folder, "config.yaml").read_text())


@pytest.mark.parametrize(
    "overrides", [MAZE, f"{DQN} agent.learning_starts=100"], ids=["table", "dqn"]
)
def test_an_extended_run_is_a_longer_run_with_the_same_schedules(overrides):
    overrides += " seeds=2 agent.alpha_decay=0 policy.duration=500 eval.every=250 workers=1"
    rlcli.train(f"{overrides} limit=3000", out="long")
    rlcli.train(f"{overrides} limit=1000", out="run")
    short = results_in("run")
    interrupt(rlcli.resume, "run", "limit=2e3", at=2)
    assert results_in("run") == short
    (result,) = rlcli.resume("run", "limit=3e3")
    assert result["steps"] == 6000
    assert yaml.safe_load(Path("run/config.yaml").read_text())["limit"] == 3000
    for name in ("metrics.csv", "checkpoint.safetensors"):
        assert Path("run", name).read_bytes() == Path("long", name).read_bytes()
    assert (
        rlcli.evaluate("run", best=True)[0]["returns"]
        == (rlcli.evaluate("long", best=True)[0]["returns"])
    )


@pytest.mark.parametrize(
    ("command", "change", "message"),
    [
        ("train limit=100", "limit=50", "must be above 100"),
        ("train limit=100", "limit=0", "limit must be a whole number"),
        ("train limit=100", "agent.alpha=0.5", "cannot change agent.alpha"),
        ("train episodes=3", "limit=1e6", "budget is in episodes"),
        ("train limit=100 checkpoint.megabytes=0", "limit=200", "checkpoint.megabytes"),
        ("sweep sweep.trials=2 sweep.race_seeds=0 limit=50", "limit=200", "best.yaml"),
    ],
)
def test_what_cannot_be_extended_is_refused(cli, command, change, message):
    assert cli(*command.split(), "--out", "run").status == 0
    before, done = files_in("run"), cli("resume", "run", change)
    assert done.status == 2
    assert message in done.err
    assert files_in("run") == before


def test_a_short_run_on_the_lake_is_extended_into_a_good_one():
    lake = "env=gym env.id=FrozenLake8x8-v1"
    rlcli.train(f"{lake} limit=3000", out="run")
    (result,) = rlcli.resume("run", "limit=5e6")
    assert result["return_mean"] > 0.8


@pytest.mark.parametrize(
    "overrides",
    [MAZE, f"{MAZE} agent=dqn device=cpu agent.num_envs=5 'agent.replay_size== limit // 2'"],
    ids=["table", "dqn"],
)
def test_whatever_follows_the_limit_stretches_each_time(overrides):
    overrides += " agent.alpha_decay=1 policy.epsilon=0.1 policy.start=1"
    rlcli.train(f"{overrides} limit=1000", out="run")
    for before, limit in ((1000, 4000), (4000, 20000)):
        weights = Path("run/checkpoint.safetensors").read_bytes()
        rlcli.resume("run", f"limit={limit}")
        rlcli.train(f"{overrides} limit={limit}", out=(fresh := str(limit)))
        assert Path("run/config.yaml").read_text() == Path(fresh, "config.yaml").read_text()
        assert Path("run/checkpoint.safetensors").read_bytes() != weights
        ours, theirs = (
            [(r["step"], r["exploration"]) for r in rows if int(r["step"]) > before]
            for rows in (read_rows(f"{folder}/metrics.csv") for folder in ("run", fresh))
        )
        assert ours == theirs


def test_a_value_that_was_given_does_not_stretch():
    rlcli.train(f"{MAZE} limit=1000 policy.duration=500 eval.every=250", out="run")
    rlcli.resume("run", "limit=2000")
    config = config_in("run")
    assert (config["policy"]["duration"], config["eval"]["every"]) == (500, 250)


def test_a_grid_of_limits_is_extended_to_one():
    rlcli.train(f"{DQN} limit=100,300", out="grid")
    assert [each["steps"] for each in rlcli.resume("grid", "limit=500")] == [500, 500]


@learners
def test_an_extension_killed_at_any_write_ends_the_same(eager, monkeypatch, overrides):
    rlcli.train(f"{overrides} limit=600 seeds=2 eval.every=400 checkpoint.seconds=0", out="run")
    killed, replace, short = [], Path.replace, results_in("run")

    def copying(partial, path):
        replace(partial, path)
        killed.append(shutil.copytree("run", f"killed{len(killed)}"))

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", copying)
        rlcli.resume("run", "limit=1000")
    assert len(killed) > 10
    for folder in killed:
        # It is either withdrawn whole, or too far on for that.
        try:
            rlcli.resume(copy := shutil.copytree(folder, f"{folder}_withdrawn"), "limit=600")
        except rlcli.InputError:
            assert config_in(folder)["limit"] == 1000
        else:
            assert results_in(copy) == short
        rlcli.resume(folder, "checkpoint.seconds=null")
        assert results_in(folder) == results_in("run"), folder


@learners
@pytest.mark.parametrize("earlier", [[], [1500]], ids=["first", "second"])
def test_a_mistaken_extension_is_replaced_by_a_lower_one(eager, overrides, earlier):
    rlcli.train(f"{overrides} limit=1000 seeds=2 eval.every=250 checkpoint.seconds=0", out="run")
    for limit in earlier:
        rlcli.resume("run", f"limit={limit}")
    shutil.copytree("run", "direct")
    interrupt(rlcli.resume, "run", "limit=1e12", at=6)  # by when the replay buffer has come round
    shutil.copytree("run", "undone")

    rlcli.resume("undone", f"limit={max([1000, *earlier])}", watcher=(undoing := Progress()))
    assert "The extension to 1,000,000,000,000 steps is withdrawn." in undoing.said
    assert results_in("undone") == results_in("direct")
    for folder in ("run", "undone", "direct"):
        rlcli.resume(folder, "limit=2000")
    assert results_in("run") == results_in("undone") == results_in("direct")


def test_a_seed_that_ended_a_withdrawn_extension_goes_back_too():
    rlcli.train(f"{DQN} limit=1000 seeds=2 eval.every=500", out="run")
    shutil.copytree("run", "direct")
    interrupt(rlcli.resume, "run", "limit=3000", at=7)
    assert len(list(Path("run/resume").glob("finished*"))) == 2
    for folder in ("run", "direct"):
        rlcli.resume(folder, "limit=2000")
    assert results_in("run") == results_in("direct")


def test_a_seed_that_failed_is_not_trained_again():
    shutil.copy(Path(__file__).with_name("own_envs.py"), ".")
    flaky = "env=gym env.id=own_envs:Flaky-v0 eval.every=100 eval.episodes=2 eval.curve_episodes=1"
    (before,) = rlcli.train(f"{flaky} limit=400 seeds=8 workers=1 agent.gamma=0", out="run")
    failed = {str(each["seed"]) for each in before["failures"]}
    rows = [row for row in read_rows("run/metrics.csv") if row["seed"] in failed]
    assert rows
    (after,) = rlcli.resume("run", "limit=500", trust=True)
    assert all(each in after["failures"] for each in before["failures"])
    assert [row for row in read_rows("run/metrics.csv") if row["seed"] in failed] == rows
