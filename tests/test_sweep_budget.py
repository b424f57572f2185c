"""`sweep.runs`, the halving race, early stopping and what a sweep says of its result."""

import math

import numpy as np
import pytest
from breaks import interrupt, results_in
from folders import read_rows

import rlcli
from rlcli.config.ranges import Choices, Interval
from rlcli.config.request import Request
from rlcli.report.findings import findings_of, verdict_of
from rlcli.runner.entries import Outcome
from rlcli.schema import Key
from rlcli.search.findings import Findings
from rlcli.search.minimise import Trial
from rlcli.search.race import halving_race
from rlcli.search.space import Space
from rlcli.search.stopping import Stopping
from rlcli.search.study import Study

MAZE = "env.layout=four_by_three env.slip=0.2 eval.episodes=50 sweep.test_seeds=4"
SMALL = f"{MAZE} limit=600 optimizer.cycles=4"


def study(overrides):
    return Study(Request(overrides).variants[0])


@pytest.mark.parametrize(
    ("given", "trials", "seeds", "are_shared", "race"),
    [
        ("sweep.runs=96", 80, 1, False, 16),
        ("sweep.runs=96 optimizer=tpe", 72, 1, False, 24),
        ("sweep.runs=96 optimizer.model=false", 72, 1, False, 24),
        ("sweep.runs=1200", 142, 7, False, 206),
        ("sweep.runs=96 sweep.trials=20", 20, 4, False, 16),
        ("sweep.runs=96 sweep.seeds=3", 26, 3, True, 18),
        ("sweep.runs=96 sweep.trials=10 sweep.seeds=3", 10, 3, True, 66),
        ("sweep.runs=96 sweep.race_seeds=0", 96, 1, False, 0),
        ("sweep.runs=96 agent.alpha=0.1,0.2,0.3", 3, 26, False, 18),
        ("sweep.runs=1", 1, 1, True, 0),
        ("sweep.trials=7", 7, 5, True, 960),
    ],
)
def test_how_runs_are_divided(given, trials, seeds, are_shared, race):
    budget = study(f"{given} seed=5").budget
    assert (budget.trials, budget.seeds_each, budget.race_runs) == (trials, seeds, race)
    tuning = [seed for trial in range(trials) for seed in budget.seeds_of(trial)]
    assert len(tuning) == trials * seeds
    assert set(tuning) == set(range(5, 5 + seeds * (1 if are_shared else trials)))
    stages = [*budget.tuning_seeds, *budget.race_seeds, *budget.test_seeds]
    assert len(set(stages)) == len(stages)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("sweep.runs=20 sweep.trials=7 sweep.seeds=3", "at least 21"),
        ("sweep.runs=2 env.size=5,7,9", "at least 3"),
        ("sweep.runs=null sweep.trials=null", "only if sweep.runs"),
    ],
)
def test_a_budget_that_cannot_be_met_is_refused(given, message):
    with pytest.raises(rlcli.InputError, match=message):
        rlcli.sweep(given)


@pytest.mark.parametrize("runs", [1, 2, 3, 9, 40])
def test_a_sweep_trains_no_more_than_its_runs(monkeypatch, runs):
    from rlcli.runner import training

    seeds, start = [], training.start_learner
    monkeypatch.setattr(training, "start_learner", lambda e: seeds.append(e.seed) or start(e))
    (result,) = rlcli.sweep(f"{SMALL} sweep.runs={runs} workers=1")
    spent = [seed for seed in seeds if seed not in result["test_seeds"]]
    assert runs - 1 <= len(spent) == result["runs"] <= runs
    assert rlcli.evaluate(result["dir"])[0]["returns"] == result["test"]["returns"]


def test_a_divided_sweep_resumes_and_repeats_with_any_workers():
    rlcli.sweep(f"{SMALL} sweep.runs=30 workers=1", out="whole")
    for at in (14, 28):
        interrupt(rlcli.sweep, f"{SMALL} sweep.runs=30 workers=1", out=f"at{at}", at=at)
        rlcli.resume(f"at{at}")
        assert results_in(f"at{at}") == results_in("whole")
    rlcli.sweep("workers=2", config="whole/config.yaml", out="again")
    assert read_rows("again/trials.csv") == read_rows("whole/trials.csv")


def halved(costs, budget, default_cost=lambda n: 99, finalists=None):
    trials, had = [Trial(number, {}, 0.0) for number in range(len(costs))], {}

    def extend(runners):
        for trial, seeds in runners:
            assert seeds.start == had.get(trial.number, 0)
            had[trial.number] = seeds.stop
        found = [[*costs, default_cost][trial.number](had[trial.number]) for trial, _ in runners]
        for (trial, _), cost in zip(runners, found, strict=True):
            trial.failure = "diverged" if cost == math.inf else None
        return found

    return halving_race(trials, finalists, Trial(-1, {}), range(budget), budget, extend).number, had


def test_halving_by_hand():
    lucky = lambda n: 0 if n <= 2 else 9  # noqa: E731
    assert halved([lucky, lambda n: 3, lambda n: 2, lambda n: 0], 16) == (
        2,
        {0: 6, 1: 2, 2: 6, -1: 2},
    )


