"""A run folder's own config."""

from collections.abc import Iterable
from pathlib import Path

from rlcli.config.request import Request
from rlcli.config.run_folder import config_dir_for
from rlcli.runner.experiment import Experiment
from rlcli.runs.reader import SavedRun


def saved_request(
    run: SavedRun,
    overrides: list[str],
    trust: bool,
    config_dir: str | Path | None = None,
    *,
    formulas: bool = True,
) -> Request:
    """A run's own config under these overrides."""
    return Request(
        ["launcher=local", *overrides],
        run.config_file,
        config_dir_for(run, trust, config_dir),
        trust,
        formulas=formulas,
    )


def saved_experiment(
    run: SavedRun, trust: bool, config_dir: str | Path | None = None, overrides: Iterable[str] = ()
) -> Experiment:
    """As it was trained, but on the CPU. The policies that it played against are not loaded."""
    (variant,) = saved_request(run, ["device=cpu", *overrides], trust, config_dir).variants
    return variant.experiment({}, with_frozen=False)
