"""Trains one block from its first step to its scores."""

import math
import time
from collections.abc import Sequence

import numpy as np

from rlcli.agents.agent import EMPTY_TALLY, Learner, Weights
from rlcli.errors import describe
from rlcli.policies.schedules import scheduled
from rlcli.runner.entries import HURDLES, Entry, Metrics, Outcome, Wanted
from rlcli.runner.evaluation import compile_evaluation, evaluate, play
from rlcli.runner.experiment import Experiment, Report


def start_learner(block: Sequence[Entry]) -> Learner:
    """A block's learner, with every kernel that training needs compiled."""
    first = block[0].experiment
    members = [entry.experiment.member(entry.seed) for entry in block]
    return first.agent.learner(first.game, members, first.device)


def train_block(block: Sequence[Entry], wanted: Wanted, report: Report) -> list[Outcome]:
    """Train a block and score its members."""
    try:
        learner = start_learner(block)
        compile_evaluation(block[0].experiment.game)
        outcomes = _train(learner, block, Wanted.CURVE in wanted, report)
        for index, (entry, outcome) in enumerate(zip(block, outcomes, strict=True)):
            weights = learner.weights(index)
            outcome.weights = weights if Wanted.WEIGHTS in wanted else None
            score_outcome(entry.experiment, outcome, weights)
    except Exception as error:
        if Wanted.ERRORS not in wanted:
            raise
        return [Outcome(entry.seed, failure=describe(error)) for entry in block]
    return outcomes


def _train(learner: Learner, block: Sequence[Entry], curve: bool, report: Report) -> list[Outcome]:
    members, outcomes = learner.members, [Outcome(entry.seed) for entry in block]
    rows = [_next_row(entry.experiment, 0, curve) for entry in block]
    marks = {i: min(rows[i], _next_hurdle(block[i], outcomes[i])) for i in range(len(block))}
    began, done = time.time(), 0
    while marks:
        learner.advance(min(marks.values()))
        steps = members["steps"].tolist()
        report(sum(steps) - done)
        done = sum(steps)
        for index in [index for index, mark in marks.items() if steps[index] >= mark]:
            entry, outcome = block[index], outcomes[index]
            outcome.steps, outcome.updates = steps[index], int(members[index]["updates"])
            if not math.isfinite(members[index]["tally"]["loss_sum"]):
                outcome.failure = _divergence(outcome.steps)
            else:
                if curve and outcome.steps >= rows[index]:
                    outcome.metrics.append(_take_metrics(learner, index, entry))
                _take_hurdles(learner, index, entry, outcome)
            rows[index] = _next_row(entry.experiment, outcome.steps, curve)
            marks[index] = min(rows[index], _next_hurdle(entry, outcome))
            if outcome.failure or outcome.stopped or outcome.steps >= entry.experiment.run.limit:
                members["limit"][index] = outcome.steps
                del marks[index]
    period = began, time.time()
    for outcome in outcomes:
        outcome.period = period
    report(sum(entry.experiment.run.limit for entry in block) - done)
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


def _next_row(experiment: Experiment, steps: int, curve: bool) -> int:
    every, limit = experiment.evaluation.every, experiment.run.limit
    return min(steps - steps % every + every, limit) if every and curve else limit


def _next_hurdle(entry: Entry, outcome: Outcome) -> int:
    limit, passed = entry.experiment.run.limit, len(outcome.at_hurdles)
    return math.ceil(limit * HURDLES[passed]) if passed < len(entry.bars) else limit + 1


def _take_hurdles(learner: Learner, index: int, entry: Entry, outcome: Outcome) -> None:
    while outcome.steps >= _next_hurdle(entry, outcome) and not outcome.stopped:
        episodes = max(1, entry.experiment.evaluation.curve_episodes)
        reached = _greedy_return(learner, index, entry, episodes)
        unfinished = outcome.steps < entry.experiment.run.limit
        outcome.stopped = unfinished and reached < entry.bars[len(outcome.at_hurdles)]
        outcome.at_hurdles.append(reached)


def _greedy_return(learner: Learner, index: int, entry: Entry, episodes: int) -> float:
    experiment = entry.experiment
    q = experiment.agent.q_function(experiment.game, learner.weights(index), experiment.device)
    return math.fsum(play(experiment.game, q, entry.seed, episodes).returns.tolist()) / episodes


def _take_metrics(learner: Learner, index: int, entry: Entry) -> Metrics:
    experiment, member = entry.experiment, learner.members[index]
    episodes, total, least, greatest, updates, loss = member["tally"].item()
    member["tally"] = EMPTY_TALLY
    count = experiment.evaluation.curve_episodes
    greedy = _greedy_return(learner, index, entry, count) if count else None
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
