"""One setting for several environments, and a report's figures over them."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from breaks import interrupt, results_in
from folders import read_rows
from scipy import stats

import rlcli
from rlcli.report.bootstrap import Resampled
from rlcli.search.objectives.objective import normalised_score

SWEEP = "limit=1500 eval.episodes=30 sweep.runs=36 sweep.test_seeds=3 optimizer.cycles=4"
MAZES = f"env.layout=four_by_three,hairpin env.slip=0.2 env.max_steps=50 {SWEEP}"


def test_one_setting_is_found_for_all_by_normalised_score(cli):
    first, second = results = rlcli.sweep(f"{MAZES} objective=final_return", out="both")
    assert [each["label"] for each in results] == [
        {"env.layout": "four_by_three"},
        {"env.layout": "hairpin"},
    ]
    assert (first["best_trial"], first["tasks"], first["runs"]) == (second["best_trial"], 2, 34)
    scores = [each["test"]["score"] for each in results]
    assert first["test_cost"] == pytest.approx(-np.mean(scores))
    for each in results:
        (again,) = rlcli.train(config=Path(each["dir"], "best.yaml"))
        assert again["returns"] == each["test"]["returns"]
    assert "Mean normalised score" in cli("resume", "both").out
    winner, defaults, *_ = (each["all_tasks"] for each in rlcli.compare("both", out="made"))
    assert (winner["name"][-8:], defaults["name"][-10:]) == ("(winner)", "(defaults)")
    assert winner["mean"] == pytest.approx(np.mean(scores))


def test_it_resumes_as_one_search():
    rlcli.sweep(f"{MAZES} workers=1", out="whole")
    interrupt(rlcli.sweep, f"{MAZES} workers=1", out="run", at=20)
    rlcli.resume("run")
    assert results_in("run") == results_in("whole")


def test_different_games_share_a_search_unless_told_otherwise():
    games = f"env=maze,blob env.size=5 {SWEEP.replace('36', '12')} objective=final_return,regret"
    together, apart = (rlcli.sweep(f"{games} sweep.joint={each}") for each in (True, False))
    assert [each["tasks"] for each in together + apart] == [2] * 4 + [1] * 4
    tables = [read_rows(Path(each["dir"], "trials.csv")) for each in together]
    assert tables[0] == tables[1] != tables[2] == tables[3]


def test_each_task_keeps_its_own_limit_and_the_space_spans_them_all(cli):
    printed = cli("config", "env=maze,blob", "agent=dqn", "sweep.runs=9").out
    assert printed.count("runs: 9") == 2
    assert "    limit:\n" not in printed


@pytest.mark.parametrize(
    ("known", "score"),
    [
        ((4, 3, (0, 9)), 0.5),
        ((None, 3, (0, 9)), 0.6),
        ((None, None, (0, 8)), 0.3),
        ((None, None, None), np.arcsinh(1.5)),
        ((-2, None, None), np.arcsinh(1.5)),
    ],
)
def test_a_score_by_hand(known, score):
    assert normalised_score(1, -2, *known) == pytest.approx(score)


def test_the_figures_and_their_intervals_beside_a_plain_bootstrap():
    generator = np.random.default_rng(0)
    first, second = (generator.random((2, 7, 3)) * [0.3, 1, 2]).round(1)
    one, two = Resampled(first, generator), Resampled(second, generator)

    def plain(x, y):
        wins = (np.sign(x[:, None] - y).mean() + 1) / 2
        return stats.trim_mean(x, 0.25, axis=None), (x > 0.2).mean(), wins

    def drawn(scores):
        return np.take_along_axis(scores, generator.integers(7, size=(7, 3)), 0)

    samples = [plain(drawn(first), drawn(second)) for _ in range(1000)]
    found = one.interquartile_mean(), one.profile(np.array(0.2)), one.improvement_on(two)
    values, *ends = np.array(found).T
    assert values == pytest.approx(plain(first, second))
    assert np.array(ends) == pytest.approx(np.quantile(samples, [0.025, 0.975], 0), abs=0.05)


def test_a_report_compares_each_configuration_over_all_tasks(cli):
    grid = "env.layout=four_by_three,hairpin env.slip=0.2 eval.episodes=30 limit=3000"
    runs = rlcli.train(f"{grid} agent.gamma=0.0,0.99 seeds=4", out="grid")
    rlcli.train(grid.replace("four_by_three,", "") + " agent.gamma=0.5", out="odd")
    said = cli("report", "grid", "odd", "--out", "made").out
    overall = said.partition("all 2 tasks")[2]
    assert "Probability of improvement" in overall
    assert "95% interval" not in overall
    found = {row["run"].split()[-1]: float(row["iqm"]) for row in read_rows("made/iqm.csv")}
    expected = {}
    for gamma in (0.0, 0.99):
        own = [each for each in runs if each["label"]["agent.gamma"] == gamma]
        scores = (
            (np.array(each["returns"]) - each["random_return"])
            / (each["optimal_return"] - each["random_return"])
            for each in own
        )
        expected[f"agent.gamma={gamma:g}"] = stats.trim_mean([*itertools.chain(*scores)], 0.25)
    assert found == pytest.approx(expected)
    assert len(read_rows("made/profiles.csv")) == 2 * 101
