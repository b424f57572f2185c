"""`rlcli plot` and `rlcli.curves`, on folders whose right answers are known."""

import re
from pathlib import Path

import numpy as np
import pytest
from folders import OUTSIDE, curve_rows, read_rows, write_rows, write_run
from PIL import Image

import rlcli

RISE = {0: {10: 0.0, 20: 0.3, 30: 0.9}, 1: {10: 0.2, 20: 0.5, 30: 0.7}}


def run(folder, returns=(0.9, 0.7), curves=RISE, env=None, **agent):
    config = {"env": OUTSIDE | (env or {}), "agent": {"name": "tabular"} | agent}
    return write_run(folder, returns and list(returns), curve_rows(curves), config)


def legend(figure):
    return [text.get_text() for each in figure.legends for text in each.get_texts()]


def lines(axes):
    return [np.round(line.get_xydata().T, 9).tolist() for line in axes.lines]


def test_a_curve_is_the_mean_over_seeds_with_its_standard_error():
    figure = rlcli.plot(run("a"), optimum=False, out="a.csv")
    assert lines(figure.axes[0]) == [[[10, 20, 30], [0.1, 0.4, 0.8]]]
    band = figure.axes[0].collections[0].get_paths()[0].vertices
    assert sorted({round(y, 9) for x, y in band if x == 20}) == [0.3, 0.5]
    assert [float(row["mean"]) for row in read_rows("a.csv")] == pytest.approx([0.1, 0.4, 0.8])
    assert lines(rlcli.plot("a", y="regret").axes[0]) == [[[10, 20, 30], [0.9, 0.6, 0.2]]]


def test_smoothing_is_centred():
    run("a", [1.0], {0: {1: 0, 2: 3, 3: 9, 4: 0, 5: 6}})
    assert lines(rlcli.plot("a", smooth=3, optimum=False).axes[0])[0][1] == [0, 4, 4, 5, 6]


def test_a_curve_against_seconds_ends_with_its_quickest_seed():
    run("a")
    times = [(seed, step, step * (seed + 1) / 10) for seed in RISE for step in RISE[seed]]
    write_rows("a/times.csv", [{"seed": s, "step": n, "seconds": t} for s, n, t in times])
    (line,) = lines(rlcli.plot("a", x="seconds", optimum=False).axes[0])
    assert line == [[2, 3], [0.25, 0.625]]
    assert rlcli.curves("a")["seconds"].tolist() == [1, 2, 3, 2, 4, 6]


def test_names_give_the_order_and_one_colour_in_every_panel():
    for task in ("A-v0", "B-v0"):
        for agent in ("sarsa", "tabular", "dqn")[:: 1 if task == "A-v0" else -1]:
            run(f"{task}{agent}", env={"id": task}, name=agent)
    folders = sorted(Path().iterdir())
    names = {"env.id=B-v0": "Second", "dqn": "_Deep $Q$", "agent=tabular": "Q-learning"}
    figure = rlcli.plot(folders, names=names, optimum=False)
    assert legend(figure) == ["_Deep $Q$", "Q-learning", "sarsa"]
    assert [axes.get_title() for axes in figure.axes] == ["Second", "A-v0"]
    first, second = ([line.get_color() for line in axes.lines] for axes in figure.axes)
    assert first == second
    assert len(set(first)) == 3
    only = rlcli.plot(folders, names=names, only=True, optimum=False)
    assert (legend(only), len(only.axes)) == (["_Deep $Q$", "Q-learning"], 1)


def test_runs_that_differ_in_another_key_never_share_a_line():
    for alpha, gamma in ((0.2, 0.9), (0.1, 0.9), (0.3, 0.99), (0.4, 0.99)):
        run(f"r{alpha}", [alpha, alpha], alpha=alpha, gamma=gamma)
    figure = rlcli.plot(sorted(Path().iterdir()), x="agent.alpha", optimum=False)
    assert legend(figure) == ["agent.gamma=0.9", "agent.gamma=0.99"]
    assert lines(figure.axes[0]) == [[[0.1, 0.2]] * 2, [[0.3, 0.4]] * 2]
    named = rlcli.plot(sorted(Path().iterdir()), names={"agent.gamma=.9": "near"}, optimum=False)
    assert legend(named)[:2] == ["near, agent.alpha=0.1", "near, agent.alpha=0.2"]


def test_folders_of_one_configuration_are_told_apart_by_name():
    folders = [run("before"), run("after")]
    assert legend(rlcli.plot(folders, names=["after: New"], optimum=False)) == ["New", "before"]


def test_a_key_of_the_game_can_be_the_axis():
    folders = [run(f"r{slip}", [slip, slip], env={"slip": slip}) for slip in (0.3, 0.0, 0.1)]
    (axes,) = rlcli.plot(folders, x="env.slip", optimum=False).axes
    assert lines(axes) == [[[0, 0.1, 0.3]] * 2]


