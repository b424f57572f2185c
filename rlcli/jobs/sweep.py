"""`rlcli sweep`: searches for settings, and reports the winner on held-out seeds."""

import itertools
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlcli.config.request import Overrides, Request
from rlcli.jobs.departures import describe_training
from rlcli.jobs.notebook import shown
from rlcli.jobs.resumable import new_plan, resumable
from rlcli.report.events import EventFile, wants_events, write_events
from rlcli.report.inference import contrast
from rlcli.runner.intervals import measured
from rlcli.runner.population import open_pool
from rlcli.runner.resources import check_disk
from rlcli.runner.saving import save_config, save_training
from rlcli.runner.store import Store
from rlcli.runner.summary import summarise
from rlcli.runner.training import Pool
from rlcli.runner.watcher import Watcher
from rlcli.runs import writer
from rlcli.runs.plan import Plan, locked
from rlcli.search.findings import Findings
from rlcli.search.minimise import Trial
from rlcli.search.objectives.objective import score_of
from rlcli.search.race import race_cost
from rlcli.search.record import trade_off, write_journal, write_trials
from rlcli.search.study import Study, Tested, studies_of
from rlcli.search.trial_runner import TrialRunner

Summary = dict[str, Any]


@shown
def sweep(
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    config_dir: str | Path | None = None,
    trust: bool = False,
    tensorboard: bool = False,
    watcher: Watcher | None = None,
) -> list[dict[str, Any]]:
    """Search, write the sweep folder, and return what `--json` prints.

    Several options for a group, as in `policy=epsilon_greedy,boltzmann`, give a search for each.
    Several environments share one search. There is a dict for each search and environment.
    """
    watcher, tensorboard = watcher or Watcher(), wants_events(tensorboard)
    request = Request(overrides, config, config_dir, trust)
    reason = "is a key of rlcli train. A sweep has sweep.seeds and sweep.test_seeds."
    request.refuse(["seeds"], reason, in_file=True)
    studies = studies_of(request.variants)
    tasks = [(study, task) for study in studies for task in study.tasks]
    untuned, labels = [t.untuned for _, t in tasks], [t.variant.label for _, t in tasks]
    request.refuse_idle_keys(untuned)

    for study in studies:
        study.check()
    check_disk([study.held_out(task.variant, {}) for study, task in tasks], out)

    with open_pool(untuned) as pool:
        folders = writer.claim_folders(out, f"sweep {untuned[0].title}", labels)
        with locked(root := writer.root_of(folders)):
            for (study, task), folder in zip(tasks, folders, strict=True):
                save_config(folder / writer.CONFIG, task.untuned, study.config(task))
            plan = new_plan("sweep", request, folders, labels, untuned)
            plan.write(root)
            return finish_sweeps(root, plan, studies, pool, watcher, tensorboard)


def finish_sweeps(
    root: Path,
    plan: Plan,
    studies: Sequence[Study],
    pool: Pool,
    watcher: Watcher,
    tensorboard: bool,
) -> list[dict[str, Any]]:
    """Run each search that lacks a summary, and give the results of those.

    A resumed search runs again from its start, and finds in the store what it trained before. That
    brings back every optimizer, the race and the early stopping without any knowing of it.
    """
    results, waiting = [], iter(plan.parts)
    with resumable(root, plan):
        for study in studies:
            parts = list(itertools.islice(waiting, len(study.tasks)))
            folders = [root / part.folder for part in parts]
            if all((folder / writer.SUMMARY).is_file() for folder in folders):
                continue
            store = Store(folders[0] / writer.RESUME, study.untuned.checkpoints.seconds)
            summaries = _run(study, study.runner(pool, store), folders, watcher, tensorboard)
            for part, folder, summary in zip(parts, folders, summaries, strict=True):
                writer.write_summary(folder, "sweep", {"label": part.label} | summary | plan.origin)
                results.append({"dir": str(folder), "label": part.label, **summary})
            store.tidy()
        writer.write_grid_summary([root / part.folder for part in plan.parts], plan.origin)
    return results


