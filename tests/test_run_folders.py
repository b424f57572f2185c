"""Folders that are damaged, full, busy, moved or a stranger's."""

import errno
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import tracemalloc
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from breaks import Progress, files_in, interrupt, results_in
from packaging.requirements import Requirement

import rlcli
from rlcli.report.sources import read_sources
from rlcli.runs import writer
from rlcli.runs.plan import config_checksum, locked
from rlcli.runs.tensors import WeightsFile, writing_weights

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
@pytest.mark.parametrize("pattern", ["finished*", "task1/state*"])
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
        ("resume/plan.json", '"format_version": 2', '"format_version": 3', "newer rlcli"),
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
    assert [len(source.curves[0]["step"]) for source in read_sources(["grid"])] == [21, 3]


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


def zero_a_half(path):
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


@pytest.mark.parametrize("best", [False, True])
def test_damaged_weights_are_refused(cli, best):
    rlcli.train(f"{TABLE} seeds=4 agent.alpha=1 agent.alpha_decay=0", out="run")
    zero_a_half(path := Path("run", "best.safetensors" if best else "checkpoint.safetensors"))
    for command in ("eval", "play"):
        done = cli(command, "run", *["--best"] * best)
        assert done.status == 2
        assert f"{path} is damaged" in done.err
    with pytest.raises(rlcli.InputError, match="is damaged"):
        rlcli.load("run", best=best)


def test_a_damaged_opponent_is_refused(cli):
    pong = "env=pong limit=200 eval.episodes=2 eval.every=0"
    rlcli.train(pong, out="rival")
    rlcli.train(f"{pong} env.right=rival", out="run")
    zero_a_half("rival/checkpoint.safetensors")
    zero_a_half("run/frozen/0/checkpoint.safetensors")
    for command in (f"train {pong} env.right=rival", "eval run"):
        assert "checkpoint.safetensors is damaged" in cli(*command.split()).err


def test_no_flipped_bit_changes_the_weights_that_are_read():
    path, shapes = Path("weights"), {"q": (2,)}
    with writing_weights(path, shapes, range(2)) as add:
        for seed in range(2):
            add(seed, {"q": np.array([seed, 7.0])})
    content, refused = path.read_bytes(), 0
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        try:
            file = WeightsFile(path)
        except rlcli.InputError:
            refused += 1
        else:
            assert [file.read(seed, shapes)["q"].tolist() for seed in (0, 1)] == [[0, 7], [1, 7]]
    assert refused == len(content) - len("crc32")  # under another name, it is no checksum


@pytest.mark.parametrize(
    ("job", "overrides"),
    [
        (rlcli.train, TABLE),
        (rlcli.train, f"{TABLE} checkpoint.seconds=0"),
        (rlcli.train, f"{TABLE} checkpoint.seconds=0 seeds=2 workers=2 limit=1e8 eval.every=1e5"),
        (rlcli.train, "env=gym env.id=Blackjack-v1 checkpoint.seconds=0 seeds=2 workers=2"),
        (rlcli.sweep, f"{TABLE} checkpoint.seconds=0 sweep.trials=4"),
    ],
    ids=["at its end", "checkpoints", "threads", "processes", "sweep"],
)
def test_a_job_stops_when_another_has_taken_its_folder(job, overrides):
    second = {}

    def take(count):
        if count == 1:
            Path("run").rename("deleted")  # in one step, as workers are writing there
            rlcli.train(f"{TABLE} seed=7 seeds=2", out="run")
            second.update(files_in("run"))

    with pytest.raises(rlcli.RunError, match="was deleted or moved") as stopped:
        job(overrides, out="run", watcher=Progress(take))
    assert "rlcli resume" not in str(stopped.value)
    assert files_in("run") == second
    assert not list(Path("run/resume").glob("task*"))  # only the first job made checkpoints
    assert Path("run/resume/lock").exists() == Path("deleted/resume/lock").exists()


