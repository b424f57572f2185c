"""Folders that release 49513e0 wrote. `fixtures/release/README.md` says how."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from breaks import files_in, interrupt, results_in
from folders import read_rows
from safetensors.numpy import load_file
from support import joined

import rlcli
from rlcli.core.network_learner import NetworkLearner
from rlcli.core.table_learner import TableLearner

RELEASE = Path(__file__).parent / "fixtures/release"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
RUNS = ["table", "dqn", "dqn_grid", "extended_table", "extended_dqn"]
SWEEPS = ["table_sweep", "dqn_sweep"]


def copied(name, to="run"):
    return Path(shutil.copytree(RELEASE / name, to))


def summaries_in(folder):
    paths = sorted(folder.glob("*/summary.json")) or [folder / "summary.json"]
    return [json.loads(path.read_text()) for path in paths]


def curves_in(folder):
    return [row for path in sorted(Path(folder).rglob("metrics.csv")) for row in read_rows(path)]


@pytest.fixture
def trained(monkeypatch):
    """The steps that learners take from now on, a stretch at a time."""
    stretches = []

    def counting(advance):
        def counted(learner, until):
            before = int(learner.progress[0]["steps"])
            advance(learner, until)
            stretches.append(int(learner.progress[0]["steps"]) - before)

        return counted

    for kind in (TableLearner, NetworkLearner):
        monkeypatch.setattr(kind, "advance", counting(kind.advance))
    return stretches


@pytest.mark.parametrize("name", RUNS + SWEEPS)
def test_a_finished_folder_gives_its_own_scores_and_stays_as_it_is(name):
    returns = [each.get("test", each)["returns"] for each in summaries_in(copied(name))]
    assert [each["returns"] for each in rlcli.evaluate("run")] == returns
    assert [each.get("test", each)["returns"] for each in rlcli.resume("run")] == returns
    assert files_in("run") == files_in(RELEASE / name)


def test_they_make_one_report(cli):
    names = ["table", "dqn_grid", "dqn_sweep", "stopped_dqn"]
    done = cli("report", *(copied(name, name) for name in names), "--out", "report")
    assert done.status == 0, done.err
    (page,) = Path("report").glob("*.html")
    assert all(name in page.read_text("utf-8") for name in names)


def test_a_table_repeats_from_its_config_to_the_bit():
    rlcli.train(config=RELEASE / "table/config.yaml", out="again")
    ours, theirs = (
        load_file(f"{each}/checkpoint.safetensors") for each in ("again", RELEASE / "table")
    )
    assert np.array_equal(joined(ours), joined(theirs))


@pytest.mark.parametrize("name", ["dqn", "dqn_grid/1_agent.alpha=0.01", "dqn_sweep"])
def test_a_network_repeats_from_its_config_but_for_rounding(name):
    config = RELEASE / name / ("best.yaml" if name in SWEEPS else "config.yaml")
    rlcli.train(config=config, out="again")
    ours, theirs = (
        load_file(f"{each}/checkpoint.safetensors") for each in ("again", config.parent)
    )
    np.testing.assert_allclose(joined(ours), joined(theirs), atol=1e-4)


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweep_repeats_its_trials_from_its_config(name):
    rlcli.sweep(config=RELEASE / name / "config.yaml", out="again")
    ours, theirs = (
        [(row["agent.alpha"], row["return_mean"]) for row in read_rows(f"{each}/trials.csv")]
        for each in ("again", RELEASE / name)
    )
    assert ours == theirs


@pytest.mark.parametrize("name", RUNS)
def test_a_finished_run_is_extended_from_its_last_state(trained, name):
    before, rows = summaries_in(copied(name)), curves_in("run")
    results = rlcli.resume("run", "limit=1200")
    assert [each["steps"] for each in results] == [1200 * len(each["seeds"]) for each in before]
    assert sum(trained) == sum(
        a["steps"] - b["steps"] for a, b in zip(results, before, strict=True)
    )
    assert all(row in curves_in("run") for row in rows)
    assert [each["returns"] for each in rlcli.evaluate("run")] == [r["returns"] for r in results]
    assert not [*Path("run/resume").glob("done*"), *Path("run/resume").glob("block*")]
    if name in ("table", "dqn"):
        assert yaml.safe_load(Path("run/config.yaml").read_text())["policy"]["duration"] == 600


LEFT = {
    "stopped_table": 300,
    "stopped_dqn": 3 * 200,
    "stopped_dqn_grid": 200,
    "stopped_pong": 200,
    "stopped_rival": 200,
    "stopped_lstm": 200,
    "stopped_cnn": 200,
    "stopped_cartpole": 200,
    "stopped_extension_table": 200,
    "stopped_extension_dqn": 3 * 300,
}
"""The steps that each had still to take."""


@pytest.mark.parametrize("name", LEFT)
def test_a_stopped_run_goes_on_from_its_saved_state(trained, name):
    rows = curves_in(copied(name))
    results = rlcli.resume("run")
    assert sum(trained) == LEFT[name]
    assert all(row in curves_in("run") for row in rows)
    exact = ["steps", "updates", "failed", "seeds"]
    exact += ["returns", "best_steps", "seed_stats"] * (name == "stopped_table")
    for result, expected in zip(results, EXPECTED[name], strict=True):
        assert [result[key] for key in exact] == [expected[key] for key in exact]


@pytest.mark.parametrize(
    "name", ["stopped_dqn_grid", "stopped_pong", "stopped_lstm", "stopped_cnn"]
)
def test_a_stopped_network_ends_where_an_unbroken_one_does_but_for_rounding(name):
    """So its optimiser, target network, replay buffer, games and memories all came over."""
    for result in rlcli.resume(copied(name)):
        (whole,) = rlcli.train(config=Path(result["dir"], "config.yaml"))
        ours, theirs = (load_file(f"{r['dir']}/checkpoint.safetensors") for r in (result, whole))
        np.testing.assert_allclose(joined(ours), joined(theirs), atol=2e-5)


@pytest.mark.parametrize("name", ["stopped_dqn", "stopped_extension_dqn", "stopped_dqn_sweep"])
def test_a_migrated_folder_can_be_stopped_again(name):
    rlcli.resume(copied(name, "whole"))
    interrupt(rlcli.resume, copied(name), at=3)
    rlcli.resume("run")
    assert results_in("run") == results_in("whole")


def test_a_tables_unfinished_extension_can_be_withdrawn():
    rlcli.resume(copied("stopped_extension_table"), "limit=800")
    rlcli.resume(copied("table", "direct"), "limit=800")
    assert results_in("run") == results_in("direct")


@pytest.mark.parametrize(
    ("name", "steps"), [("stopped_table_sweep", 1400), ("stopped_dqn_sweep", 1200)]
)
def test_a_stopped_sweep_finds_the_trials_that_it_has_trained(trained, name, steps):
    (result,), (expected,) = rlcli.resume(copied(name)), EXPECTED[name]
    resumed = sum(trained)
    trained.clear()
    (whole,) = rlcli.sweep(config="run/config.yaml")
    assert sum(trained) - resumed == steps
    assert result["best"] == whole["best"]
    assert result["default_test"]["returns"] == expected["default_test"]["returns"]
    if not result["defaults_won"]:  # which they could not then
        assert result["best"] == expected["best"]
        assert result["test"]["returns"] == expected["test"]["returns"]


def test_defaults_that_now_win_a_stopped_sweep_get_their_policies():
    (result,) = rlcli.resume(copied("stopped_losing_sweep"))
    assert result["defaults_won"]
    assert rlcli.evaluate("run")[0]["returns"] == result["test"]["returns"]


def test_a_damaged_block_is_named_and_nothing_is_lost():
    path = copied("stopped_dqn") / "resume/block0/replay1.safetensors"
    path.write_bytes(path.read_bytes()[:-9] + bytes(range(9)))
    before = files_in("run")
    with pytest.raises(rlcli.InputError, match=r"replay1\.safetensors is damaged"):
        rlcli.resume("run")
    assert files_in("run") == before
