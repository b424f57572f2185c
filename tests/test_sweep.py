import csv
import math
from pathlib import Path

import numpy as np
import pytest
from support import experiment

import rlcli
from rlcli.config.ranges import Choices, Interval
from rlcli.config.request import Request
from rlcli.runner.blocks import Outcome
from rlcli.runner.evaluation import Score
from rlcli.runner.yardstick import Yardstick
from rlcli.search.minimise import Trial
from rlcli.search.objectives import Baseline, Regret
from rlcli.search.race import race
from rlcli.search.study import Study

SMALL = (
    "env.layout=four_by_three env.slip=0.2 eval.episodes=100 sweep.trials=30 sweep.seeds=2 "
    "sweep.race_seeds=8 sweep.finalists=2 sweep.test_seeds=3"
)


def trials_in(folder):
    return list(csv.DictReader(Path(folder, "trials.csv").read_text().splitlines()))


def space(overrides):
    return Study(Request(overrides).variants[0]).space.ranges


def regret_cost(returns, noise=0.01, limit=1000, optimal=1.0):
    outcomes = [Outcome(0, score=Score(mean, noise, {})) for mean in returns]
    baseline = Baseline(Yardstick(optimal, -9.0, True), 1000)
    made = experiment(f"env.layout=four_by_three limit={limit}")
    return Regret(price=0.05, resolution=1e-4).cost(made, outcomes, baseline)


def test_regret_by_hand():
    assert regret_cost([0.9, 0.7]) == pytest.approx(math.log(0.2))
    assert regret_cost([0.9, 0.7], limit=4000) == pytest.approx(math.log(0.2) + 0.1)
    assert regret_cost([0.999, 1.02]) == pytest.approx(math.log(0.01))
    assert regret_cost([1.0], noise=0) == pytest.approx(math.log(0.001))
    assert regret_cost([0.34], optimal=None) == pytest.approx(math.log(0.84 - 0.34))


def test_less_training_never_pays_for_a_clearly_worse_policy():
    assert regret_cost([1.0], limit=30) < regret_cost([1.0], limit=2000)
    assert regret_cost([0.98], limit=30) > regret_cost([1.0], limit=2000)


def test_the_default_space_follows_the_policy_and_plain_values_pin():
    assert list(space("")) == ["agent.alpha", "agent.gamma", "policy.epsilon", "limit"]
    assert list(space("policy=boltzmann agent.gamma=0.9 limit=99")) == [
        "agent.alpha",
        "policy.temperature",
    ]


def test_ranges_replace_the_default_space():
    given = (
        "agent=dqn agent.alpha=tag(log,interval(1e-4,0.1)) agent.batch_size=int(interval(8,64)) "
    )
    given += "agent.loss=huber,squared agent.num_envs=range(2,8,2) limit=interval(1e3,1e4)"
    assert space(given) == {
        "agent.alpha": Interval(1e-4, 0.1, "log"),
        "agent.batch_size": Interval(8, 64, integer=True),
        "agent.loss": Choices(("huber", "squared")),
        "agent.num_envs": Choices((2, 4, 6)),
        "limit": Interval(1000, 10_000, integer=True),
    }


def test_scales():
    assert [Interval(0.01, 100, "log").at(u) for u in (0, 0.25, 0.5, 1)] == [0.01, 0.1, 1, 100]
    assert [Interval(0.1, 0.9, "logit").at(u) for u in (0, 0.5, 0.75, 1)] == [0.1, 0.5, 0.75, 0.9]
    whole = [Interval(1, 3, integer=True).at(u) for u in (np.arange(30) + 0.5) / 30]
    assert np.bincount(whole).tolist() == [0, 10, 10, 10]


def raced(true_costs, budget):
    trials = [Trial(number, {}, costs(0)) for number, costs in enumerate(true_costs)]
    had = dict.fromkeys(range(len(trials)), 0)

    def extend(runners):
        had.update({trial.number: seeds for trial, seeds in runners})
        return [true_costs[trial.number](seeds) for trial, seeds in runners]

    return race(trials, 5, 40, budget, extend), had


def test_the_race_sees_through_luck():
    lucky, brittle = (lambda n: 0 if n < 5 else 9), (lambda n: 1 if n < 40 else math.inf)
    winner, had = raced([lucky, brittle, lambda n: 2, lambda n: 3, lambda n: 4, lambda n: 5], 1000)
    assert (winner.number, had[2]) == (2, 40)
    assert (had[0], had[5]) == (5, 0)


def test_the_race_keeps_near_its_budget():
    winner, had = raced([lambda n, i=i: i / 1000 + (n > 0) for i in range(500)], 100)
    assert had[winner.number] == 40
    assert sum(had.values()) <= 100 + 2 * 40


def test_the_winner_is_tested_on_fresh_seeds_and_can_be_reproduced():
    (result,) = rlcli.sweep(SMALL, out="sweep")
    assert (result["tuning_seeds"], result["test_seeds"]) == ([0, 1], [10, 11, 12])
    trials = trials_in("sweep")
    points = {tuple(row[key] for key in result["best"]) for row in trials}
    assert len(points) == len(trials) == result["trials"] == 30
    won = trials[result["best_trial"]]
    assert {key: float(won[key]) for key in result["best"]} == result["best"]
    assert (float(won["cost"]), won["race_seeds"]) == (result["tuning_cost"], "8")

    held_out = result["test"]["returns"]
    assert rlcli.train(config="sweep/best.yaml")[0]["returns"] == held_out
    assert rlcli.evaluate("sweep")[0]["returns"] == held_out
    untuned = rlcli.train(SMALL.partition(" sweep")[0] + " seed=10 seeds=3")
    assert untuned[0]["returns"] == result["default_test"]["returns"]


def test_a_sweep_repeats_from_its_config_with_any_workers():
    rlcli.sweep(f"{SMALL} workers=1", out="first")
    rlcli.sweep("workers=2", config="first/config.yaml", out="second")
    assert trials_in("first") == trials_in("second")


def test_a_small_space_is_exhausted_and_no_point_trains_twice():
    (result,) = rlcli.sweep(f"{SMALL} agent.alpha=0.1,0.5 limit=1000,2000,3000")
    assert result["trials"] == 6


def test_each_option_gets_its_own_search():
    results = rlcli.sweep(f"{SMALL} policy=epsilon_greedy,boltzmann limit=2000", out="both")
    assert [list(result["best"])[-1] for result in results] == [
        "policy.epsilon",
        "policy.temperature",
    ]
    assert [result["trials"] for result in results] == [30, 30]
    assert len(rlcli.evaluate("both")) == 2


DIVERGING = (
    f"{SMALL} agent=dqn device=cpu workers=1 limit=1500 agent.loss=squared agent.batch_size=8"
)


def test_a_diverged_trial_is_recorded_and_cannot_win():
    (result,) = rlcli.sweep(f"{DIVERGING} agent.alpha=1e30,0.001", out="sweep")
    assert (result["failed"], result["best"]) == (1, {"agent.alpha": 0.001})
    (failed,) = (row for row in trials_in("sweep") if row["status"] == "failed")
    assert "diverged" in failed["cause"]


def test_a_sweep_in_which_every_trial_fails_exits_1(cli):
    done = cli("sweep", *DIVERGING.split(), "agent.alpha=1e30,1e31", "--out", "sweep")
    assert done.status == 1
    assert [row["status"] for row in trials_in("sweep")] == ["failed", "failed"]
