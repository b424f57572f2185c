"""Ways to get at the parts under test, and a game small enough to work out by hand.

Tests reach a learner's internals through this file alone.
"""

import subprocess
import sys
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlcli.config.composition import CONF
from rlcli.config.request import Request
from rlcli.core.rollouts import Rollouts
from rlcli.core.sampler import learn_errors, sample
from rlcli.envs.game import Dynamics, Game
from rlcli.kernels import kernel, rule
from rlcli.runner.entries import Entry, Wanted
from rlcli.runner.format1 import ADDED
from rlcli.runner.store import Store
from rlcli.runner.training import Task, start_learner

PLAIN_DQN = " ".join(
    [
        "agent=dqn policy=epsilon_greedy agent.hidden=[8] agent.batch_size=8 agent.network=mlp",
        "agent.n_step=1 agent.advantage=0 agent.exploring_starts=0 agent.centre=false",
        "agent.alpha_decay=0 agent.target_rate=1 agent.double=false agent.reward_scale=1",
        *(f"agent.{key}={'null' if value is None else value}" for key, value in ADDED.items()),
    ]
)
"""A small network with every switch off, whatever a game's defaults are."""

TEXTBOOK_EXPERIMENTS = sorted(
    path.stem for path in CONF.glob("experiment/*.yaml") if b"Sutton and Barto" in path.read_bytes()
)
"""Grids of particular tabular algorithms."""


def experiment(overrides="", game=None):
    ((_, made),) = Request(f"device=cpu {overrides}").grid()
    return replace(made, game=game) if game else made


def learner_for(made):
    return start_learner(Entry(made, made.run.seed))


def run_to_the_limit(learner):
    while learner.progress[0]["steps"] < learner.progress[0]["limit"]:
        learner.advance(10**15)
    return learner


def advance_to(learner, steps):
    while learner.progress[0]["steps"] < steps:
        learner.advance(steps)
    return learner


def outcome_of(made):
    """Of its first seed, with the curve and the weights."""
    entry = Entry(made, made.run.seed)
    return (
        Task(entry, Wanted.RUN, Store().checkpointer(0, entry, False))
        .run(lambda news: None)
        .outcome
    )


def table_of(learner):
    return learner.weights()["q"]


def saved_set(learner, which):
    """A lone player's `weights`, its `target`, or Adam's `mean` or `square`."""
    state = learner.state().items()
    return {name.split("/", 2)[2]: part for name, part in state if f"/{which}/" in name}


def trainer_of(learner, policy=0):
    return list(learner.trainers.values())[policy]


def replay_of(learner):
    return learner.recorder.buffer


def about_to_act_on(learner):
    """Indexed [environment, frame, ...]."""
    return learner.recorder.shaped[trainer_of(learner).own.acting.rows]


class Minibatch(NamedTuple):
    observations: np.ndarray
    """Indexed [observation, sample, frame, ...]: one observation more than steps."""
    samples: np.ndarray
    """The sampler's records, indexed [step × sample]."""


@kernel
def _sample(sampler, buffer, progress):
    sample(sampler, buffer, progress[0])


@kernel
def _learn_errors(sampler):
    learn_errors(sampler, False)


def last_minibatch(learner, policy=0):
    sampler = trainer_of(learner, policy).own.sampler
    return Minibatch(learner.recorder.shaped[sampler.rows], sampler.batch.copy())


def drawn(learner, policy=0):
    """A minibatch, as an update would get it."""
    _sample(trainer_of(learner, policy).own.sampler, learner.recorder.buffer, learner.progress)
    return last_minibatch(learner, policy)


def learn_from_errors(learner, errors):
    """As if an update had found these in the last minibatch."""
    sampler = trainer_of(learner).own.sampler
    sampler.batch["error"] = errors
    _learn_errors(sampler)


def transitions(learner, policy=0):
    """Each (observation, action, reward, discount, observation to bootstrap from) in a batch."""
    observations, samples = drawn(learner, policy)
    before, after = observations.reshape(2, len(samples), -1).tolist()
    columns = (samples[name].tolist() for name in ("action", "reward", "discount"))
    return set(zip(map(tuple, before), *columns, map(tuple, after), strict=True))


def same_weights(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def joined(tensors):
    return np.concatenate([np.ravel(tensors[name]) for name in sorted(tensors)])


@np.errstate(over="ignore")
def random_observations(game, *shape):
    seen, state = game.new_observations(*shape), game.new_states(1)[0]
    draws = np.random.default_rng(0).random(shape)
    for place in np.ndindex(shape):
        game.dynamics.scatter(game.rules, state, draws[place])
        game.dynamics.observe(game.rules, state, 0, seen[place])
    return seen


def random_returns(game, episodes):
    """Indexed [episode, player]."""
    rollouts = Rollouts(game, {}, game.open(episodes), np.uint64(1), range(episodes))
    while rollouts.advance(10**6):
        pass
    return rollouts.returns


def printed_by(script, **options):
    """The words that a new Python prints."""
    return subprocess.check_output(
        [sys.executable, "-B", "-c", script], text=True, **options
    ).split()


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


DOORS, ROOMS, FINE = 19, 4, -1000.0


@rule
def is_open(room, door):
    return door > 0 and (door + room) % 3 == 0


@rule
def _go_through(rules, state, actions, draw, rewards):
    rewards[0] = 1.0 * (actions[0] >= DOORS - 3) if is_open(state.count, actions[0]) else FINE
    state.count = (state.count + 1) % ROOMS
    return False


@rule
def _open_doors(rules, state, player, out):
    for door in range(DOORS):
        out[door] = is_open(state.count, door) and state.count != rules.top


@dataclass(frozen=True)
class Doors(Counter):
    """A ring of rooms. A third of each one's doors are open, and the last of those pays 1. Trying
    a shut one costs the `FINE`. In room `top`, all are shut."""

    top: int = -1
    cap: int = 6

    action_names = tuple(map(str, range(DOORS)))
    dynamics = Dynamics(_reset, _reset, _go_through, _observe, _row, mask=_open_doors)
    observation_space = spaces.Discrete(ROOMS)
