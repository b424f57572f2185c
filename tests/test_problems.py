"""Users' own problems: masks, turns, ways in, awkward simulators and their own yardsticks."""

import csv
import shutil
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from support import experiment, learner_for
from typer.testing import CliRunner

import rlcli
from rlcli.cli.app import app
from rlcli.envs.outside import modules
from rlcli.envs.outside.actions import Actions
from rlcli.envs.outside.contract import Breach

DOORS = "env=gym env.id=own_problems:Doors eval.every=0 eval.episodes=200 limit=900"
NIM = "env=pettingzoo env.id=own_problems:Nim limit=3000 eval.every=1500 eval.episodes=200"
DQN = "agent=dqn agent.hidden=[16] agent.num_envs=2 agent.batch_size=16"


@pytest.fixture(autouse=True)
def _own_problems_in_the_working_folder(_in_an_empty_folder):
    shutil.copy(Path(__file__).with_name("own_problems.py"), ".")


def trained_to(learner, steps):
    while learner.progress[0]["steps"] < steps:
        learner.advance(steps)
    return learner


def same(weights, others):
    return all(np.array_equal(part, others[name]) for name, part in weights.items())


@pytest.mark.parametrize("keys", ["", "env.kwargs.gives=method", DQN])
def test_a_mask_binds_training_evaluation_random_play_and_the_loaded_policy(keys):
    (result,) = rlcli.train(f"{DOORS} agent.gamma=0 {keys}", out="run")
    assert result["return_mean"] == pytest.approx(10, abs=0.3)
    assert result["random_return"] == pytest.approx(6, abs=0.3)
    policy = rlcli.load("run", trust=True)
    assert (policy.act(0, [0, 1, 1]), policy.act(0, np.array([False, True, False]))) == (2, 1)
    with pytest.raises(ValueError, match="give act the mask"):
        policy.act(0)


def test_a_mask_with_no_legal_action_is_named():
    with pytest.raises(rlcli.RunError, match="at step 2 of episode 1: the action mask leaves no"):
        rlcli.train([*DOORS.split(), "env.kwargs.gives='nothing legal'"])


def test_masks_of_each_form_by_hand():
    pairs = Actions(spaces.MultiDiscrete([2, 3]))
    for mask in (
        [0, 1, 1, 0, 1],
        (np.array([0, 1]), np.array([1, 0, 1])),
        np.outer([0, 1], [1, 0, 1]),
    ):
        assert [pairs[n].tolist() for n in np.flatnonzero(pairs.legal(mask))] == [[1, 0], [1, 2]]
    for mask in ([1, 1], [0, 2, 1, 0, 1], np.array([0, -np.inf, 0, 0, 0])):
        with pytest.raises(Breach, match="the action mask"):
            pairs.legal(mask)


def test_taxis_random_policy_obeys_its_mask():
    masked, plain = rlcli.solve("env=gym env.id=Taxi-v4 env.masks=true,false")
    assert masked["optimal_return"] == pytest.approx(plain["optimal_return"])
    assert plain["random_return"] < -700 < -200 <= masked["random_return"] < -150


def test_no_illegal_action_reaches_taxi():
    illegal = []

    class Audit(gymnasium.Wrapper):
        def step(self, action):
            illegal.append(not self.unwrapped.action_mask(self.unwrapped.s)[action])
            return super().step(action)

    keys = {"env": "gym", "env.id": "Taxi-v4", "env.wrappers": [Audit], "eval.episodes": 2}
    rlcli.train(keys | {"limit": 2000, "eval.every": 0, "eval.steps": 500})
    assert (len(illegal) > 2000, any(illegal)) == (True, False)


