import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from breaks import files_in
from scipy import stats

import rlcli
from rlcli.runs.writer import claim_folders

SLIPPERY = ["env.layout=four_by_three", "env.slip=0.2", "limit=3000"]


def test_train_reports_and_saves_a_run(cli):
    (result,) = cli("train", *SLIPPERY, "seed=4", "seeds=5", "--json").results
    returns, folder = result["returns"], Path(result["dir"])
    assert (result["seeds"], result["steps"], result["updates"]) == (
        [4, 5, 6, 7, 8],
        15_000,
        15_000,
    )
    assert result["return_mean"] == pytest.approx(sum(returns) / 5)
    assert result["return_se"] == pytest.approx(stats.sem(returns))
    assert result["return_ci"][0] < min(returns) < result["return_ci"][1]
    span = result["optimal_return"] - result["random_return"]
    assert result["score"] == pytest.approx(1 - result["regret"] / span)
    assert result["stats"]["goal_rate"] > 0.9
    assert folder.parent == Path("outputs").absolute()
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["format_version"], summary["returns"]) == (2, returns)
    assert {"rlcli", "numba", "torch"} <= summary["versions"].keys()
    assert len((folder / "metrics.csv").read_text().splitlines()) == 1 + 5 * 20


def test_the_closing_table_and_the_route(cli):
    done = cli("train", "env.layout=four_by_three")
    lines = [" ".join(line.split()) for line in done.out.splitlines()]
    assert {"return 0.8400", "optimum 0.8400", "regret 0.0000", "goal reached 100.0%"} <= set(lines)
    assert "Learned route: 5 moves to the goal; the shortest route has 5." in lines
    assert done.out.count("→") + done.out.count("↑") == 4


@pytest.mark.parametrize(
    "command",
    [
        "train policy=greedy,epsilon_greedy,boltzmann env.slip=0.1,0.2 seeds=3 --out x",
        "sweep sweep.trials=9 --out x",
        "solve env.size=51",
        "list",
        "list agent",
    ],
)
def test_output_is_plain_and_fits_80_columns(cli, command):
    done = cli(*command.split())
    assert done.status == 0
    assert "\x1b" not in done.out + done.err
    assert "…" not in done.out
    assert max(map(len, done.out.splitlines())) <= 80


def test_users_text_stays_text(cli):
    assert "Folder: [bold]x:smile:\\x1b[2J" in cli("train", "--out", "[bold]x:smile:\x1b[2J").out
    assert "\x1b" not in cli("train", "env.layout=\x1b[2J").err


def test_list_shows_defaults_and_meanings(cli):
    tabular = next(o for o in cli("list", "agent", "--json").results if o["default"])
    gamma = next(key for key in tabular["keys"] if key["key"] == "agent.gamma")
    assert gamma["default"] == cli("config", "--json").results[0]["agent"]["gamma"]
    assert gamma["meaning"] == "discount"


def test_a_grid_has_a_line_and_a_run_folder_for_each_configuration(cli):
    results = cli(
        "train", "-m", *SLIPPERY, "agent.alpha=0.1,0.5", "--out", "grid", "--json"
    ).results
    assert [result["label"] for result in results] == [{"agent.alpha": 0.1}, {"agent.alpha": 0.5}]
    assert [Path(result["dir"]).name for result in results] == [
        "0_agent.alpha=0.1",
        "1_agent.alpha=0.5",
    ]
    assert cli("eval", "grid", "--json").results == results


@pytest.mark.parametrize("agent", ["tabular", "dqn"])
def test_a_moved_run_repeats_and_evaluates_without_its_maze_file(cli, agent):
    Path("maze.txt").write_text("S..\n.X.\n..G")
    overrides = [f"agent={agent}", "env.layout=maze.txt", "env.slip=0.1", "limit=2000", "seeds=2"]
    (trained,) = cli("train", *overrides, "--out", "run", "--json").results
    Path("maze.txt").unlink()
    Path("run").rename("moved")
    for command in (["eval", "moved"], ["train", "--config", "moved/config.yaml"]):
        assert cli(*command, "--json").results[0]["returns"] == trained["returns"]


