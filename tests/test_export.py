"""An exported policy, in ONNX Runtime, against the policy that `rlcli.load` gives."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from support import experiment

from rlcli.jobs.export import as_onnx
from rlcli.jobs.export_graph import Exported
from rlcli.jobs.load import GreedyPolicy, SavedPolicy

NOISE = "env=gym env.id=own_problems:Noise env.kwargs.kind="
SMALL = "agent=dqn agent.hidden=[16,16] agent.channels=[4] agent.memory=4"
EPISODES, STEPS = 25, 4


@pytest.fixture(autouse=True)
def _with_own_problems_and_no_compilation(_in_an_empty_folder, monkeypatch):
    shutil.copy(Path(__file__).with_name("own_problems.py"), ".")
    monkeypatch.setattr("rlcli.agents.network.NetworkAgent.uses_torch", lambda *_: True)


def batch_of(observations, name):
    return np.array([each if name == "observation" else each[name] for each in observations])


def random_weights(made, observations):
    generator, game = np.random.default_rng(0), made.game
    shapes = made.agent.policy_shapes(game)
    weights = {name: generator.uniform(-0.5, 0.5, shape) for name, shape in shapes.items()}
    if "input.offset" in shapes:
        weights["input.offset"] += np.ravel(game.encode(observations[0]))
        weights["input.scale"] /= np.ptp([game.encode(each) for each in observations])
    if "states" in shapes:  # half of them have not been met
        met = [np.ravel(game.encode(each)) for each in observations[::2]]
        weights["states"] = np.unique(met, axis=0)
        weights["q"] = generator.random((len(weights["states"]), game.actions))
    return weights


@pytest.mark.parametrize(
    "overrides",
    [
        *(f"{NOISE}{kind}" for kind in ("index", "tuple", "board", "masked")),
        f"{NOISE}mixed env.bins=3",
        f"{NOISE}vector env.bins=40 agent.tilings=4",
        f"{NOISE}vector env.bins=1000",
        *(f"{NOISE}{kind} {SMALL}" for kind in ("index", "tuple", "mixed", "camera", "masked")),
        f"{NOISE}counter {SMALL} agent.frames=3 agent.dueling=true",
        f"{NOISE}tuple {SMALL} agent.frames=2",
        f"{NOISE}vector {SMALL} agent=qr_dqn",
        f"{NOISE}vector {SMALL} agent=dqn_2015",
        f"{NOISE}vector {SMALL} agent.network=lstm",
        f"{NOISE}index {SMALL} agent.network=lstm",
        f"{NOISE}image {SMALL} agent.network=cnn agent.frames=2 agent.centre=true",
        f"{NOISE}image {SMALL} agent.anchor=1",
        f"{NOISE}camera {SMALL} agent.network=conv_lstm",
        "env=blob agent=dqn agent.network=module",
        "env=blob",
    ],
)
def test_onnx_runtime_gives_the_policys_values_and_actions(overrides):
    made = experiment(overrides)
    game, count = made.game, EPISODES * STEPS
    if "Noise" in overrides:
        env = game.make(game.source)
        observations = [env.reset(seed=seed)[0] for seed in range(count)]
    else:
        space = game.observation_space
        space.seed(0)
        observations = [space.sample() for _ in range(count)]
    weights = random_weights(made, observations)
    session = onnxruntime.InferenceSession(as_onnx(Exported(SavedPolicy(made, 0, 0, weights))))
    q = made.agent.q_function(game, weights, "cpu")
    policies = [GreedyPolicy(game, 0, q, 0) for _ in range(EPISODES)]
    inputs = {each.name: each for each in session.get_inputs()}
    memory = []
    if own := inputs.pop("memory", None):
        kind = {"float": "f4", "double": "f8", "int64": "i8"}[own.type[7:-1]]
        memory = [np.zeros((EPISODES, own.shape[1]), kind)]
    for first in range(0, count, EPISODES):
        seen = observations[first : first + EPISODES]
        given = {name: batch_of(seen, name) for name in inputs}
        given |= dict(zip(["memory"], memory, strict=False))
        values, actions, *memory = session.run(None, given)
        for policy, observation, own, action in zip(policies, seen, values, actions, strict=True):
            assert own == pytest.approx(policy.q_values(observation), rel=1e-4, abs=1e-4)
            expected = (
                np.hstack(policy.act(observation)) if action.shape else policy.act(observation)
            )
            assert np.ptp(own) == 0 or np.array_equal(action, expected)
