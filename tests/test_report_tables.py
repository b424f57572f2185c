"""From folders to tables, with no drawing."""

import shutil
from pathlib import Path

import pytest
from folders import OUTSIDE, curve_rows, write_run

import rlcli
from rlcli.report.sources import read_sources
from rlcli.report.tables import tables_of
from rlcli.report.tasks import sort_into_tasks
from rlcli.runner.solved import Standard


def tasks(*folders, target=None):
    return sort_into_tasks(read_sources(folders), Standard(None, target))


def names(*folders):
    return [[sample.name for sample in task.samples] for task in tasks(*folders)]


def first_sheet(task):
    sheet = tables_of(task)[0]
    return [dict(zip(sheet.headers, row, strict=True)) for row in sheet.rows], " ".join(sheet.notes)


def means(points):
    return {point.step: point.value.mean for point in points}


def test_the_figures_of_a_run_by_hand():
    curves = {
        0: {10: 1.0, 20: 0.5, 30: 1.0, 40: 1.0},  # solves it, loses it, and solves it again
        1: {10: 1.0, 20: 1.0, 30: 1.0, 40: 0.9},  # the final score outranks the last point
        2: {10: 1.0, 20: 1.0, 30: 1.0, 40: 1.0},
        3: {10: 0.0, 20: 0.0, 30: 0.0, 40: 0.0},
        4: {10: -1000.0},
    }
    write_run("run", [1.0, 0.995, 0.605, 0.0, None], curve_rows(curves))
    (task,) = tasks("run")
    (result,) = task.results
    expected = {"return_mean": 0.65, "return_iqm": 0.8, "regret": 0.35, "failed": 1}
    expected |= {"solve_rate": 2 / 5, "steps_to_solve": (30 + 10) / 2}
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert means(task.samples[0].curve("eval_return"))[10] == 0.75
    assert "seed 4: Q diverged" in first_sheet(task)[1]


def test_a_students_interval_in_an_older_folder_is_not_shown():
    write_run("old", [1.0, 1.0, 1.0, 1.0, 0.5], return_ci=[0.62, 1.18])
    write_run("one", [1.0])
    (task,) = tasks("old", "one")
    (old, one), notes = first_sheet(task)
    assert (old["standard error"], one["standard error"]) == ("0.100", "-")
    assert "95% interval" not in old
    assert task.results[0]["return_ci"] is None
    assert "One seed gives no interval" in notes


def test_rounding_never_hides_a_spread_or_an_unsolved_seed():
    write_run("run", [1.0] * 999 + [0.98])
    (row,), _ = first_sheet(*tasks("run"))
    assert row["standard error"] == "0.00002"
    assert row["solved (95% CI)"] == "99.9% (99.4% to 99.995%)"


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_where_random_play_is_ruinous_solved_still_means_near_the_optimum(unit):
    returns = [unit * each for each in (-13, -14, -17, -500)]
    write_run("run", returns, optimal_return=-13 * unit, random_return=-50_000 * unit)
    (result,) = tasks("run")[0].results
    assert (result["solved_at"], result["solve_rate"]) == (pytest.approx(-14.3 * unit), 0.5)


def test_noise_does_not_fail_the_best_policy_at_an_optimum_of_zero():
    known = {"optimal_return": 0, "random_return": -100, "evaluation_noise": 0.01}
    write_run("run", [0.02, -0.02, 0.0, -0.5], **known)
    assert tasks("run")[0].results[0]["solve_rate"] == 0.75


@pytest.mark.parametrize(
    ("optimal", "threshold", "target", "expected"),
    [(None, 0.7, None, 0.7), (1, 0.7, None, 0.7), (1, 1.1, None, 0.99), (1, 0.7, 0.2, 0.2)],
)
def test_a_registered_threshold_is_used_if_it_can_be_met(optimal, threshold, target, expected):
    write_run("run", [0.8], optimal_return=optimal, reward_threshold=threshold)
    assert tasks("run", target=target)[0].results[0]["solved_at"] == pytest.approx(expected)


