"""Groups members into blocks, and trains one block from its first step to its scores."""

import math
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rlcli.agents.agent import EMPTY_TALLY, Learner, Weights
from rlcli.policies.schedules import scheduled
from rlcli.runner.evaluation import Score, compile_evaluation, evaluate, play
from rlcli.runner.experiment import Experiment, Pool, Report


class Entry(NamedTuple):
    """One member to train."""

    experiment: Experiment
    seed: int


class Metrics(NamedTuple):
    """A row of `metrics.csv`. Training figures cover the steps since the member's last row."""

    seed: int
    step: int
    episodes: int
    train_return_mean: float | None
    train_return_min: float | None
    train_return_max: float | None
    eval_return: float | None
    loss: float | None
    exploration: float


@dataclass
class Outcome:
    """What became of a member."""

    seed: int
    steps: int = 0
    updates: int = 0
    score: Score | None = None
    failure: str | None = None
    metrics: list[Metrics] = field(default_factory=list)
    weights: Weights | None = None
    period: tuple[float, float] = (0.0, 0.0)
    """When its block's training began and ended, on a clock that all processes share."""


def train_entries(
    pool: Pool, entries: Sequence[Entry], *, keep: bool, report: Report
) -> list[Outcome]:
    """The runner: each entry's outcome, in order."""
    plan = plan_blocks(entries)
    results = pool.run([[entries[position] for position in block] for block in plan], keep, report)
    placed = {
        position: outcome
        for block, outcomes in zip(plan, results, strict=True)
        for position, outcome in zip(block, outcomes, strict=True)
    }
    return [placed[position] for position in range(len(entries))]


def plan_blocks(entries: Sequence[Entry]) -> list[list[int]]:
    """Positions in `entries` that train together. Batched arithmetic depends on the batch, so this
    looks at the entries alone, never at the number of workers."""
    families: dict[Hashable, list[int]] = defaultdict(list)
    for position, (experiment, _) in enumerate(entries):
        kind = experiment.agent.block_key(), type(experiment.policy), experiment.device
        families[experiment.game, kind].append(position)
    blocks = []
    for family in families.values():
        family.sort(key=lambda position: -entries[position].experiment.run.limit)
        count = math.ceil(len(family) / entries[family[0]].experiment.agent.block_capacity)
        cuts = [len(family) * part // count for part in range(count + 1)]
        blocks += [family[cuts[part] : cuts[part + 1]] for part in range(count)]
    return blocks


def start_learner(block: Sequence[Entry]) -> Learner:
    """A block's learner, with every kernel that training needs compiled."""
    first = block[0].experiment
    members = [experiment.member(seed) for experiment, seed in block]
    return first.agent.learner(first.game, members, first.device)


def train_block(block: Sequence[Entry], keep: bool, report: Report) -> list[Outcome]:
    """Train and score. Learning curves and weights are gathered only with `keep`."""
    learner = start_learner(block)
    members = learner.members
    outcomes = [Outcome(seed) for _, seed in block]
    marks = {index: _next_mark(entry.experiment, 0, keep) for index, entry in enumerate(block)}
    compile_evaluation(block[0].experiment.game)

    began, done = time.time(), 0
    while marks:
        learner.advance(min(marks.values()))
        steps = members["steps"].tolist()
        report(sum(steps) - done)
        done = sum(steps)
        for index in [index for index, mark in marks.items() if steps[index] >= mark]:
            experiment, outcome = block[index].experiment, outcomes[index]
            if not math.isfinite(members[index]["tally"]["loss_sum"]):
                outcome.failure = _divergence(steps[index])
            elif keep:
                outcome.metrics.append(_take_metrics(learner, index, block[index]))
            outcome.steps, outcome.updates = steps[index], int(members[index]["updates"])
            marks[index] = _next_mark(experiment, steps[index], keep)
            if outcome.failure or steps[index] >= experiment.run.limit:
                del marks[index]
    period = began, time.time()
    report(sum(experiment.run.limit for experiment, _ in block) - done)

    for index, (entry, outcome) in enumerate(zip(block, outcomes, strict=True)):
        weights = learner.weights(index)
        outcome.period, outcome.weights = period, weights if keep else None
        score_outcome(entry.experiment, outcome, weights)
    return outcomes


def score_outcome(experiment: Experiment, outcome: Outcome, weights: Weights) -> None:
    """Give an outcome its final score, or the reason that it has none."""
    if not outcome.failure and not all(np.isfinite(part).all() for part in weights.values()):
        outcome.failure = _divergence(outcome.steps)
    if not outcome.failure:
        q = experiment.agent.q_function(experiment.game, weights, experiment.device)
        outcome.score = evaluate(experiment.game, q, outcome.seed, experiment.evaluation.episodes)


def _divergence(steps: int) -> str:
    return f"Q diverged to NaN or infinity by step {steps:,}"


def _next_mark(experiment: Experiment, steps: int, keep: bool) -> int:
    every, limit = experiment.evaluation.every, experiment.run.limit
    return min(steps - steps % every + every, limit) if every and keep else limit


def _take_metrics(learner: Learner, index: int, entry: Entry) -> Metrics:
    experiment, member = entry.experiment, learner.members[index]
    episodes, total, least, greatest, updates, loss = member["tally"].item()
    member["tally"] = EMPTY_TALLY
    greedy = None
    if count := experiment.evaluation.curve_episodes:
        q = experiment.agent.q_function(experiment.game, learner.weights(index), experiment.device)
        greedy = sum(play(experiment.game, q, entry.seed, count).returns.tolist()) / count
    steps, all_episodes = int(member["steps"]), int(member["episodes"])
    return Metrics(
        seed=entry.seed,
        step=steps,
        episodes=all_episodes,
        train_return_mean=total / episodes if episodes else None,
        train_return_min=least if episodes else None,
        train_return_max=greatest if episodes else None,
        eval_return=greedy,
        loss=loss / updates if updates else None,
        exploration=scheduled(experiment.policy.exploration(), steps, all_episodes),
    )
