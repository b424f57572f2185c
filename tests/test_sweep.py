import csv
import json
import math
from pathlib import Path

import numpy as np
import optuna
import pytest

import rlcli
from rlcli.config.ranges import Choices, Interval
from rlcli.config.request import Request
from rlcli.runner.watcher import Watcher
from rlcli.search.minimise import Trial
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


def raced(true_costs, budget, default_costs=lambda n: 99):
    """The defaults are trial -1."""
    trials = [Trial(number, {}, costs(0)) for number, costs in enumerate(true_costs)]
    had, true_costs = dict.fromkeys(range(-1, len(trials)), 0), [*true_costs, default_costs]

    def extend(runners):
        assert all(seeds.start == 100 + had[trial.number] for trial, seeds in runners)
        had.update({trial.number: seeds.stop - 100 for trial, seeds in runners})
        return [true_costs[trial.number](had[trial.number]) for trial, _ in runners]

    return race(trials, Trial(-1, {}, default_costs(0)), range(100, 140), 5, budget, extend), had


@pytest.mark.parametrize("trials", [1, 9])
def test_defaults_that_start_badly_can_still_win_the_race(trials):
    winner, had = raced([lambda n: 2 * (n > 0)] * trials, 10, lambda n: 9 if n < 40 else 1)
    assert (winner.number, had[-1], max(had[n] for n in range(trials))) == (-1, 40, 40)


def test_where_every_trial_loses_to_the_defaults_best_yaml_holds_the_defaults(cli):
    done = cli("sweep", *SMALL.split(), "agent.gamma=0.0,0.01", "--out", "sweep")
    assert "No trial beat the defaults" in done.out
    result = json.loads(Path("sweep/summary.json").read_text())
    assert (result["best"], result["best_trial"]) == (result["default"], None)
    assert result["test_seeds"] == [10, 11, 12]
    assert rlcli.train(config="sweep/best.yaml")[0]["returns"] == result["default_test"]["returns"]
    assert rlcli.evaluate("sweep")[0]["returns"] == result["default_test"]["returns"]
    assert "so they won" in cli("report", "sweep").out


def test_the_race_sees_through_luck():
    lucky, brittle = (lambda n: 0 if n < 5 else 9), (lambda n: 1 if n < 40 else math.inf)
    winner, had = raced([lucky, brittle, lambda n: 2, lambda n: 3, lambda n: 4, lambda n: 5], 1000)
    assert (winner.number, had[2]) == (2, 40)
    assert (had[0], had[5]) == (5, 0)


def test_the_race_keeps_near_its_budget():
    winner, had = raced([lambda n, i=i: i / 1000 + (n > 0) for i in range(500)], 100)
    assert had[winner.number] == 40
    assert sum(had.values()) <= 100 + 3 * 40


def test_the_winner_is_tested_on_fresh_seeds_and_can_be_reproduced():
    Path("poor.yaml").write_text("limit: 30\nsweep.space.limit: interval(1000,9000)")
    (result,) = rlcli.sweep(SMALL, config="poor.yaml", out="sweep")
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
    untuned = rlcli.train(SMALL.partition(" sweep")[0] + " limit=30 seed=10 seeds=3")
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
    assert result["failed"] == 1
    assert result["best"] in ({"agent.alpha": 0.001}, result["default"])
    (failed,) = (row for row in trials_in("sweep") if row["status"] == "failed")
    assert "diverged" in failed["cause"]


def test_a_dqn_winner_is_reproduced_to_the_bit():
    rlcli.sweep(f"{DIVERGING} agent.alpha=0.002,0.001", out="sweep")
    rlcli.train(config="sweep/best.yaml", out="again")
    swept, again = (
        Path(each, "checkpoint.safetensors").read_bytes() for each in ("sweep", "again")
    )
    assert swept == again


def test_a_sweep_in_which_every_trial_fails_exits_1(cli):
    done = cli("sweep", *DIVERGING.split(), "agent.alpha=1e30,1e31", "--out", "sweep")
    assert done.status == 1
    assert [row["status"] for row in trials_in("sweep")] == ["failed", "failed"]


FUSSY = """
from dataclasses import dataclass
from rlcli.agents.tabular import Tabular
from rlcli.search.objectives.final import FinalReturn

@dataclass(frozen=True)
class FussyAgent(Tabular):
    def check(self, game):
        if self.alpha == 0.2 and self.gamma == 0.7:
            raise ValueError("when built")

    def learner(self, *arguments):
        if self.alpha == 0.3:
            raise OSError("when trained")
        return super().learner(*arguments)

@dataclass(frozen=True)
class FussyObjective(FinalReturn):
    def measure_seed(self, experiment, outcome, baseline):
        return {0.4: float("nan"), 0.5: float("-inf")}.get(experiment.agent.alpha, 1.0)
"""


