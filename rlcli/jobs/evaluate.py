"""`rlcli eval`: scores saved policies, on their own game or a changed one. It writes nothing."""

from pathlib import Path
from typing import Any

from rlcli.config.overrides import split_overrides
from rlcli.config.request import Overrides, as_list, user_path
from rlcli.config.saved import saved_experiment, saved_request
from rlcli.core.mapping import trainable_policies
from rlcli.envs.outside import modules
from rlcli.envs.sides import HUMAN
from rlcli.errors import InputError, SeedError
from rlcli.jobs.notebook import shown
from rlcli.runner.entries import Outcome
from rlcli.runner.experiment import Experiment
from rlcli.runner.summary import summarise
from rlcli.runner.training import score_outcome
from rlcli.runner.watcher import Watcher
from rlcli.runner.yardstick import yardstick_for
from rlcli.runs.reader import SavedRun, open_runs

_FROM_TRAINING = ("steps", "updates", "train_seconds", "best_steps", "train_returns", "verdict")
_SCORING = ("eval.episodes", "eval.steps", "eval.opponent", "eval.stats_epsilon")
_CHANGEABLE = (*_SCORING, "device", "workers")


@shown
def evaluate(
    dir: str | Path,
    overrides: Overrides = (),
    *,
    best: bool = False,
    trust: bool = False,
    config_dir: str | Path | None = None,
    watcher: Watcher | None = None,
) -> list[dict[str, Any]]:
    """What `--json` prints: a dict for each run in the folder and each value of a grid."""
    watcher = watcher or Watcher()
    work = changed_runs(open_runs(user_path(dir)), overrides, trust, config_dir)
    if any(side.role == HUMAN for *_, each in work for side in each.game.sides):
        raise InputError("A human plays in rlcli play, and not in rlcli eval.")
    watcher.begin("evaluating", sum(len(each.kept_seeds) for *_, each in work), "seeds")
    return [_score(run, label, experiment, best, watcher) for run, label, experiment in work]


def changed_runs(
    runs: list[SavedRun], overrides: Overrides, trust: bool, config_dir: str | Path | None
) -> list[tuple[SavedRun, dict[str, Any], Experiment]]:
    """Each run under each value of the overrides, which must leave its policy fit to play."""
    overrides, work = as_list(overrides), []
    for key in split_overrides(overrides):
        if not key.startswith("env.") and key not in _CHANGEABLE:
            raise InputError(
                f"A saved policy cannot change {key}, only env.* keys, {', '.join(_CHANGEABLE)}."
            )
    # A callable from Python may be all that can make the environment of the training.
    given = [each for each in overrides if each.removeprefix("env.id=") in modules.GIVEN]
    for run in runs:
        trained = saved_experiment(run, trust, config_dir, given) if overrides else None
        device = "device=auto" if run.summary.get("device") == "cuda" else "device=cpu"
        for label, experiment in saved_request(run, [device, *overrides], trust, config_dir).grid():
            if trained:
                _check_fits(trained, experiment)
            work.append((run, label, experiment))
    return work


def _check_fits(trained: Experiment, changed: Experiment) -> None:
    before, after = trained.game.observation_shape, changed.game.observation_shape
    if before != after:
        raise InputError(
            f"The policy was trained on {before} and cannot read {after}. "
            "Keep the game's size and env.observation as they were."
        )
    learned = [policy.name for policy in trainable_policies(trained.game)]
    for policy in trainable_policies(changed.test_game):
        if policy.name not in learned:
            raise InputError(f"The run has no policy for {policy.name}, only {', '.join(learned)}.")


def _score(
    run: SavedRun, label: dict[str, Any], experiment: Experiment, best: bool, watcher: Watcher
) -> dict[str, Any]:
    outcomes = [Outcome(seed, failure=run.failures.get(seed)) for seed in experiment.kept_seeds]
    shapes = experiment.agent.weight_shapes(experiment.test_game)
    sound = [outcome for outcome in outcomes if not outcome.failure]
    watcher.advance(len(outcomes) - len(sound))
    saved = run.weights_of([outcome.seed for outcome in sound], shapes, best=best)
    for outcome, weights in zip(sound, saved, strict=True):
        try:
            score_outcome(experiment, outcome, weights)
        except SeedError as error:
            outcome.failure = str(error)
        watcher.advance(1)
    return {
        "dir": str(run.folder),
        "label": run.summary.get("label", {}) | label,
        **summarise(experiment, outcomes, yardstick_for(experiment)),
        **{name: run.summary.get(name) for name in _FROM_TRAINING},
    }
