"""`rlcli train`: one run, many seeds, or a grid."""

import itertools
from pathlib import Path
from typing import Any

from rlcli.config.catalog import SWEEP_SECTIONS
from rlcli.config.request import Overrides, Request
from rlcli.runner.blocks import open_pool, train_entries
from rlcli.runner.entries import Entry, Wanted
from rlcli.runner.experiment import Experiment
from rlcli.runner.memory import check_memory
from rlcli.runner.summary import save_config, save_training, summarise
from rlcli.runner.watcher import Watcher
from rlcli.runner.yardstick import yardstick_for
from rlcli.runs import writer


def train(
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    config_dir: str | Path | None = None,
    trust: bool = False,
    watcher: Watcher | None = None,
) -> list[dict[str, Any]]:
    """Train, write the run folder, and return what `--json` prints, as a list of dicts."""
    watcher = watcher or Watcher()
    request = Request(overrides, config, config_dir, trust)
    request.refuse(SWEEP_SECTIONS, "is a key of rlcli sweep, not of rlcli train.")
    labels, experiments = zip(*request.grid(), strict=True)
    for experiment in experiments:
        experiment.check_trainable()
    check_memory(experiments)

    with open_pool(experiments) as pool:
        folders = writer.claim_folders(out, experiments[0].title, labels)
        for folder, experiment in zip(folders, experiments, strict=True):
            save_config(folder / writer.CONFIG, experiment, experiment.config)
        for line in dict.fromkeys(filter(None, map(describe_aids, experiments))):
            watcher.say(line)
        entries = [Entry(each, seed) for each in experiments for seed in each.seeds]
        watcher.begin("training", sum(entry.experiment.run.limit for entry in entries), "steps")
        trained = iter(train_entries(pool, entries, Wanted.RUN, watcher.advance))

    results = []
    for folder, label, experiment in zip(folders, labels, experiments, strict=True):
        outcomes = list(itertools.islice(trained, experiment.run.seeds))
        save_training(folder, experiment, outcomes)
        summary = {"label": label, **summarise(experiment, outcomes, yardstick_for(experiment))}
        writer.write_summary(folder, "train", summary | request.origin)
        results.append({"dir": str(folder), **summary})
    writer.write_grid_summary(folders, request.origin)
    return results


def describe_aids(experiment: Experiment) -> str:
    aids = " ".join(f"agent.{name}={value}" for name, value in experiment.agent.aids().items())
    return aids and f"Training aids: {aids}"
