"""`rlcli train`: one run, many seeds, or a grid."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlcli.config.catalog import FORMULAS, SWEEP_SECTIONS
from rlcli.config.request import Overrides, Request
from rlcli.jobs.departures import describe_training
from rlcli.jobs.notebook import shown
from rlcli.jobs.resumable import new_plan, resumable
from rlcli.report.events import LiveEvents, wants_events
from rlcli.runner.entries import Entry, Wanted
from rlcli.runner.experiment import Experiment
from rlcli.runner.population import Population, open_pool
from rlcli.runner.resources import can_be_extended, check_disk, check_memory
from rlcli.runner.saving import save_config, save_metrics, save_training
from rlcli.runner.store import Store
from rlcli.runner.summary import summarise
from rlcli.runner.training import Pool
from rlcli.runner.verdict import verdict
from rlcli.runner.watcher import Watcher
from rlcli.runner.yardstick import yardstick_for
from rlcli.runs import writer
from rlcli.runs.plan import Plan, locked
from rlcli.runs.records import read_curves


@shown
def train(
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    config_dir: str | Path | None = None,
    trust: bool = False,
    tensorboard: bool = False,
    watcher: Watcher | None = None,
) -> list[dict[str, Any]]:
    """Train, write the run folder, and return what `--json` prints, as a list of dicts.

    `overrides` are `key=value` words or a dict, in which a list of values makes a grid:
    `rlcli.train({"env": "cliff", "agent": ["sarsa", "tabular"], "seeds": 20})`.
    """
    watcher, tensorboard = watcher or Watcher(), wants_events(tensorboard)
    request = Request(overrides, config, config_dir, trust)
    request.refuse(SWEEP_SECTIONS, "is a key of rlcli sweep, not of rlcli train.")
    labels, experiments = zip(*request.grid(), strict=True)
    for experiment in experiments:
        experiment.check_trainable()
    check_memory(experiments)
    check_disk(experiments, out)

    with open_pool(experiments) as pool:
        folders = writer.claim_folders(out, experiments[0].title, labels)
        with locked(root := writer.root_of(folders)):
            for folder, experiment in zip(folders, experiments, strict=True):
                save_config(folder / writer.CONFIG, experiment, experiment.config)
            plan = new_plan("train", request, folders, labels, experiments)
            plan.keeps_state = pool.saves_state and can_be_extended(experiments)
            plan.write(root)
            counts_steps = not any(each.run.episodes for each in experiments)
            if pool.saves_state and counts_steps and not plan.keeps_state:
                watcher.say(
                    "Its state is larger than checkpoint.megabytes, so this run can be resumed "
                    "but not extended."
                )
            return finish_training(root, plan, experiments, pool, watcher, tensorboard)


def finish_training(
    root: Path,
    plan: Plan,
    experiments: Sequence[Experiment],
    pool: Pool,
    watcher: Watcher,
    tensorboard: bool,
) -> list[dict[str, Any]]:
    """Train whatever the folder lacks, and write the results."""
    for line in dict.fromkeys(line for each in experiments for line in describe_training(each)):
        watcher.say(line)
    entries, folders = entries_of(experiments), [root / part.folder for part in plan.parts]
    ends = itertools.accumulate((each.run.seeds for each in experiments), initial=0)
    spans = [range(begin, end) for begin, end in itertools.pairwise(ends)]
    runs = list(zip(folders, experiments, spans, strict=True))

    def publish() -> None:
        if plan.extensions:  # until one is done, the folder goes on showing the run that it extends
            return
        for folder, experiment, positions in runs:
            save_metrics(folder, experiment, population.outcomes(positions, weights=False))

    with resumable(root, plan):
        store = store_of(root, plan, experiments)
        population, summaries = Population(entries, store), []
        watcher.begin("training", sum(entry.experiment.run.limit for entry in entries), "steps")
        with store.working(publish):
            recorder = LiveEvents(folders, experiments) if tensorboard else None
            population.train(pool, Wanted.RUN, watcher, recorder=recorder)
            if plan.extensions:  # from here on, it cannot be withdrawn
                store.save()
                plan.rewrite_configs(root, list(map(_following_limit, experiments)))
            for part, (folder, experiment, positions) in zip(plan.parts, runs, strict=True):
                outcomes = save_training(folder, experiment, population.outcomes(positions))
                figures = summarise(experiment, outcomes, yardstick_for(experiment))
                figures["verdict"] = verdict(experiment, figures, read_curves(folder))
                summaries.append({"label": part.label, **figures})
            if plan.keeps_state:
                store.save()
            origin = plan.origin | {"extensions": plan.extensions}
            for folder, summary in zip(folders, summaries, strict=True):
                writer.write_summary(folder, "train", summary | origin)
            writer.write_grid_summary(folders, origin)
        store.tidy()
    return [{"dir": str(folder), **each} for folder, each in zip(folders, summaries, strict=True)]


def entries_of(experiments: Sequence[Experiment]) -> list[Entry]:
    return [
        Entry(each, seed, keeps_weights=seed in each.kept_seeds)
        for each in experiments
        for seed in each.seeds
    ]


def store_of(root: Path, plan: Plan, experiments: Sequence[Experiment]) -> Store:
    seconds, extension = experiments[0].checkpoints.seconds, len(plan.extensions)
    return Store(root / writer.RESUME, seconds, keeps_state=plan.keeps_state, extension=extension)


def _following_limit(experiment: Experiment) -> dict[str, Any]:
    return {key: experiment.value(key) for key in ("limit", *experiment.config[FORMULAS])}
