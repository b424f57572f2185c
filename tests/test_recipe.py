"""The parts of the one recipe: scaling from the data, εz-greedy, and returns of several steps."""

import shlex
from dataclasses import dataclass

import numpy as np
import pytest
from gymnasium import spaces
from support import (
    PLAIN_DQN,
    Counter,
    Doors,
    drawn,
    experiment,
    joined,
    learner_for,
    outcome_of,
    replay_of,
    run_to_the_limit,
    transitions,
)

from rlcli.agents.munchausen import munchausen_target
from rlcli.agents.qr_dqn import quantile_target
from rlcli.core.update_rule import Transition, keys_record, quantile_slope
from rlcli.envs.game import Dynamics, Game
from rlcli.kernels import rule
from rlcli.policies.ez_greedy import zeta_duration
from rlcli.runner.verdict import IMPROVING, verdict

IDLE = f"{PLAIN_DQN} agent.learning_starts=1e6 agent.num_envs=1 agent.batch_size=400"


@rule
def _toss(units, state, draw):
    state.coin, state.noise = draw < 0.5, draw * 100 % 1


@rule
def _call(units, state, actions, draw, rewards):
    rewards[0] = units[2] * (actions[0] == state.coin)
    _toss(units, state, draw)
    return False


@rule
def _show(units, state, player, out):
    out[0], out[1], out[2] = units[0] + units[1] * state.coin, state.noise / units[1], 7.0


@rule
def _side(units, state, player):
    return state.coin


@dataclass(frozen=True)
class Coin(Game):
    """Pays for naming a coin, which is shown in any units beside noise and a constant."""

    offset: float = 0.0
    scale: float = 1.0
    prize: float = 1.0

    action_names, horizon = ("tails", "heads"), 10
    state_type = np.dtype([("coin", np.int64), ("noise", float)])
    dynamics = Dynamics(_toss, _toss, _call, _show, _side)
    rules = property(lambda self: (self.offset, self.scale, self.prize))
    observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float64)


def on_coin(game, settings=""):
    recipe = "env=gym agent=dqn agent.hidden=[16] agent.gamma=0.5 eval.episodes=20 limit=1500"
    return experiment(f"{recipe} {settings}", game)


@pytest.mark.parametrize("units", [(1e9, 1.0, 1e5), (-3.0, 1e-3, 1e-5), (0.0, 1e3, 1.0)])
def test_units_change_nothing_that_is_learned(units):
    plain, other = on_coin(Coin()), on_coin(Coin(*units))
    usual, found = outcome_of(plain), outcome_of(other)
    assert usual.score.mean == 10
    assert found.score.mean == pytest.approx(10 * units[2])
    # The saved policy has the statistics, so it reads raw observations and gives true values.
    q = other.agent.q_function(other.game, found.weights, "cpu")
    values = q(np.array([[units[0] + units[1], 0.5 / units[1], 7.0]]), np.zeros((1, 0)))[0]
    assert values[0, 1] == pytest.approx(2 * units[2], rel=0.15)


def test_inputs_are_standardised_by_all_that_was_seen():
    learner = run_to_the_limit(learner_for(on_coin(Coin(5.0, 2.0), "agent.learning_starts=1e6")))
    buffer, weights = replay_of(learner), learner.weights()
    seen = buffer.frames.view(float)[buffer.frames.view(float)[:, 2] == 7]
    np.testing.assert_allclose(weights["input.offset"], seen.mean(0))
    np.testing.assert_allclose(weights["input.scale"], [*1 / seen.std(0)[:2], 0])


def test_rewards_are_in_units_of_the_discounted_returns_root_mean_square():
    settings = f"{IDLE} agent.normalise_rewards=true agent.gamma=0.5 agent.learning_starts=300"
    learner = run_to_the_limit(learner_for(experiment(f"{settings} limit=400", Counter(0, cap=2))))
    unit = learner.weights()["output.scale"][0]
    assert unit == pytest.approx(np.sqrt((1 + 1.5**2) / 2), rel=0.05)
    np.testing.assert_allclose(drawn(learner).samples["reward"], 1 / unit)


@pytest.mark.parametrize(
    "settings", ["agent.frames=2", "agent=qr_dqn agent.quantiles=3", "agent=munchausen"]
)
def test_both_backends_learn_alike_from_scaled_data(settings, monkeypatch):
    made = on_coin(Coin(50.0, 3.0, 20.0), f"policy.epsilon=1 limit=200 {settings}")
    first, dense = learner_for(made).weights(), run_to_the_limit(learner_for(made)).weights()
    monkeypatch.setattr(type(made.agent), "uses_torch", lambda *_: True)
    in_torch = run_to_the_limit(learner_for(made)).weights()
    np.testing.assert_allclose(joined(in_torch), joined(dense), atol=2e-4)
    assert np.abs(dense["dense0.weight"] - first["dense0.weight"]).max() > 0.01


