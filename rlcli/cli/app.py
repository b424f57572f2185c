"""The commands. Each imports its job when it runs, which keeps `--help` quick."""

import gc
import json
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import rlcli
from rlcli.cli.completion import complete_group, complete_override
from rlcli.errors import InputError, RunError, describe

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Train and tune value-based reinforcement learners. Start with: rlcli train env=maze",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Overrides = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...",
        help="Settings; rlcli list shows them all.",
        autocompletion=complete_override,
    ),
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write to this folder; it must be new or empty.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line, and no table.")]
Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="An experiment file, a run's config.yaml or a best.yaml."),
]
ConfigDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Your own config groups, which win over rlcli's.")
]
Multirun = Annotated[bool, typer.Option("-m", "--multirun", help="Accepted, as in Hydra.")]
Trust = Annotated[
    bool, typer.Option("--trust", help="Load code from the --config-dir that the run names.")
]
TensorBoard = Annotated[
    bool, typer.Option("--tensorboard", help="Also write the curves as TensorBoard event files.")
]
Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        typer.echo(f"rlcli {metadata.version('rlcli')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command(short_help="Train one run, many seeds or a grid.")
def train(
    overrides: Overrides = None,
    out: Out = None,
    as_json: Json = False,
    config: Config = None,
    config_dir: ConfigDir = None,
    tensorboard: TensorBoard = False,
    multirun: Multirun = False,
    debug: Debug = False,
) -> None:
    """Train one run, many seeds (seeds=20) or a grid (agent.alpha=0.1,0.5)."""
    with _handled(debug):
        from rlcli.cli.results import show_runs

        job = _with_events(rlcli.train) if tensorboard else rlcli.train
        results = _watched(job, overrides, out=out, config=config, config_dir=config_dir)
        _print(results, as_json, lambda found: show_runs(found, config_dir, with_route=True))
        _fail_without(results, "return_mean", "Every seed of a configuration failed.")


@app.command(short_help="Search for the best settings, and test the winner.")
def sweep(
    overrides: Overrides = None,
    out: Out = None,
    as_json: Json = False,
    config: Config = None,
    config_dir: ConfigDir = None,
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
    with _handled(debug):
        from rlcli.cli.results import show_sweeps

        job = _with_events(rlcli.sweep) if tensorboard else rlcli.sweep
        results = _watched(job, overrides, out=out, config=config, config_dir=config_dir)
        _print(results, as_json, show_sweeps)
        _fail_without(results, "best", "Every trial of a sweep failed.")
        for cause in filter(None, (result["test_failure"] for result in results)):
            raise RunError(f"The winner failed its held-out test: {cause}")


@app.command()
def solve(
    overrides: Overrides = None,
    out: Out = None,
    as_json: Json = False,
    config: Config = None,
    config_dir: ConfigDir = None,
    multirun: Multirun = False,
    debug: Debug = False,
) -> None:
    """Compute a game's exact optimum, values and policy.

    Values are undiscounted unless agent.gamma is given. --out writes them for every state.
    """
    with _handled(debug):
        from rlcli.cli.results import show_solutions

        results = _watched(rlcli.solve, overrides, out=out, config=config, config_dir=config_dir)
        _print(results, as_json, show_solutions)


@app.command("eval")
def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run, grid or sweep folder.")],
    overrides: Overrides = None,
    as_json: Json = False,
    trust: Trust = False,
    config_dir: ConfigDir = None,
    multirun: Multirun = False,
    debug: Debug = False,
) -> None:
    """Score a saved policy, also on a changed game (env.slip=0.2)."""
    with _handled(debug):
        from rlcli.cli.results import show_runs

        results = _watched(
            lambda *given, **options: rlcli.evaluate(folder, *given, **options),
            overrides,
            trust=trust,
            config_dir=config_dir,
        )
        _print(results, as_json, lambda found: show_runs(found, config_dir, with_route=False))
        _fail_without(results, "return_mean", "Every seed of a configuration failed.")


@app.command()
def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Runs, grids or sweeps, finished or not.")
    ],
    out: Out = None,
    as_json: Json = False,
    score: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="What counts as solved: 0 is random play, 1 optimal."),
    ] = None,
    target: Annotated[
        float | None, typer.Option(metavar="RETURN", help="A return that counts as solved.")
    ] = None,
    tensorboard: TensorBoard = False,
    trust: Trust = False,
    debug: Debug = False,
) -> None:
    """Compare runs in tables, figures and one HTML page."""
    with _handled(debug):
        from rlcli.cli.comparison import show_report
        from rlcli.cli.progress import progress_display
        from rlcli.jobs.report import make_report

        with progress_display() as watcher:
            made = make_report(folders, out, score, target, tensorboard, trust, watcher)
        _print(made.results, as_json, lambda _: show_report(made))


