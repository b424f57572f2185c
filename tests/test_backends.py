"""Dense networks on both backends, against PyTorch's autograd and Adam in double precision."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import (
    DOORS,
    PLAIN_DQN,
    Doors,
    advance_to,
    experiment,
    is_open,
    joined,
    last_minibatch,
    learner_for,
    saved_set,
)
from torch.nn import functional

FIRST_UPDATE, UPDATES, TARGET_EVERY = 60, 7, 2
STEPWISE = (
    f"{PLAIN_DQN} limit=100 policy.epsilon=1 agent.num_envs=1 agent.steps_per_update=1 "
    f"agent.learning_starts={FIRST_UPDATE} agent.target_every={TARGET_EVERY} agent.alpha=0.003 "
    "agent.gamma=0.9 agent.loss=squared agent.batch_size=13"
)
OFFSETS, IMAGES = "env=blob env.size=4 env.observation=offsets", "env=blob env.observation=image"
NORMED, ALL = "agent.layer_norm=true", "agent.double=true agent.dueling=true agent.advantage=0.5"
CASES = {
    "index": "env.size=5 agent.hidden=[7]",
    "index, one sample": "env.size=5 agent.hidden=[16] agent.batch_size=1",
    "index, many samples": f"env.size=5 agent.hidden=[65,7] agent.batch_size=131 {NORMED}",
    "index, no hidden layer": f"env.size=5 agent.hidden=[] {NORMED} agent.dueling=true",
    "index, frames": "env.size=5 agent.frames=3",
    "index, one unit": f"env.size=5 agent.hidden=[16,1] {NORMED}",
    "index, wide": f"env.size=5 agent.hidden=[130,128,65] agent.batch_size=67 {ALL}",
    "index, polyak": f"env.size=5 agent.target_rate=0.3 agent.n_step=3 {ALL}",
    "index, priorities": "env.size=5 agent.priority=0.7 agent.reward_scale=20",
    "masked": "agent.hidden=[16]",
    "masked, switches": f"agent.hidden=[7,65] {ALL} {NORMED}",
    "one-hot": f"{OFFSETS} agent.one_hot=true agent.hidden=[130] agent.loss=huber",
    "one-hot, frames": f"{OFFSETS} agent.one_hot=true agent.frames=2 {NORMED}",
    "whole numbers": f"{OFFSETS} agent.one_hot=false agent.hidden=[1] agent.batch_size=3",
    "clipped": f"{OFFSETS} agent.one_hot=false agent.hidden=[16,130] agent.gradient_clip=0.1",
    "not quite clipped": f"{OFFSETS} agent.one_hot=false agent.gradient_clip=1e4",
    "vector": f"env=gym env.id=CartPole-v1 agent.hidden=[65,130] {NORMED} {ALL}",
    "vector, frames": "env=gym env.id=CartPole-v1 agent.hidden=[] agent.frames=3",
    "sparse image": f"{IMAGES} env.size=5 agent.hidden=[65] agent.contrast=[1,2,3]",
    "dense image": "env.size=7 env.observation=view env.sight=3 agent.hidden=[65,7]",
    "centred": f"{IMAGES} env.size=4 agent.centre=true",
    "centred, frames": f"{IMAGES} env.size=4 agent.centre=true agent.frames=2 {NORMED}",
    "anchored": f"{IMAGES} env.size=4 agent.centre=false agent.anchor=2",
    "anchored, frames": f"{IMAGES} env.size=5 agent.centre=false agent.anchor=0 agent.frames=2",
}


def encoded(inputs, stacks):
    """The first layer's inputs, from observations [sample, frame, ...]."""
    x, (low, high) = np.concatenate(stacks.swapaxes(0, 1), -1), inputs.bounds
    if inputs.is_one_hot:
        parts = zip((x - low).T, high - low + 1, strict=True)
        x = np.hstack([np.eye(count)[part] for part, count in parts])
        return torch.tensor(x * (x.shape[1] / len(low)) ** 0.5)
    if inputs.centre_on is not None:
        (height, width), fields = x.shape[1:3], []
        for image in x:
            row, column = divmod(image[..., inputs.centre_on].argmax(), width)
            fields.append(
                np.pad(image, [(height - 1 - row, row), (width - 1 - column, column), (0, 0)])
            )
            if inputs.keeps_place:
                own = slice(inputs.centre_on % 3, None, 3)
                fields[-1][..., own] = 0
                fields[-1][:height, :width, own] = image[..., own]
        x = np.array(fields)
    return torch.tensor(x * inputs.scale.astype(float)).flatten(1)