def test_a_baseline_and_numbers_from_info():
    keys = f"{DOORS} agent.gamma=0 env.baseline=own_problems:"
    (result,) = rlcli.train(f"{keys}lowest_door")
    assert result["baseline_return"] == pytest.approx(2, abs=0.3)
    for stats, mean in (
        (result["stats"], result["return_mean"]),
        (result["baseline_stats"], result["baseline_return"]),
    ):
        assert (stats["total_cost"], stats["final_is_done"]) == pytest.approx((12 - mean, 1))
    with pytest.raises(rlcli.RunError, match="which the mask forbids"):
        rlcli.train(f"{keys}locked_door")


def test_wrappers_and_nested_arguments_are_saved_with_the_run():
    wrappers = "env.wrappers=[{own_problems.Bonus:{amount:10}},{TimeLimit:{max_episode_steps:2}}]"
    (result,) = rlcli.train(f"{DOORS} {wrappers} env.kwargs.pay.each.factor=0", out="run")
    assert result["returns"] == rlcli.evaluate("run", trust=True)[0]["returns"] == [20]


def test_python_may_give_callables():
    problems = modules.import_named("own_problems")
    keys = dict(each.split("=") for each in DOORS.split())
    keys["env.id"] = lambda: problems.Doors(pay={"each": {"factor": 0}})
    (result,) = rlcli.train(keys | {"env.wrappers": [partial(problems.Bonus, amount=1)]}, out="run")
    assert result["returns"] == [6]
    del modules.GIVEN[modules.name_of(keys["env.id"])]  # as in another process
    with pytest.raises(rlcli.InputError, match="give it again"):
        rlcli.evaluate("run", "env.kwargs.a=1", trust=True)
    assert rlcli.load("run", trust=True, env=problems.Doors).act(0, [0, 0, 1]) == 2


def test_minigrid_through_its_own_wrappers():
    game = experiment(
        "env=gym env.id=minigrid:MiniGrid-Empty-5x5-v0 agent=dqn "
        "env.wrappers=[{minigrid.wrappers.ViewSizeWrapper:{agent_view_size:3}},"
        "minigrid.wrappers:ImgObsWrapper]"
    ).game
    assert game.observation_space.shape == (3, 3, 3)


@pytest.mark.parametrize("key", ["wrappers: [Sly.Wrapper]", "baseline: sly.policy"])
def test_a_strangers_file_cannot_name_code(key):
    Path("theirs.yaml").write_text(f"env: {{name: gym, {key}}}")
    with pytest.raises(rlcli.InputError, match="--trust"):
        rlcli.train(config="theirs.yaml")


