"""Gymnasium's and PettingZoo's environments, and users' own."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from support import experiment, learner_for, replay_of, run_to_the_limit, table_of, transitions

import rlcli
from rlcli.config.request import Request
from rlcli.envs.outside.encoding import Bins, Encoder
from rlcli.envs.outside.isolation import isolated
from rlcli.runner.evaluation import evaluate

ECHO = "env=gym env.id=own_envs:Echo-v0 eval.every=0 eval.episodes=20"
OWN = "env=gym eval.every=0 env.id=own_envs:"
ODOMETER = "env=gym env.id=own_envs:Odometer-v0 eval.every=0 eval.episodes=2"
QUICK = {
    "tabular": "agent=tabular limit=1500 agent.gamma=0.3",
    "dqn": "agent=dqn limit=1500 agent.hidden=[16] agent.batch_size=32 agent.steps_per_update=4 "
    "agent.alpha=0.01 agent.n_step=1 agent.gamma=0.3 agent.target_every=20 agent.reward_scale=1 "
    "agent.advantage=0 agent.target_rate=1",
}
agents = pytest.mark.parametrize("agent", QUICK)


@pytest.fixture(autouse=True)
def _own_envs_in_the_working_folder(_in_an_empty_folder):
    shutil.copy(Path(__file__).with_name("own_envs.py"), ".")


def real_returns(policy, env, episodes):
    totals = np.zeros(episodes)
    for seed in range(episodes):
        observation, over = env.reset(seed=seed)[0], False
        policy.reset()
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            totals[seed], over = totals[seed] + np.sum(reward), terminated or truncated
    return totals


@agents
@pytest.mark.parametrize("kind", ["shifted", "tuple", "dict", "multi", "binary", "mixed"])
def test_it_learns_on_every_kind_of_space(agent, kind):
    bins = "env.bins=3" if (kind, agent) == ("mixed", "tabular") else ""
    (result,) = rlcli.train(f"{ECHO} env.kwargs.kind={kind} {QUICK[agent]} {bins}", out="run")
    assert result["returns"] == [4]
    env = gymnasium.make("Echo-v0", kind=kind)
    assert real_returns(rlcli.load("run", trust=True), env, 5).mean() == 4


def test_an_image_with_channels_first_is_learned_by_convolutions():
    (result,) = rlcli.train(
        f"{ECHO} env.kwargs.kind=channels_first {QUICK['dqn']} agent.network=cnn", out="run"
    )
    assert result["returns"] == [4]
    made = experiment(f"{ECHO} env.kwargs.kind=channels_first agent=dqn agent.network=cnn")
    assert made.agent.weight_shapes(made.game)["conv0.weight"][1] == 3


def test_arguments_keep_their_case_and_can_make_a_grid():
    typed = f"{ECHO} {QUICK['tabular']} env.kwargs={{kind:binary}} +env.kwargs.Length=2,3"
    short, long = rlcli.train(typed)
    assert (short["returns"], long["returns"]) == ([2], [3])
    assert rlcli.evaluate(long["dir"], "env.kwargs.Length=7", trust=True)[0]["returns"] == [7]


def test_an_array_changed_in_place_still_gives_two_states():
    learner = run_to_the_limit(
        learner_for(
            experiment(f"{ODOMETER} {QUICK['dqn']} agent.gamma=0.5 agent.normalise_rewards=false")
        )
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
        with pytest.raises(ValueError, match="the observation"):
            encode(stray)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("env=gym env.id=Pendulum-v1 agent=dqn", "Q-learning needs discrete ones"),
        ("env=gym env.id=CartPole-v1", "Add env.bins=8"),
        ("env=gym env.id=CartPole-v1 env.bins=[3,3]", "has 4 continuous parts"),
        ("env=gym env.id=CartPole-v1 env.bins=1000 agent=dyna_q", "this game has too many"),
        ("env=gym env.bins=3", "has no continuous values"),
        ("env=gym env.id=CartPol-v1", "Did you mean: `CartPole`?"),
        ("env=gym env.id=nowhere:Foo-v0", "No module named 'nowhere'"),
        ("env=gym env.kwargs.map=4x4", "unexpected keyword argument 'map'"),
        (f"{ECHO} env.kwargs.kind=text", "have no fixed size"),
        ("env=gym agent=dqn agent.exploring_starts=0.5", "cannot start anywhere"),
        ("env=gym agent=dqn agent.replay_size=1e12 limit=1e12", "GB of memory"),
        (f"{OWN}Corridor-v0 env.kwargs.shared=true env.processes=false", "share their state"),
        ("env=pettingzoo agent=dqn env.max_steps=100,600", "stops itself after 500 steps"),
        ("env=pettingzoo env.id=own_envs env.max_steps=9", "stops itself after 6 steps"),
        ("env=pettingzoo env.rho=0", "env.id=atari/pong-v3"),
    ],
)
def test_what_cannot_be_learned_is_refused_in_one_line(cli, overrides, cause):
    done = cli("train", *overrides.split())
    error = done.err[done.err.index("Error: ") :]
    assert (done.status, cause in error, error.count("\n")) == (2, True, 1), done.err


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


@pytest.mark.parametrize(
    ("overrides", "is_faithful"),
    [
        ("env.id=Taxi-v4 env.kwargs.is_rainy=true", True),
        ("env.id=FrozenLake-v1 env.kwargs.success_rate=0.8", True),
        ("env.id=Taxi-v4 env.kwargs.fickle_passenger=true", False),
        ("env.id=own_envs:ThawingLake-v0", False),
        ("env.id=own_envs:ThawingLake-v0 env.use_table=true", True),
        ("env.id=own_envs:WrappedLake-v0 env.use_table=true", False),
        ("env.id=own_envs:WrappedLake-v0", False),
        ("env.id=Blackjack-v1", False),
    ],
)
def test_only_gymnasiums_own_tables_are_used_unasked(overrides, is_faithful):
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
    learner = run_to_the_limit(
        learner_for(experiment(f"{overrides} {small} policy=epsilon_greedy policy.epsilon=1"))
    )
    replay = replay_of(learner)
    assert 84 * 84 < (replay.frames.nbytes + replay.steps.nbytes + replay.ages.nbytes) / 150 < 8000
    assert learner.progress[0]["updates"] == 2
    assert len(set(map(bytes, replay.frames))) > 50


def test_rho_is_the_scorers_reward_in_atari_pong():
    made = experiment(
        "env=pettingzoo env.id=atari/pong-v3 env.rho=-0.5 agent=dqn agent.num_envs=1 "
        "limit=150 agent.learning_starts=999 agent.reward_clip=null"
    )
    rewards = replay_of(run_to_the_limit(learner_for(made))).steps["reward"]
    # The environment also takes a point from a player who will not serve.
    assert {tuple(sorted(pair)) for pair in rewards.tolist()} - {(-1, 0)} == {(0, 0), (-1, -0.5)}


def test_the_seed_changes_two_player_pong():
    game = experiment("env=pettingzoo env.id=atari/pong-v3 agent=dqn").game
    env = game.make(game.source)

    def screens(seed):
        env.reset(seed=seed)
        return np.array([env.step(dict.fromkeys(env.agents, 1))[0]["first_0"] for _ in range(40)])

    first, other, again = map(screens, (1, 2, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("overrides", "steps"),
    [
        ("env=gym env.id=ALE/Pong-v5 env.kwargs.frameskip=2", 54_000),
        ("env=gym env.id=PongNoFrameskip-v4 env.kwargs.obs_type=ram", 108_000),
        ("env=pettingzoo env.id=atari/pong-v3 env.kwargs.max_cycles=1000", 250),
    ],
)
def test_an_atari_time_limit_follows_the_frame_skip(overrides, steps):
    assert experiment(f"{overrides} agent=dqn").game.horizon == steps


def test_training_loads_a_rom_once_and_not_for_each_episode(monkeypatch):
    from ale_py import AtariEnv

    made = experiment(
        "env=gym env.id=ALE/Pong-v5 agent=dqn env.max_steps=2 agent.num_envs=1 limit=9"
    )
    learner, loads = learner_for(made), []
    monkeypatch.setattr(AtariEnv, "load_game", lambda env: loads.append(env))
    assert (run_to_the_limit(learner).progress[0]["episodes"], loads) == (4, [])


def test_many_channels_first_are_read_as_such_and_a_key_overrules():
    deep = f"{ECHO} env.kwargs.kind=deep agent=dqn"
    assert experiment(deep).game.observation_space.shape == (7, 7, 5)
    assert experiment(f"{deep} env.channels=last").game.observation_space.shape == (5, 7, 7)
    saved = (
        "{name: gym, id: 'own_envs:Echo-v0', kwargs: {kind: deep}, "
        "bins: null, bin_low: null, bin_high: null}"
    )
    Path("older.yaml").write_text(f"env: {saved}\nagent: dqn\nformulas: {{}}")
    ((_, older),) = Request("device=cpu", "older.yaml", trust=True).grid()
    assert older.game.observation_space.shape == (5, 7, 7)


@pytest.mark.parametrize(
    ("overrides", "threshold"),
    [
        ("env.id=FrozenLake-v1", 0.7),
        ("env.id=FrozenLake-v1 env.kwargs.map_name=4x4", 0.7),
        ("env.id=FrozenLake-v1 env.kwargs.map_name=8x8", None),
        ("env.id=FrozenLake-v1 env.max_steps=50", None),
        ("env.id=Blackjack-v1", None),
    ],
)
def test_the_registered_threshold_holds_only_for_the_registered_task(overrides, threshold):
    assert experiment(f"env=gym {overrides}").game.reward_threshold == threshold


def test_a_module_by_its_bare_name_and_an_agent_that_is_paid_as_it_joins():
    (result,) = rlcli.train("env=pettingzoo env.id=own_envs limit=30")
    assert result["agents"]["guest"]["returns"] == [7]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("kind=lying", "holds 2, which is not in Discrete(2)"),
        ("kind=short env.bins=3", "the reset of episode 1: the observation has shape (1,), and"),
        ("kind=halves", "declares integers"),
        ("kind=half", "declares integers"),
        ("trouble=exit", "step 1 of episode 1: it called sys.exit(0)"),
        ("trouble=old_reset", "it must return (observation, info)"),
        ("trouble=old_step", "it must return (observation, reward, terminated,"),
        ("trouble=two_rewards", "the reward must be one number"),
    ],
)
def test_a_breach_gets_one_line_with_the_environment_the_step_and_the_cause(keys, said):
    with pytest.raises(rlcli.RunError, match=r"^own_envs:Echo-v0, at .* of episode \d+: .*$") as e:
        rlcli.train(f"{ECHO} limit=50 env.kwargs.{keys}")
    assert said in str(e.value)


@agents
def test_a_seed_that_meets_a_nan_fails_and_the_others_count(agent):
    (result,) = rlcli.train(
        f"{OWN}Flaky-v0 {QUICK[agent]} limit=400 agent.gamma=0 seeds=6 workers=1"
    )
    assert 0 < result["failed"] < 6
    assert all(each["cause"].endswith("the reward is NaN.") for each in result["failures"])
    assert result["return_mean"] == 4
    assert result["random_return"] == pytest.approx(4 / 3, abs=0.1)
    (again,) = rlcli.evaluate(result["dir"], "eval.episodes=3000", trust=True)
    assert again["failed"] == 6


def test_global_generators_repeat_and_are_given_back():
    def returns(callers_seed):
        random.seed(callers_seed)
        np.random.seed(callers_seed)
        (result,) = rlcli.train(f"{OWN}Careless-v0 limit=200 seeds=2 workers=1 eval.steps=100")
        assert random.random() == random.Random(callers_seed).random()
        assert np.random.random() == np.random.RandomState(callers_seed).random()
        return result["returns"]

    first = returns(1)
    assert first == returns(2)
    assert first[0] != first[1]


def test_pytorchs_generator_is_lent_like_the_others():
    def drawn(callers_seed):
        callers = torch.manual_seed(callers_seed).get_state()
        with isolated():
            number = torch.rand(1).item()
        assert torch.equal(torch.get_rng_state(), callers)
        return number

    assert drawn(1) == drawn(2)


def test_evaluation_stops_at_once_without_chance_and_repeats_with_it():
    (fixed,) = rlcli.train(f"{OWN}Corridor-v0 limit=500 agent.alpha=1 env.max_steps=50")
    assert (fixed["returns"], fixed["evaluation_episodes"]) == ([-4], 20)
    (rare,) = rlcli.train(f"{OWN}Lottery-v0 env.kwargs.Length=1 limit=300", out="run")
    assert 0 < rare["evaluation_noise"] < 0.02 * (rare["return_mean"] - 0.3)
    assert rlcli.evaluate("run", trust=True)[0]["returns"] == rare["returns"]
    assert rlcli.evaluate("run", "eval.episodes=7", trust=True)[0]["evaluation_episodes"] == 7


def test_a_network_is_scored_under_statistics_that_have_settled():
    class Threshold:
        memory_size = 0

        def __call__(self, seen, memory):
            return np.concatenate([np.full_like(seen, 0.1), seen], 1), memory

    game = experiment(f"{OWN}Gauge-v0 agent=dqn").game
    assert evaluate(game, {0: Threshold()}, 0, 50).mean == 1


@pytest.mark.parametrize(
    ("name", "keys", "random_return"),
    [
        ("FrozenLake-v1", "limit=300000", 0.0139),
        ("Taxi-v4", "limit=1000000", None),
        ("CliffWalking-v1", "limit=100000", None),
        ("Blackjack-v1", "limit=3000 eval.steps=6000", -0.39),
        ("CartPole-v1", "limit=3000 env.bins=4", 22.2),
        ("own_envs:ThawingLake-v0", "limit=300000 env.use_table=true eval.steps=20000", None),
        ("own_envs:Meddler-v0", "limit=500", 4 / 3),
        ("own_envs:Careless-v0", "limit=500", None),
        ("own_envs:Lottery-v0", "limit=500", 0.97 * 4 / 3),
        ("own_envs:Gauge-v0", "limit=1000 env.bins=4 eval.steps=1000", 0.5),
    ],
)
def test_the_reported_return_is_what_the_loaded_policy_really_earns(name, keys, random_return):
    (result,) = rlcli.train(f"env=gym env.id={name} eval.every=0 {keys}", out="run")
    random.seed(0)
    np.random.seed(0)
    env, policy = gymnasium.make(name, disable_env_checker=True), rlcli.load("run", trust=True)
    real = real_returns(policy, env, 220)[20:]  # once running statistics have settled
    noise = np.hypot(result["evaluation_noise"], real.std() / np.sqrt(len(real)))
    assert abs(result["return_mean"] - real.mean()) <= 3 * noise
    assert result["return_mean"] > result["random_return"]
    if random_return is not None:
        allowed = 3 * (result["random_return_noise"] or 0) + 1e-3
        assert result["random_return"] == pytest.approx(random_return, abs=allowed)
    assert result["optimal_return"] is None or ":" not in name


def test_only_what_is_named_is_imported_from_the_working_folder():
    # The last line of mine.py stands for a library's optional import.
    Path("cv9.py").write_text("open('ran', 'w')")
    Path("helper.py").write_text("from own_envs import Echo")
    Path("mine.py").write_text(
        "import contextlib, gymnasium, helper\n"
        "gymnasium.register('Mine-v0', 'helper:Echo')\n"
        "exec('with contextlib.suppress(ImportError): import cv9', {'contextlib': contextlib})\n"
    )
    path = list(sys.path)
    rlcli.train("env=gym env.id=mine:Mine-v0 limit=10 eval.steps=10")
    assert (sys.path, Path("ran").exists()) == (path, False)
