"""Trains one seed from its first step to its score."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rlcli.backends.q_network import Weights
from rlcli.core.episode_log import packed, unpack
from rlcli.core.learner import Learner
from rlcli.core.progress import EMPTY_TALLY, NEVER, PROGRESS
from rlcli.errors import SeedError, StorageError, describe
from rlcli.kernels import Array, Record, Stream
from rlcli.policies.schedules import scheduled
from rlcli.runner import stop_signal
from rlcli.runner.checkpointer import Checkpointer
from rlcli.runner.entries import HURDLES, Entry, Metrics, News, Outcome, Stamp, Wanted
from rlcli.runner.evaluation import (
    Score,
    against_earlier,
    compile_evaluation,
    evaluate,
    self_play_seats,
)
from rlcli.runner.experiment import Experiment
from rlcli.runner.snapshots import Snapshot

Report = Callable[[News], None]
"""Is told of each stretch of training and each row of metrics, and may raise to stop the work."""


class Task(NamedTuple):
    """A seed as it is sent to a worker."""

    entry: Entry
    wanted: Wanted
    checkpointer: Checkpointer

    def run(self, report: Report) -> Snapshot:
        """Train the seed and score it, going on from where its checkpointer has it."""
        entry, checkpointer, outcome = self.entry, self.checkpointer, self.checkpointer.outcome
        try:
            learner = start_learner(entry)
            compile_evaluation(entry.experiment.game)
            checkpointer.restore(learner)
            if outcome.log:
                _restore_log(outcome.log["bytes"], learner)
            with checkpointer.guarding(learner):
                _train(learner, self, report)
                outcome.train_return = _train_return(_progress(learner), outcome.metrics)
                weights = learner.weights()
                if not outcome.score:
                    score_outcome(entry.experiment, outcome, weights)
                is_kept = entry.keeps_weights and Wanted.WEIGHTS in self.wanted
                outcome.weights = weights if is_kept else None
        except Exception as error:
            is_own = Wanted.ERRORS in self.wanted or isinstance(error, SeedError)
            if not is_own or isinstance(error, StorageError):
                raise
            outcome.failure, outcome.best_weights = describe(error), None
        return checkpointer.finished()


class Pool(Protocol):
    saves_state: bool
    """Whether its workers can save a seed in mid-training, and go on from there."""

    def run(
        self,
        experiments: Sequence[Experiment],
        tasks: Iterable[Task],
        report: Report,
        finish: Callable[[Snapshot], None],
    ) -> None:
        """Run the tasks, drawing few ahead, and hand each result to `finish` in the caller's
        thread. `experiments` has one for each task. While it waits, it reports empty news."""


def start_learner(entry: Entry) -> Learner:
    """With every kernel that training needs compiled."""
    return entry.experiment.agent.learner(entry.experiment.training(entry.seed))


def _progress(learner: Learner) -> Record:
    """As a plain structure, whose fields NumPy reads several times as fast as a record's."""
    return learner.progress.view(PROGRESS)[0]


def _restore_log(saved: Array, learner: Learner) -> None:
    try:
        unpack(saved, learner.log)
    except ValueError as error:
        raise StorageError(f"A checkpoint does not fit this run: {describe(error)}.") from error


def _train(learner: Learner, task: Task, report: Report) -> None:
    """A resumed seed enters this loop with its pause still to do, so it may be left wherever
    `stop_signal.check` is called."""
    progress, outcome = _progress(learner), task.checkpointer.outcome
    limit, earlier, began, done = task.entry.experiment.run.limit, outcome.periods, time.time(), 0
    number, origin = task.checkpointer.task, began - sum(end - start for start, end in earlier)
    if outcome.mark == 0:
        progress["limit"] = limit
        _take_snapshot(learner, task, outcome)
        _set_marks(progress, task, outcome)
    while outcome.mark:
        row = None
        if progress["steps"] >= outcome.mark or progress["episodes"] >= progress["episode_mark"]:
            rows = len(outcome.metrics)
            _pause(learner, task, outcome)
            if len(outcome.metrics) > rows and Wanted.HISTORY in task.wanted:
                outcome.stamps.append(Stamp(outcome.steps, (now := time.time()) - origin, now))
                row = outcome.metrics[-1], outcome.stamps[-1]
            _set_marks(progress, task, outcome)
            if outcome.failure or outcome.stopped or outcome.steps >= progress["limit"]:
                outcome.mark = None
        outcome.periods = [*earlier, (began, time.time())]
        if outcome.mark:
            if row:
                report(News(0, number, row=row))
            stop_signal.check()
            task.checkpointer.save_if_due(learner)
            learner.advance(outcome.mark)
            if Wanted.HISTORY in task.wanted:
                outcome.log = {"bytes": packed(learner.log)}
            # A budget of episodes counts as its share of the limit.
            share = int(progress["episodes"]) / int(progress["episode_limit"])
            reached = max(int(progress["steps"]), int(limit * share))
            episodes, total, *_ = progress["tally"].item()
            report(News(reached - done, number, total / episodes if episodes else None))
            done = reached
    report(News(limit - done, number))
    outcome.log = outcome.log and {"bytes": outcome.log["bytes"].copy()}  # free the unused part