def test_held_actions_have_zeta_lengths_and_take_up_their_share():
    draws = (np.arange(400_000) + 0.5) / 400_000
    lengths = np.array([zeta_duration(0.3, draw) for draw in draws])
    counts = np.bincount(lengths)
    assert counts[1] / counts[[2, 3]] == pytest.approx([4, 9], rel=0.01)
    assert lengths.sum() / (lengths.sum() + counts[0]) == pytest.approx(0.3, rel=0.02)


def test_a_held_action_repeats_within_its_episode_alone():
    settings = "policy.epsilon=1 agent.learning_starts=1e6 agent.num_envs=1 limit=5000"
    buffer = replay_of(run_to_the_limit(learner_for(on_coin(Coin(), settings))))
    actions = buffer.steps["action"][:5500, 0].reshape(500, 11)[:, :10]
    assert (actions[:, 1:] == actions[:, :-1]).mean() > 0.7
    assert (actions[1:, 0] == actions[:-1, -1]).mean() == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("cuts", [False, True])
def test_a_return_is_cut_before_an_exploratory_action(cuts):
    settings = f"{IDLE} agent.n_step=4 agent.n_step_cut={cuts} policy.epsilon=0.5 limit=300"
    learner = run_to_the_limit(learner_for(experiment(settings, Doors(cap=1000))))
    explores = replay_of(learner).steps["is_exploratory"][:, 0]
    assert 0.3 < explores[:300].mean() < 0.9
    for slot, later in drawn(learner).samples[["slot", "next_slot"]].tolist():
        stops = [at for at in range(slot + 1, slot + 4) if cuts and explores[at]]
        assert later == min(*stops, slot + 4, 300)


def test_a_lambda_return_by_hand():
    settings = f"{IDLE} agent.n_step=2 agent.gamma=0.5 agent.trace_decay=0.75 limit=2"
    learner = run_to_the_limit(learner_for(experiment(settings, Counter(top=9, cap=9))))
    replay_of(learner).steps["value"][:3, 0] = 1000, 8, 1000
    assert transitions(learner) == {
        ((0,), 0, 1 + 0.5 * (0.25 * 8 + 0.75 * 1), 0.5 * 0.75 * 0.5, (2,)),
        ((1,), 0, 1, 0.5, (2,)),
    }


DECOY = np.array([1e3, -1e3])


@pytest.mark.parametrize(("floor", "bonus"), [(9, -np.log(4)), (0.5, -0.5)])
def test_munchausens_target_by_hand(floor, bonus):
    made = experiment(f"agent=munchausen agent.tau=1 agent.bonus=0.5 agent.bonus_clip={floor}")
    step = Transition(0, 2.0, 0.1, DECOY, DECOY, np.log([1, 3]), np.log([2, 5]))
    found = munchausen_target(keys_record(made.agent)[0], step)
    assert found == pytest.approx(2 + 0.5 * bonus + 0.1 * np.log(7))


def test_quantile_regression_by_hand():
    step = Transition(0, 2.0, 0.5, DECOY, DECOY, DECOY, np.array([1.0, 3]), np.array([99.0, -8]))
    assert quantile_target(None, step) == 2 + 0.5 * -8
    assert [quantile_slope(error, 0.75, True) for error in (-3, 0.5)] == [-0.75, 0.125]


def test_pqn_updates_in_bursts_on_its_latest_rollout():
    made = on_coin(Coin(), "agent=pqn agent.num_envs=4 agent.batch_size=16 limit=1500")
    learner = run_to_the_limit(learner_for(made))
    assert learner.progress[0]["updates"] == 1500 // 64 * 16
    assert len(replay_of(learner).ages) == 64 + 4
    assert outcome_of(made).score.mean == 10


def test_a_run_no_better_than_random_says_so_and_its_next_command_works(cli):
    done = cli("train", "env=blob", "env.size=4", "limit=1", "--out", "my run")
    *_, said, command = done.err.splitlines()
    assert "no better than random play" in said
    assert command == "rlcli resume 'my run' limit=4"
    assert cli(*shlex.split(command)[1:], "--json").results[0]["steps"] == 4
    assert "longer" not in cli("train").err


@pytest.mark.parametrize(("earlier", "expected"), [(4.0, IMPROVING), (7.5, None)])
def test_a_steep_end_of_the_curve_is_still_improving(earlier, expected):
    figures = {"return_mean": 8.0, "evaluation_noise": 0.1, "random_return": 0.0}
    figures |= dict.fromkeys(("return_limits", "optimal_return", "reward_threshold"))
    curve = {"step": np.arange(1, 11), "eval_return": np.array([0] * 6 + [earlier] * 2 + [8, 8])}
    assert verdict(experiment(), figures | {"random_return_noise": None}, {0: curve}) == expected