def test_eval_on_a_changed_game(cli):
    rlcli.train("env.layout=four_by_three", out="run")
    firm, slippery = cli("eval", "run", "env.slip=0.0,0.2", "--json").results
    assert firm["return_mean"] == pytest.approx(0.84)
    assert slippery["optimal_return"] == pytest.approx(0.745308)
    assert slippery["return_mean"] < 0.8
    Path("turned.txt").write_text("S..\n...\n...\n..G")
    assert "cannot read the index of a 4×3 maze" in cli("eval", "run", "env.layout=turned.txt").err
    assert "cannot change agent.alpha" in cli("eval", "run", "agent.alpha=0.5").err


def test_load_refuses_what_is_not_an_observation():
    rlcli.train("env.layout=four_by_three", out="run")
    for wrong in (-1, 12, 0.5, [1, 2]):
        with pytest.raises(ValueError, match="must be in Discrete"):
            rlcli.load("run").act(wrong)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("checkpoint.safetensors", "junk", "is damaged"),
        ("summary.json", "{", "damaged"),
        ("summary.json", '{"format_version": 99, "kind": "train"}', "newer rlcli"),
        ("config.yaml", "env: {size: 21}", "does not fit its config"),
    ],
)
def test_a_damaged_run_is_refused(cli, name, content, message):
    rlcli.train("limit=100", out="run")
    Path("run", name).write_text(content)
    done = cli("eval", "run")
    assert done.status == 2
    assert message in done.err


def test_a_folder_that_holds_no_run_is_bad_input(cli):
    for result in rlcli.train("limit=100,200", out="grid"):
        shutil.rmtree(result["dir"])
    messages = {"grid": "none of its runs", "grid/summary.json": "is a file", "~no_one/": "no home"}
    for command in ("eval", "play"):
        for folder, message in messages.items():
            done = cli(command, folder)
            assert (done.status, message in done.err) == (2, True), done.err


def test_out_never_overwrites(cli):
    rlcli.train("limit=100", out="run")
    before = files_in("run")
    for out in ("run", "run/config.yaml"):
        assert cli("train", "--out", out).status == 2
    assert before == files_in("run")


def test_launches_in_the_same_second_get_their_own_folders():
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(lambda _: claim_folders(None, "same", [{}])[0], range(8)))
    assert len(set(folders)) == 8


def test_a_run_loads_code_from_its_config_dir_only_when_trusted():
    Path("mine/policy").mkdir(parents=True)
    shutil.copy(Path(rlcli.__file__).parent / "policies/greedy.py", "mine/own_policy.py")
    Path("mine/policy/own.yaml").write_text("defaults: [greedy]\n_target_: own_policy.Greedy")
    (trained,) = rlcli.train("policy=own", config_dir="mine", out="run")
    assert trained["policy"] == "own"
    with pytest.raises(rlcli.InputError, match="--trust"):
        rlcli.load("run")
    assert rlcli.evaluate("run", trust=True)[0]["returns"] == trained["returns"]


@pytest.mark.parametrize(
    ("command", "heavy"), [("--help", "numba"), ("train", "torch"), ("list", "torch")]
)
def test_light_commands_skip_heavy_imports(command, heavy):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rlcli", command], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in imported
    assert heavy not in imported


@pytest.mark.skipif(os.name != "posix", reason="uses process groups")
@pytest.mark.parametrize("ending", ["ctrl-c", "the parent is killed"])
def test_workers_end_with_the_command(ending):
    arguments = ["env=gym", "env.use_table=false", "limit=1e12", "seeds=2", "--out", "run"]
    process = psutil.Popen(
        [sys.executable, "-m", "rlcli", "train", "checkpoint.seconds=0.3", *arguments],
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        while not (saved := set(Path().glob("run/resume/*/state*"))) and process.poll() is None:
            time.sleep(0.05)
        workers = process.children(recursive=True)
        if ending == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.kill()
        _, errors = process.communicate(timeout=60)
    finally:
        if process.poll() is None:
            process.kill()
    if ending == "ctrl-c":
        said = [line for line in errors.splitlines()[2:] if not line.startswith(b"training: ")]
        assert (process.returncode, said) == (130, [b"Interrupted. To go on: rlcli resume run"])
        assert set(Path().glob("run/resume/*/state*")) - saved
    _, alive = psutil.wait_procs(workers, timeout=2)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
