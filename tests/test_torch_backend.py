"""Convolutions, memory, users' modules and the choice of a device, all without a GPU."""

import sys

import numpy as np
import pytest
import threadpoolctl
import torch
from support import (
    PLAIN_DQN,
    advance_to,
    experiment,
    joined,
    last_minibatch,
    learner_for,
    outcome_of,
    random_observations,
    replay_of,
    run_to_the_limit,
    same_weights,
    saved_set,
)
from torch.nn import functional

import rlcli
from rlcli.backends.torch.arithmetic import gpu_fault

SMALL = f"{PLAIN_DQN} agent.learning_starts=0"
OFFSETS = "env=blob env.observation=offsets"
NETWORKS = {
    "index": "env=maze agent.layer_norm=true",
    "one_hot": f"{OFFSETS} agent.one_hot=true agent.frames=2",
    "scaled": f"{OFFSETS} agent.one_hot=false",
    "centred": "env=blob env.size=4 agent.centre=true",
    "cnn": "env=blob env.size=5 agent.network=cnn agent.channels=[4,6] agent.kernels=[3] "
    "agent.strides=[1,2]",
    "lstm": "env=maze agent.network=lstm agent.sequence=3 agent.memory=5",
    "conv_lstm": "env=maze env.observation=view agent.network=conv_lstm agent.sequence=3 "
    "agent.channels=[3] agent.memory=2",
    "module": "env=blob agent.network=module",
}


def untrained(network, more=""):
    """An experiment, its first weights as tensors, and their Q-function."""
    made = experiment(f"{SMALL} {NETWORKS[network]} {more}")
    weights = made.agent.architecture(made.game).first_weights(0)
    tensors = {name: torch.tensor(part) for name, part in weights.items()}
    return made, tensors, made.agent.q_function(made.game, weights, "cpu")


def step_by_step(q, observations):
    memory, found = np.zeros((observations.shape[1], q.memory_size), np.float32), []
    for seen in observations:
        values, memory = q(seen, memory)
        found.append(values)
    return np.array(found)


def test_the_cnn_is_an_ordinary_one():
    made, weights, q = untrained("cnn", "agent.contrast=[1]")
    seen, (w1, b1, w2, b2, w3, b3, w4, b4) = random_observations(made.game, 1, 5), weights.values()
    x = functional.conv2d(torch.tensor(seen[0]).permute(0, 3, 1, 2) / 255, w1, b1, padding=1).relu()
    x = functional.conv2d(x, w2, b2, stride=2, padding=1).relu().permute(0, 2, 3, 1).flatten(1)
    np.testing.assert_allclose(step_by_step(q, seen)[0], (x @ w3 + b3).relu() @ w4 + b4, atol=1e-6)


def test_a_centred_network_sees_only_where_things_are_from_the_player(backend):
    made, _, q = untrained("centred", "env.size=10")
    states = made.game.new_states(3)
    states[:] = [((1, 2), (0, 0), (3, 2)), ((7, 9), (6, 7), (9, 9)), ((7, 9), (6, 7), (9, 8))]
    ((here, shifted, other),) = step_by_step(
        q, np.array([[*map(made.game.observation_of, states)]])
    )
    np.testing.assert_allclose(here, shifted, atol=1e-7)
    assert not np.allclose(here, other)


def test_an_anchored_network_is_the_same_on_both_backends(monkeypatch):
    made, _, dense = untrained("centred", "agent.centre=false agent.anchor=1 agent.frames=2")
    monkeypatch.setattr(type(made.agent), "uses_torch", lambda *_: True)
    in_torch = untrained("centred", "agent.centre=false agent.anchor=1 agent.frames=2")[2]
    seen = random_observations(made.game, 3, 6)
    np.testing.assert_allclose(step_by_step(in_torch, seen), step_by_step(dense, seen), atol=1e-6)


