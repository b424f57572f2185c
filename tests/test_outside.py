"""Gymnasium's and PettingZoo's environments, and users' own."""

import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from support import experiment, learner_for, run_to_the_limit, table_of, transitions

import rlcli
from rlcli.envs.outside.encoding import Bins, Encoder

ECHO = "env=gym env.id=own_envs:Echo-v0 eval.every=0 eval.episodes=20"
ODOMETER = "env=gym env.id=own_envs:Odometer-v0 eval.every=0 eval.episodes=2"
QUICK = {
    "tabular": "agent=tabular limit=1500 agent.gamma=0.3",
    "dqn": "agent=dqn limit=1500 agent.hidden=[16] agent.batch_size=32 agent.steps_per_update=4 "
    "agent.alpha=0.01 agent.n_step=1 agent.gamma=0.3 agent.target_every=20 agent.reward_scale=1 "
    "agent.advantage=0",
}
agents = pytest.mark.parametrize("agent", QUICK)


@pytest.fixture(autouse=True)
def _own_envs_in_the_working_folder(_in_an_empty_folder):
    shutil.copy(Path(__file__).with_name("own_envs.py"), ".")


def real_return(policy, env, episodes):
    total = 0.0
    for seed in range(episodes):
        observation, over = env.reset(seed=seed)[0], False
        policy.reset()
        while not over:
            observation, reward, ended, cut, _ = env.step(policy.act(observation))
            total, over = total + reward, ended or cut
    return total / episodes


@agents
@pytest.mark.parametrize("kind", ["shifted", "tuple", "dict", "multi", "binary", "mixed"])
def test_it_learns_on_every_kind_of_space(agent, kind):
    bins = "env.bins=3" if (kind, agent) == ("mixed", "tabular") else ""
    (result,) = rlcli.train(f"{ECHO} env.kwargs.kind={kind} {QUICK[agent]} {bins}", out="run")
    assert result["returns"] == [4]
    assert real_return(rlcli.load("run", trust=True), gymnasium.make("Echo-v0", kind=kind), 5) == 4


def test_an_image_with_channels_first_is_learned_by_convolutions():
    (result,) = rlcli.train(f"{ECHO} env.kwargs.kind=channels_first {QUICK['dqn']}", out="run")
    assert result["returns"] == [4]
    made = experiment(f"{ECHO} env.kwargs.kind=channels_first agent=dqn")
    assert made.agent.weight_shapes(made.game)["conv0.weight"][1] == 3


def test_arguments_keep_their_case_and_can_make_a_grid():
    typed = f"{ECHO} {QUICK['tabular']} env.kwargs={{kind:binary}} +env.kwargs.Length=2,3"
    short, long = rlcli.train(typed)
    assert (short["returns"], long["returns"]) == ([2], [3])
    assert rlcli.evaluate(long["dir"], "env.kwargs.Length=7", trust=True)[0]["returns"] == [7]


def test_an_array_changed_in_place_still_gives_two_states():
    learner = run_to_the_limit(
        learner_for(experiment(f"{ODOMETER} {QUICK['dqn']} agent.gamma=0.5"))
    )
    assert transitions(learner) == {((n,), 0, 1, 0.5, (n + 1,)) for n in range(3)}
    made = experiment(
        f"{ODOMETER} limit=300 agent.alpha=1 agent.alpha_decay=0 agent.gamma=0.5 agent.initial_q=8"
    )
    assert table_of(run_to_the_limit(learner_for(made)))[:5, 0].tolist() == [2.75, 3.5, 5, 8, 8]


@agents
def test_an_environments_own_time_out_bootstraps(agent):
    rlcli.train(f"{ODOMETER} {QUICK[agent]} env.kwargs.top=0 agent.gamma=0.9 limit=6000", out="run")
    assert rlcli.load("run", trust=True).q_values([0])[0] == pytest.approx(10, rel=0.02)


def test_an_endless_episode_stops_at_the_stated_cap():
    (result,) = rlcli.train(f"{ODOMETER} env.kwargs.cut=-1 limit=10")
    assert result["returns"] == [10_000]


@agents
def test_a_module_in_the_working_folder_gives_the_same_with_two_workers(agent):
    # In a process of its own, where the tests' folder is not on the path.
    command = [sys.executable, "-P", "-m", "rlcli", "train", *f"{ECHO} {QUICK[agent]}".split()]
    command += ["seeds=2", "limit=300", "env.kwargs.trouble=print", "--json"]
    command += ["agent.block_size=1"] * (agent == "dqn")
    for workers in "12":
        done = subprocess.run(
            [*command, f"workers={workers}", "--out", workers], capture_output=True, check=True
        )
        assert b"chatter" not in done.stdout
    assert (
        Path("1/checkpoint.safetensors").read_bytes()
        == Path("2/checkpoint.safetensors").read_bytes()
    )


def test_a_folder_imports_its_module_only_when_trusted(cli):
    rlcli.train(f"{ECHO} limit=10", out="run")
    for command in (["eval", "run"], ["train", "--config", "run/config.yaml"]):
        refused = cli(*command)
        assert (refused.status, "--trust" in refused.err) == (2, True)
        assert cli(*command, "--trust").status == 0
    with pytest.raises(rlcli.InputError, match="trust=True"):
        rlcli.load("run")


@pytest.mark.parametrize(
    ("trouble", "status", "said"), [("raise", 1, "the robot is unplugged"), ("interrupt", 130, "")]
)
def test_trouble_inside_an_environment_ends_the_run(cli, trouble, status, said):
    done = cli("train", *ECHO.split(), f"env.kwargs.trouble={trouble}")
    assert (done.status, said in done.err) == (status, True)


