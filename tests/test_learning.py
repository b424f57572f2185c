"""What both learners must get right."""

import csv
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from safetensors.numpy import load_file
from support import (
    Counter,
    experiment,
    learner_for,
    outcome_of,
    run_to_the_limit,
    same_weights,
    table_of,
)

import rlcli
from rlcli.core.collector import CHOICE, MOVE, draw_for
from rlcli.policies.epsilon_greedy import choose_epsilon_greedy
from rlcli.runner.watcher import Watcher

QUICK = {
    "tabular": "agent=tabular limit=3000",
    "dqn": "agent=dqn limit=3000 agent.hidden=[16] agent.batch_size=16 agent.num_envs=6 "
    "agent.steps_per_update=4 agent.target_every=20 agent.alpha=0.01 agent.replay_size=500",
}
agents = pytest.mark.parametrize("agent", QUICK)


@agents
@pytest.mark.parametrize(("ends", "expected"), [(False, 10), (True, 1)])
def test_a_time_out_bootstraps_and_an_ending_does_not(agent, ends, expected):
    made = experiment(f"{QUICK[agent]} agent.gamma=0.9", Counter(top=0, cap=3, ends=ends))
    outcome = outcome_of(made)
    q = made.agent.q_function(made.game, outcome.weights, "cpu")
    assert q[0, 0] == pytest.approx(expected, rel=0.01)


def test_a_table_never_learns_across_a_reset():
    made = experiment("limit=300 agent.gamma=0.5 agent.initial_q=8", Counter(top=9, cap=3))
    table = table_of(run_to_the_limit(learner_for(made)))
    assert table[:5, 0].tolist() == [2.75, 3.5, 5, 8, 8]


def test_the_compiled_loop_is_textbook_q_learning():
    settings = "agent.alpha=0.3 agent.alpha_decay=0.5 agent.gamma=0.9 policy.duration=1000"
    made = experiment(f"experiment=slippery_maze env.max_steps=30 limit=2000 {settings}")
    learner = run_to_the_limit(learner_for(made))
    game, key = made.game, learner.progress[0]["key"]
    q, state, (actions, rewards) = (
        np.zeros_like(table_of(learner)),
        game.new_states(1)[0],
        game.new_turn(),
    )
    state.cell, age = game.plan.start, 0
    with np.errstate(over="ignore"):
        for now in range(2000):
            cell, epsilon = state.cell, max(0.05, 1 - 0.95 * now / 1000)
            actions[0] = choose_epsilon_greedy(q[cell], epsilon, draw_for(key, now, CHOICE))
            ended = game.dynamics.step(
                game.rules, state, actions, draw_for(key, now, MOVE), rewards
            )
            target = rewards[0] + 0.9 * (not ended) * q[state.cell].max()
            q[cell, actions[0]] += 0.3 * (1 - 0.5 * now / 2000) * (target - q[cell, actions[0]])
            age += 1
            if ended or age == 30:
                state.cell, age = game.plan.start, 0
    assert np.count_nonzero(q) > 50
    np.testing.assert_allclose(table_of(learner), q, atol=1e-12)


def test_a_table_converges_to_the_exact_values():
    world = "env.layout=four_by_three env.slip=0.2 agent.gamma=0.9"
    rlcli.train(
        f"{world} limit=4e6 agent.alpha=0.005 agent.alpha_decay=1 policy.epsilon=1", out="run"
    )
    exact, policy = np.array(rlcli.solve(world)[0]["values"], float).ravel(), rlcli.load("run")
    for cell in np.flatnonzero(~np.isnan(exact)):
        assert policy.q_values(cell).max() == pytest.approx(exact[cell], abs=0.03)


@agents
def test_evaluating_does_not_change_what_is_learned(agent):
    made = [experiment(f"{QUICK[agent]} env.slip=0.1 eval.every={n}") for n in (100, 1000, 0)]
    often, seldom, never = (outcome_of(each) for each in made)
    assert [len(outcome.metrics) for outcome in (often, seldom, never)] == [30, 3, 1]
    assert same_weights(often.weights, seldom.weights)
    assert same_weights(often.weights, never.weights)


@agents
def test_evaluation_stops_at_the_cap(agent):
    outcome = outcome_of(experiment(f"{QUICK[agent]} limit=10", Counter(top=0, cap=77)))
    assert outcome.score.mean == outcome.score.stats["episode_steps"] == 77


@pytest.mark.parametrize(
    "overrides",
    [
        f"{QUICK['tabular']} agent.initial_q=0.0,1e308",
        f"{QUICK['dqn']} agent.loss=squared agent.alpha=0.01,1e30",
    ],
)
def test_a_diverged_seed_is_reported_as_failed(cli, overrides):
    done = cli("train", *overrides.split(), "seeds=2", "workers=1", "--out", "grid")
    assert done.status == 1
    assert "2 of 2 seeds failed" in " ".join(done.out.split())
    assert "diverged to NaN or infinity" in done.out
    sound, diverged = rlcli.evaluate("grid")
    assert (sound["failed"], diverged["failed"]) == (0, 2)
    assert None not in sound["returns"]
    assert diverged["returns"] == [None, None]
    with pytest.raises(rlcli.InputError, match="failed"):
        rlcli.load(diverged["dir"])


