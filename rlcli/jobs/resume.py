"""`rlcli resume`: goes on with a run, a grid or a sweep, or extends one that has finished."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rlcli.config.overrides import read_value, split_overrides
from rlcli.config.request import Overrides, Request, as_list, user_path
from rlcli.config.saved import saved_request
from rlcli.errors import InputError
from rlcli.jobs.notebook import shown
from rlcli.jobs.train import entries_of, finish_training, store_of
from rlcli.report.events import wants_events, write_events
from rlcli.runner import format1
from rlcli.runner.experiment import Experiment, Run
from rlcli.runner.population import open_pool
from rlcli.runner.resources import check_memory
from rlcli.runner.watcher import Watcher
from rlcli.runs.plan import Part, Plan, config_checksum, locked, read_plan
from rlcli.runs.reader import SavedRun, read_summary
from rlcli.runs.writer import BEST, CONFIG, EVENTS, RESUME, SUMMARY
from rlcli.schema import keys_of

_CHANGEABLE = ("limit", "workers", "device", "launcher", "checkpoint.seconds")


@shown
def resume(
    dir: str | Path,
    overrides: Overrides = (),
    *,
    trust: bool = False,
    config_dir: str | Path | None = None,
    tensorboard: bool = False,
    watcher: Watcher | None = None,
) -> list[dict[str, Any]]:
    """Finish the work in a folder, and return what its command would have: see `train` and `sweep`.

    `limit=N` then trains each seed of a run or grid on to so many steps.
    """
    root, watcher = user_path(dir).absolute(), watcher or Watcher()
    limit, others = _read_overrides(overrides)
    plan = read_plan(root)
    folders = [root / part.folder for part in plan.parts]
    has_events = wants_events(tensorboard, folders)
    if limit and plan.kind == "sweep":
        raise InputError(f"A sweep cannot be extended. Train its winner: {root / BEST}.")
    if _is_finished(root, plan) and _has_limit(plan, limit):
        watcher.say("This has already finished.")
        for folder in folders if tensorboard else ():
            write_events(folder, folder / EVENTS)
        return _stored_results(root, plan)

    with locked(root):
        plan = read_plan(root)  # whoever held the lock may have changed it

        def requests(*more: str) -> list[Request]:
            typed = [*others, *more]
            return [_request(root, plan, part, typed, trust, config_dir) for part in plan.parts]

        def runs(extended_to: list[int]) -> list[Experiment]:
            typed = [f"limit={each}" for each in extended_to[-1:]]
            return [request.variants[0].experiment({}) for request in requests(*typed)]

        if plan.kind == "sweep":
            return _resume_sweeps(root, plan, requests(), watcher, has_events)
        experiments = runs([])
        _check_runs(root, plan, experiments)
        # A lower limit takes the place of an extension whose results are not yet being written.
        last = max(plan.extensions, default=0)
        withdraws = 0 < limit < last and experiments[0].run.limit < last
        kept = replace(plan, extensions=plan.extensions[: -1 if withdraws else None])
        if extends := not _has_limit(kept, limit):
            _check_extension(kept, experiments, limit)
            check_memory(runs([limit]))
        if (plan.extensions or extends) and experiments[0].config["launcher"]["name"] != "local":
            raise InputError("Only launcher=local can extend a run.")
        _warn_of_restarts(experiments, watcher)
        _migrate(root, plan, experiments)
        if withdraws:
            watcher.say(f"The extension to {last:,} steps is withdrawn.")
            store_of(root, plan, experiments).withdraw()
            (plan := kept).write(root)
        with open_pool(experiments) as pool:
            if not _is_finished(root, plan):
                finish_training(root, plan, runs(plan.extensions), pool, watcher, has_events)
            if extends:
                plan.extensions.append(limit)
                plan.write(root)
                finish_training(root, plan, runs(plan.extensions), pool, watcher, has_events)
        return _stored_results(root, plan)


def _migrate(root: Path, plan: Plan, experiments: list[Experiment]) -> None:
    """Rewrite any checkpoints of format 1, which are known by the limits that they began with."""
    if format1.paths_in(root / RESUME):
        store, pairs = store_of(root, plan, experiments), zip(experiments, plan.parts, strict=True)
        entries = entries_of([each.with_limit(part.limit) for each, part in pairs])
        store.inherit(dict(enumerate(entries)), needs_weights=True)
        store.save()
        plan.write(root)
        store.drop_format1()


def _stored_results(root: Path, plan: Plan) -> list[dict[str, Any]]:
    aside = {"format_version", "kind", "versions", "extensions", *plan.origin}
    return [
        {"dir": str(folder)} | {k: v for k, v in read_summary(folder).items() if k not in aside}
        for folder in (root / part.folder for part in plan.parts)
    ]


def _read_overrides(overrides: Overrides) -> tuple[int, list[str]]:
    """The limit, or 0, and the other overrides."""
    typed = split_overrides(as_list(overrides))
    for key in typed:
        if key not in _CHANGEABLE and not key.startswith("launcher."):
            raise InputError(
                f"rlcli resume cannot change {key}, only {', '.join(_CHANGEABLE)}. "
                f"For a new run with other settings, use --config DIR/{CONFIG}."
            )
    limit, known = typed.pop("limit", None), keys_of(Run)["limit"]
    steps = 0 if limit is None else known.check("limit", read_value("limit", known, limit))
    return steps, [f"{key}={text}" for key, text in typed.items()]


def _is_finished(root: Path, plan: Plan) -> bool:
    is_there = (root / SUMMARY).is_file()
    return is_there and read_summary(root).get("extensions", []) == plan.extensions


def _has_limit(plan: Plan, limit: int) -> bool:
    """Whether this limit, where 0 is none, asks for no extension."""
    return not limit or set(_limits(plan)) == {limit}


def _limits(plan: Plan) -> list[int]:
    return plan.extensions[-1:] or [part.limit for part in plan.parts]


def _request(
    root: Path,
    plan: Plan,
    part: Part,
    overrides: list[str],
    trust: bool,
    config_dir: str | Path | None,
) -> Request:
    folder = root / part.folder
    if config_checksum(folder) not in (part.checksum, part.earlier_checksum):
        raise InputError(
            f"{folder / CONFIG} has been changed since training began. Put it back as it was, or "
            "start a new run from it with --config."
        )
    saved = SavedRun(folder, plan.origin | {"own_code": plan.needs_config_dir}, folder / CONFIG)
    overrides = [f"device={part.device}", *overrides]
    # A sweep's trials need the formulas, and so do the schedules of an extension.
    follows = plan.kind == "sweep" or "limit" in split_overrides(overrides)
    request = saved_request(saved, overrides, trust, config_dir, formulas=follows)
    if len(request.variants) > 1 or request.variants[0].ranges:
        raise InputError("rlcli resume makes no grid, so each key takes one value.")
    return request


def _check_runs(root: Path, plan: Plan, experiments: list[Experiment]) -> None:
    for part, experiment in zip(plan.parts, experiments, strict=True):
        if experiment.run.limit not in (part.limit, *plan.extensions):
            raise InputError(
                f"The limit in {root / part.folder / CONFIG} has been changed. Put it back to "
                f"{part.limit}, and give limit=N to rlcli resume."
            )
    check_memory(experiments)


def _check_extension(plan: Plan, experiments: list[Experiment], limit: int) -> None:
    if limit <= (reached := max(_limits(plan))):
        raise InputError(f"limit must be above {reached:,} to extend this, not {limit:,}.")
    if any(experiment.run.episodes for experiment in experiments):
        raise InputError("This run's budget is in episodes, so limit=N cannot extend it.")
    if not plan.keeps_state:
        raise InputError(
            "This run does not keep its learners' state, so it cannot be extended. That takes "
            "launcher=local, and a checkpoint.megabytes that the state fits in."
        )


def _resume_sweeps(
    root: Path, plan: Plan, requests: list[Request], watcher: Watcher, tensorboard: bool
) -> list[dict[str, Any]]:
    from rlcli.jobs.sweep import finish_sweeps  # Optuna is slow to import
    from rlcli.search.study import studies_of

    for request, part in zip(requests, plan.parts, strict=True):
        request.variants[0].label = part.label
    studies = studies_of([request.variants[0] for request in requests])
    untuned = [task.untuned for study in studies for task in study.tasks]
    _warn_of_restarts(untuned, watcher)
    with open_pool(untuned) as pool:
        finish_sweeps(root, plan, studies, pool, watcher, tensorboard)
    return _stored_results(root, plan)


def _warn_of_restarts(experiments: list[Experiment], watcher: Watcher) -> None:
    if not all(experiment.game.is_replayable for experiment in experiments):
        watcher.say(
            "This environment's state cannot be saved, so episodes that were under way start "
            "again, and the results will differ from an unbroken run's."
        )