def _run(
    study: Study, runner: TrialRunner, folders: Sequence[Path], watcher: Watcher, tensorboard: bool
) -> list[Summary]:
    """Each task's folder gets all the trials, and its own policies and summary."""
    ranges = "; ".join(f"{key} {values}" for key, values in study.space.ranges.items())
    lines = (line for task in study.tasks for line in describe_training(task.untuned))
    for line in (f"Searching {ranges}", *dict.fromkeys(lines)):
        watcher.say(line)
    tested, untuned = None, None
    trials: list[Trial] = []
    defaults = Trial(-1, {})

    logs = [EventFile(folder / writer.EVENTS / "search") for folder in folders if tensorboard]
    lowest = math.inf

    def publish() -> None:
        for folder in folders:
            write_trials(folder, trials)

    with runner.store.working(publish):
        for trial in study.search(study.start_search(), runner, watcher):
            trials.append(trial)
            lowest = min(lowest, trial.cost if trial.status == "complete" else math.inf)
            for log in logs:
                values = {"cost": trial.cost, "lowest_cost": lowest, **trial.figures}
                log.add([(trial.number, time.time(), values)])
        if winner := study.race(runner, trials, defaults, watcher):
            tested, untuned = study.test(runner, winner, watcher)
            for folder, made, read in zip(folders, *tested[:2], strict=True):
                save_config(folder / writer.BEST, made, made.config)
                save_training(folder, made, read())
                if tensorboard:
                    write_events(folder, folder / writer.EVENTS)
        publish()
        for folder in folders:
            write_journal(folder, study.space, trials)
    shared = _of_search(study, trials, winner, defaults) | {
        "runs": runner.runs,
        "test_cost": tested and tested.cost,
        "default_test_cost": untuned and untuned.cost,
        "test_failure": tested and tested.failure,
        "seconds": runner.store.seconds,
    }
    return [
        task.variant.defaults.names | shared | _of_task(study, at, winner, tested, untuned)
        for at, task in enumerate(study.tasks)
    ]


def _of_search(study: Study, trials: list[Trial], winner: Trial | None, defaults: Trial) -> Summary:
    findings, is_alone = Findings(study.space, trials), len(study.tasks) == 1
    return {
        "tasks": len(study.tasks),
        "trials": len(trials),
        "failed": sum(trial.failure is not None for trial in trials),
        "stopped": sum(trial.status == "stopped" for trial in trials),
        "first_failure": next((trial.failure for trial in trials if trial.failure), None),
        "best_trial": winner.number if winner and winner is not defaults else None,
        "defaults_won": winner is defaults,
        "tuning_cost": winner and _known(winner.cost),
        "race_cost": winner and _known(race_cost(winner)),
        "default_race_cost": None if defaults.failure else _known(race_cost(defaults)),
        "tuning_seeds": list(study.budget.tuning_seeds),
        "seeds_per_trial": study.budget.seeds_each,
        "test_seeds": list(study.budget.test_seeds),
        "importance": winner and findings.importance(),
        "at_edge": findings.edges(winner, study.tasks[0].variant.defaults.keys) if winner else {},
        "trade_off": trade_off(trials) if is_alone and "limit" in study.space.ranges else None,
    }


def _known(cost: float) -> float | None:
    return cost if math.isfinite(cost) else None


def _of_task(
    study: Study, at: int, winner: Trial | None, tested: Tested | None, untuned: Tested | None
) -> Summary:
    task = study.tasks[at]
    default = {key: task.untuned.value(key) for key in study.space.ranges}
    test, default_test = (_test(study, at, each) if each else None for each in (tested, untuned))
    return {
        "best": winner and (winner.point or default),
        "default": default,
        "opponent": task.untuned.evaluation.opponent,
        "test": test,
        "default_test": default_test,
        "difference": _difference(test, default_test) if winner and winner.point else None,
    }


def _test(study: Study, at: int, tested: Tested) -> Summary:
    experiment, baseline = tested.experiments[at], study.tasks[at].baseline
    summary = summarise(experiment, list(tested.outcomes[at](weights=False)), baseline.yardstick)
    mean = summary["return_mean"]
    score = None if mean is None else score_of(mean, experiment, baseline)
    return summary | {"normalised_score": score}


def _difference(test: Summary | None, default_test: Summary | None) -> Summary | None:
    """The winner's held-out returns against the defaults', as `rlcli report` compares two runs."""
    first, second = (measured(each["returns"]) if each else [] for each in (test, default_test))
    if not (first and second):
        return None
    difference, error, _, wins, chance = contrast(first, second, 1)
    return {"difference": difference, "se": error, "win_rate": wins, "p_value": chance}
