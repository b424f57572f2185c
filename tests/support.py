"""Ways to get at the parts under test, and a game small enough to work out by hand."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from rlcli.agents.dqn.replay import gather

from rlcli.config.request import Request
from rlcli.envs.game import Dynamics, Game
from rlcli.kernels import rule
from rlcli.runner.entries import Entry, Wanted
from rlcli.runner.training import start_learner, train_block


def experiment(overrides="", game=None):
    ((_, made),) = Request(f"device=cpu {overrides}").grid()
    return replace(made, game=game) if game else made


def learner_for(*experiments):
    return start_learner([Entry(each, each.run.seed) for each in experiments])


def run_to_the_limit(learner):
    while (learner.members["steps"] < learner.members["limit"]).any():
        learner.advance(10**15)
    return learner


def train_together(*experiments):
    return train_block(
        [Entry(each, each.run.seed) for each in experiments], Wanted.RUN, lambda _: None
    )


def table_of(learner):
    return learner.weights(0)["q"]


def drawn(learner, policy=0):
    """A minibatch of the first member, as the update would get it."""
    trainee = learner.trainees[policy]
    trainee.draw()
    parts = (torch.from_numpy(part).to(learner.frames.device) for part in trainee.plan[:3])
    return gather(learner.frames, *parts)


def transitions(learner, policy=0):
    """Each (observation, action, reward, discount, observation to bootstrap from) in a batch."""
    batch = drawn(learner, policy)
    before, after = (part.flatten(1).tolist() for part in batch.observations[0].chunk(2))
    columns = (part[0].tolist() for part in (batch.actions, batch.rewards, batch.discounts))
    return set(zip(map(tuple, before), *columns, map(tuple, after), strict=True))


def same_weights(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


class CounterRules(NamedTuple):
    top: int
    ends: bool


@rule
def _reset(rules, state, draw):
    state.count = 0


@rule
def _step(rules, state, actions, draw, rewards):
    state.count = min(state.count + 1, rules.top)
    rewards[0] = 1.0
    return rules.ends


@rule
def _observe(rules, state, player, out):
    out[0] = state.count


@rule
def _row(rules, state, player):
    return state.count


@dataclass(frozen=True)
class Counter(Game):
    """Counts its steps up to `top`, and pays 1 for each."""

    top: int
    cap: int
    ends: bool = False

    action_names = ("tick",)
    state_type = np.dtype([("count", np.int64)])
    dynamics = Dynamics(_reset, _reset, _step, _observe, _row)
    horizon = property(lambda self: self.cap)
    rules = property(lambda self: CounterRules(self.top, self.ends))
    observation_space = property(lambda self: spaces.Discrete(self.top + 1))
