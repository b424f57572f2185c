"""Games of several players: their rules, who plays each side, and what each one learns."""

import csv
import itertools
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test
from support import experiment, learner_for, outcome_of, run_to_the_limit, transitions

import rlcli
from rlcli.envs.pong import DOWN, FIRE, STAY, UP
from rlcli.runner.evaluation import evaluate

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")
GAMES = [
    ("pong", {"points": 2, "max_steps": 300}),
    ("pong", {"observation": "image", "frame_skip": 3, "max_steps": 100}),
    ("pursuit", {}),
    ("pursuit", {"observation": "compact", "evaders": 3, "layout": "dyna"}),
]
CORRIDOR = "env=pursuit env.pursuers=1 env.head_start=1 env.step_reward=0 env.observation=compact"
SMALL_DQN = "agent=dqn agent.hidden=[8] agent.batch_size=600 agent.exploring_starts=0"
SMALL_PONG = "env=pong env.height=5 env.width=5 env.max_steps=300 eval.episodes=20 eval.every=0"


def maze(rows):
    Path("maze.txt").write_text(rows)
    return "env.layout=maze.txt"


def step(game, state, actions, draw=0.5):
    rewards = np.zeros(game.players)
    ended = game.dynamics.step(game.rules, state, np.array(actions), draw, rewards)
    return rewards.tolist(), ended


def started(overrides, **fields):
    game = experiment(overrides).game
    state = game.new_states(1)[0]
    game.dynamics.reset(game.rules, state, 0.0)
    for name, value in fields.items():
        if isinstance(value, list):
            state[name][: len(value)] = value
        else:
            state[name] = value
    return game, state


@pytest.mark.parametrize(("name", "keys"), GAMES)
def test_pettingzoo_accepts_the_game(name, keys):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parallel_api_test(rlcli.parallel_env(name, **keys), num_cycles=200)
        parallel_seed_test(lambda: rlcli.parallel_env(name, **keys))


@pytest.mark.parametrize("overrides", ["env=pong", "env=pursuit env.evaders=2"])
def test_each_players_observation_leads_back_to_its_table_row(overrides):
    game, state = started(overrides)
    every = game.every_observation()
    for draw, player in itertools.product(np.linspace(0, 0.99, 60), range(game.players)):
        game.dynamics.scatter(game.rules, state, draw)
        seen, row = game.observation_of(state, player), game.dynamics.row(game.rules, state, player)
        assert game.row_seen(seen) == row
        assert every[row].tolist() == seen.tolist()


@pytest.mark.parametrize(("y", "slope"), [(3, -1), (4, 0), (5, 1)])
def test_the_cell_that_the_ball_meets_sets_its_slope(y, slope):
    game, state = started("env=pong", x=10, y=y, dx=1, dy=0, paddles=[0, 3])
    assert step(game, state, [STAY, STAY], draw=0.0) == ([0, 0], False)
    assert (state.dx, state.dy, state.paddle_bounces) == (-1, slope, 1)


@pytest.mark.parametrize("rho", [1, 0.25, -1])
@pytest.mark.parametrize(("y", "dy", "draw"), [(8, 0, 0.9), (3, 1, 0.1)])
def test_a_miss_or_a_glance_pays_minus_one_and_rho(rho, y, dy, draw):
    game, state = started(f"env=pong env.rho={rho}", x=10, y=y, dx=1, dy=dy, scores=[20, 0])
    assert step(game, state, [STAY, STAY], draw) == ([rho, -1], True)
    assert (state.x, state.dx, state.scores.tolist()) == (0, 0, [21, 0])


def test_only_the_server_serves_and_a_long_wait_forces_it():
    game, state = started("env=pong env.serve_wait=3")
    for action in (UP, DOWN):
        step(game, state, [action, FIRE])
        assert state.dx == 0
    step(game, state, [STAY, STAY])
    assert (state.dx, state.serving_frames) == (1, 3)


def test_frame_skip_holds_an_action():
    game, state = started("env=pong env.frame_skip=3", x=3, y=8, dx=1, dy=1)
    step(game, state, [UP, DOWN])
    assert (state.x, state.y, state.wall_bounces, state.paddles.tolist()) == (6, 7, 1, [0, 6])


def test_rho_changes_no_physics_and_statistics_stay_finite_when_no_point_is_lost():
    def stats(more):
        return evaluate(experiment(f"env=pong {more}").game, {}, 0, 5).stats

    assert stats("env.rho=1") == stats("env.rho=-1")
    endless = stats("env.left=scripted env.right=scripted env.glance=0 env.max_steps=1101")
    assert endless["paddle_bounces_per_point"] == 100
    assert (endless["serving_steps_per_point"], endless["point_rate"]) == (1, 0.5)


