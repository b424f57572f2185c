"""`rlcli report`, to its files."""

import html
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from folders import OUTSIDE, curve_rows, read_rows, write_pong, write_run
from PIL import Image
from safetensors.numpy import load_file

import rlcli


def figures(folder):
    return {path.stem for path in Path(folder).glob("*.png")}


def column(rows, name, **where):
    return [float(row[name]) for row in rows if where.items() <= row.items()]


def test_a_grid_gives_a_table_a_page_and_figures(cli):
    trained = rlcli.train(
        "env.layout=four_by_three env.slip=0.2 agent.gamma=0.9 policy=greedy,boltzmann "
        "seeds=3 limit=2000",
        out="study",
    )
    reported = cli("report", "study", "--out", "made", "--json").results
    for run, result in zip(trained, reported, strict=True):
        for name in ("label", "returns", "return_mean", "return_ci", "regret", "stats"):
            assert result[name] == pytest.approx(run[name])
    means = [run["return_mean"] for run in trained]
    assert column(read_rows("made/table.csv"), "return_mean") == pytest.approx(means)
    assert reported[0]["differences"][0]["difference"] == pytest.approx(means[0] - means[1])

    assert figures("made") == {"curves", "returns", "maze", "episodes"}
    for name in figures("made"):
        assert Path(f"made/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert np.asarray(Image.open(f"made/{name}.png")).std() > 10
    page = Path(reported[0]["report"]).read_text("utf-8")
    assert page.count("<svg") == 4
    for link in re.findall(r'(?:href|src)="(?!data:|#)([^"]*)"', page):
        assert Path("made", link).is_file()

    folder = Path(trained[1]["dir"])
    metrics, plotted = read_rows(folder / "metrics.csv"), read_rows("made/curves.csv")
    for curve in ("eval_return", "train_return_mean"):
        (mean,) = column(plotted, "mean", run="policy=boltzmann", curve=curve, step="2000")
        assert mean == pytest.approx(np.mean(column(metrics, curve, step="2000")))

    cells = read_rows("made/maze.csv")
    exact, learned = column(cells, "value", row="2", column="0")[::2]
    assert exact == pytest.approx(0.373852, abs=1e-6)  # Russell and Norvig's, at gamma 0.9
    assert learned == load_file(folder / "checkpoint.safetensors")["0/q"][8].max()


def test_a_sweep_finished_or_not(cli):
    (swept,) = rlcli.sweep(
        "env.layout=four_by_three env.slip=0.2 optimizer=sa sweep.trials=16 sweep.race_seeds=0 "
        "sweep.test_seeds=3 limit=500 agent.alpha=interval(0.1,1) policy.schedule=linear,constant",
        out="tuned",
    )
    winner, untuned = rlcli.compare("tuned", out="made")
    assert winner["returns"] == swept["test"]["returns"]
    assert untuned["returns"] == swept["default_test"]["returns"]
    assert figures("made") >= {"best_cost", "parameters", "annealer", "held_out", "maze"}
    costs = [swept[name] for name in ("tuning_cost", "test_cost", "default_test_cost")]
    assert column(read_rows("made/held_out.csv"), "cost") == costs
    trials = read_rows("tuned/trials.csv")
    verdicts = [row["accepted"] == "True" for row in trials if row["accepted"]]
    assert column(read_rows("made/annealer.csv"), "value", series="accepted") == [np.mean(verdicts)]

    Path("stopped").mkdir()
    shutil.copy("tuned/config.yaml", "stopped")
    assert "stopped (unfinished)" in cli("report", "stopped").out
    Path("stopped/trials.csv").write_text(
        "trial,agent.alpha,policy.schedule,cost,status\n0,0.1,linear,3,complete\n"
        "1,0.2,linear,,failed\n2,0.3,constant,1,stopped\n3,0.4,linear,2,complete\n"
    )
    assert cli("report", "stopped", "--out", "part").status == 0
    assert column(read_rows("part/best_cost.csv"), "best_cost") == [3, 3, 3, 2]


def test_pong_sets_its_tasks_side_by_side():
    write_pong("pong/0_rival", 1.0)
    write_pong("pong/1_friend", -1.0)
    results = rlcli.compare(["pong"], out="made")
    assert [each["task"] for each in results] == ["env=pong env.rho=1", "env=pong env.rho=-1"]
    finals = read_rows("made/pong_rho.csv")
    assert column(finals, "rho", statistic="serving_steps_per_point") == [-1, 1]
    assert column(finals, "mean", statistic="serving_steps_per_point") == pytest.approx([50, 10])
    through = read_rows("made/pong_training.csv")
    last = column(through, "mean", statistic="serving_steps_per_point", step="5300")
    assert last == pytest.approx([50, 10])
    assert column(read_rows("made/task2_curves.csv"), "mean", curve="eval_return_right")[-1] == -6


def test_names_stay_text_everywhere(cli):
    in_latex = {
        "<script>alert(1)</script>": r"\textless{}script\textgreater{}alert(1)\textless{}/script",
        "=1+1": "\n=1+1 &",
        "[bold]x": "\n{[}bold]x &",
        "50%_$a$": r"50\%\_\$a\$ &",
        "_a|b": r"\_a\textbar{}b &",
    }
    for name in [*in_latex, "red\x1b[31m"]:
        write_run(name, [0.5, 1.0], curve_rows({0: {1: 0.0, 2: 0.5}, 1: {1: 0.2, 2: 1.0}}))
    done = cli("report", *in_latex, "red\x1b[31m", "--out", "made")
    page = Path("made/report.html").read_text("utf-8")
    for name, escaped in in_latex.items():
        assert re.search(rf"^{re.escape(name)} +2 ", done.out, re.M)
        assert f'<th scope="row">{html.escape(name)}</th>' in page
        assert page.count(f">{html.escape(name)}</text>") == 2  # a legend and an axis
        assert escaped in Path("made/table.tex").read_text("utf-8")
    assert "<script" not in page
    assert r"| \_a\|b | 2 |" in Path("made/table.md").read_text("utf-8")
    cells = [name.replace("=", "'=") for name in in_latex]
    assert [row["name"] for row in read_rows("made/table.csv")][:-1] == cells
    assert {row["run"] for row in read_rows("made/curves.csv")} > set(cells)
    assert "\x1b" not in done.out
    assert all(len(line) <= 80 for line in done.out.splitlines())


def test_no_code_that_a_folder_names_is_run(cli, monkeypatch):
    monkeypatch.syspath_prepend(".")
    Path("named_by_a_run.py").write_text("")
    outside = OUTSIDE | {"id": "named_by_a_run:Game-v0", "_target_": "named_by_a_run.Game"}
    write_run("outside", [1.0], config={"env": outside, "limit": "${oc.env:HOME}"})
    rlcli.train("env.layout=four_by_three limit=100 eval.every=0", out="own")
    summary = json.loads(Path("own/summary.json").read_text())
    Path("own/summary.json").write_text(json.dumps(summary | {"own_code": True, "config_dir": "."}))
    done = cli("report", "outside", "own", "--out", "made")
    assert "named_by_a_run" not in sys.modules
    assert "${oc.env:HOME}" in Path("made/report.html").read_text("utf-8")
    assert "--trust" in done.out
    assert figures("made") == {"task2_curves", "task2_episodes"}
    assert cli("report", "own", "--trust", "--out", "trusted").status == 0
    assert "maze" in figures("trusted")


def test_a_partial_view_has_no_maze_figure_and_an_earlier_report_is_passed_over(cli):
    write_run("outputs/run", [1.0], config={"env": {"name": "maze", "observation": "view"}})
    first = cli("report", "outputs/run")
    assert (first.status, "maze figure" in first.out) == (0, False)
    (result,) = cli("report", *Path("outputs").iterdir(), "--json").results
    assert len(list(Path("outputs").glob("*/report.html"))) == 2
    assert not figures(Path(result["report"]).parent)