def test_a_write_under_way_spares_the_next_owners_files():
    def write():
        with locked(root), writer.replacing(root / "table") as partial:
            partial.write_text("first")
            shutil.rmtree(root)
            root.mkdir()
            partial.write_text("second")

    (root,) = writer.claim_folders("run", "", [{}])
    with pytest.raises(rlcli.RunError, match="was deleted or moved"):
        write()
    assert files_in(root) == {Path(".table.partial"): b"second"}


@pytest.mark.parametrize(
    "command",
    [[Path(sysconfig.get_path("scripts"), "rlcli")], [sys.executable, "-m", "rlcli"]],
    ids=["command", "module"],
)
def test_nothing_is_imported_from_the_working_folder(command):
    overrides = "env=gym env.id=Blackjack-v1 seeds=2 limit=300 eval.episodes=2 eval.every=100"
    interrupt(rlcli.train, f"{overrides} eval.curve_episodes=1 workers=1", out="run", at=1)
    # The tracker of loky's semaphores imports loky, and that of the standard library `signal`.
    for name in ("numpy", "gymnasium", "loky", "signal"):
        Path(f"run/{name}.py").write_text(f"open('ran_{name}', 'w')")
    done = subprocess.run([*command, "resume", ".", "workers=2"], cwd="run", capture_output=True)
    assert not list(Path("run").glob("ran_*"))
    assert done.returncode == 0, done.stderr


WORKER = """
import sys, threading, time
from rlcli.runner import launcher
launcher._join_parent(None, threading.Event(), int(sys.argv[1]))
time.sleep(0.3)
print("alive", flush=True)
time.sleep(60)
"""


def test_a_worker_ends_with_its_job_though_that_is_not_its_parent():
    # On Windows, a virtual environment's launcher stands between the two.
    job = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    command = [sys.executable, "-c", WORKER, str(job.pid)]
    with job, subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
        assert worker.stdout.readline().strip() == b"alive"
        job.kill()
        assert worker.wait() == 1


@pytest.mark.parametrize("job", [rlcli.train, rlcli.sweep])
def test_a_table_that_a_spreadsheet_has_open_costs_no_training(job, monkeypatch):
    def as_on_windows(partial, path):
        if path.suffix == ".csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        return os.replace(partial, path)  # noqa: PTH105

    small = " sweep.trials=4 sweep.seeds=1 sweep.race_seeds=0 sweep.test_seeds=1"
    overrides = f"{TABLE} checkpoint.seconds=0" + (small if job is rlcli.sweep else "")
    job(overrides, out="whole", watcher=(whole := Progress()))
    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", as_on_windows)
        with pytest.raises(rlcli.RunError, match=r"\.csv: Access is denied.*rlcli resume run"):
            job(overrides, out="run", watcher=(blocked := Progress()))
    assert blocked.count == whole.count
    rlcli.resume("run")
    assert results_in("run") == results_in("whole")


def test_a_table_needs_no_pytorch(monkeypatch):
    monkeypatch.setattr(writer, "_PACKAGES", ("numpy", "not_installed"))
    rlcli.train(TABLE, out="run")
    versions = json.loads(Path("run/summary.json").read_text())["versions"]
    assert (versions["numpy"], versions["not_installed"]) == (metadata.version("numpy"), None)


def test_the_oldest_gymnasium_has_taxi_v4_and_pygame_ce():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    (wanted,) = (each for each in project["dependencies"] if each.startswith("gymnasium"))
    assert "1.2.3" not in Requirement(wanted).specifier


def test_a_grids_renamed_run_is_scored_and_a_removed_one_is_named(caplog):
    rlcli.train(f"{TABLE} agent.alpha=0.1,0.3,0.5", out="grid")
    Path("grid/0_agent.alpha=0.1").rename("grid/slow")
    shutil.rmtree("grid/1_agent.alpha=0.3")
    assert {each["label"]["agent.alpha"] for each in rlcli.evaluate("grid")} == {0.1, 0.5}
    assert "1_agent.alpha=0.3" in caplog.text
