"""`rlcli sweep`: searches for settings, and reports the winner on held-out seeds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlcli.config.request import Overrides, Request
from rlcli.jobs.departures import describe_training
from rlcli.jobs.resumable import new_plan, resumable
from rlcli.runner.population import open_pool
from rlcli.runner.resources import check_disk
from rlcli.runner.saving import save_config, save_training
from rlcli.runner.store import Store
from rlcli.runner.summary import summarise
from rlcli.runner.training import Pool
from rlcli.runner.watcher import Watcher
from rlcli.runs import writer
from rlcli.runs.plan import Plan, locked
from rlcli.search.minimise import Trial
from rlcli.search.race import race_cost
from rlcli.search.record import trade_off, write_journal, write_trials
from rlcli.search.study import Study, Tested
from rlcli.search.trial_runner import TrialRunner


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
    reason = "is a key of rlcli train. A sweep has sweep.seeds and sweep.test_seeds."
    request.refuse(["seeds"], reason, in_file=True)
    studies = [Study(variant) for variant in request.variants]
    request.refuse_idle_keys([study.untuned for study in studies])

    for study in studies:
        study.check()
    check_disk([study.held_out({}) for study in studies], out)

    untuned, labels = [each.untuned for each in studies], [each.variant.label for each in studies]
    with open_pool(untuned) as pool:
        folders = writer.claim_folders(out, f"sweep {untuned[0].title}", labels)
        with locked(root := writer.root_of(folders)):
            for study, folder in zip(studies, folders, strict=True):
                save_config(folder / writer.CONFIG, study.untuned, study.config())
            plan = new_plan("sweep", request, folders, labels, untuned)
            plan.write(root)
            return finish_sweeps(root, plan, studies, pool, watcher or Watcher())


def finish_sweeps(
    root: Path, plan: Plan, studies: Sequence[Study], pool: Pool, watcher: Watcher
) -> list[dict[str, Any]]:
    """Run each search that has no summary yet, and give the results of those.

    A resumed search runs again from its start, and finds in the store what it trained before. That
    brings back every optimizer, the race and the early stopping without any knowing of it.
    """
    results = []
    with resumable(root, plan):
        for part, study in zip(plan.parts, studies, strict=True):
            folder = root / part.folder
            if (folder / writer.SUMMARY).is_file():
                continue
            store = Store(folder / writer.RESUME, study.untuned.checkpoints.seconds)
            summary = {"label": part.label} | _run(
                study, study.runner(pool, store), folder, watcher
            )
            writer.write_summary(folder, "sweep", summary | plan.origin)
            store.tidy()
            results.append({"dir": str(folder), **summary})
        writer.write_grid_summary([root / part.folder for part in plan.parts], plan.origin)
    return results


def _run(study: Study, runner: TrialRunner, folder: Path, watcher: Watcher) -> dict[str, Any]:
    ranges = "; ".join(f"{key} {values}" for key, values in study.space.ranges.items())
    for line in (f"Searching {ranges}", *describe_training(study.untuned)):
        watcher.say(line)
    tested, untuned = None, None
    trials: list[Trial] = []
    defaults = Trial(-1, {})
    with runner.store.working(lambda: write_trials(folder, trials)):
        for trial in study.search(study.start_search(), runner, watcher):
            trials.append(trial)
        if winner := study.race(runner, trials, defaults, watcher):
            tested, untuned = study.test(runner, winner, watcher)
            save_config(folder / writer.BEST, tested.experiment, tested.experiment.config)
            save_training(folder, tested.experiment, tested.outcomes())
        write_trials(folder, trials)
        write_journal(folder, study.space, trials)
    default = {key: study.untuned.value(key) for key in study.space.ranges}
    return {
        **study.variant.defaults.names,
        "trials": len(trials),
        "failed": sum(trial.failure is not None for trial in trials),
        "stopped": sum(trial.status == "stopped" for trial in trials),
        "first_failure": next((trial.failure for trial in trials if trial.failure), None),
        "best": winner and (winner.point or default),
        "best_trial": winner.number if winner and winner is not defaults else None,
        "defaults_won": winner is defaults,
        "default": default,
        "tuning_cost": winner and winner.cost,
        "race_cost": winner and race_cost(winner),
        "default_race_cost": race_cost(defaults) if winner and not defaults.failure else None,
        "test_cost": tested and tested.cost,
        "default_test_cost": untuned and untuned.cost,
        "test_failure": tested and tested.failure,
        "opponent": study.untuned.evaluation.opponent,
        "tuning_seeds": list(study.tuning_seeds),
        "test_seeds": list(study.test_seeds),
        "test": _summary(study, tested),
        "default_test": _summary(study, untuned),
        "trade_off": trade_off(trials) if "limit" in study.space.ranges else None,
        "seconds": runner.store.seconds,
    }


def _summary(study: Study, tested: Tested | None) -> dict[str, Any] | None:
    if tested is None:
        return None
    return summarise(
        tested.experiment, list(tested.outcomes(weights=False)), study.baseline.yardstick
    )
