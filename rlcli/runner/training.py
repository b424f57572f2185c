"""Trains one block from its first step to its scores."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlcli.agents.agent import EMPTY_TALLY, NEVER, Learner
from rlcli.agents.lineup import Weights
from rlcli.errors import SeedError, StorageError, describe
from rlcli.kernels import Array, Record, Stream
from rlcli.policies.schedules import scheduled
from rlcli.runner import halt
from rlcli.runner.entries import HURDLES, Entry, Metrics, Outcome, Wanted
from rlcli.runner.evaluation import Score, compile_evaluation, evaluate
from rlcli.runner.experiment import Experiment, Report
from rlcli.runner.keeper import Keeper
from rlcli.runner.snapshots import Snapshot


class Task(NamedTuple):
    """A block as it is sent to a worker."""

    entries: list[Entry]
    wanted: Wanted
    keeper: Keeper

    def run(self, report: Report) -> Snapshot:
        return self.keeper.finished(train_block(self.entries, self.wanted, report, self.keeper))


def start_learner(block: Sequence[Entry]) -> Learner:
    """A block's learner, with every kernel that training needs compiled."""
    first = block[0].experiment
    members = [entry.experiment.member(entry.seed, entry.first_limit) for entry in block]
    return first.agent.learner(first.game, members, first.frozen_minds(first.game), first.device)


def train_block(
    block: Sequence[Entry], wanted: Wanted, report: Report, keeper: Keeper | None = None
) -> list[Outcome]:
    """Train a block and score its members, going on from where its keeper has it."""
    keeper = keeper or Keeper()
    try:
        learner = start_learner(block)
        compile_evaluation(block[0].experiment.game)
        outcomes = keeper.restore(learner) or [Outcome(entry.seed) for entry in block]
        with keeper.guarding(learner, outcomes):
            _train(learner, block, outcomes, wanted, report, keeper)
            for index, (entry, outcome) in enumerate(zip(block, outcomes, strict=True)):
                weights = learner.weights(index)
                if not outcome.score:
                    score_outcome(entry.experiment, outcome, weights)
                outcome.weights = weights if _keeps_weights(entry, wanted) else None
    except Exception as error:
        is_own = Wanted.ERRORS in wanted or isinstance(error, SeedError)
        if not is_own or isinstance(error, StorageError):
            raise
        return [Outcome(entry.seed, failure=describe(error)) for entry in block]
    return outcomes


def _keeps_weights(entry: Entry, wanted: Wanted) -> bool:
    return entry.keeps_weights and Wanted.WEIGHTS in wanted


def _train(
    learner: Learner,
    block: Sequence[Entry],
    outcomes: list[Outcome],
    wanted: Wanted,
    report: Report,
    keeper: Keeper,
) -> None:
    """A resumed block enters this loop with its pauses still to do, so it may be left wherever
    `halt.check` is called."""
    members, limits = learner.members, np.array([entry.experiment.run.limit for entry in block])
    for index, outcome in enumerate(outcomes):
        if outcome.mark == 0:
            members[index]["limit"] = limits[index]
            _set_marks(members[index], block[index], outcome, wanted)
    earlier, began, done = outcomes[0].periods, time.time(), 0
    while True:
        steps = members["steps"].tolist()
        by_episodes = (members["episodes"] >= members["episode_mark"]).tolist()
        for index, outcome in enumerate(outcomes):
            if outcome.mark and (steps[index] >= outcome.mark or by_episodes[index]):
                member = members[index]
                _pause(learner, index, block[index], outcome, wanted)
                _set_marks(member, block[index], outcome, wanted)
                if outcome.failure or outcome.stopped or outcome.steps >= member["limit"]:
                    member["limit"], outcome.mark = outcome.steps, None
            outcome.periods = [*earlier, (began, time.time())]
        if not (marks := [outcome.mark for outcome in outcomes if outcome.mark]):
            break
        halt.check()
        keeper.save_if_due(learner, outcomes)
        learner.advance(min(marks))
        report((reached := _progress(members, limits)) - done)
        done = reached
    report(int(limits.sum()) - done)


def _progress(members: Array, limits: Array) -> int:
    """In steps. A budget of episodes counts as its share of the limit."""
    by_episodes = limits * (members["episodes"] / members["episode_limit"])
    return int(np.maximum(members["steps"], by_episodes).sum())


def _clock(member: Record, experiment: Experiment) -> tuple[int, int]:
    """How far a member has come and how far it goes, in episodes if that is its budget."""
    run = experiment.run
    return int(member["episodes" if run.episodes else "steps"]), run.episodes or run.limit


def _set_marks(member: Record, entry: Entry, outcome: Outcome, wanted: Wanted) -> None:
    """Note the next row of metrics, and where the member must pause next."""
    now, budget = _clock(member, entry.experiment)
    every = entry.experiment.evaluation.every if Wanted.CURVE in wanted else 0
    outcome.next_row = min(now - now % every + every, budget) if every else budget
    outcome.mark = min(outcome.next_row, _next_hurdle(entry, outcome, budget))
    if entry.experiment.run.episodes:
        member["episode_mark"] = outcome.mark if now < budget else NEVER
        outcome.mark = entry.experiment.run.limit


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
    has_row = Wanted.CURVE in wanted and (now >= outcome.next_row or not unfinished)
    at_hurdle = now >= _next_hurdle(entry, outcome, budget)
    score = None
    # Play can be halted, so nothing is recorded until it is over.
    if at_hurdle or (has_row and settings.curve_episodes):
        weights, episodes = learner.weights(index), max(1, settings.curve_episodes)
        score = _score(entry.experiment, entry.seed, weights, episodes, Stream.CURVE)
    if has_row:
        on_curve = score if settings.curve_episodes else None
        if on_curve and Wanted.WEIGHTS in wanted:
            outcome.consider(on_curve.mean, weights if unfinished and entry.keeps_weights else None)
        outcome.metrics.append(_take_metrics(member, entry, on_curve))
    while score and now >= _next_hurdle(entry, outcome, budget) and not outcome.stopped:
        outcome.stopped = bool(unfinished and score.mean < entry.bars[len(outcome.at_hurdles)])
        outcome.at_hurdles.append(score.mean)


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