@pytest.mark.parametrize("finalists", [None, 1, 5, 50])
def test_halving_keeps_to_any_budget_and_the_defaults_can_win(finalists):
    for budget in range(2, 200):
        winner, had = halved([lambda n: 1] * 60, budget, lambda n: 0, finalists)
        assert winner == -1
        assert sum(had.values()) <= budget


def test_when_the_last_in_the_race_fail_an_earlier_one_wins():
    brittle = lambda n: 0 if n <= 2 else math.inf  # noqa: E731
    assert halved([brittle, brittle, lambda n: 5], 16)[0] == 2


def stopping_after(curve):
    """Trials whose final returns are 0 to 15."""
    stopping = Stopping(wary=True)
    for final in range(16):
        stopping.record(-final, [Outcome(0, at_hurdles=curve(final))])
    return stopping


def test_nothing_is_stopped_where_a_fast_start_means_a_poor_end():
    stopping = stopping_after(lambda final: [15 - final, final % 2, final])
    assert stopping.bars(1) == (-math.inf, -math.inf, 12)


def test_some_trials_always_run_to_their_end():
    stopping = stopping_after(lambda final: [final] * 3)
    assert [stopping.bars(trial)[0] for trial in range(4, 9)] == [-math.inf, 12, 12, 12, -math.inf]


def findings(cost, seed=0):
    generator, space = np.random.default_rng(seed), Space(dict.fromkeys("xyz", Interval(0, 1)))
    trials = [
        Trial(at, space.point(each), cost(*each) + generator.normal(0, 0.05), position=each)
        for at, each in enumerate(generator.random((60, 3)))
    ]
    return Findings(space, trials), trials


def test_importance_is_each_keys_share_of_the_variance():
    shares = findings(lambda x, y, z: y + 2 * z)[0].importance()
    assert list(shares) == ["z", "y", "x"]
    assert list(shares.values()) == pytest.approx([0.8, 0.2, 0], abs=0.06)


def test_noise_makes_no_key_important():
    assert [findings(lambda *_: 0, seed)[0].importance() for seed in range(8)] == [None] * 8


def test_the_model_ranks_a_lucky_trial_by_its_neighbours():
    found, trials = findings(lambda x, y, z: 0.3 * x)
    lucky = max(trials, key=lambda trial: trial.point["x"])
    lucky.cost = min(trial.cost for trial in trials) - 0.01
    assert found.ranking(by_model=False)[0] is lucky
    assert found.ranking(by_model=True).index(lucky) > 15


def test_the_leaders_of_a_race_are_not_copies_of_one_setting():
    places = [0.2, 0.201, 0.202, 0.8, 0.801, 0.802, *np.linspace(0.4, 0.6, 6), 0, 0.02, 0.98, 1]
    costs = [0, 3, 4, 1, 2, 5, *[9] * 10]
    trials = [Trial(n, {"x": x}, costs[n], position=[x]) for n, x in enumerate(places)]
    first, second, *_ = ranked = Findings(Space({"x": Interval(0, 1)}), trials).ranking(True)
    assert abs(first.point["x"] - second.point["x"]) == pytest.approx(0.6, abs=0.01)
    assert sorted(trial.number for trial in ranked) == list(range(16))


def test_an_edge_is_named_only_where_the_range_could_be_wider():
    ranges = dict.fromkeys("abcd", Interval(0.01, 1, "log")) | {"e": Choices((1, 2))}
    winner = Trial(0, {"a": 0.0105, "b": 0.02, "c": 1, "d": 1, "e": 1})
    keys = dict.fromkeys(ranges, Key("")) | {"d": Key("", most=1)}
    edges = Findings(Space(ranges), []).edges(winner, keys)
    assert edges == {"a": "lower", "c": "upper"}
    assert "best a lies at the lower edge" in next(findings_of({"at_edge": edges}))


@pytest.mark.parametrize(
    ("gap", "wins", "chance", "words"),
    [
        (2, 0.9, 0.01, "higher by 2.0000, and the difference is real (p = 0.010)"),
        (-2, 0.3, 0.2, "lower by 2.0000, which could be chance"),
        (-2, 0.9, 0.01, "could be chance"),
        (2, 1, None, "one seed cannot tell"),
        (0, 0.5, 1, "the same return"),
    ],
)
def test_the_verdict(gap, wins, chance, words):
    found = {"difference": gap, "win_rate": wins, "p_value": chance}
    verdict = verdict_of({"difference": found, "test": {"steps": 2}, "default_test": {"steps": 60}})
    assert words in verdict
    assert "1/30 of their steps" in verdict


def test_a_sweep_says_what_it_found(cli):
    space = (
        "limit=tag(log,interval(30,30000)) agent.initial_q=interval(0,1e-9) objective=final_return"
    )
    said = cli("sweep", *f"env.size=7 {space} sweep.runs=40".split()).out
    assert "steps of training" in said
    assert "Keys that mattered, by their share of the effect: limit" in said