def test_a_minibatch_in_two_halves_gives_the_same_update(monkeypatch):
    made = experiment(f"{SMALL} {NETWORKS['cnn']} agent.batch_size=7 agent.priority=1 limit=200")
    first, whole = learner_for(made).weights(), run_to_the_limit(learner_for(made)).weights()
    monkeypatch.setattr("rlcli.core.torch_trainer.SPLIT_INPUTS", 0)
    halves = run_to_the_limit(learner_for(made)).weights()
    np.testing.assert_allclose(joined(halves), joined(whole), atol=1e-5)
    assert np.abs(joined(whole) - joined(first)).max() > 1e-3


def test_convolutions_get_images_less_their_mean():
    made = experiment(f"{SMALL} {NETWORKS['cnn']} agent.normalise_inputs=true limit=200")
    learner = run_to_the_limit(learner_for(made))
    stored = replay_of(learner).frames
    mean = stored[stored.any(1)].mean(0)
    np.testing.assert_allclose(learner.weights()["input.offset"], mean)


def test_the_lstm_of_a_checkpoint_is_the_textbooks():
    made, own, q = untrained("scaled", "agent.network=lstm agent.memory=5")
    seen, output, cell, expected = random_observations(made.game, 4, 3), torch.zeros(3, 5), 0, []
    for x in torch.tensor(seen) * (4 / 9):
        x = (x @ own["dense0.weight"] + own["dense0.bias"]).relu()
        gates = x @ own["gates.weight"] + own["gates.bias"] + output @ own["recurrent.weight"]
        forget, admit, emit, candidate = gates.chunk(4, 1)
        cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        output = emit.sigmoid() * cell.tanh()
        expected.append(output @ own["dense1.weight"] + own["dense1.bias"])
    np.testing.assert_allclose(step_by_step(q, seen), torch.stack(expected), atol=1e-6)


@pytest.mark.parametrize("network", ["lstm", "conv_lstm"])
def test_an_update_on_a_sequence_sees_what_acting_step_by_step_sees(network):
    once = "agent.num_envs=1 agent.steps_per_update=40 limit=40 agent.n_step=2 policy.epsilon=1"
    made = experiment(f"{SMALL} {NETWORKS[network]} {once}")
    learner = learner_for(made)
    q = made.agent.q_function(made.game, learner.weights(), "cpu")
    observations, samples = last_minibatch(run_to_the_limit(learner))
    values = step_by_step(q, observations[:, :, 0]).reshape(-1, made.game.actions)
    aims = samples["reward"] + samples["discount"] * values[samples["ahead"]].max(1)
    errors = (values[range(len(samples)), samples["action"]] - aims) * (samples["weight"] > 0)
    assert np.count_nonzero(errors) > len(errors) / 2
    np.testing.assert_allclose(samples["error"], errors, atol=1e-5)
    assert not np.allclose(values[-8:], step_by_step(q, observations[-1:, :, 0])[0])


def test_dropout_repeats_and_leaves_pytorchs_generator_alone():
    made, before = experiment(f"{SMALL} {NETWORKS['module']} limit=128"), torch.get_rng_state()
    first = run_to_the_limit(learner_for(made)).weights()
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(5)
    assert same_weights(run_to_the_limit(learner_for(made)).weights(), first)
    shapes = [(256, 3, 3, 3), (256, 256, 3, 3), (64, 256), (9, 64)]
    assert [part.shape for part in first.values()][::2] == shapes


def test_training_leaves_the_libraries_settings_alone():
    def settings():
        backends = torch.backends
        precisions = (each.fp32_precision for each in (backends.cudnn.conv, backends.mkldnn.matmul))
        return torch.get_num_threads(), backends.cudnn.deterministic, *precisions

    torch.set_num_threads(2)
    pools, before = threadpoolctl.threadpool_info(), settings()
    outcome_of(experiment(f"{SMALL} {NETWORKS['lstm']} limit=200 eval.every=0 eval.episodes=1"))
    assert settings() == before
    assert all(pool in threadpoolctl.threadpool_info() for pool in pools)
    assert sys.float_info.min / 2 > 0