def test_the_script_beats_random_play():
    game = experiment("env=pong env.left=scripted env.right=random").game
    assert evaluate(game, {}, 0, 500).stats["point_rate"] > 0.95


@pytest.mark.parametrize("cells", [[1, 2], [2, 1]])
def test_swapping_cells_is_a_capture(cells):
    game, state = started(f"{CORRIDOR} {maze('S...G')}", cells=cells)
    towards = [1, 3] if cells[0] < cells[1] else [3, 1]
    assert step(game, state, towards) == ([-1, 1], True)


def test_pursuers_start_apart_and_far_enough():
    game, state = started("env=pursuit env.pursuers=6 env.evaders=2")
    for draw in np.linspace(0, 0.99, 50):
        game.dynamics.reset(game.rules, state, draw)
        assert len(set(state.cells[:8])) == 8
        assert game.rules.distances[state.cells[:2]][:, state.cells[2:8]].min() >= 5


def test_pursuits_scripts_do_what_they_say():
    def stats(roles):
        game = experiment(f"env=pursuit {roles}").game
        return evaluate(game, {}, 0, 200).stats | {"route": game.plan.route}

    alone = stats(f"env.evader=blind env.pursuers=1 env.head_start=9 {maze('G...S' + '.' * 12)}")
    assert (alone["goal_rate"], alone["episode_steps"]) == (1, alone["route"])
    assert 0.2 < stats("env.evader=blind")["goal_rate"] < 0.8
    wandering = stats("env.evader=random")["capture_rate"]
    assert stats("env.evader=scripted")["capture_rate"] < wandering / 5
    assert stats("env.evader=random env.pursuer=scripted")["capture_rate"] == 1 > wandering


def test_the_image_has_walls_opponents_allies_self_and_goal():
    game, state = started(
        f"{CORRIDOR} agent=dqn env.observation=image env.pursuers=2 {maze('#S...G')}",
        cells=[1, 3, 4],
    )
    assert game.observation_of(state, 2)[0].argmax(0).tolist() == [0, 1, 3, 4, 5]


def test_both_players_store_an_end_that_one_of_them_brought():
    both = f"{CORRIDOR} env.pursuer=learn env.head_start=1 {maze('G.S.')} policy.epsilon=1"
    tables = outcome_of(
        experiment(
            f"{both} agent.initial_q=5 agent.alpha=1 limit=1e5 agent.gamma=0 agent.alpha_decay=0"
        )
    ).weights
    assert tables["evader/q"].min() == tables["pursuer/q"].min() == -1
    learner = run_to_the_limit(learner_for(experiment(f"{both} {SMALL_DQN} limit=3000")))
    stay = 4
    evader, pursuer = ({each[1:4] for each in transitions(learner, policy)} for policy in range(2))
    assert (stay, -1, 0) in evader
    assert (stay, 1, 0) in pursuer
    assert all((discount == 0) == (reward != 0) for _, reward, discount in evader | pursuer)


@pytest.mark.parametrize("agent", ["agent.initial_q=7", SMALL_DQN])
def test_a_player_that_leaves_stops_and_the_others_go_on(agent):
    teams = f"{CORRIDOR} env.evaders=2 env.share=false env.head_start=5 {maze('GS.........')}"
    made = experiment(f"{teams} {agent} limit=6000 policy.epsilon=1")
    learner = run_to_the_limit(learner_for(made))
    for policy in range(2):
        if made.agent.family == "network":
            cells = {each[0][0] for each in transitions(learner, policy)}
        else:
            rows = np.flatnonzero((learner.weights()[f"evader_{policy}/q"] != 7).any(1))
            cells = set(made.game.every_observation()[rows, 0].tolist())
        assert 0 not in cells > {1, 2, 3}  # 0 is the goal
    game, state = started(teams, cells=[1, 3, 9])
    assert step(game, state, [3, 4, 4]) == ([1, 0, -1], False)
    assert step(game, state, [1, 1, 4]) == ([0, 0, 0], False)
    assert state.cells[:2].tolist() == [0, 4]


@pytest.mark.parametrize(
    ("overrides", "policies"),
    [
        ("env=pong", {"left", "right"}),
        ("env=pong env.share=true", {"left"}),
        ("env=pong env.left=random", {"right"}),
        ("env=pursuit env.pursuer=learn", {"evader", "pursuer"}),
        (
            "env=pursuit env.evader=blind env.pursuer=learn env.share=false",
            {"pursuer_0", "pursuer_1"},
        ),
    ],
)
def test_each_agent_or_each_team_has_a_table(overrides, policies):
    weights = run_to_the_limit(learner_for(experiment(f"{overrides} limit=5000"))).weights()
    assert weights.keys() == {f"{policy}/q" for policy in policies}
    assert all(table.any() for table in weights.values())


