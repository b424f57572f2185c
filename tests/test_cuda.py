"""The same update on a GPU. `make test-gpu` runs these; without a GPU they skip."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import drawn, experiment, learner_for, run_to_the_limit, same_weights, train_together

import rlcli

pytestmark = pytest.mark.cuda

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
}
# Priorities and dropout let the two devices draw different samples, so they are not compared.
EVERY_NETWORK = NETWORKS | {
    "prioritised": "env=maze agent.priority=0.6",
    "module": "env=blob agent.network=module agent.centre=false",
}


def population(device, network, limits):
    # Random play gives both devices the same transitions.
    shared = (
        f"agent=dqn device={device} {EVERY_NETWORK[network]} policy.epsilon=1 agent.block_size=4"
    )
    shared += " agent.learning_starts=128 agent.target_every=300"
    return [
        experiment(f"{shared} seed={seed} limit={limit} agent.alpha={0.0002 * (seed + 1)}")
        for seed, limit in enumerate(limits)
    ]


@pytest.mark.parametrize("network", NETWORKS)
def test_captured_updates_agree_with_the_cpu(network):
    blocks = [population(device, network, (1500, 1000, 700)) for device in ("cpu", "cuda")]
    untrained = learner_for(*blocks[0])
    here, there = (run_to_the_limit(learner_for(*block)) for block in blocks)
    assert there.trainees[0].population.state.updates.is_cuda
    assert there.frames.is_cuda
    for member in range(3):
        first, on_cpu, on_gpu = (
            np.concatenate([part.ravel() for part in learner.weights(member).values()])
            for learner in (untrained, here, there)
        )
        assert np.linalg.norm(on_gpu - on_cpu) < 0.02 * np.linalg.norm(on_cpu - first)


@pytest.mark.parametrize("network", EVERY_NETWORK)
def test_a_run_repeats_to_the_bit(network):
    first, second = (train_together(*population("cuda", network, (4000, 3000))) for _ in range(2))
    assert all(same_weights(a.weights, b.weights) for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize("network", EVERY_NETWORK)
def test_an_update_never_waits_for_the_gpu(network):
    learner = run_to_the_limit(learner_for(*population("cuda", network, (500,))))
    batch, rates = drawn(learner), torch.ones(1, device="cuda")
    before = learner.weights(0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        learner.trainees[0].population.update(batch, rates)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not same_weights(before, learner.weights(0))


def test_auto_solves_a_maze_on_the_gpu_and_the_run_opens_without_one():
    (result,) = rlcli.train("agent=dqn seeds=4", out="run")
    assert result["device"] == "cuda"
    assert result["returns"] == pytest.approx([result["optimal_return"]] * 4)
    check = "import rlcli; (r,) = rlcli.evaluate('run'); print(r['device'], round(r['regret'], 6))"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    printed = subprocess.check_output([sys.executable, "-c", check], env=hidden, text=True)
    device, regret = printed.split()
    assert (device, float(regret)) == ("cpu", 0)
