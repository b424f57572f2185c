"""A game's action mask. `test_backends.py` has the networks' targets under one."""

import numpy as np
import pytest
from support import DOORS, PLAIN_DQN, ROOMS, Doors, experiment, is_open, outcome_of

from rlcli.config.catalog import built_in_catalog
from rlcli.runner.evaluation import evaluate

OPEN = np.array([[is_open(room, door) for door in range(DOORS)] for room in range(ROOMS)], bool)
PAYS = np.arange(DOORS) >= DOORS - 3
NETWORK = (
    f"{PLAIN_DQN} limit=2400 agent.hidden=[32] agent.batch_size=32 agent.num_envs=8 "
    "agent.steps_per_update=4 agent.target_every=40 agent.alpha=0.01 agent.alpha_decay=1"
)


def assert_no_fine(outcome):
    assert min(row.train_return_min for row in outcome.metrics) >= 0
    assert min(row.eval_return for row in outcome.metrics) >= 0


@pytest.mark.parametrize("policy", built_in_catalog().options("policy"))
def test_no_policy_takes_an_illegal_action_though_it_looks_the_best(policy):
    settings = "limit=3000 agent.initial_q=50 agent.alpha=1 agent.alpha_decay=0 agent.gamma=0.5"
    outcome = outcome_of(experiment(f"{settings} policy={policy}", Doors()))
    assert_no_fine(outcome)
    assert outcome.score.mean == 6
    assert (outcome.weights["q"][~OPEN] == 50).all()


def test_a_tables_targets_ignore_illegal_actions():
    settings = "limit=9000 agent.initial_q=50 agent.alpha=1 agent.alpha_decay=0 agent.gamma=0.5"
    table = outcome_of(experiment(f"{settings} policy.epsilon=1", Doors())).weights["q"]
    np.testing.assert_allclose(table, np.where(OPEN, 1 + PAYS, 50))


def test_a_network_learns_the_legal_actions_values(backend):
    made = experiment(f"{NETWORK} agent.gamma=0.5 policy.epsilon=1", Doors())
    outcome = outcome_of(made)
    assert_no_fine(outcome)
    assert outcome.score.mean == 6
    q = made.agent.q_function(made.game, outcome.weights, "cpu")
    np.testing.assert_allclose(q[OPEN], np.tile(1.0 + PAYS, (ROOMS, 1))[OPEN], atol=0.02)


def test_random_play_is_uniform_over_the_legal_actions():
    assert evaluate(Doors(), {}, 0, 4000).mean == pytest.approx(1, abs=0.05)  # 6 steps, 1 door in 6


@pytest.mark.parametrize("learner", ["agent=tabular", NETWORK], ids=["table", "network"])
def test_a_state_without_a_legal_action_is_an_error(backend, learner):
    with pytest.raises(ValueError, match="no legal action"):
        outcome_of(experiment(f"{learner} limit=100 eval.every=0", Doors(top=2)))


def test_an_episode_may_be_cut_off_where_no_action_is_legal():
    assert outcome_of(experiment("limit=2000", Doors(top=2, cap=2))).score.mean == 2