def test_only_ones_own_unedited_run_opens_without_trust(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delitem(sys.modules, "own_problems", raising=False)
    monkeypatch.setattr(modules, "FOLDERS", {})
    monkeypatch.setattr(modules, "GIVEN", {})
    rlcli.train(DOORS, out="run")
    rlcli.resume("run", "limit=1000")
    shutil.copytree("run", "theirs/run")
    Path("theirs/own_problems.py").write_text("raise SystemExit('their code ran')")
    monkeypatch.chdir("theirs")
    del sys.modules["own_problems"]
    modules.FOLDERS.clear()
    with pytest.raises(rlcli.InputError, match="--trust"):
        rlcli.load("run")
    assert rlcli.evaluate("../run")[0]["return_mean"] > 6
    config = Path("../run/config.yaml")
    config.write_text(config.read_text().replace(":Doors", ":LicensedDoors"))
    with pytest.raises(rlcli.InputError, match="--trust"):
        rlcli.load("../run")


def test_a_simulator_with_one_licence_trains_and_its_crash_is_named():
    keys = f"{DOORS.replace(':Doors', ':LicensedDoors')} {DQN} agent.gamma=0"
    assert rlcli.train(keys)[0]["return_mean"] == pytest.approx(10, abs=0.3)
    with pytest.raises(
        rlcli.RunError, match="step 1 of episode 1: its process ended with status 7"
    ):
        rlcli.train(f"{keys} agent.num_envs=1 env.kwargs.crashes=true")


def test_worker_processes_change_no_result_and_a_slow_simulator_gets_them():
    here, there = (
        trained_to(learner_for(experiment(f"{DOORS} {DQN} env.processes={each}")), 301).weights()
        for each in ("false", "true")
    )
    assert same(here, there)
    assert experiment(f"{DOORS} env.kwargs.pause=0.003").game.processes


@pytest.mark.parametrize(
    ("keys", "is_same"),
    [
        (DOORS, True),
        (f"{DOORS} {DQN}", True),
        (NIM, True),
        (f"{DOORS} env.kwargs.keeps_seed=false", False),
    ],
)
def test_a_resumed_run_replays_its_episodes(keys, is_same):
    made = experiment(keys)
    unbroken, resumed = trained_to(learner_for(made), 208), learner_for(made)
    state = {name: part.copy() for name, part in unbroken.state().items()}
    resumed.restore(state, [unbroken.new_observations()] if "dqn" in keys else [])
    weights = (trained_to(each, 600).weights() for each in (unbroken, resumed))
    assert (same(*weights), made.game.is_replayable) == (is_same, is_same)


def test_self_play_finds_the_winning_move_from_each_seat():
    (result,) = rlcli.train(f"{NIM} agent.gamma=0.5", out="run")
    first, second = (each["return_mean"] for each in result["agents"].values())
    assert first == 1
    assert second > 0.5
    assert result["return_mean"] == pytest.approx((first + second) / 2)
    assert result["stats"]["win_rate"] == pytest.approx((1 + result["return_mean"]) / 2)
    with Path("run/metrics.csv").open() as file:
        assert [bool(row["return_against_earlier"]) for row in csv.DictReader(file)] == [0, 1]
    seen = {"observation": np.full(12, 6), "action_mask": np.ones(3, np.int8)}
    # One discount for its own turn, and none for the reply in between.
    assert rlcli.load("run", trust=True).q_values(seen)[1] == pytest.approx(0.5, abs=0.1)


def test_a_network_learns_a_turn_based_game_from_each_seat():
    (result,) = rlcli.train(f"{NIM} {DQN} agent.steps_per_update=2 agent.alpha=0.01")
    first, second = (each["return_mean"] for each in result["agents"].values())
    assert (first, second > 0.5) == (1, True)


@pytest.mark.parametrize(("kind", "anchor"), [("walks", 1), ("stands", None), ("splits", None)])
def test_a_channel_with_one_moving_pixel_becomes_the_anchor(kind, anchor):
    made = experiment(f"env=gym env.id=own_problems:Board env.kwargs.kind={kind} agent=dqn")
    assert made.agent.anchor == anchor


def test_a_turn_based_run_plays_a_person_a_pupil_and_onnx_runtime(cli):
    rlcli.train(NIM, out="run")
    arguments = ["play", "run", "env.others=human", "--trust"]
    played = CliRunner().invoke(app, arguments, input="7\n3\n").stdout
    assert "player_0 played 2." in played
    assert "'7' is not a legal move" in played
    assert played.endswith("player_1's return: -1\n")
    assert cli("train", *NIM.split(), "env.others=human").status == 2
    assert rlcli.train(f"{NIM} env.first=run", trust=True)[0]["returns"] == [-1]
    assert cli("export", "run", "--onnx", "nim.onnx", "--trust").status == 0
    seen = {"observation": np.full((2, 12), 6), "action_mask": np.int8([[1, 1, 1], [0, 0, 1]])}
    assert onnxruntime.InferenceSession("nim.onnx").run(["action"], seen)[0].tolist() == [2, 3]
    assert "never overwrites" in cli("export", "run", "--onnx", "nim.onnx", "--trust").err


def test_a_network_with_a_memory_is_refused_for_turns():
    with pytest.raises(rlcli.InputError, match="cannot learn a turn-based game"):
        experiment(f"{NIM} agent=dqn agent.frames=2")
