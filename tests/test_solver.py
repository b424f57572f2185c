import csv
import itertools
from pathlib import Path

import numpy as np
import pytest
from support import experiment

import rlcli
from rlcli.envs.solver import list_transitions
from rlcli.runner.evaluation import evaluate
from rlcli.runner.yardstick import yardstick_for

WORLD = "env.layout=four_by_three env.slip=0.2"


@pytest.mark.parametrize(
    ("gamma", "values"),
    [
        (1, ".851558 .907808 .957808 .801558 .700274 .745308 .695308 .651416 .427925"),
        (0.9, ".610462 .766207 .928180 .487235 .584934 .373852 .326623 .427543 .188825"),
    ],
)
def test_russell_and_norvigs_world(gamma, values):
    (solved,) = rlcli.solve(f"{WORLD} agent.gamma={gamma}")
    found = [value for row in solved["values"] for value in row if value is not None]
    assert found == pytest.approx(list(map(float, values.split())), abs=1e-6)
    assert solved["optimal_return"] == pytest.approx(0.745308, abs=1e-6)
    assert solved["policy"][0] == ["right", "right", "right", None]


def test_blob():
    (solved,) = rlcli.solve("env=blob")
    assert solved["optimal_return"] == pytest.approx(21.3178, abs=5e-5)
    assert solved["random_return"] == pytest.approx(-202.10, abs=5e-3)


@pytest.mark.parametrize("moving", [False, True])
def test_symmetric_starts_stand_for_all_of_them(moving):
    overrides = f"env=blob env.size=4 env.moving={moving}"
    (reduced,), (whole,) = rlcli.solve(overrides), rlcli.solve(overrides, out="solved")
    for name in ("optimal_return", "random_return"):
        assert reduced[name] == pytest.approx(whole[name], abs=1e-9)
    rows = list(csv.DictReader(Path("solved/solution.csv").read_text().splitlines()))
    assert len(rows) == 16 * 15 * (15 if moving else 14)


def test_the_time_limit_counts():
    short, enough = rlcli.solve("env.layout=dyna env.max_steps=13,14")
    assert short["optimal_return"] == pytest.approx(-0.04 * 13)
    assert enough["optimal_return"] == pytest.approx(1 - 0.04 * 13)


def test_the_policy_reaches_the_goal_when_steps_are_free():
    (solved,) = rlcli.solve("env.layout=dyna env.step_reward=0")
    plan, names = experiment("env.layout=dyna").game.plan, ["up", "right", "down", "left"]
    policy, cell = list(itertools.chain(*solved["policy"])), plan.start
    for _ in range(plan.route):
        cell = plan.moves[cell, names.index(policy[cell])]
    assert plan.symbols[cell] == "G"


@pytest.mark.parametrize(
    "overrides", ["experiment=slippery_maze", "env=blob env.size=3 env.moving=true"]
)
def test_exact_returns_agree_with_playing_the_game(overrides):
    made = experiment(f"{overrides} env.observation=image")
    game, yardstick = made.game, yardstick_for(made)
    transitions = list_transitions(game, 1e12, every_start=True)
    best = np.zeros((game.table_rows, game.actions))
    rows = [game.dynamics.row(game.rules, state, 0) for state in transitions.states]
    best[rows, transitions.best(game.horizon, 1e12).actions] = 1
    for table, exact in ((best, yardstick.optimal), (best * 0, yardstick.random)):
        score = evaluate(game, {0: table}, seed=0, episodes=20_000)
        assert score.mean == pytest.approx(exact, abs=4 * score.noise)
    assert game.return_limits[0][1] >= yardstick.optimal


@pytest.mark.parametrize("overrides", ["env=blob env.moving=true", "env.size=301"])
def test_a_short_run_on_a_large_game_leaves_the_optimum_unknown(overrides):
    (result,) = rlcli.train(f"{overrides} limit=1000 eval.episodes=2 eval.curve_episodes=0")
    assert result["optimal_return"] is result["regret"] is result["score"] is None
    assert result["random_return"] < 0
    assert not result["random_return_exact"]
