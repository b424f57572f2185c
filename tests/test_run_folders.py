"""Folders that are damaged, full, busy, moved or a stranger's."""

import errno
import json
import shutil
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from breaks import Progress, files_in, interrupt, results_in

import rlcli
from rlcli.report.sources import read_sources
from rlcli.runs.plan import config_checksum

TABLE = "env.layout=four_by_three env.slip=0.2 eval.episodes=50 limit=3001 workers=1"
FIXTURE = Path(__file__).parent / "fixtures/format_1"


def test_a_folder_of_format_1_still_opens(cli):
    shutil.copytree(FIXTURE, "run")
    for command in ("eval", "resume"):
        assert cli(command, "run", "--json").results[0]["returns"] == pytest.approx([0.88, 0.88])
    assert rlcli.load("run").q_values(0).shape == (4,)
    assert files_in("run") == files_in(FIXTURE)


def flip_a_bit(content):
    return content[:-1] + bytes([content[-1] ^ 1])


@pytest.mark.parametrize("damage", [flip_a_bit, lambda old: old[:-9], lambda old: b""])
@pytest.mark.parametrize("pattern", ["done*", "block1/state*"])
def test_a_damaged_checkpoint_is_named_and_the_rest_survives(cli, damage, pattern):
    rlcli.train(f"{TABLE} seeds=2", out="whole")
    interrupt(rlcli.train, f"{TABLE} seeds=2", out="run", at=25)
    interrupt(rlcli.resume, "run", at=5)
    path = max(Path("run/resume").glob(pattern))
    path.write_bytes(damage(path.read_bytes()))
    before, done = files_in("run"), cli("resume", "run")
    assert done.status == 2
    assert f"{path} is damaged" in done.err
    assert "Remove it" in done.err
    assert files_in("run") == before
    path.unlink()
    rlcli.resume("run", watcher=(rest := Progress()))
    assert results_in("run") == results_in("whole")
    assert rest.count < 36


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("config.yaml", "slip: 0.2", "slip: 0.3", "has been changed"),
        ("config.yaml", "limit: 3001", "limit: 9001", "give limit=N"),
        ("resume/plan.json", '"parts"', '"other"', "is damaged"),
        ("resume/plan.json", "[[0]]", "[[4]]", "is damaged"),
        ("resume/plan.json", '"format_version": 1', '"format_version": 2', "newer rlcli"),
        ("resume/plan.json", '"folder": ""', '"folder": ".."', "leads out of"),
    ],
)
def test_an_edited_folder_is_refused(cli, name, old, new, message):
    interrupt(rlcli.train, TABLE, out="run", at=5)
    Path("run", name).write_text(Path("run", name).read_text().replace(old, new))
    done = cli("resume", "run")
    assert done.status == 2
    assert message in done.err


def test_resume_writes_through_no_link_to_the_outside(cli):
    interrupt(rlcli.train, TABLE, out="run", at=5)
    Path("precious").write_text("mine")
    Path("run/.metrics.csv.partial").symlink_to(Path("precious").absolute())
    assert "leads out of" in cli("resume", "run").err
    assert Path("precious").read_text() == "mine"


def test_an_unfinished_folder_points_to_resume_and_can_be_reported(cli):
    interrupt(rlcli.train, f"{TABLE} agent.alpha=0.1,0.5", out="grid", at=25)
    member = next(Path("grid").glob("1_*"))
    assert "Resume all of it" in cli("resume", member).err
    for folder in ("grid", member):
        assert f"rlcli resume {Path('grid').absolute()}\n" in cli("eval", folder).err
    assert [len(source.curves[0]["step"]) for source in read_sources(["grid"])] == [21, 4]


@pytest.mark.parametrize("job", [rlcli.train, rlcli.sweep])
def test_a_full_disk_stops_the_work_and_spoils_nothing(cli, job):
    resource = pytest.importorskip("resource")
    small = " sweep.trials=4 sweep.seeds=1 sweep.race_seeds=0 sweep.test_seeds=1 eval.every=200"
    overrides = TABLE + (f"{small} objective=auc" if job is rlcli.sweep else "")
    job(overrides, out="whole")
    interrupt(job, overrides, out="run", at=5)
    before, usual = files_in("run/resume"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, usual[1]))
    try:
        done = cli("resume", "run", "checkpoint.seconds=0")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert done.status == 1
    assert "Cannot write" in done.err
    assert done.err.endswith("rlcli resume run\n")
    assert files_in("run/resume") == before
    rlcli.resume("run")
    assert results_in("run") == results_in("whole")