@pytest.mark.parametrize("network", NETWORKS)
def test_an_update_keeps_to_its_device_and_never_reads_a_value(network, monkeypatch, request):
    # Tensors on the meta device hold no data, and cannot be mixed with the CPU's.
    def adam(*lists, lr, **_):  # which has no fused form there
        stepped.extend([lr, *(part for each in lists for part in each)])

    def stand_in(tensor, **_):
        fetched.append(tensor)
        return np.zeros(tensor.shape, np.float32)

    switches = "agent.advantage=0.5 agent.priority=0.5 agent.double=true agent.dueling=true "
    switches += (
        "agent.gradient_clip=1 agent.num_envs=2 agent.steps_per_update=4 "
        "agent.target_every=4 agent.normalise_inputs=true agent.normalise_rewards=true"
    )
    made, stepped, fetched = experiment(f"{SMALL} {NETWORKS[network]} {switches}"), [], []
    torch.__future__.set_swap_module_params_on_conversion(True)  # as a move to a GPU keeps them
    request.addfinalizer(lambda: torch.__future__.set_swap_module_params_on_conversion(False))
    learner = made.agent.learner(made.training(0)._replace(device="meta"))
    monkeypatch.setattr("rlcli.core.torch_trainer.adam", adam)
    monkeypatch.setattr("rlcli.backends.torch.launch._fetch", lambda part, _: fetched.append(part))
    monkeypatch.setattr(torch.Tensor, "numpy", stand_in)
    advance_to(learner, 4)
    assert stepped
    assert fetched
    saved_set(learner, "target")
    assert all(part.is_meta for part in stepped + fetched)


@pytest.fixture
def gpu(monkeypatch):
    """PyTorch reports a card. What its trial operation then does is the test's to say."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    ones = torch.ones
    monkeypatch.setattr(torch, "ones", lambda shape, device: ones(shape))
    gpu_fault.cache_clear()
    yield
    gpu_fault.cache_clear()


@pytest.mark.parametrize(
    ("overrides", "device"),
    [
        ("agent=tabular", "cpu"),
        ("agent=dqn", "cpu"),
        ("agent=dqn device=cuda", "cuda"),
        ("agent=dqn agent.hidden=[2048,2048] agent.batch_size=256", "cuda"),
        (f"agent=dqn {NETWORKS['cnn']}", "cuda"),
        (f"agent=dqn {NETWORKS['cnn']} device=cpu", "cpu"),
    ],
)
def test_auto_takes_a_gpu_only_where_it_pays(gpu, overrides, device):
    assert experiment(f"device=auto {overrides}").device == device


def test_a_gpu_that_the_build_cannot_use_is_not_taken(gpu, monkeypatch):
    def no_code(*_):
        raise RuntimeError("CUDA error: no kernel image is available\nand much advice")

    monkeypatch.setattr(torch, "conv2d", no_code)
    assert experiment(f"agent=dqn {NETWORKS['cnn']} device=auto").device == "cpu"
    with pytest.raises(
        rlcli.InputError, match=r"cannot use the GPU \(.*no kernel image is available\)"
    ):
        experiment("agent=dqn device=cuda")


@pytest.mark.parametrize("network", ["cnn", "module"])
@pytest.mark.parametrize(("asked", "count"), [("", 0), ("agent.cuda_graph=true", 2)])
def test_no_cuda_graph_is_made_unasked(network, asked, count, monkeypatch):
    made, graphs = experiment(f"agent=dqn agent.centre=false {NETWORKS[network]} {asked}"), []
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graphs.append("made"))
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(torch.nn.Module, "to", lambda module, device: module)
    made.agent.learner(made.training(0)._replace(device="cuda"))
    assert len(graphs) == count
