"""What the replay hands to an update."""

from collections import Counter as Tally

import numpy as np
import pytest
from support import (
    PLAIN_DQN,
    Counter,
    about_to_act_on,
    advance_to,
    drawn,
    experiment,
    learn_from_errors,
    learner_for,
    replay_of,
    run_to_the_limit,
    transitions,
)

from rlcli.core import priorities

PLAIN = f"{PLAIN_DQN} agent.batch_size=400 agent.learning_starts=1e6 agent.gamma=0.5 "
PLAIN += "agent.num_envs=1"


def after(settings, game=None):
    return run_to_the_limit(learner_for(experiment(f"{PLAIN} {settings}", game)))


def pairs(learner):
    return {(before[-1], later[-1]) for before, *_, later in transitions(learner)}


def sequences(learner, steps):
    """Each distinct (observations, weights, observations bootstrapped from)."""
    observations, samples = drawn(learner)
    seen = observations.reshape(steps + 1, -1)
    weights, ahead = (samples[name].reshape(steps, -1) for name in ("weight", "ahead"))
    parts = seen, weights, seen.ravel()[ahead]
    return set(zip(*(map(tuple, part.T.tolist()) for part in parts), strict=True))


@pytest.mark.parametrize("copies", [1, 2, 5])
def test_it_never_joins_one_episode_to_the_next(copies):
    learner = after(f"agent.num_envs={copies} limit=60", Counter(top=9, cap=3))
    assert transitions(learner) == {((n,), 0, 1, 0.5, (n + 1,)) for n in range(3)}


def test_a_full_replay_drops_its_oldest_steps():
    learner = after("agent.replay_size=5 limit=8", Counter(top=99, cap=99))
    assert pairs(learner) == {(n, n + 1) for n in range(3, 8)}


def test_an_n_step_return_stops_at_a_time_out_and_bootstraps_there():
    learner = after("agent.n_step=3 limit=40", Counter(top=9, cap=2))
    assert transitions(learner) == {((0,), 0, 1.5, 0.25, (2,)), ((1,), 0, 1, 0.5, (2,))}


def test_an_n_step_return_does_not_bootstrap_past_an_ending():
    learner = after("agent.n_step=3 limit=40", Counter(top=9, cap=9, ends=True))
    assert transitions(learner) == {((0,), 0, 1, 0, (1,))}


def test_no_window_crosses_the_rings_seam():
    ring, game = "agent.replay_size=5 limit=8", Counter(top=99, cap=99)
    assert pairs(after(f"{ring} agent.n_step=3", game)) == {(3, 6), (4, 7), (5, 8), (6, 8), (7, 8)}
    stacks = {each[0] for each in transitions(after(f"{ring} agent.frames=3", game))}
    assert stacks == {(3, 4, 5), (4, 5, 6), (5, 6, 7)}
    recurrent = after(f"{ring} agent.network=lstm agent.sequence=3 agent.burn_in=0", game)
    assert sequences(recurrent, 3) == {
        ((3, 4, 5, 6), (1, 1, 1), (4, 5, 6)),
        ((6, 7, 8, 8), (1, 1, 0), (7, 8, 8)),
    }


def test_sequences_tile_an_episode_and_burn_in_only_after_its_start():
    settings = "agent.network=lstm agent.sequence=4 agent.burn_in=1 agent.n_step=2 limit=60"
    assert sequences(after(settings, Counter(top=99, cap=6)), 4) == {
        ((0, 1, 2, 3, 4), (1, 1, 1, 1), (2, 3, 4, 4)),
        ((3, 4, 5, 6, 6), (0, 1, 1, 0), (5, 6, 6, 6)),
    }


def test_stacked_frames_are_those_that_acting_joined():
    learner = learner_for(experiment(f"{PLAIN} agent.frames=3 limit=12", Counter(top=9, cap=4)))
    acted = {tuple(about_to_act_on(advance_to(learner, step)).ravel()) for step in range(12)}
    stacks = {each[0] for each in transitions(run_to_the_limit(learner))}
    assert stacks == acted == {(0, 0, 0), (0, 0, 1), (0, 1, 2), (1, 2, 3)}


def test_images_are_kept_once_and_as_bytes():
    learner = after("env=blob agent.frames=4 agent.replay_size=1000 limit=2000")
    assert (replay_of(learner).frames.dtype, replay_of(learner).frames.shape) == (
        np.uint8,
        (1001, 300),
    )


@pytest.mark.parametrize("leaves", [1, 5, 8, 13])
def test_the_sum_tree_draws_in_proportion(leaves):
    tree, values = priorities.new_tree(leaves), np.arange(leaves) % 3 * 2 + (leaves == 1)
    for leaf, value in [*enumerate(values[::-1] + 7), *enumerate(values)]:
        priorities.set_priority(tree, leaf, value)
    draws = (np.arange(values.sum()) + 0.5) / values.sum()
    counts = Tally(priorities.draw_leaf(tree, draw) for draw in draws)
    assert [counts[leaf] for leaf in range(leaves)] == values.tolist()


def test_priorities_follow_errors_and_are_corrected_for():
    settings = "agent.priority=0.5 agent.importance=1 agent.batch_size=20000 agent.replay_size=3"
    learner = after(f"{settings} limit=8", Counter(top=99, cap=99))
    before = drawn(learner).observations[0].ravel()
    assert np.unique(before).tolist() == [5, 6, 7]
    learn_from_errors(learner, np.where(before == 7, 16.0, 1.0) - priorities.LEAST_ERROR)
    observations, samples = drawn(learner)
    is_seven = observations[0].ravel() == 7
    assert is_seven.mean() == pytest.approx(4 / 6, abs=0.015)
    np.testing.assert_allclose(samples["weight"], np.where(is_seven, 0.25, 1.0))