@app.command("list", short_help="Show the options and keys, with defaults and meaning.")
def list_(
    group: Annotated[
        str | None,
        typer.Argument(help="env, agent, policy, optimizer, ...", autocompletion=complete_group),
    ] = None,
    as_json: Json = False,
    config_dir: ConfigDir = None,
    debug: Debug = False,
) -> None:
    """Show the options of each group, or one group's keys with defaults and meaning."""
    with _handled(debug):
        from rlcli.cli.listing import show_groups, show_keys
        from rlcli.jobs.describe import list_options

        _print(list_options(group, config_dir), as_json, show_keys if group else show_groups)


@app.command("config")
def show_config(
    overrides: Overrides = None,
    as_json: Json = False,
    config: Config = None,
    config_dir: ConfigDir = None,
    multirun: Multirun = False,
    debug: Debug = False,
) -> None:
    """Print the composed config, in the form that --config reads."""
    with _handled(debug):
        from rlcli.jobs.describe import composed_configs
        from rlcli.runs.writer import config_text

        configs = composed_configs(overrides or (), config, config_dir)
        _print(
            configs,
            as_json,
            lambda _: typer.echo("---\n".join(map(config_text, configs)), nl=False),
        )


Results = list[dict[str, Any]]


def _watched(job: Callable[..., Results], overrides: list[str] | None, **options: Any) -> Results:
    from rlcli.cli.progress import progress_display

    with progress_display() as watcher:
        return job(overrides or (), watcher=watcher, **options)


def _with_events(job: Callable[..., Results]) -> Callable[..., Results]:
    """The job, followed by event files in each folder that it writes."""
    from rlcli.report import events

    events.require_tensorboard()

    def run(*given: Any, **options: Any) -> Results:
        results = job(*given, **options)
        for folder in (Path(result["dir"]) for result in results):
            events.write_events(folder, folder / events.FOLDER)
        return results

    return run


def _print(results: Results, as_json: bool, show: Callable[[Results], None]) -> None:
    if as_json:
        for result in results:
            typer.echo(json.dumps(result, allow_nan=False))
    else:
        show(results)


def _fail_without(results: Results, field: str, message: str) -> None:
    if any(result[field] is None for result in results):
        raise RunError(message)


@contextmanager
def _handled(debug: bool) -> Iterator[None]:
    """Turn an error into one message and an exit status."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            raise
        from rlcli.cli.terminal import printable

        if isinstance(error, KeyboardInterrupt):
            message, status = "Interrupted.", INTERRUPTED
        else:
            hint = "" if isinstance(error, InputError | RunError) else " (--debug shows where)"
            message = f"Error: {describe(error)}{hint}"
            status = BAD_INPUT if isinstance(error, InputError) else FAILED
        typer.echo(printable(message), err=True)
        raise typer.Exit(status) from None


def main() -> None:
    # Importing Numba and PyTorch makes millions of objects that live until exit. Looking for
    # cycles among them, as they are made and again at exit, would take a fifth of a short run.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cluster's time limit is a Ctrl-C
    try:
        app(prog_name="rlcli")
    finally:
        gc.freeze()