def q_values(made, weights, stacks):
    agent, x = made.agent, encoded(made.agent.inputs(made.game), stacks)
    for layer in range(len(agent.hidden) + 1):
        x = x @ weights[f"dense{layer}.weight"] + weights[f"dense{layer}.bias"]
        if layer < len(agent.hidden):
            if agent.layer_norm:
                gain, shift = weights[f"norm{layer}.weight"], weights[f"norm{layer}.bias"]
                x = functional.layer_norm(x, x.shape[1:], gain, shift)
            x = x.relu()
    if agent.dueling:
        x = x[:, -1:] + x[:, :-1] - x[:, :-1].mean(1, keepdim=True)
    if isinstance(made.game, Doors):
        legal = [[bool(is_open(room, door)) for door in range(DOORS)] for room in stacks.ravel()]
        x = x.where(torch.tensor(legal), -torch.inf)
    return x


def losses(made, online, target, minibatch):
    agent, ((before, after), samples) = made.agent, minibatch
    action, reward, discount, weight = (
        torch.tensor(samples[name].copy()) for name in ("action", "reward", "discount", "weight")
    )
    rows = range(len(action))
    with torch.no_grad():
        chosen = q_values(made, online if agent.double else target, after).argmax(1)
        now = q_values(made, target, before)
        gap = (now.amax(1) - now[rows, action]).clamp(max=agent.advantage_clip)
        aim = reward + discount * q_values(made, target, after)[rows, chosen]
    loss = functional.huber_loss if agent.loss == "huber" else functional.mse_loss
    q = q_values(made, online, before)[rows, action]
    return weight * loss(q, aim - agent.advantage * gap, reduction="none")


def assert_near(found, expected, scale, share):
    expected = joined({name: part.detach().numpy() for name, part in expected.items()})
    assert np.linalg.norm(joined(found) - expected) <= share * np.linalg.norm(scale or expected)


@pytest.mark.parametrize("case", CASES)
def test_updates_are_those_of_autograd_and_adam(backend, case):
    made = experiment(f"{STEPWISE} {CASES[case]}", Doors() if "masked" in case else None)
    agent, learner = made.agent, advance_to(learner_for(made), FIRST_UPDATE - 1)
    first, total = learner.weights(), 0.0
    online = {name: torch.tensor(part).double().requires_grad_() for name, part in first.items()}
    target = {name: part.detach().clone() for name, part in online.items()}
    adam = torch.optim.Adam(online.values(), agent.alpha)
    for step in range(FIRST_UPDATE, FIRST_UPDATE + UPDATES):
        each = losses(made, online, target, last_minibatch(advance_to(learner, step)))
        adam.zero_grad()
        each.sum().backward()
        if agent.gradient_clip:
            torch.nn.utils.clip_grad_norm_(online.values(), agent.gradient_clip * len(each))
        adam.step()
        total += each.mean().item()
        for name in target if step % TARGET_EVERY == 0 else ():
            target[name].lerp_(online[name].detach(), agent.target_rate)
        for which, moment in (("mean", "exp_avg"), ("square", "exp_avg_sq")):
            moments = {name: adam.state[part][moment] for name, part in online.items()}
            assert_near(saved_set(learner, which), moments, None, 1e-3)
    moved = np.linalg.norm(joined(learner.weights()) - joined(first))
    assert moved > agent.alpha
    assert_near(learner.weights(), online, moved, 2e-3)
    assert_near(saved_set(learner, "target"), target, moved, 2e-3)
    assert learner.progress[0]["tally"]["loss_sum"] == pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize("case", [case for case in CASES if "masked" not in case])
def test_a_trained_network_gives_the_values_of_its_weights(backend, case):
    made = experiment(f"{STEPWISE} {CASES[case]} agent.batch_size=70 agent.n_step=1")
    learner = advance_to(learner_for(made), FIRST_UPDATE + 2)
    weights, stacks = learner.weights(), last_minibatch(learner).observations[0]
    q = made.agent.q_function(made.game, weights, "cpu")
    if isinstance(q, np.ndarray):
        found = q[made.game.rows_seen(stacks[:, 0])]
    else:
        memory = np.zeros((len(stacks), q.memory_size), np.float32)
        for frame in stacks.swapaxes(0, 1):
            found, memory = q(frame, memory)
    expected = q_values(made, {n: torch.tensor(w).double() for n, w in weights.items()}, stacks)
    np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.smoke
def test_the_dense_backend_is_right_on_a_processor_without_wide_registers():
    generic = os.environ | {"NUMBA_CPU_NAME": "generic"}
    chosen = ["-q", "-p", "no:cacheprovider", "-k", "updates and dense and index"]
    subprocess.run([sys.executable, "-m", "pytest", __file__, *chosen], env=generic, check=True)
