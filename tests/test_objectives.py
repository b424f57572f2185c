import math

import numpy as np
import pytest
from support import experiment

import rlcli
from rlcli.config.catalog import built_in_catalog
from rlcli.runner.entries import Metrics, Outcome
from rlcli.runner.evaluation import Score
from rlcli.runner.yardstick import Yardstick
from rlcli.search.objectives.curves import Area, StepsToSolve
from rlcli.search.objectives.final import FinalReturn, Regret, Statistic, StepsPerQ
from rlcli.search.objectives.objective import Baseline

REGRET = Regret(price=0.05, resolution=1e-4)


def outcome(*curve, noise=0.01, **fields):
    """A greedy return at every 100 steps."""
    blank = Metrics(*[None] * len(Metrics._fields))
    rows = [blank._replace(step=100 * n, eval_return=value) for n, value in enumerate(curve, 1)]
    score = Score(curve[-1], noise, {"goal_rate": 0.75}, episodes=1000)
    return Outcome(0, 100 * len(curve), score=score, metrics=rows, **fields)


def cost(objective, *outcomes, limit=1000, optimal=1.0, random=-9.0):
    made = experiment(f"env.layout=four_by_three limit={limit}")
    baseline = Baseline(Yardstick(optimal, random, True), limit=1000, longest=1000)
    return objective.cost(
        made, [objective.measure_seed(made, o, baseline) for o in outcomes], baseline
    )


def test_regret_by_hand():
    assert cost(REGRET, outcome(0.9), outcome(0.7)) == pytest.approx(math.log(0.2))
    assert cost(REGRET, outcome(0.8), limit=4000) == pytest.approx(math.log(0.2) + 0.1)
    assert cost(REGRET, outcome(0.999), outcome(1.02)) == pytest.approx(math.log(0.01))
    assert cost(REGRET, outcome(1.0, noise=0)) == pytest.approx(math.log(0.001))


def test_regret_without_an_optimum_or_where_random_play_is_optimal():
    assert cost(REGRET, outcome(0.34), optimal=None) == pytest.approx(math.log(0.84 - 0.34))
    assert cost(REGRET, outcome(1.0, noise=0), random=1.0) == pytest.approx(math.log(1e-4))


def test_less_training_never_pays_for_a_clearly_worse_policy():
    thorough = cost(REGRET, outcome(1.0), limit=2000)
    assert cost(REGRET, outcome(1.0), limit=30) < thorough < cost(REGRET, outcome(0.98), limit=30)


def test_gamma_games_steps_per_q_but_not_the_default():
    def best_and_worst(objective):
        space = "env.layout=dyna env.step_reward=0 agent.gamma=0.8,0.9,0.999 policy.epsilon=1"
        (result,) = rlcli.sweep(f"{space} objective={objective} sweep.race_seeds=0 sweep.seeds=1")
        costs = np.genfromtxt(f"{result['dir']}/trials.csv", delimiter=",", names=True)["cost"]
        return result["best"]["agent.gamma"], np.ptp(costs)

    assert best_and_worst("steps_per_q")[0] == 0.999
    assert best_and_worst("regret")[1] == 0


def test_objectives_of_the_final_policy_by_hand():
    assert cost(FinalReturn(), outcome(5, 1.0), outcome(5, 2.0)) == -1.5
    assert cost(Statistic("goal_rate", maximise=True), outcome(0)) == -0.75
    assert cost(Statistic("goal_rate", maximise=False), outcome(0)) == 0.75
    assert cost(StepsPerQ(), outcome(0, 0, weights={"q": np.full((4, 2), 5.0)})) == 200 / 40
    with pytest.raises(rlcli.RunError, match="not positive"):
        cost(StepsPerQ(), outcome(0, weights={"q": -np.ones((4, 2))}))


def test_the_area_is_over_the_same_steps_for_every_limit():
    assert cost(Area(), outcome(-1, 1)) == pytest.approx(-(100 * -5 + 100 * 0 + 800 * 1) / 1000)
    assert cost(Area(), outcome(-1, 1)) == cost(Area(), outcome(-1, 1, 1, 1))


def test_solved_means_staying_solved():
    solving = StepsToSolve(score=0.9, target=None)
    assert cost(solving, outcome(1, -0.1, 0, 1, noise=0)) == 300
    assert cost(solving, outcome(1, -5)) == 2000
    assert cost(solving, outcome(1, -0.1, 0, 1, noise=0.5)) == 100
    assert cost(StepsToSolve(score=0.9, target=0.5), outcome(0, 0, 1, noise=0), optimal=None) == 300


def test_ruinous_random_play_does_not_make_a_poor_policy_good_enough():
    cliff = {"optimal": -13.0, "random": -50_000.0}
    assert cost(StepsToSolve(None, None), outcome(-400, -17, -13, noise=0), **cliff) == 300
    assert cost(REGRET, outcome(-15, noise=0), **cliff) == pytest.approx(math.log(2))


def test_without_any_ceiling_less_training_does_not_pay_for_a_far_greater_loss():
    made = experiment("env=gym env.id=Blackjack-v1")
    baseline = Baseline(Yardstick(None, -50_000.0, False), limit=1000, longest=1000)
    good = REGRET.cost(made.with_limit(2000), [outcome(-13).final], baseline)
    assert good < REGRET.cost(made.with_limit(30), [outcome(-500).final], baseline)


@pytest.mark.parametrize("objective", built_in_catalog().options("objective"))
def test_every_objective_prefers_learning_to_none(objective):
    overrides = "env.layout=four_by_three env.step_reward=0 env.max_steps=9 limit=5000"
    space = "agent.initial_q=0.0,0.01 agent.gamma=0.0,0.9 sweep.race_seeds=10 sweep.test_seeds=2"
    (result,) = rlcli.sweep(f"{overrides} objective={objective} {space}")
    assert result["best"]["agent.gamma"] >= 0.9  # the defaults may win


def test_a_return_of_zero_is_no_cliff_where_a_game_is_known_to_pay():
    made = experiment("env=gym env.id=Taxi-v4 env.use_table=false limit=1000")
    baseline = Baseline(Yardstick(None, -200.0, False), limit=1000, longest=1000)
    costs = [REGRET.cost(made, [outcome(mean).final], baseline) for mean in (-0.1, 0.1, 8, 9)]
    assert costs[0] - costs[1] < 0.05
    assert costs[1] > costs[2] + 2 > costs[3] + 2
