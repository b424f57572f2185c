"""Trains one block from its first step to its scores."""

import math
import time
from collections.abc import Sequence

import numpy as np

from rlcli.agents.agent import EMPTY_TALLY, NEVER, Learner
from rlcli.agents.lineup import Weights
from rlcli.errors import describe
from rlcli.kernels import Array, Record, Stream
from rlcli.policies.schedules import scheduled
from rlcli.runner.entries import HURDLES, Entry, Metrics, Outcome, Wanted
from rlcli.runner.evaluation import Score, compile_evaluation, evaluate
from rlcli.runner.experiment import Experiment, Report


def start_learner(block: Sequence[Entry]) -> Learner:
    """A block's learner, with every kernel that training needs compiled."""
    first = block[0].experiment
    members = [entry.experiment.member(entry.seed) for entry in block]
    return first.agent.learner(first.game, members, first.frozen_minds(first.game), first.device)


def train_block(block: Sequence[Entry], wanted: Wanted, report: Report) -> list[Outcome]:
    """Train a block and score its members."""
    try:
        learner = start_learner(block)
        compile_evaluation(block[0].experiment.game)
        outcomes = _train(learner, block, wanted, report)
        for index, (entry, outcome) in enumerate(zip(block, outcomes, strict=True)):
            weights = learner.weights(index)
            outcome.weights = weights if Wanted.WEIGHTS in wanted else None
            score_outcome(entry.experiment, outcome, weights)
    except Exception as error:
        if Wanted.ERRORS not in wanted:
            raise
        return [Outcome(entry.seed, failure=describe(error)) for entry in block]
    return outcomes


def _train(
    learner: Learner, block: Sequence[Entry], wanted: Wanted, report: Report
) -> list[Outcome]:
    members, outcomes = learner.members, [Outcome(entry.seed) for entry in block]
    limits = members["limit"].copy()
    marks = {i: _set_marks(members[i], block[i], outcomes[i], wanted) for i in range(len(block))}
    began, done = time.time(), 0
    while marks:
        learner.advance(min(marks.values()))
        report((reached := _progress(members, limits)) - done)
        done, steps = reached, members["steps"].tolist()
        by_episodes = (members["episodes"] >= members["episode_mark"]).tolist()
        for index in [i for i, mark in marks.items() if steps[i] >= mark or by_episodes[i]]:
            member, outcome = members[index], outcomes[index]
            _pause(learner, index, block[index], outcome, wanted)
            marks[index] = _set_marks(member, block[index], outcome, wanted)
            if outcome.failure or outcome.stopped or outcome.steps >= member["limit"]:
                member["limit"] = outcome.steps
                del marks[index]
    period = began, time.time()
    for outcome in outcomes:
        outcome.period = period
    report(int(limits.sum()) - done)
    return outcomes


def _progress(members: Array, limits: Array) -> int:
    """In steps. A budget of episodes counts as its share of the limit."""
    by_episodes = limits * (members["episodes"] / members["episode_limit"])
    return int(np.maximum(members["steps"], by_episodes).sum())


def _clock(member: Record, experiment: Experiment) -> tuple[int, int]:
    """How far a member has come and how far it goes, in episodes if that is its budget."""
    run = experiment.run
    return int(member["episodes" if run.episodes else "steps"]), run.episodes or run.limit


def _set_marks(member: Record, entry: Entry, outcome: Outcome, wanted: Wanted) -> int:
    """Note the next row of metrics, and give the step at which the member must pause next."""
    now, budget = _clock(member, entry.experiment)
    every = entry.experiment.evaluation.every if Wanted.CURVE in wanted else 0
    outcome.next_row = min(now - now % every + every, budget) if every else budget
    mark = min(outcome.next_row, _next_hurdle(entry, outcome, budget))
    if not entry.experiment.run.episodes:
        return mark
    member["episode_mark"] = mark if now < budget else NEVER
    return entry.experiment.run.limit


def _next_hurdle(entry: Entry, outcome: Outcome, budget: int) -> int:
    passed = len(outcome.at_hurdles)
    return math.ceil(budget * HURDLES[passed]) if passed < len(entry.bars) else budget + 1


def _pause(learner: Learner, index: int, entry: Entry, outcome: Outcome, wanted: Wanted) -> None:
    """Do what falls due where a member has reached a mark."""
    member, settings = learner.members[index], entry.experiment.evaluation
    outcome.steps, outcome.updates = int(member["steps"]), int(member["updates"])
    if not math.isfinite(member["tally"]["loss_sum"]):
        outcome.failure = _divergence(outcome.steps)
        return
    (now, budget), unfinished = _clock(member, entry.experiment), outcome.steps < member["limit"]
    if Wanted.CURVE in wanted and (now >= outcome.next_row or not unfinished):
        weights, episodes = learner.weights(index), settings.curve_episodes
        score = (
            _score(entry.experiment, entry.seed, weights, episodes, Stream.CURVE)
            if episodes
            else None
        )
        if score and Wanted.WEIGHTS in wanted:
            outcome.consider(score.mean, weights if unfinished else None)
        outcome.metrics.append(_take_metrics(member, entry, score))
    while now >= _next_hurdle(entry, outcome, budget) and not outcome.stopped:
        episodes = max(1, settings.curve_episodes)
        reached = _score(
            entry.experiment, entry.seed, learner.weights(index), episodes, Stream.CURVE
        )
        outcome.stopped = bool(unfinished and reached.mean < entry.bars[len(outcome.at_hurdles)])
        outcome.at_hurdles.append(reached.mean)


def score_outcome(experiment: Experiment, outcome: Outcome, weights: Weights) -> None:
    """Give an outcome its final score, or the reason that it has none."""
    if not outcome.failure and not all(np.isfinite(part).all() for part in weights.values()):
        outcome.failure = _divergence(outcome.steps)
    if not outcome.failure:
        episodes = experiment.evaluation.episodes
        outcome.score = _score(experiment, outcome.seed, weights, episodes, Stream.EVALUATION)


def _score(
    experiment: Experiment, seed: int, weights: Weights, episodes: int, stream: Stream
) -> Score:
    minds, epsilon = experiment.minds(weights), experiment.evaluation.stats_epsilon
    return evaluate(experiment.test_game, minds, seed, episodes, epsilon, stream)


def _divergence(steps: int) -> str:
    return f"Q diverged to NaN or infinity by step {steps:,}"


def _take_metrics(member: Record, entry: Entry, score: Score | None) -> Metrics:
    episodes, total, least, greatest, updates, loss = member["tally"].item()
    member["tally"] = EMPTY_TALLY
    steps, all_episodes = int(member["steps"]), int(member["episodes"])
    return Metrics(
        seed=entry.seed,
        step=steps,
        episodes=all_episodes,
        train_return_mean=total / episodes if episodes else None,
        train_return_min=least if episodes else None,
        train_return_max=greatest if episodes else None,
        eval_return=score.mean if score else None,
        loss=loss / updates if updates else None,
        exploration=scheduled(entry.experiment.policy.exploration(), steps, all_episodes),
        details=(*score.stats.values(), *score.by_player) if score else (),
    )
