"""The commands that train."""

from pathlib import Path

import rlcli
from rlcli.cli.options import (
    Config,
    ConfigDir,
    Debug,
    Folder,
    Json,
    Multirun,
    Out,
    Overrides,
    TensorBoard,
    Trust,
)
from rlcli.cli.running import Results, fail_if_no_seed_scored, handled, print_results, watched
from rlcli.errors import RunError


def train(
    overrides: Overrides = None,
    out: Out = None,
    as_json: Json = False,
    config: Config = None,
    config_dir: ConfigDir = None,
    trust: Trust = False,
    tensorboard: TensorBoard = False,
    multirun: Multirun = False,
    debug: Debug = False,
) -> None:
    """Train one run, many seeds (seeds=20) or a grid (agent.alpha=0.1,0.5)."""
    with handled(debug):
        options = {"out": out, "config": config, "config_dir": config_dir, "trust": trust}
        results = watched(rlcli.train, overrides or (), tensorboard=tensorboard, **options)
        _end_runs(results, as_json, trust, config_dir)


def sweep(
    overrides: Overrides = None,
    out: Out = None,
    as_json: Json = False,
    config: Config = None,
    config_dir: ConfigDir = None,
    trust: Trust = False,
    tensorboard: TensorBoard = False,
    multirun: Multirun = False,
    debug: Debug = False,
) -> None:
    """Search for the best settings, and test the winner on held-out seeds.

    By default it searches alpha, gamma, epsilon or temperature, and limit; a plain value pins one
    of them. Ranges replace that space: agent.alpha='tag(log,interval(0.01,1))', choice(a,b),
    range(1,9), int(interval(1,9)). optimizer=qmc is quantum Monte Carlo annealing, not quasi-Monte
    Carlo sampling.
    """
    with handled(debug):
        options = {"out": out, "config": config, "config_dir": config_dir, "trust": trust}
        results = watched(rlcli.sweep, overrides or (), tensorboard=tensorboard, **options)
        _end_sweeps(results, as_json)


def resume(
    folder: Folder,
    overrides: Overrides = None,
    as_json: Json = False,
    trust: Trust = False,
    config_dir: ConfigDir = None,
    tensorboard: TensorBoard = False,
    debug: Debug = False,
) -> None:
    """Go on with a run, grid or sweep that was stopped, to the result that it would have had.

    limit=N extends a run or grid to N steps. Its schedules keep their lengths.
    """
    with handled(debug):
        options = {"config_dir": config_dir, "trust": trust}
        results = watched(rlcli.resume, folder, overrides or (), tensorboard=tensorboard, **options)
        if "trials" in results[0]:
            _end_sweeps(results, as_json)
        else:
            _end_runs(results, as_json, trust, config_dir)


def _end_runs(results: Results, as_json: bool, trust: bool, config_dir: Path | None) -> None:
    from rlcli.cli.advice import show_advice
    from rlcli.cli.maze_view import show_route_of
    from rlcli.cli.results import show_runs

    print_results(results, as_json, show_runs)
    if len(results) == 1 and not as_json:
        show_route_of(results[0], trust, config_dir)
    show_advice(results)
    fail_if_no_seed_scored(results)


def _end_sweeps(results: Results, as_json: bool) -> None:
    from rlcli.cli.sweep_results import show_sweeps

    print_results(results, as_json, show_sweeps)
    if any(result["best"] is None for result in results):
        raise RunError("Every trial of a sweep failed.")
    for result in results:
        if cause := result["test_failure"]:
            raise RunError(f"The winner failed its held-out test: {cause}")
