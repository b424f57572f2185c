"""The textbook's games and experiments, and what is kept of learning online."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from folders import read_rows
from interpreter import interpreted
from PIL import Image
from support import TEXTBOOK_EXPERIMENTS, advance_to, experiment, learner_for

import rlcli
from rlcli.config.request import Request
from rlcli.core.episode_log import log_episode, new_log, packed, rows_of
from rlcli.core.progress import PROGRESS
from rlcli.errors import InputError
from rlcli.kernels import records
from rlcli.runs.records import read_episodes
from rlcli.runs.writer import write_config

BIAS = "env=maximisation_bias workers=1 eval.every=0"


@pytest.mark.parametrize(
    ("game", "optimum"),
    [
        ("cliff", -13),
        ("windy", -15),
        ("windy env.king_moves=true", -7),
        ("bandit env.problem=null", 1.538753),  # the expected greatest of ten normal numbers
        ("maximisation_bias", 0),
        ("changing_maze env.step_reward=-1 env.goal_reward=-1", -16),
    ],
)
def test_the_optima_are_the_books(game, optimum):
    assert rlcli.solve(f"env={game}")[0]["optimal_return"] == pytest.approx(optimum, abs=1e-6)


def test_the_cliff_is_gymnasiums():
    table, theirs = experiment("env=cliff").game.rules, gymnasium.make("CliffWalking-v1").unwrapped
    for state, action in np.ndindex(37, 4):
        ours = (part[state, action, 0] for part in (table.successors, table.rewards, table.ends))
        assert theirs.P[state][action] == [(1.0, *ours)]


def test_the_mountain_car_moves_as_gymnasiums():
    game, theirs = experiment("env=mountain_car").game, gymnasium.make("MountainCar-v0").unwrapped
    state, (actions, rewards), ends = game.new_states(1)[0], game.new_turn(), False
    state.position, theirs.state = -0.5, (-0.5, 0.0)
    while not ends:
        assert state.item() == pytest.approx(theirs.state)
        actions[0] = 2 * (state.velocity > 0)
        ends = game.dynamics.step(game.rules, state, actions, 0.0, rewards)
        assert theirs.step(actions[0])[1:3] == (rewards[0], ends)


@np.errstate(over="ignore")
def test_each_seed_has_its_own_bandit_with_normal_rewards():
    game = experiment("env=bandit env.problem=null env.noise=2").game
    means = np.array([game.for_seed(seed).rules.means for seed in range(300)])
    assert (means.mean(), means.std()) == pytest.approx((0, 1), abs=0.05)
    own, (actions, rewards), paid = game.for_seed(0), game.new_turn(), []
    for draw in np.random.default_rng(0).random(4000):
        own.dynamics.step(own.rules, own.new_states(1)[0], actions, draw, rewards)
        paid.append(rewards[0] - means[0, 0])
    assert np.quantile(paid, [0.16, 0.5, 0.84]) == pytest.approx([-2, 0, 2], abs=0.15)


def test_walls_change_at_their_step_of_training():
    made = experiment("env=changing_maze env.first_layout=gap_left env.layout=gap_right")
    with interpreted():
        learner, cells = learner_for(made), []
        for step in range(1, 3000):
            cells.append(learner.state()["states"].view(made.game.state_type)["cell"].item())
            advance_to(learner, step)
    left, right = 27, 35
    assert (left in cells[:1001], right in cells[:1001]) == (True, False)
    assert (left in cells[1020:], right in cells[1020:]) == (False, True)


def test_a_long_log_keeps_the_means_of_whole_stretches():
    log, progress = new_log(True), records(1, PROGRESS)[0]
    for episode in range(1, 2503):
        progress.episodes, progress.steps = episode, 3 * episode
        log_episode(log[0], progress, float(episode), 3, episode % 2 == 0)
        assert episode != 1000 or len(rows_of(packed(log))) == 1000
    whole = [[end, 3 * end, end - 1.5, 3, 0.5] for end in range(4, 2501, 4)]
    assert rows_of(packed(log)).tolist() == [*whole, [2502, 7506, 2501.5, 3, 0.5]]


def test_a_report_shows_and_tests_the_returns_in_training():
    grid = "policy.schedule=constant policy.epsilon=0.1,0.5,1 env.mean=1 episodes=60 seeds=12"
    results = rlcli.train(f"{BIAS} {grid} eval.curve_episodes=0", out="grid")
    logs = np.array(list(read_episodes(Path(results[2]["dir"])).values()))
    assert sorted(logs[..., 2].mean(1)) == pytest.approx(sorted(results[2]["train_returns"]), 1e-4)
    assert (logs[..., 3] == 1 + logs[..., 4]).all()  # going left takes two steps
    assert (logs[..., 3].cumsum(1) == logs[..., 1]).all()

    first, _, last = rlcli.compare("grid", out="report")
    assert last["train_return_mean"] == pytest.approx(np.mean(results[2]["train_returns"]))
    assert last["train_return_median_ci"][0] < 0.5 < last["train_return_median_ci"][1]
    assert first["train_differences"][1]["p_value"] < 0.05
    rows = [row for row in read_rows("report/episodes.csv") if row["curve"] == "% left"]
    assert [float(row["mean"]) for row in rows[120:]] == pytest.approx(logs[..., 4].mean(0))
    means = [float(row["mean"]) for row in read_rows("report/sensitivity.csv")]
    assert means == pytest.approx([np.mean(each["train_returns"]) for each in results])


def test_snapshots_become_a_gif_and_change_no_result():
    overrides = "env.layout=dyna limit=1000 workers=1 eval.every=0"
    (plain,) = rlcli.train(overrides)
    (filmed,) = rlcli.train(f"{overrides} checkpoint.snapshots=4", out="run")
    assert filmed["train_returns"] == plain["train_returns"]
    rlcli.compare("run", out="report")
    with Image.open("report/values.gif") as film:
        assert film.n_frames == 5
    ended = [row for row in read_rows("report/episodes.csv") if "completed" in row["curve"]]
    assert float(ended[-1]["mean"]) == int(read_rows("run/metrics.csv")[-1]["episodes"])


def labels(overrides, **options):
    return [label for label, _ in Request(overrides, **options).grid()]


@pytest.mark.parametrize("name", TEXTBOOK_EXPERIMENTS)
def test_each_experiment_has_enough_seeds_and_reads_back(name):
    _, last = Request(f"experiment={name}").grid()[-1]
    assert last.run.seeds >= (2000 if last.config["env"]["name"] == "bandit" else 100)
    write_config(Path("saved.yaml"), last.config)
    assert Request(config="saved.yaml").grid()[0][1].config == last.config


def test_an_experiment_compares_its_lines_less_what_is_typed(tmp_path):
    assert labels("experiment=cliff_walking") == [{"agent": "sarsa"}, {"agent": "tabular"}]
    assert labels("experiment=cliff_walking agent=double_q") == [{}]
    assert labels("experiment=ucb_testbed policy.c=1")[0] == {"policy": "ucb"}
    assert labels("experiment=optimistic_start")[0] == {"agent.initial_q": 5, "policy.epsilon": 0}
    Path("experiment").mkdir()
    Path("experiment/mine.yaml").write_text("# @package _global_\ncompare: [agent.alfa=1]")
    with pytest.raises(InputError, match=r"agent\.alfa"):
        labels("experiment=mine", config_dir=tmp_path)
