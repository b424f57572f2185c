"""What a job shows while it runs: lines of progress, and TensorBoard's events."""

import shutil
import sys
import threading
import time
from pathlib import Path

import pytest
from breaks import Progress
from folders import curve_rows, read_rows, write_run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlcli
from rlcli.cli.progress import progress_display
from rlcli.runner.watcher import Tracker, Watcher

RUN = "limit=10000 eval.every=1000"


def events(folder, tag="exploration"):
    return EventAccumulator(str(folder)).Reload().Scalars(tag)


def steps(found):
    return [event.step for event in found]


@pytest.mark.parametrize("game", ["env=maze", "env=gym env.use_table=false"])
def test_events_are_the_rows_of_metrics_at_their_times(cli, game):
    began = time.time()
    keys = f"{game} {RUN} eval.episodes=5 seeds=2 workers=2 --tensorboard --out run"
    assert cli("train", *keys.split()).status == 0
    rows, times = (
        [row for row in read_rows(f"run/{name}.csv") if row["seed"] == "1"]
        for name in ("metrics", "times")
    )
    for tag in ("train_return_mean", "eval_return", "loss", "exploration", "episode_steps"):
        found = events("run/tensorboard/seed_1", tag)
        assert steps(found) == list(range(1000, 10001, 1000))
        assert [event.value for event in found] == pytest.approx([float(r[tag]) for r in rows])
    moments = [event.wall_time for event in found]
    assert moments == pytest.approx([float(row["unix_time"]) for row in times], abs=1e-3, rel=0)
    assert began < moments[0] < moments[-1] < time.time()


def test_a_reader_sees_points_during_a_run_and_none_twice_after_a_kill(eager):
    seen = []

    def look(count):
        if count == 3:
            shutil.copytree("whole/resume", "earlier")
        if count == 7:  # what SIGKILL leaves when the events are ahead of the checkpoint
            seen.extend(events("whole/tensorboard/seed_0"))
            shutil.copytree("whole", "killed", ignore=shutil.ignore_patterns("resume"))
            shutil.move("earlier", "killed/resume")

    rlcli.train(
        f"{RUN} checkpoint.seconds=0", out="whole", tensorboard=True, watcher=Progress(look)
    )
    assert steps(seen) == list(range(1000, 6001, 1000))

    running = EventAccumulator("killed/tensorboard/seed_0").Reload()
    rlcli.resume("killed")
    for found in (events("killed/tensorboard/seed_0"), running.Reload().Scalars("exploration")):
        assert steps(found) == list(range(1000, 10001, 1000))
        assert found[0].wall_time == seen[0].wall_time
        assert found[5].wall_time > seen[5].wall_time


def test_an_extended_run_has_each_row_once(cli):
    cli("train", "limit=2000", "eval.every=1000", "--out", "run")
    assert cli("resume", "run", "--tensorboard").status == 0
    assert steps(events("run/tensorboard/seed_0")) == [1000, 2000]
    assert cli("resume", "run", "limit=3000").status == 0
    assert steps(events("run/tensorboard/seed_0")) == [1000, 2000, 3000]


def test_a_sweep_has_its_trials_and_its_winners_curves():
    keys = f"{RUN} optimizer=random sweep.runs=8 sweep.test_seeds=1"
    (result,) = rlcli.sweep(keys, out="run", tensorboard=True)
    costs = [float(row["cost"]) for row in read_rows("run/trials.csv")]
    assert [each.value for each in events("run/tensorboard/search", "cost")] == pytest.approx(costs)
    assert len(events(f"run/tensorboard/seed_{result['test_seeds'][0]}")) == 10


def test_a_report_writes_event_files_in_its_own_folder():
    write_run("a run", None, curve_rows({7: {10: 0.5, 20: None, 30: 0.25}}))
    rlcli.compare("a run", out="made", tensorboard=True)
    found = events("made/tensorboard/0_a_run/seed_7", "eval_return")
    assert [(event.step, event.value) for event in found] == [(10, 0.5), (30, 0.25)]


def test_without_tensorboard_nothing_is_trained(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    done = cli("sweep", "--tensorboard", "--out", "run")
    assert (done.status, Path("run").exists()) == (2, False)
    assert ".[tensorboard]" in done.err


def test_the_time_left_comes_from_the_work_since_a_resume(monkeypatch):
    clock, tracker = [100.0], Tracker()
    monkeypatch.setattr("rlcli.runner.watcher.time.monotonic", lambda: clock[0])
    tracker.begin("training", 1000, "steps")
    tracker.advance(400), tracker.advance(100)
    assert tracker.line() == "training: 50% of 1,000 steps"
    clock[0] += 20
    tracker.advance(100), tracker.returns(1.5, None), tracker.returns(None, 2.0)
    expected = "training: 60% of 1,000 steps, return 1.5 (training) 2 (greedy), 0:01:20 left"
    assert tracker.line() == expected


def test_a_log_gets_plain_lines_while_the_work_is_silent(monkeypatch, capsys):
    asked, line = threading.Semaphore(0), Tracker.line
    monkeypatch.setattr("rlcli.cli.progress.SECONDS_PER_LINE", 0.01)
    with progress_display() as watcher:
        watcher.begin("training", 10, "steps")
        monkeypatch.setattr(Tracker, "line", lambda self: (asked.release(), line(self))[1])
        assert all(asked.acquire(timeout=60) for _ in range(3))
    assert "training: 0% of 10 steps\n" * 2 in capsys.readouterr().err


def test_a_watcher_hears_the_returns_of_a_run():
    heard, watcher = [], Watcher()
    watcher.returns = lambda *pair: heard.append(pair)
    rlcli.train(RUN, out="run", watcher=watcher)
    rows = read_rows("run/metrics.csv")
    training, greedy = (
        [each for each in kind if each is not None] for kind in zip(*heard, strict=True)
    )
    assert training == [float(row["train_return_mean"]) for row in rows]
    assert greedy[:-1] == [float(row["eval_return"]) for row in rows[:-1]]
