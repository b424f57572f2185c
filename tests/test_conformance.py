"""What every algorithm in conf/agent must do. The smoke tests compile the tables' rules."""

from contextlib import nullcontext

import numpy as np
import pytest
from breaks import interrupt, results_in
from interpreter import interpreted
from support import Doors, experiment, outcome_of, same_weights

import rlcli
from rlcli.config.catalog import built_in_catalog

GAME = "env=maximisation_bias env.arms=2 env.mean=1 env.noise=0.1 eval.episodes=50"
TABLE = "limit=200 eval.every=50 agent.alpha=0.3"
NETWORK = "limit=4096 eval.every=1024 agent.hidden=[16] agent.alpha=0.01 agent.learning_starts=32"


@pytest.fixture(params=built_in_catalog().options("agent"))
def agent(request):
    is_table = experiment(f"agent={request.param}").agent.family == "table"
    with interpreted() if is_table else nullcontext():
        size = TABLE if is_table else NETWORK
        yield f"agent={request.param} {size} policy=epsilon_greedy device=cpu workers=1"


def test_it_learns_and_a_seed_is_the_same_alone_and_in_a_grid(agent):
    _, second = rlcli.train(f"{agent} {GAME} agent.gamma=0.5,0.9 seeds=2")
    (alone,) = rlcli.train(f"{agent} {GAME} agent.gamma=0.9 seed=1")
    assert second["score"] > 0.8
    assert second["train_returns"][0] != second["train_returns"][1]
    for name in ("returns", "train_returns"):
        assert second[name][1:] == alone[name]
    assert rlcli.evaluate(alone["dir"])[0]["returns"] == alone["returns"]


def test_a_resumed_run_is_an_unbroken_one(agent):
    overrides = f"{agent} {GAME} checkpoint.snapshots=3"
    rlcli.train(overrides, out="whole")
    interrupt(rlcli.train, overrides, at=2, out="broken")
    rlcli.resume("broken")
    assert results_in("broken") == results_in("whole")


def test_it_can_be_swept_for_its_return_in_training(agent):
    search = "optimizer=grid objective=train_return policy.schedule=constant policy.epsilon=0.1,1"
    budget = "sweep.seeds=1 sweep.race_seeds=1 sweep.finalists=2 sweep.test_seeds=1"
    (result,) = rlcli.sweep(f"{agent} {GAME} {search} {budget}")
    assert result["test_cost"] == pytest.approx(-result["test"]["train_returns"][0])
    assert result["best"]["policy.epsilon"] < 1


def test_it_never_takes_an_illegal_action(agent):
    outcome = outcome_of(experiment(agent, Doors()))
    assert min(row.train_return_min for row in outcome.metrics) >= 0
    assert min(row.eval_return for row in outcome.metrics) >= 0


def test_it_trains_on_an_outside_environment(agent):
    made = experiment(f"{agent} env=gym env.id=CartPole-v1 env.bins=3 eval.episodes=2")
    short, long, again = map(outcome_of, (made.with_limit(16), made, made))
    assert long.train_return > 8
    assert all(np.isfinite(part).all() for part in long.weights.values())
    assert same_weights(long.weights, again.weights)
    assert not same_weights(long.weights, short.weights)