def test_rivals_play_short_steep_rallies_and_partners_long_flat_ones(cli):
    rivals, partners = cli(
        "train",
        "experiment=pong_cooperation",
        "env.rho=1,-1",
        "seeds=1",
        "eval.every=0",
        "--json",
        "--out",
        "both",
    ).results
    bounces, walls, serving = (
        partners["stats"][name] / rivals["stats"][name] for name in list(rivals["stats"])[:3]
    )
    assert (bounces > 10, walls < 0.2, serving > 1) == (True, True, True)
    assert rivals["agents"]["left"]["returns"] == [-rivals["agents"]["right"]["return_mean"]]
    (row,) = csv.DictReader(Path(rivals["dir"], "metrics.csv").read_text().splitlines())
    assert float(row["eval_return_left"]) == float(row["eval_return"])
    assert float(row["paddle_bounces_per_point"]) < 20
    assert "wall bounces" in cli("eval", "both").out


@pytest.mark.parametrize("learner", ["agent=tabular", "agent=dqn"])
@pytest.mark.parametrize("teacher", ["agent=tabular", "agent=dqn"])
def test_a_frozen_side_plays_as_its_run_did_and_travels_with_the_folder(teacher, learner):
    (first,) = rlcli.train(f"{SMALL_PONG} {teacher} env.right=scripted limit=20000", out="first")
    (again,) = rlcli.evaluate("first", "env.left=first")
    assert again["returns"] == first["returns"]
    (second,) = rlcli.train(f"{SMALL_PONG} {learner} env.right=first limit=3000", out="second")
    assert second["agents"]["right"]["role"] == "frozen"
    shutil.rmtree("first")
    Path("second").rename("moved")
    assert rlcli.evaluate("moved")[0]["returns"] == second["returns"]
    assert rlcli.train(config="moved/config.yaml")[0]["returns"] == second["returns"]


def test_a_network_with_memory_can_be_frozen_for_another_network():
    rlcli.train(f"{SMALL_PONG} agent=dqn agent.frames=2 limit=500", out="first")
    (result,) = rlcli.train(f"{SMALL_PONG} agent=dqn env.left=first limit=500 seeds=2")
    assert result["returns"] == result["agents"]["right"]["returns"]
    with pytest.raises(rlcli.InputError, match="has a memory"):
        rlcli.train(f"{SMALL_PONG} env.left=first")
    with pytest.raises(rlcli.InputError, match="cannot read the state of a 10×12"):
        rlcli.train("env=pong env.left=first")


@pytest.mark.parametrize(("rho", "opponent"), [(1, "scripted"), (-1, None)])
def test_a_sweep_scores_rivals_against_a_fixed_opponent(rho, opponent):
    (result,) = rlcli.sweep(f"{SMALL_PONG} env.rho={rho} limit=20000 sweep.trials=4", out="sweep")
    assert result["opponent"] == opponent
    assert result["test"]["agents"]["right"]["role"] == (opponent or "learn")
    assert rlcli.evaluate("sweep")[0]["returns"] == result["test"]["returns"]


def test_load_gives_each_agents_policy():
    rlcli.train(f"{SMALL_PONG} limit=20000", out="run")
    env = rlcli.parallel_env("pong", height=5, width=5)
    seen = env.reset(seed=0)[0]["left"]
    left, right = (rlcli.load("run", agent=name).q_values(seen) for name in env.agents)
    assert left.tolist() == rlcli.load("run").q_values(seen).tolist() != right.tolist()
    with pytest.raises(rlcli.InputError, match="only for left, right"):
        rlcli.load("run", agent="middle")


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("env=pong env.rho=1.5", "env.rho must be a number at least -1 and at most 1"),
        ("env=pursuit env.size=5 env.evaders=9", "11 players, and the maze has 7 free cells"),
        ("env=pursuit env.size=5 env.pursuers=4", "free cells are 5 moves from the evaders"),
        ("env=pong env.right=scriptd", "Did you mean scripted?"),
        ("env=pong env.right=.", "is not a run folder"),
        ("env=pong env.left=random env.right=scripted", "No side learns"),
        ("env=pong env.observation=image", "Use env.observation=state"),
        ("eval.opponent=random", "more than one side"),
    ],
)
def test_impossible_settings_are_refused(cli, overrides, cause):
    done = cli("train", *overrides.split())
    assert (done.status, cause in " ".join(done.err.split())) == (2, True), done.err
    assert not Path("outputs").exists()