def test_an_unlucky_point_does_not_delay_the_steps_to_solve():
    rows = curve_rows({0: {10: 0.0, 20: 0.9, 30: 1.05, 40: 1.0, 50: 0.9, 60: 1.1, 70: 1.0}})
    noise = {"evaluation_noise": 0.005, "evaluation_episodes": 1000}
    write_run("run", [1.0], rows, {"eval": {"curve_episodes": 10}}, **noise)
    assert tasks("run")[0].results[0]["steps_to_solve"] == 30


def episode_rows():
    """Each seed has one long, bad episode, and not the same one."""
    lengths = {0: (10, 100, 10), 1: (10, 10, 100)}
    return [
        {"seed": seed, "step": sum(each[:n]), "episodes": n, "train_return_mean": -each[n - 1]}
        for seed, each in lengths.items()
        for n in (1, 2, 3)
    ]


def test_a_budget_of_episodes_is_averaged_by_episode():
    write_run("run", [0.0, 0.0], episode_rows(), {"episodes": 3})
    points = tasks("run")[0].samples[0].curve("train_return_mean")
    found = [(point.episode, point.step, point.value.mean) for point in points]
    assert found == [(1, 10, -10), (2, 65, -55), (3, 120, -55)]


def test_a_training_curve_does_not_lean_towards_the_episode_under_way():
    write_run("run", [0.0, 0.0], episode_rows())
    found = means(tasks("run")[0].samples[0].curve("train_return_mean"))
    assert found == {10: -10, 20: -10, 110: -55, 120: -55}


def test_a_grids_renamed_run_is_included_and_a_removed_one_is_named():
    rlcli.train("agent.alpha=0.1,0.2,0.3 limit=100 workers=1", out="grid")
    Path("grid/0_agent.alpha=0.1").rename("grid/my favourite")
    shutil.rmtree("grid/2_agent.alpha=0.3")
    (task,) = tasks("grid")
    assert sorted(each.name for each in task.samples) == ["agent.alpha=0.1", "agent.alpha=0.2"]
    assert task.results[0]["missing"] == ["2_agent.alpha=0.3"]
    assert "Missing from grid, and from this report: 2_agent.alpha=0.3." in first_sheet(task)[1]


def test_without_an_optimum_only_a_target_gives_a_solve_rate():
    write_run("run", [500.0, 480.0, 20.0, 30.0], optimal_return=None)
    (unknown,), (given,) = (tasks("run", target=each)[0].results for each in (None, 475))
    assert unknown["regret"] is unknown["solve_rate"] is None
    assert given["solve_rate"] == 0.5


def test_labels_have_the_keys_that_differ_and_not_those_that_follow():
    rlcli.train("policy=greedy,boltzmann limit=100,200 workers=1", out="grid")
    expected = [f"policy={p} limit={n}" for p in ("greedy", "boltzmann") for n in (100, 200)]
    assert names("grid") == [expected]
    assert names(*sorted(Path("grid").glob("[01]_*"))) == [["limit=100", "limit=200"]]


def test_a_second_difference_is_not_hidden_by_the_first():
    write_run("a", [1.0], config={"agent": {"name": "tabular", "alpha": 0.1}})
    other = {"agent": {"name": "tabular", "alpha": 0.5}, "policy": {"name": "boltzmann"}}
    write_run("b", [1.0], config=other)
    assert names("a", "b", "./a") == [
        ["a: policy=greedy agent.alpha=0.1", "b: policy=boltzmann agent.alpha=0.5"]
    ]


def test_runs_with_the_same_settings_get_different_names():
    for folder in ("grid/0_seed=0", "grid/1_seed=5"):
        write_run(folder, [1.0])
    assert names("grid") == [["grid (0_seed=0)", "grid (1_seed=5)"]]


@pytest.mark.parametrize(
    ("change", "count"),
    [
        ({"env": OUTSIDE | {"observation": "image"}}, 1),
        ({"eval": {"episodes": 5}}, 1),
        ({"env": OUTSIDE | {"id": "Taxi-v4"}}, 2),
        ({"env": OUTSIDE | {"kwargs": {"is_slippery": False}}}, 2),
        ({"eval": {"opponent": "scripted"}}, 2),
    ],
)
def test_only_runs_on_one_task_are_compared(change, count):
    write_run("a", [0.1, 0.2])
    write_run("b", [0.5, 0.7], config=change)
    found = tasks("a", "b")
    assert len({task.title for task in found}) == count
    assert sum(len(task.pairs.listed) for task in found) == 2 - count