def test_a_heat_map_has_each_run_in_its_cell():
    pairs = [(alpha, n) for n in (10, 2) for alpha in (0.5, 0.1)][:3]
    folders = [run(f"r{a}_{n}", [a * n] * 2, alpha=a, n_step=n) for a, n in pairs]
    axes = rlcli.plot(folders, x="agent.alpha,agent.n_step").axes[0]
    assert axes.images[0].get_array().tolist() == [[None, 1], [1, 5]]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["2", "10"]


def test_terrible_first_returns_do_not_flatten_the_rest():
    run("a", [-20.0], {0: {0: -5000.0} | {step: -60.0 + step for step in range(1, 41)}})
    figure = rlcli.plot("a", optimum=False)
    assert -100 < figure.axes[0].get_ylim()[0] < -59
    assert "outside the frame" in figure.caption
    assert rlcli.plot("a", ylim=(-6000, None)).axes[0].get_ylim()[0] == -6000


def test_what_is_left_out_is_said():
    folders = [run("a", [0.9, None]), run("b", None, name="sarsa"), run("c", curves={}, name="dqn")]
    figure = rlcli.plot(folders, y="return", optimum=False)
    assert lines(figure.axes[0])[0][1] == [0, 0.3, 0.9]
    for words in ("1 failed seed", "Unfinished", "no return to draw: dqn"):
        assert words in figure.caption


def test_a_file_redraws_its_figure_from_any_folder(cli):
    run("paper/runs/a"), run("paper/runs/b", name="sarsa")
    text = "runs: [runs/a, runs/b]\nout: [f.png, f.pdf]\nwidth: 3.3\nheight: 2\nfont-size: 7\n"
    text += "ylim: [0, null]\nnames:\n  - sarsa: Sarsa\n  - agent=tabular: α\n"
    Path("paper/f.yaml").write_text(text.replace("\n", "\r\n"), "utf-8-sig")
    assert cli("plot", "--config", "paper/f.yaml").status == 0
    first = Path("paper/f.pdf").read_bytes()
    assert re.search(rb"/MediaBox \[ 0 0 237.6 144 \]", first)
    assert cli("plot", "--config", "paper/f.yaml").status == 0
    assert Path("paper/f.pdf").read_bytes() == first
    assert cli("plot", "--config", "paper/f.yaml", "--width", "4").status == 0
    assert Image.open("paper/f.png").size == (1200, 600)
    assert legend(rlcli.plot(config="paper/f.yaml"))[:2] == ["Sarsa", "α"]


@pytest.mark.parametrize("name", ["paper.pdf", "data.csv"])
def test_someone_elses_file_is_not_replaced(cli, name):
    Path(name).write_text("mine")
    done = cli("plot", run("a"), "--out", "new.png", "--out", name)
    assert (done.status, Path(name).read_text(), Path("new.png").exists()) == (2, "mine", False)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--y retrun", "Did you mean return"),
        ("--x agent.alhpa", "agent.alpha"),
        ("--x seconds", "no seconds"),
        ("--name sarsa", "No run is sarsa"),
        ("--ylim 1,0", "LOW below HIGH"),
        ("--logy --ylim 0,1", "above 0"),
        ("--x agent --logx", "needs numbers"),
        ("--x agent.alpha --smooth 5", "for curves"),
        ("--band sd", "one of se, ci"),
        ("--out f.jpg", "must end in"),
        ("--only", "--name"),
    ],
)
def test_a_bad_choice_is_named(cli, options, words):
    done = cli("plot", run("a", alpha=0.1), *options.split())
    assert (done.status, words in done.err, Path("figure.pdf").exists()) == (2, True, False)


def test_trained_runs_give_their_episodes_and_a_table_of_curves():
    keys = {"env.layout": "dyna", "agent.alpha": np.array([0.2, 0.5]), "episodes": [30, 40]}
    results = rlcli.train(keys | {"seeds": 2, "eval": {"every": 10}})
    figure = rlcli.plot(results, y="train_return")
    for result, (episodes, means) in zip(results, lines(figure.axes[0]), strict=True):
        assert episodes == list(range(1, result["label"]["episodes"] + 1))
        assert np.mean(means) == pytest.approx(np.mean(result["train_returns"]), 1e-5)

    table = rlcli.curves(results)
    last = table.groupby(["agent.alpha", "config.episodes", "seed"]).last()
    assert last["episodes"].tolist() == [30, 30, 40, 40] * 2
    assert len(table) == sum(len(read_rows(f"{each['dir']}/metrics.csv")) for each in results)
    assert table.groupby(["dir", "seed"])["seconds"].is_monotonic_increasing.all()
    assert "agent.gamma" not in table
