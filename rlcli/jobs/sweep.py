"""`rlcli sweep`: searches for settings, and reports the winner on held-out seeds."""

import time
from pathlib import Path
from typing import Any

from rlcli.config.request import Overrides, Request
from rlcli.jobs.train import describe_aids
from rlcli.runner.blocks import open_pool
from rlcli.runner.summary import save_config, save_training, summarise
from rlcli.runner.watcher import Watcher
from rlcli.runs import writer
from rlcli.search.judge import Judge
from rlcli.search.minimise import Trial
from rlcli.search.record import trade_off, write_trials
from rlcli.search.study import Study, Tested


def sweep(
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    config_dir: str | Path | None = None,
    trust: bool = False,
    watcher: Watcher | None = None,
) -> list[dict[str, Any]]:
    """Search, write the sweep folder, and return what `--json` prints: a dict for each search.

    Several options for a group, as in `policy=epsilon_greedy,boltzmann`, give a search for each.
    """
    request = Request(overrides, config, config_dir, trust)
    request.refuse(
        ["seeds"], "is a key of rlcli train. A sweep has sweep.seeds and sweep.test_seeds."
    )
    studies = [Study(variant) for variant in request.variants]
    request.refuse_idle_keys([study.untuned for study in studies])

    for study in studies:
        study.check()

    first, results = studies[0].untuned, []
    with open_pool([study.untuned for study in studies]) as pool:
        labels = [study.variant.label for study in studies]
        folders = writer.claim_folders(out, f"sweep {first.title}", labels)
        for study, folder in zip(studies, folders, strict=True):
            save_config(folder / writer.CONFIG, study.untuned, study.config())
            summary = _run(study, study.judge(pool), folder, watcher or Watcher())
            writer.write_summary(folder, "sweep", summary | request.origin)
            results.append({"dir": str(folder), **summary})
    writer.write_grid_summary(folders, request.origin)
    return results


def _run(study: Study, judge: Judge, folder: Path, watcher: Watcher) -> dict[str, Any]:
    ranges = "; ".join(f"{key} {values}" for key, values in study.space.ranges.items())
    for line in filter(None, (f"Searching {ranges}", describe_aids(study.untuned))):
        watcher.say(line)
    began, tested, untuned = time.monotonic(), None, None
    trials: list[Trial] = []
    try:
        for trial in study.search(study.start_search(), judge, watcher):
            trials.append(trial)
        winner = study.race(judge, trials, watcher)
    finally:  # an interrupted sweep keeps the trials that it has
        write_trials(folder, study.space, trials)
    if winner:
        tested, untuned = study.test(judge, winner, watcher)
        save_config(folder / writer.BEST, tested.experiment, tested.experiment.config)
        save_training(folder, tested.experiment, tested.outcomes)
    return {
        "label": study.variant.label,
        **study.variant.defaults.names,
        "trials": len(trials),
        "failed": sum(trial.failure is not None for trial in trials),
        "stopped": sum(trial.status == "stopped" for trial in trials),
        "first_failure": next((trial.failure for trial in trials if trial.failure), None),
        "best": winner and winner.point,
        "best_trial": winner and winner.number,
        "default": {key: study.untuned.value(key) for key in study.space.ranges},
        "tuning_cost": winner and winner.cost,
        "test_cost": tested and tested.cost,
        "default_test_cost": untuned and untuned.cost,
        "test_failure": tested and tested.failure,
        "opponent": study.untuned.evaluation.opponent,
        "tuning_seeds": list(study.tuning_seeds),
        "test_seeds": list(study.test_seeds),
        "test": _summary(study, tested),
        "default_test": _summary(study, untuned),
        "trade_off": trade_off(trials) if "limit" in study.space.ranges else None,
        "seconds": time.monotonic() - began,
    }


def _summary(study: Study, tested: Tested | None) -> dict[str, Any] | None:
    if tested is None:
        return None
    return summarise(tested.experiment, tested.outcomes, study.baseline.yardstick)
