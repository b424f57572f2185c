"""Ways to get at the parts under test, and a game small enough to work out by hand.

Tests reach a learner's internals through this file alone.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.config.request import Request
from rlcli.core.sampler import sample
from rlcli.envs.game import Dynamics, Game
from rlcli.kernels import kernel, rule
from rlcli.runner.entries import Entry, Wanted
from rlcli.runner.store import Store
from rlcli.runner.training import Task, start_learner


def experiment(overrides="", game=None):
    ((_, made),) = Request(f"device=cpu {overrides}").grid()
    return replace(made, game=game) if game else made


def learner_for(made):
    return start_learner(Entry(made, made.run.seed))


def run_to_the_limit(learner):
    while learner.progress[0]["steps"] < learner.progress[0]["limit"]:
        learner.advance(10**15)
    return learner


def outcome_of(made):
    """Of its first seed, with the curve and the weights."""
    entry = Entry(made, made.run.seed)
    return Task(entry, Wanted.RUN, Store().checkpointer(0, entry, False)).run(int).outcome


def table_of(learner):
    return learner.weights()["q"]


def trainer_of(learner, policy=0):
    return list(learner.trainers.values())[policy]


class Minibatch(NamedTuple):
    observations: np.ndarray
    """Indexed [observation, sample, frame, ...]: one observation more than steps."""
    samples: np.ndarray
    """The sampler's records, indexed [step × sample]."""


@kernel
def _sample(sampler, buffer, progress):
    sample(sampler, buffer, progress[0])


def last_minibatch(learner, policy=0):
    sampler = trainer_of(learner, policy).own.sampler
    return Minibatch(learner.recorder.shaped[sampler.rows], sampler.batch.copy())


def drawn(learner, policy=0):
    """A minibatch, as an update would get it."""
    _sample(trainer_of(learner, policy).own.sampler, learner.recorder.buffer, learner.progress)
    return last_minibatch(learner, policy)


def transitions(learner, policy=0):
    """Each (observation, action, reward, discount, observation to bootstrap from) in a batch."""
    observations, samples = drawn(learner, policy)
    before, after = observations.reshape(2, len(samples), -1).tolist()
    columns = (samples[name].tolist() for name in ("action", "reward", "discount"))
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