def test_whatever_goes_wrong_in_a_trial_fails_that_trial_alone():
    files = {
        "fussy.py": FUSSY,
        "agent/fussy.yaml": "defaults: [tabular]\n_target_: fussy.FussyAgent",
        "objective/fussy.yaml": "_target_: fussy.FussyObjective",
    }
    for name, text in files.items():
        Path("mine", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mine", name).write_text(text)
    space = "agent.alpha=0.1,0.2,0.3,0.4,0.5 agent.gamma=0.7,0.8,0.9 limit=100"
    overrides = f"{SMALL} agent=fussy objective=fussy optimizer=grid {space}"
    (result,) = rlcli.sweep(overrides, config_dir="mine", out="sweep")
    causes = {r["agent.alpha"]: r["cause"] for r in trials_in("sweep") if r["agent.gamma"] == "0.7"}
    assert causes == {
        "0.1": "",
        "0.2": "ValueError: when built",
        "0.3": "seed 0: OSError: when trained",
        "0.4": "the cost is nan",
        "0.5": "the cost is -inf",
    }
    assert (result["failed"], result["tuning_cost"]) == (10, 1)


def test_the_journal_is_an_optuna_study_of_the_same_trials():
    rlcli.sweep(f"{DIVERGING} agent.alpha=1e30,0.001 agent.hidden=[4],[4,4]", out="choices")
    rlcli.sweep(f"{SMALL} optimizer=sa optimizer.model=false", out="intervals")
    for folder in ("choices", "intervals"):
        backend = optuna.storages.journal.JournalFileBackend(f"{folder}/optuna.log")
        study = optuna.load_study(study_name=None, storage=optuna.storages.JournalStorage(backend))
        for trial, row in zip(study.trials, trials_in(folder), strict=True):
            assert {key: str(value) for key, value in trial.params.items()}.items() <= row.items()
            assert trial.value == (float(row["cost"]) if row["status"] == "complete" else None)
    assert {row["accepted"] for row in trials_in("intervals")} == {"", "True", "False"}
    assert all(row["temperature"] for row in trials_in("intervals"))


def test_the_trade_off_is_the_best_return_within_each_limit():
    (result,) = rlcli.sweep(f"{SMALL} limit=tag(log,interval(10,10000))", out="sweep")
    front = result["trade_off"]
    assert len(front) > 2
    for row in trials_in("sweep"):
        within = [each["return_mean"] for each in front if each["limit"] <= int(row["limit"])]
        assert within[-1] == max(within) >= float(row["return_mean"])


def test_a_time_budget_stands_in_for_a_count(monkeypatch):
    class Clock(Watcher):
        now = 0

        def advance(self, amount):
            Clock.now += 0.001

    monkeypatch.setattr("time.monotonic", lambda: Clock.now)
    overrides = SMALL.replace("sweep.trials=30", "limit=50 workers=1 optimizer=sa")
    overrides += " optimizer.model=false"
    short, long = (
        rlcli.sweep(f"{overrides} sweep.seconds={s}", watcher=Clock())[0] for s in (1, 4)
    )
    assert 3 * short["trials"] < long["trials"] > 500
    assert float(trials_in(long["dir"])[-1]["temperature"]) == pytest.approx(0.1448, rel=0.05)
    (capped,) = rlcli.sweep(f"{overrides} sweep.seconds=4 sweep.trials=7", watcher=Clock())
    assert capped["trials"] == 7


def test_hopeless_trials_stop_early_and_cannot_win():
    overrides = (
        "agent=dqn device=cpu env=blob env.size=3 env.observation=offsets limit=6000 "
        "agent.batch_size=32 agent.steps_per_update=32 eval.episodes=200 "
        "agent.alpha=tag(log,interval(1e-9,0.01)) optimizer=random optimizer.batch=8 "
        "sweep.trials=24 sweep.seeds=1 sweep.race_seeds=0 sweep.test_seeds=1 workers=1"
    )
    (result,) = rlcli.sweep(f"{overrides} sweep.stop_early=true", out="sweep")
    stopped = [row for row in trials_in("sweep") if row["status"] == "stopped"]
    assert len(stopped) == result["stopped"] > 4
    assert all(int(row["trial"]) >= 8 and int(row["steps"]) < 5000 for row in stopped)
    assert result["best_trial"] not in [int(row["trial"]) for row in stopped]
    (thorough,) = rlcli.sweep(overrides, out="thorough")
    assert (thorough["stopped"], thorough["best"]) == (0, result["best"])
    leader = min(trials_in("thorough"), key=lambda row: float(row["cost"]))
    assert trials_in("sweep")[int(leader["trial"])]["status"] == "complete"


def test_an_interrupted_sweep_keeps_its_finished_trials():
    class Impatient(Watcher):
        done = 0

        def advance(self, amount):
            self.done += amount
            if self.done > 18:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rlcli.sweep(f"{SMALL} optimizer=random", out="sweep", watcher=Impatient())
    assert len(trials_in("sweep")) == 16