def test_many_runs_are_set_against_the_best_and_corrected_for_every_pair():
    for number in range(10):
        write_run(f"grid/{number}_", [number + n / 10 for n in range(9)], config={"limit": number})
    (many,), (two,) = tasks("grid"), tasks("grid/9_", "grid/0_")
    assert [pair.first.name for pair in many.pairs.listed] == ["limit=9"] * 9
    assert many.pairs.listed[0].contrast.p_value == pytest.approx(
        45 * two.pairs.listed[0].contrast.p_value
    )
    assert [sample.name for sample in many.leaders] == [f"limit={n}" for n in range(2, 10)]


def test_seeds_with_rows_at_different_steps_share_one_curve():
    curves = {0: {10: 0.0, 30: 2.0}, 1: {20: 4.0, 30: None, 40: 8.0, 60: 10.0}}
    write_run("run", [2.0, 10.0], curve_rows(curves))
    (sample,) = tasks("run")[0].samples
    assert means(sample.curve("eval_return")) == {20: 2.5, 30: 4.0, 40: 5.0, 60: 6.0}


def test_an_unfinished_grid_shows_what_it_has():
    write_run("grid/0_done", [0.5, 0.7], config={"limit": 1})
    rows = curve_rows({0: {10: 0.1, 20: 0.4}, 1: {10: 0.3, 20: 0.6}, 2: {10: 0.2}})
    folder = write_run("grid/1_going", None, sorted(rows, key=lambda r: r["step"]), {"limit": 2})
    with (folder / "metrics.csv").open("a") as file:
        file.write("2,20,99")
    write_run("grid/2_begun", config={"limit": 3})
    for empty in ("grid/3_waiting", "grid/1_going/resume"):
        Path(empty).mkdir()
    (task,) = tasks("grid")
    done, going, begun = task.results
    assert [each["finished"] for each in task.results] == [True, False, False]
    assert (going["returns"], begun["return_mean"]) == ([0.4, 0.6, 0.2], None)
    assert going["regret"] == pytest.approx(0.6)
    assert means(task.samples[1].curve("eval_return")) == pytest.approx({10: 0.2, 20: 0.5})
    assert not done["differences"]
    assert first_sheet(task)[0][1]["run"] == "limit=2 (unfinished)"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.yaml", "title: my blog\n", "not a run folder"),
        ("config.yaml", "a: [", "config.yaml, line"),
        ("summary.json", "{", "summary.json is damaged"),
        ("summary.json", '{"format_version": 1, "kind": "train"}', "summary.json is damaged"),
        ("summary.json", '{"format_version": 99, "kind": "train"}', "newer rlcli"),
        ("metrics.csv", "seed,step\n0,ten\n", "in the column step"),
        ("metrics.csv", "seed,step\n0\n0,1\n", "row 1 has 1 cells"),
        ("metrics.csv", "a,b\n0,1\n", "has no seed"),
    ],
)
def test_a_damaged_run_is_refused_before_anything_is_written(cli, name, content, message):
    (write_run("run", [1.0]) / name).write_text(content)
    done = cli("report", "run", "--out", "made")
    assert (done.status, Path("made").exists()) == (2, False)
    assert message in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "There is no folder"),
        (["empty"], "is not a run folder"),
        (["."], "For the runs inside it"),
        (["run/config.yaml"], "is a file"),
        (["run", "--out", "run"], "never overwrites"),
        (["run", "--score", "2"], "--score must be"),
        (["run", "--target", "nan"], "--target must be"),
        (["run", "--score", "0.5", "--target", "1"], "Give one"),
    ],
)
def test_bad_input_is_named(cli, arguments, message):
    write_run("run", [1.0])
    Path("empty").mkdir()
    done = cli("report", *arguments)
    assert done.status == 2
    assert message in done.err