def test_a_read_only_folder_is_refused(cli, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    interrupt(rlcli.train, TABLE, out="run", at=5)
    for name in ("open", "mkdir"):
        monkeypatch.setattr(f"os.{name}", refuse)
    for command in (["resume", "run"], ["train", "--out", "new"]):
        done = cli(*command)
        assert done.status == 2
        assert "Read-only file system" in done.err


def test_only_one_command_works_in_a_folder(cli):
    second = []
    rlcli.train(
        TABLE, out="run", watcher=Progress(lambda n: n == 3 and second.append(cli("resume", "run")))
    )
    assert second[0].status == 2
    assert "Another rlcli is working in" in second[0].err


def test_a_job_too_large_for_the_disk_is_refused_unless_it_keeps_less(cli, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**10))
    done = cli("train", "env=blob", "seeds=10000")
    assert done.status == 2
    assert "checkpoint.keep=1" in done.err
    assert not list(Path().iterdir())
    overrides = "env=blob seeds=10000 limit=9 eval.episodes=1 checkpoint.keep=1 workers=1"
    interrupt(rlcli.train, overrides, at=1)


def test_only_the_kept_seeds_have_policies():
    (every,), (two,) = (
        rlcli.train(f"{TABLE} seed=3 seeds=4 checkpoint.keep={keep}") for keep in ("null", 2)
    )
    assert two["returns"] == every["returns"]
    tables = [
        safetensors.numpy.load_file(f"{r['dir']}/checkpoint.safetensors") for r in (every, two)
    ]
    assert set(tables[1]) == {"3/q", "4/q"}
    assert np.array_equal(tables[0]["4/q"], tables[1]["4/q"])
    assert rlcli.evaluate(two["dir"])[0]["returns"] == every["returns"][:2]
    with pytest.raises(rlcli.InputError, match="keeps seeds 3 to 4"):
        rlcli.load(two["dir"], seed=5)


def test_policies_stream_to_the_disk(monkeypatch):
    monkeypatch.setattr("rlcli.runner.store.MOST_WAITING_BYTES", 10**6)
    overrides = "env.size=101 limit=10 env.max_steps=5 eval.every=0 workers=1"
    rlcli.train(f"{overrides} seeds=2")  # imports everything, SciPy for the interval included
    tracemalloc.start()
    try:
        rlcli.train(f"{overrides} seeds=60", out="run")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < Path("run/checkpoint.safetensors").stat().st_size / 3


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("id: FrozenLake-v1", "id: planted:FrozenLake-v1"),
        ("id: FrozenLake-v1", "id: [FrozenLake-v1, 'planted:FrozenLake-v1']"),
        ("kwargs: {}", "kwargs: {env_id: 'planted:X-v0'}"),
        ("kwargs: {}", "kwargs.deep: [{entry: planted.thing}]"),
        ("name: tabular", "name: tabular\n  _target_: planted.Thing"),
        ("initial_q: 0.0", "initial_q: ${oc.decode:${oc.env:HOME}}"),
    ],
)
def test_no_command_runs_what_a_folder_names(cli, monkeypatch, old, new):
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path.cwd())])
    Path("planted.py").write_text("open('ran', 'w')")
    rlcli.train("env=gym limit=100 eval.episodes=2", out="run")
    config, path = Path("run/config.yaml"), Path("run/resume/plan.json")
    config.write_text(config.read_text().replace(old, new))
    plan = json.loads(path.read_text())
    plan["parts"][0]["checksum"] = config_checksum(Path("run"))
    path.write_text(json.dumps(plan))
    commands = ["eval run", "play run", "resume run limit=200", "train env=pong env.right=run"]
    commands += [f"{name} --config {config}" for name in ("train", "sweep", "solve", "config")]
    for command in commands:
        done = cli(*command.split())
        assert done.status == 2, command
        assert "--trust" in done.err or "agent." in done.err, command
    with pytest.raises(rlcli.InputError):
        rlcli.load("run")
    assert not Path("ran").exists()


def test_a_sweep_with_its_own_optimizer_resumes_only_when_trusted():
    Path("mine/optimizer").mkdir(parents=True)
    source = Path(rlcli.__file__).parent / "search/optimizers/random_search.py"
    shutil.copy(source, "mine/own_search.py")
    Path("mine/optimizer/own.yaml").write_text(
        "defaults: [random]\n_target_: own_search.RandomSearch"
    )
    overrides = f"{TABLE} optimizer=own sweep.trials=6 sweep.race_seeds=0 sweep.test_seeds=1"
    rlcli.sweep(overrides, config_dir="mine", out="whole")
    assert interrupt(rlcli.sweep, overrides, config_dir="mine", out="run", at=9).endswith("--trust")
    with pytest.raises(rlcli.InputError, match="--trust"):
        rlcli.resume("run")
    rlcli.resume("run", trust=True)
    assert results_in("run") == results_in("whole")


def test_a_run_resumes_without_its_opponent_and_may_name_itself_as_one():
    pong = "env=pong limit=2001 eval.episodes=2 eval.curve_episodes=1"
    rlcli.train(pong, out="rival")
    rlcli.train(f"{pong} env.right=rival", out="whole")
    interrupt(rlcli.train, f"{pong} env.right=rival", out="run", at=5)
    shutil.rmtree("rival")
    rlcli.resume("run")
    assert results_in("run") == results_in("whole")
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("right: frozen/0", "right: ."))
    assert rlcli.evaluate("run")[0]["agents"]["right"]["role"] == "frozen"