@agents
def test_workers_change_no_number(agent):
    for workers in (1, 2):
        rlcli.train(f"{QUICK[agent]} env.slip=0.2 seeds=5 workers={workers}", out=f"{workers}")
    for name in ("checkpoint.safetensors", "metrics.csv"):
        assert Path("1", name).read_bytes() == Path("2", name).read_bytes()


@pytest.mark.usual_threads
@pytest.mark.parametrize(("every", "spread"), [(100, False), (50_000, True)])
def test_tables_that_pause_often_stay_in_one_thread(every, spread, monkeypatch):
    threads, watcher = set(), Watcher()
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    monkeypatch.setattr(watcher, "advance", lambda _: threads.add(threading.current_thread()))
    rlcli.train(f"limit=1e5 seeds=2 eval.every={every}", watcher=watcher)
    assert (threads != {threading.main_thread()}) == spread


def test_a_table_depends_on_its_own_seed_alone():
    base = "experiment=slippery_maze limit=50000"
    (alone,), (_, among) = (
        rlcli.train(f"{base} seed=3"),
        rlcli.train(f"{base} seeds=5 agent.gamma=0.5,0.999"),
    )
    assert among["returns"][3] == alone["returns"][0]
    assert len(set(among["returns"])) == 5


@pytest.mark.parametrize(
    "learner",
    [
        QUICK["tabular"],
        f"{QUICK['dqn']} limit=600 agent.priority=0.5",
        f"{QUICK['dqn']} limit=60 env.observation=image agent.network=cnn agent.channels=[2]",
        f"{QUICK['dqn']} limit=60 agent.network=lstm agent.memory=3 agent.sequence=4",
        f"{QUICK['dqn']} limit=12 env.observation=image agent.network=module agent.centre=false "
        "agent.batch_size=2 eval.episodes=1 env.max_steps=3",
    ],
    ids=["table", "dense", "cnn", "lstm", "module"],
)
def test_seed_3_gives_the_same_bits_alone_and_among_others(learner):
    base = f"env.slip=0.2 env.max_steps=20 eval.every=0 eval.episodes=2 workers=1 {learner}"
    rlcli.train(f"{base} device=cpu seed=3", out="alone")
    rlcli.train(f"{base} device=cpu seed=2 seeds=3", out="among")
    alone, among = (load_file(f"{out}/checkpoint.safetensors") for out in ("alone", "among"))
    assert same_weights(alone, {name: among[name] for name in alone})
    assert not same_weights(alone, {name: among["2" + name[1:]] for name in alone})


def test_metrics_count_the_episodes_between_rows():
    outcome = outcome_of(experiment("limit=25 eval.every=10", Counter(top=0, cap=4)))
    rows = [(row.step, row.episodes, row.train_return_mean) for row in outcome.metrics]
    assert rows == [(10, 2, 4), (20, 5, 4), (25, 6, 4)]


@pytest.mark.parametrize(
    "overrides",
    [
        "env.size=31 env.layout_seed=5",
        "env.size=31 env.layout_seed=5 policy=boltzmann",
        "env.layout=dyna policy=greedy env.observation=image",
        "agent=dqn device=cpu env.layout_seed=5",
    ],
)
def test_the_defaults_find_the_shortest_route(overrides):
    (result,) = rlcli.train(overrides, out="run")
    assert result["regret"] == pytest.approx(0, abs=1e-9)
    policy = rlcli.load("run")
    keys = {
        key: getattr(policy.game, key) for key in ("layout", "size", "layout_seed", "observation")
    }
    env = gymnasium.make("rlcli/Maze-v0", **keys)
    observation, _ = env.reset()
    for _ in range(policy.game.plan.route):
        observation, reward, *_ = env.step(policy.act(observation))
    assert reward == 1
    last = list(csv.DictReader(Path("run/metrics.csv").read_text().splitlines()))[-1]
    assert float(last["eval_return"]) == pytest.approx(result["return_mean"])


@pytest.mark.parametrize(
    "overrides",
    [
        "agent=tabular env.observation=offsets",
        "agent=tabular env.observation=image",
        "agent=dqn limit=40000 env.observation=offsets",
        "agent=dqn limit=30000 env.observation=image",
        "agent=dqn limit=45000 env.observation=image agent.network=cnn agent.channels=[8]",
    ],
)
def test_a_small_blob_is_learned_and_plays_in_gymnasium(overrides):
    (result,) = rlcli.train(f"env=blob env.size=4 device=cpu {overrides}", out="run")
    assert result["score"] > 0.98
    policy = rlcli.load("run")
    env, fed = gymnasium.make("rlcli/Blob-v0", size=4, observation=policy.game.observation), 0
    for seed in range(50):
        (observation, _), over = env.reset(seed=seed), False
        policy.reset()
        while not over:
            observation, reward, ended, timed_out, _ = env.step(policy.act(observation))
            over = ended or timed_out
        fed += reward == 25
    assert fed >= 48


@pytest.mark.parametrize(
    ("overrides", "array"),
    [(f"env={game}", "states") for game in ("maze", "blob", "pong", "pursuit", "gym")]
    + [(QUICK["dqn"], array) for array in ("states", "replay/heads", "replay/steps")],
)
def test_a_saved_index_that_points_nowhere_is_refused(overrides, array):
    made = experiment(f"{overrides} limit=50")
    state = run_to_the_limit(learner_for(made)).state()
    learner_for(made).restore(state, [])
    state[array].view(np.uint8)[...] = 100
    with pytest.raises(ValueError, match=r"cannot be in|outside itself"):
        learner_for(made).restore(state, [])