def test_bins_by_hand():
    source = spaces.Tuple([spaces.Box(-np.inf, np.inf, (4,)), spaces.Discrete(2, start=5)])
    encode = Encoder(source, Bins((4,), (-1.0,), (1.0,))).encode
    assert encode(([-7, -0.5, 0.49, np.inf], 6)).tolist() == [0, 1, 2, 3, 1]
    for stray in (([0, 0, 0, np.nan], 6), ([0, 0, 0, 0], 4), ([0, 0, 0], 6), ([0] * 5, 6)):
        with pytest.raises(ValueError, match="is not in"):
            encode(stray)


def test_an_observation_outside_its_space_is_an_error():
    with pytest.raises(ValueError, match="The observation 2 is not in Discrete"):
        rlcli.train(f"{ECHO} env.kwargs.kind=lying")


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("env=gym env.id=Pendulum-v1 agent=dqn", "Q-learning needs discrete ones"),
        ("env=gym env.id=CartPole-v1", "Add env.bins=8"),
        ("env=gym env.id=CartPole-v1 env.bins=[3,3]", "has 4 continuous parts"),
        ("env=gym env.id=CartPole-v1 env.bins=1000", "the limit is 100,000,000"),
        ("env=gym env.bins=3", "has no continuous values"),
        ("env=gym env.id=CartPol-v1", "Did you mean: `CartPole`?"),
        ("env=gym env.id=nowhere:Foo-v0", "No module named 'nowhere'"),
        ("env=gym env.kwargs.map=4x4", "unexpected keyword argument 'map'"),
        (f"{ECHO} env.kwargs.kind=text", "have no fixed size"),
        ("env=gym agent=dqn agent.exploring_starts=0.5", "cannot start anywhere"),
        ("env=gym agent=dqn agent.replay_size=1e12 limit=1e12", "GB of memory"),
        ("env=pettingzoo env.rho=0", "env.id=atari/pong-v3"),
    ],
)
def test_what_cannot_be_learned_is_refused_in_one_line(cli, overrides, cause):
    done = cli("train", *overrides.split())
    assert (done.status, cause in done.err, done.err.count("\n")) == (2, True, 1), done.err


@pytest.mark.parametrize(
    ("name", "optimum"),
    [
        ("FrozenLake-v1", 0.744190),
        ("FrozenLake8x8-v1", 0.913220),
        ("Taxi-v4", 7.93),
        ("CliffWalking-v1", -13),
    ],
)
def test_a_listed_environment_is_solved_exactly(name, optimum):
    (result,) = rlcli.solve(f"env=gym env.id={name}")
    assert result["optimal_return"] == pytest.approx(optimum, abs=1e-6)


def test_what_is_learned_from_the_table_holds_in_the_real_environment():
    (result,) = rlcli.train("env=gym env.id=FrozenLake-v1 eval.every=0", out="run")
    assert result["return_mean"] > 0.72
    real = real_return(rlcli.load("run"), gymnasium.make("FrozenLake-v1"), 500)
    assert real == pytest.approx(result["return_mean"], abs=0.06)


@pytest.mark.parametrize(
    ("overrides", "is_faithful"),
    [
        ("env.id=Taxi-v4 env.kwargs.is_rainy=true", True),
        ("env.id=FrozenLake-v1 env.kwargs.success_rate=0.8", True),
        ("env.id=Taxi-v4 env.kwargs.fickle_passenger=true", False),
        ("env.id=own_envs:BentLake-v0", False),
        ("env.id=own_envs:WrappedLake-v0", False),
        ("env.id=Blackjack-v1", False),
    ],
)
def test_only_a_faithful_table_is_used(overrides, is_faithful):
    assert experiment(f"env=gym {overrides}").game.is_compiled == is_faithful


@agents
def test_unlike_agents_learn_and_one_leaves_early(agent):
    relay = "env=pettingzoo env.id=own_envs:Relay eval.every=0"
    (result,) = rlcli.train(f"{relay} {QUICK[agent]}", out="run")
    assert {name: each["return_mean"] for name, each in result["agents"].items()} == {
        "sprinter_0": 2,
        "walker_0": 5,
    }
    assert rlcli.load("run", trust=True, agent="sprinter_0").act(np.array([1, 1])) == 2
    (idle,) = rlcli.evaluate("run", "env.first=random eval.episodes=500", trust=True)
    assert idle["returns"] == [5]
    assert idle["agents"]["sprinter_0"]["return_mean"] == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(
    "overrides", ["env=gym env.id=ALE/Pong-v5", "env=pettingzoo env.id=atari/pong-v3"]
)
def test_an_atari_replay_takes_under_8_kb_a_step(overrides):
    small = "agent=dqn agent.num_envs=1 agent.replay_size=150 agent.steps_per_update=100 limit=200"
    learner = run_to_the_limit(learner_for(experiment(f"{overrides} {small}")))
    ledger = learner.arena.ledger
    assert 84 * 84 < (learner.frames.nbytes + ledger.steps.nbytes + ledger.ages.nbytes) / 150 < 8000
    assert learner.members["updates"][0] == 2
    assert len(learner.frames.flatten(1).unique(dim=0)) > 50


def test_rho_is_the_scorers_reward_in_atari_pong():
    made = experiment(
        "env=pettingzoo env.id=atari/pong-v3 env.rho=-0.5 agent=dqn agent.num_envs=1 "
        "limit=150 agent.learning_starts=999 agent.reward_clip=null"
    )
    rewards = run_to_the_limit(learner_for(made)).arena.ledger.steps["reward"][0]
    # The environment also takes a point from a player who will not serve.
    assert {tuple(sorted(pair)) for pair in rewards.tolist()} - {(-1, 0)} == {(0, 0), (-1, -0.5)}