def _train_return(progress: Record, metrics: Sequence[Metrics]) -> float | None:
    total, before = float(progress["tally"]["return_sum"]), 0
    for row in metrics:
        total += (row.train_return_mean or 0.0) * (row.episodes - before)
        before = row.episodes
    episodes = int(progress["episodes"])
    return total / episodes if episodes and math.isfinite(total) else None


def _take_snapshot(learner: Learner, task: Task, outcome: Outcome) -> None:
    """If one is due, and note the next."""
    experiment, progress = task.entry.experiment, _progress(learner)
    count, (now, budget) = experiment.checkpoints.snapshots, _clock(progress, experiment)
    if not (count and Wanted.HISTORY in task.wanted and outcome.seed == experiment.run.seed):
        return
    if now >= outcome.next_snapshot or progress["steps"] >= progress["limit"]:
        weights, every = learner.weights().items(), math.ceil(budget / count)
        copies = {f"{progress['steps']}/{name}": part.copy() for name, part in weights}
        outcome.snapshots = (outcome.snapshots or {}) | copies
        outcome.next_snapshot = now - now % every + every


def _clock(progress: Record, experiment: Experiment) -> tuple[int, int]:
    """How far a seed has come and how far it goes, in episodes if that is its budget."""
    run = experiment.run
    return int(progress["episodes" if run.episodes else "steps"]), run.episodes or run.limit


def _set_marks(progress: Record, task: Task, outcome: Outcome) -> None:
    """Note the next row of metrics, and where the seed must pause next."""
    experiment = task.entry.experiment
    now, budget = _clock(progress, experiment)
    every = experiment.evaluation.every if Wanted.CURVE in task.wanted else 0
    outcome.next_row = min(now - now % every + every, budget) if every else budget
    hurdle = _next_hurdle(task.entry, outcome, budget)
    outcome.mark = min(outcome.next_row, hurdle, outcome.next_snapshot or budget)
    if experiment.run.episodes:
        progress["episode_mark"] = outcome.mark if now < budget else NEVER
        outcome.mark = int(progress["limit"])


def _next_hurdle(entry: Entry, outcome: Outcome, budget: int) -> int:
    passed = len(outcome.at_hurdles)
    return math.ceil(budget * HURDLES[passed]) if passed < len(entry.bars) else budget + 1


def _pause(learner: Learner, task: Task, outcome: Outcome) -> None:
    """Do what falls due where a seed has reached a mark."""
    (entry, wanted, _), progress = task, _progress(learner)
    settings = entry.experiment.evaluation
    outcome.steps, outcome.updates = int(progress["steps"]), int(progress["updates"])
    if not math.isfinite(progress["tally"]["loss_sum"]):
        outcome.failure = _divergence(outcome.steps)
        return
    now, budget = _clock(progress, entry.experiment)
    unfinished, score = outcome.steps < progress["limit"], None
    has_row = Wanted.CURVE in wanted and (now >= outcome.next_row or not unfinished)
    # Play can be halted, so nothing is recorded until it is over.
    if now >= _next_hurdle(entry, outcome, budget) or (has_row and settings.curve_episodes):
        weights, episodes = learner.weights(), max(1, settings.curve_episodes)
        score = _score(entry.experiment, entry.seed, weights, episodes, Stream.CURVE)
    game = entry.experiment.test_game
    if score and has_row and self_play_seats(game):
        if outcome.earlier_weights:
            policies = map(entry.experiment.q_functions, (weights, outcome.earlier_weights))
            gain = against_earlier(game, next(policies), next(policies), entry.seed).mean
            score = score._replace(by_player=(*score.by_player, gain))
        kept = {name: part.copy() for name, part in weights.items()}
        outcome.earlier_weights = kept if unfinished else None
    _take_snapshot(learner, task, outcome)
    if has_row:
        on_curve = score if settings.curve_episodes else None
        if on_curve and Wanted.WEIGHTS in wanted:
            outcome.consider(on_curve.mean, weights if unfinished and entry.keeps_weights else None)
        outcome.metrics.append(_take_metrics(progress, entry.seed, on_curve))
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
    experiment: Experiment, seed: int, weights: Weights, episodes: int | None, stream: Stream
) -> Score:
    q_functions, epsilon = experiment.q_functions(weights), experiment.evaluation.stats_epsilon
    game, steps = experiment.test_game.for_seed(seed), experiment.evaluation.steps
    return evaluate(game, q_functions, seed, episodes, epsilon, stream, steps)


def _divergence(steps: int) -> str:
    return f"Q diverged to NaN or infinity by step {steps:,}"


def _take_metrics(progress: Record, seed: int, score: Score | None) -> Metrics:
    episodes, total, least, greatest, updates, loss = progress["tally"].item()
    progress["tally"] = EMPTY_TALLY
    steps, all_episodes = int(progress["steps"]), int(progress["episodes"])
    return Metrics(
        seed=seed,
        step=steps,
        episodes=all_episodes,
        train_return_mean=total / episodes if episodes else None,
        train_return_min=least if episodes else None,
        train_return_max=greatest if episodes else None,
        eval_return=score.mean if score else None,
        loss=loss / updates if updates else None,
        exploration=float(scheduled(progress["exploration"], steps, all_episodes)),
        details=(*score.stats.values(), *score.by_player) if score else (),
    )
