"""The learning loop of networks."""

import itertools
import weakref

import numpy as np
import pytest
from folders import read_rows
from support import (
    PLAIN_DQN,
    Counter,
    about_to_act_on,
    drawn,
    experiment,
    learner_for,
    outcome_of,
    printed_by,
    replay_of,
    run_to_the_limit,
    same_weights,
    transitions,
)

import rlcli

SMALL = f"{PLAIN_DQN} agent.learning_starts=0"


@pytest.mark.parametrize(("settings", "reward"), [("", 3), ("agent.reward_clip=2", 2)])
def test_rewards_are_scaled_then_clipped_for_learning_only(settings, reward):
    made = experiment(
        f"{SMALL} agent.num_envs=1 limit=8 eval.every=0 agent.reward_scale=3 {settings}",
        Counter(top=0, cap=4),
    )
    assert set(drawn(run_to_the_limit(learner_for(made))).samples["reward"]) == {reward}
    outcome = outcome_of(made)
    assert outcome.score.mean == outcome.metrics[0].train_return_mean == 4


@pytest.mark.parametrize("backend", ["torch"], indirect=True)  # whose calls Python can see
@pytest.mark.parametrize("copies", [1, 3, 10, 64])
def test_updates_and_target_copies_keep_their_own_periods(backend, copies, monkeypatch):
    events, trainer = [], "rlcli.core.torch_trainer.TorchTrainer"
    monkeypatch.setattr(f"{trainer}.aim", lambda *_: events.append("update"))
    monkeypatch.setattr(f"{trainer}.update_target", lambda *_: events.append("copy"))
    periods = "agent.steps_per_update=4 agent.target_every=7"
    run_to_the_limit(learner_for(experiment(f"{SMALL} {periods} agent.num_envs={copies} limit=30")))
    due = [(step, 0, "update") for step in range(4, 31, 4)]
    due += [(step, 1, "copy") for step in range(7, 31, 7)]
    assert events == [event for *_, event in sorted(due)]


def test_a_limit_may_fall_within_a_round():
    outcome = outcome_of(experiment(f"{SMALL} agent.num_envs=4 agent.steps_per_update=2 limit=203"))
    assert (outcome.steps, outcome.updates) == (203, 101)


def test_exploring_starts_cover_the_maze_and_stay_out_of_the_training_return():
    settings = f"{SMALL} agent.batch_size=2000 limit=6400 agent.exploring_steps=1 eval.every=0"
    settings += " agent.learning_starts=9999"
    aided, plain = (experiment(f"{settings} agent.exploring_starts={share}") for share in (1, 0))
    seen = sorted({each[0][0] for each in transitions(run_to_the_limit(learner_for(aided)))})
    assert seen == aided.game.plan.floor.tolist()
    assert outcome_of(aided).metrics[0].train_return_mean is None
    assert np.unique(about_to_act_on(learner_for(plain))).tolist() == [plain.game.plan.start]


def test_a_budget_of_episodes_is_spent_on_real_ones_alone():
    (result,) = rlcli.train("agent=dqn env.size=9 episodes=600", out="run")
    assert result["regret"] == pytest.approx(0, abs=1e-9)
    assert read_rows("run/metrics.csv")[-1]["episodes"] == "600"
    rlcli.train(config="run/config.yaml", out="again")
    assert read_rows("again/metrics.csv") == read_rows("run/metrics.csv")


@pytest.mark.parametrize(
    ("limit", "steps", "episodes"), [("", 200, 10), ("limit=1e4", 200, 10), ("limit=120", 120, 6)]
)
def test_exploring_episodes_never_count_with_or_without_a_limit(limit, steps, episodes):
    # One environment in four plays real episodes, which are too short to reach the goal.
    aid = "agent.num_envs=4 agent.exploring_starts=0.75 agent.exploring_steps=1 env.max_steps=5"
    last = outcome_of(experiment(f"{SMALL} {aid} episodes=10 {limit}")).metrics[-1]
    assert (last.step, last.episodes) == (steps, episodes)


def test_a_budget_of_episodes_needs_an_environment_that_counts():
    with pytest.raises(rlcli.InputError, match="no episode would count"):
        experiment(f"{SMALL} agent.exploring_starts=1 episodes=10")


def test_the_clock_changes_no_metric(monkeypatch):
    made = experiment(f"{SMALL} limit=6400 eval.every=3200")
    unhurried = outcome_of(made)
    monkeypatch.setattr("time.monotonic", itertools.count(step=0.03).__next__)
    assert outcome_of(made).metrics == unhurried.metrics


def test_a_learner_restored_at_every_round_ends_with_the_same_bits(backend):
    switches = "agent.double=true agent.dueling=true agent.n_step=3 agent.gradient_clip=0.1 "
    switches += "agent.advantage=0.5 agent.target_rate=0.5 agent.priority=0.5 agent.frames=2 "
    ring = "agent.num_envs=8 agent.replay_size=64 agent.steps_per_update=6 agent.target_every=20"
    recipe = "agent.layer_norm=true agent.normalise_rewards=true agent.n_step_cut=true"
    made = experiment(f"{SMALL} {switches} {ring} {recipe} limit=160 env.max_steps=5")
    broken, stored = learner_for(made), []
    for until in range(8, 161, 8):
        stored.append(broken.new_observations())
        state, broken = broken.state(), learner_for(made)
        broken.restore(state, stored)
        broken.advance(until)
    assert same_weights(broken.state(), run_to_the_limit(learner_for(made)).state())


def test_a_learner_is_freed_without_the_cycle_collector(backend):
    learner = run_to_the_limit(learner_for(experiment(f"{SMALL} limit=200")))
    replay = weakref.ref(replay_of(learner).frames)
    del learner
    assert replay() is None


def test_a_dense_network_is_trained_scored_and_loaded_without_pytorch():
    script = (
        "import sys, rlcli; (result,) = rlcli.train('agent=dqn limit=2000', out='run'); "
        "rlcli.evaluate('run'); rlcli.load('run').act(12); rlcli.resume('run', 'limit=3000'); "
        "print(result['device'], result['updates'] > 0, 'torch' in sys.modules)"
    )
    assert printed_by(script) == ["cpu", "True", "False"]


@pytest.mark.parametrize(("network", "solves"), [("mlp", False), ("lstm", True)])
def test_only_a_memory_tells_two_corridors_apart(network, solves):
    task = "agent=dqn env.layout=hairpin env.observation=view env.max_steps=40"
    outcome = outcome_of(experiment(f"{task} agent.network={network} limit=30000 eval.every=0"))
    assert outcome.score.stats["goal_rate"] == solves


def test_a_run_says_how_it_departs_from_the_textbook(cli):
    def said(overrides):
        done = cli("train", *overrides.split(), "limit=10", "eval.episodes=2", "--json")
        return " ".join(done.err.split())

    usual = said("env=gym env.id=CartPole-v1 agent=dqn agent.n_step=16 agent.double=true")
    assert "Departures from the textbook:" in usual
    assert {"agent.n_step=16", "agent.double=true"} <= set(usual.split())
    assert "Inputs: 4 numbers" in usual
    schedule = "policy.start=0.9 policy.epsilon=0.2 policy.duration=7000"
    plain = said(f"{PLAIN_DQN} env.size=5 agent.loss=huber {schedule}")
    assert "Departures" not in plain
    assert "Exploration: epsilon_greedy, linear from 0.9 to 0.2 over 7,000 steps" in plain
    assert "Inputs: 25 one-hot inputs" in plain
    assert "agent.initial_q=3" in said("agent.initial_q=3")
