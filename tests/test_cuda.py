"""The same update on a GPU. `make test-gpu` runs these; without a GPU they skip."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import (
    advance_to,
    experiment,
    joined,
    learner_for,
    outcome_of,
    run_to_the_limit,
    same_weights,
)

import rlcli

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("error:RNN module weights")]

NETWORKS = {
    "index": "env=maze",
    "one_hot": "env=blob env.observation=offsets",
    "scaled": "env=blob env.observation=offsets agent.one_hot=false",
    "centred": "env=blob",
    "cnn": "env=blob agent.network=cnn agent.centre=false",
    "switches": "env=blob env.observation=offsets agent.double=true agent.dueling=true "
    "agent.n_step=3 agent.gradient_clip=1 agent.target_rate=0.5 agent.frames=2",
    "lstm": "env=maze env.observation=view agent.network=lstm",
    "conv_lstm": "env=maze env.observation=view agent.network=conv_lstm",
    "two_players": "env=pong",
    "recipe": "env=gym env.id=CartPole-v1 agent.n_step_cut=false",
    "masks": "env=gym env.id=Taxi-v4 agent.n_step_cut=false",
    "anchored": "env=blob agent.centre=false agent.anchor=0 agent.normalise_inputs=true",
    "mean_image": "env=blob agent.network=cnn agent.centre=false agent.normalise_inputs=true "
    "agent.frames=2",
    "munchausen": "env=maze agent=munchausen",
    "qr_dqn": "env=maze agent=qr_dqn",
}
# Priorities and dropout let the two devices draw different samples, so they are not compared.
EVERY_NETWORK = NETWORKS | {
    "prioritised": "env=maze agent.priority=0.6",
    "module": "env=blob agent.network=module agent.centre=false",
}


graphs = pytest.mark.parametrize("graph", [False, True], ids=["eager", "graph"])


def settings(device, network, limit, graph=False):
    # Random play gives both devices the same transitions.
    shared = f"agent=dqn {EVERY_NETWORK[network]} policy.epsilon=1 agent.alpha=0.0004"
    shared += " agent.learning_starts=128 agent.target_every=300 agent.steps_per_update=32"
    return experiment(f"{shared} device={device} limit={limit} agent.cuda_graph={graph}")


@graphs
@pytest.mark.parametrize("network", NETWORKS)
def test_updates_agree_with_the_cpu(network, graph):
    here, taken = learner_for(settings("cpu", network, 1500)), torch.cuda.memory_allocated()
    there, first = learner_for(settings("cuda", network, 1500, graph)), joined(here.weights())
    assert torch.cuda.memory_allocated() > taken
    on_cpu, on_gpu = (joined(run_to_the_limit(each).weights()) for each in (here, there))
    assert np.linalg.norm(on_gpu - on_cpu) < 0.02 * np.linalg.norm(on_cpu - first)


@graphs
@pytest.mark.parametrize("network", EVERY_NETWORK)
def test_a_run_repeats_to_the_bit(network, graph):
    first, second = (outcome_of(settings("cuda", network, 4000, graph)) for _ in range(2))
    assert same_weights(first.weights, second.weights)


@graphs
@pytest.mark.parametrize("network", NETWORKS)
def test_a_checkpoint_from_the_gpu_goes_on_there_and_on_the_cpu(network, graph):
    whole = advance_to(learner_for(settings("cuda", network, 1500, graph)), 768)
    halfway, stored = joined(whole.weights()), [whole.new_observations()]
    resumed = [learner_for(settings(device, network, 1500, graph)) for device in ("cuda", "cpu")]
    for learner in resumed:
        learner.restore(whole.state(), stored)
    end, *others = (joined(run_to_the_limit(each).weights()) for each in (whole, *resumed))
    for other in others:
        assert np.linalg.norm(other - end) < 0.02 * np.linalg.norm(end - halfway)


def test_a_maze_is_solved_on_the_gpu_and_the_run_opens_without_one():
    (result,) = rlcli.train("agent=dqn seeds=4 device=cuda", out="run")
    assert result["device"] == "cuda"
    assert result["returns"] == pytest.approx([result["optimal_return"]] * 4)
    check = "import rlcli; (r,) = rlcli.evaluate('run'); print(r['device'], round(r['regret'], 6))"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    printed = subprocess.check_output([sys.executable, "-c", check], env=hidden, text=True)
    device, regret = printed.split()
    assert (device, float(regret)) == ("cpu", 0)


def test_seeds_differ_and_do_not_depend_on_workers():
    shared = f"agent=dqn {NETWORKS['cnn']} device=cuda seeds=3 limit=20000 eval.episodes=50"
    alone, spread = (rlcli.train(f"{shared} workers={n}", out=f"run{n}")[0] for n in (1, 2))
    assert len(set(alone["returns"])) == 3
    assert spread["returns"] == alone["returns"]


def test_auto_takes_the_gpu_for_a_convolution():
    assert experiment(f"agent=dqn {NETWORKS['cnn']} device=auto").device == "cuda"
