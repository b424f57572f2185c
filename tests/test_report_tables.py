"""From folders to tables, with no drawing."""

from pathlib import Path

import pytest
from folders import OUTSIDE, curve_rows, write_run

import rlcli
from rlcli.report.sheets import sheets_of
from rlcli.report.sources import read_sources
from rlcli.report.tasks import Standard, sort_into_tasks


def tasks(*folders, target=None):
    return sort_into_tasks(read_sources(folders), Standard(0.99, target))


def names(*folders):
    return [[sample.name for sample in task.samples] for task in tasks(*folders)]


def first_sheet(task):
    sheet = sheets_of(task)[0]
    return [dict(zip(sheet.headers, row, strict=True)) for row in sheet.rows], " ".join(sheet.notes)


def means(points):
    return {step: value.mean for step, value in points}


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


def test_one_seed_and_no_spread_are_put_in_words():
    write_run("one", [1.0])
    write_run("alike", [1.0] * 5)
    (one, alike), notes = first_sheet(*tasks("one", "alike"))
    assert (one["95% interval"], alike["95% interval"]) == ("none (one seed)", "none (no spread)")
    assert alike["solved (95% CI)"] == "100% (57% to 100%)"
    assert "One seed gives no interval" in notes
    assert "not certainty" in notes


def test_rounding_never_hides_a_spread_or_an_unsolved_seed():
    write_run("run", [1.0] * 999 + [0.98])
    (row,), _ = first_sheet(*tasks("run"))
    assert row["95% interval"] == "0.999941 to 1.000019"
    assert row["solved (95% CI)"] == "99.9% (99.4% to 99.98%)"


def test_the_permutation_test_is_named_even_where_its_p_rounds_to_zero():
    write_run("solved", [1.0] * 600)
    write_run("stuck", [0.0] * 600)
    assert "permutation test" in sheets_of(*tasks("solved", "stuck"))[1].notes[-1]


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
    assert sum(len(task.pairs) for task in found) == 2 - count


def test_many_runs_are_set_against_the_best_and_corrected_for_every_pair():
    for number in range(10):
        write_run(f"grid/{number}_", [number - 0.1, number, number + 0.1], config={"limit": number})
    (many,), (two,) = tasks("grid"), tasks("grid/9_", "grid/0_")
    assert [pair.first.name for pair in many.pairs] == ["limit=9"] * 9
    assert many.pairs[0].contrast.p_value == pytest.approx(45 * two.pairs[0].contrast.p_value)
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
