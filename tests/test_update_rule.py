"""Update rules, for one transition as compiled code gives it and for a batch as PyTorch does."""

import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import PLAIN_DQN

import rlcli
from rlcli.agents.dqn.settings import DQN
from rlcli.agents.tabular import Tabular
from rlcli.core.update_rule import Transition, argbest, at, best, clip, fields_read, soft_best
from rlcli.kernels import kernel

ILLEGAL = -math.inf
ROWS = np.array([[1.0, 7.0, 7.0], [ILLEGAL, -2.0, -3.0], [1e3, ILLEGAL, 1e3]])
ACTIONS = np.array([0, 2, 2])
# Each network prefers another action, and none shares a value, so reading the wrong one shows.
STEPS = [
    Transition(0, 1.0, 0.5, [-50, 60, 70], [-7, 99, 0], [3, 7, 5], [20, 10, 15]),
    Transition(1, 2.0, 0.0, [-51, 61, 71], [0, 1, 2], [10, 20, 0], [1e3, 2e3, 3e3]),
    Transition(2, 0.0, 1.0, *([ILLEGAL, *row] for row in ([9, 8], [-9, -8], [-1, -1.5], [-2, -4]))),
]


def operations(q, action):
    return best(q), argbest(q), at(q, action), soft_best(q, 0.5), clip(at(q, action), -1.0, 2.0)


@kernel
def compiled_operations(q, action):
    return best(q), argbest(q), at(q, action), soft_best(q, 0.5), clip(at(q, action), -1.0, 2.0)


@pytest.mark.parametrize("form", ["python", "compiled", "batched"])
def test_the_row_operations_by_hand(form):
    if form == "batched":
        found = torch.stack(operations(torch.tensor(ROWS), torch.tensor(ACTIONS)), 1)
    else:
        found = list(map(operations if form == "python" else compiled_operations, ROWS, ACTIONS))
    expected = [
        (7, 1, 1, 7 + 0.5 * math.log(2 + math.exp(-12)), 1),
        (-2, 1, -3, -2 + 0.5 * math.log(1 + math.exp(-2)), -1),
        (1e3, 0, 1e3, 1e3 + 0.5 * math.log(2), 2),
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def keys_for(**keys):
    return SimpleNamespace(**{"double": False, "advantage": 0.0, "advantage_clip": 9.0} | keys)


@pytest.mark.parametrize(
    ("agent", "keys", "expected"),
    [
        (Tabular, {}, [1 + 0.5 * 20, 2, -2]),
        (DQN, {}, [1 + 0.5 * 20, 2, -2]),
        (DQN, {"double": True}, [1 + 0.5 * 10, 2, -4]),
        (DQN, {"advantage": 0.5}, [11 - 0.5 * 4, 2, -2 - 0.5 * 0.5]),
        (DQN, {"advantage": 0.5, "advantage_clip": 1.0}, [11 - 0.5 * 1, 2, -2 - 0.5 * 0.5]),
    ],
)
def test_the_targets_by_hand(agent, keys, expected):
    singly = [Transition(*step[:3], *np.array(step[3:7], float)) for step in STEPS]
    assert [agent.target(keys_for(**keys), step) for step in singly] == expected
    batch = Transition(*(torch.tensor(np.array(part)) for part in zip(*singly, strict=True)))
    assert agent.target(keys_for(**keys), batch).tolist() == expected


def test_a_network_is_asked_only_for_the_values_that_its_rule_reads():
    def rows(**keys):
        return {name for name in fields_read(DQN.target, keys_for(**keys)) if name.endswith("q")}

    assert rows() == {"next_target_q"}
    assert rows(double=True, advantage=0.5) == {"next_q", "target_q", "next_target_q"}


SOFT_Q = """
from dataclasses import dataclass
from typing import Annotated

from rlcli.agents.dqn.settings import DQN
from rlcli.agents.tabular import Tabular
from rlcli.core.update_rule import soft_best
from rlcli.kernels import rule
from rlcli.schema import Key

@rule
def soft_target(keys, step):
    return step.reward + step.discount * soft_best(step.next_target_q, keys.softness)

@dataclass(frozen=True)
class SoftTable(Tabular):
    softness: Annotated[float, Key("temperature of the maximum", above=0)]
    target = soft_target

@dataclass(frozen=True)
class SoftNetwork(DQN):
    softness: Annotated[float, Key("temperature of the maximum", above=0)]
    target = soft_target
"""
NETWORK = (
    f"{PLAIN_DQN} agent=soft_network limit=3000 agent.hidden=[16] agent.batch_size=32 "
    "agent.num_envs=10 agent.steps_per_update=5 agent.target_every=100 agent.alpha=0.01"
)


@pytest.mark.parametrize(
    "learner",
    [
        "agent=soft_table limit=3000 agent.alpha=0.5",
        NETWORK,
        f"{NETWORK} agent.network=cnn agent.channels=[8]",
    ],
    ids=["table", "dense", "convolution"],
)
def test_one_rule_of_a_users_learns_the_same_on_every_backend(learner):
    Path("mine/agent").mkdir(parents=True)
    Path("mine/soft_q.py").write_text(SOFT_Q)
    for name, base in (("table", "tabular"), ("network", "dqn")):
        Path(f"mine/agent/soft_{name}.yaml").write_text(
            f"defaults: [{base}]\n_target_: soft_q.Soft{name.title()}\nsoftness: 0.5"
        )
    Path("maze.txt").write_text("S.G")
    task = "env.layout=maze.txt env.observation=image env.step_reward=0 agent.gamma=0.5"
    settings = f"{learner} {task} agent.alpha_decay=1 policy.epsilon=1 eval.every=0 device=cpu"
    rlcli.train(settings, config_dir="mine", out="run")

    exact = np.zeros((2, 4))
    for _ in range(40):  # the actions are up, right, down and left
        start, middle = 0.5 * 0.5 * np.log(np.exp(exact / 0.5).sum(1))
        exact = np.array([[start, middle, start, start], [middle, 1, middle, start]])
    policy = rlcli.load("run", trust=True)
    states = policy.game.new_states(2)
    states["cell"] = policy.game.plan.start + np.arange(2)
    found = [policy.q_values(policy.game.observation_of(state)) for state in states]
    np.testing.assert_allclose(found, exact, atol=0.01)
