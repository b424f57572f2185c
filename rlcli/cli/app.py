"""The commands. Each imports its job when it runs, which keeps `--help` quick."""

import gc
import signal
from pathlib import Path
from typing import Annotated

import typer

import rlcli
from rlcli.cli.completion import complete_group
from rlcli.cli.options import (
    Best,
    Config,
    ConfigDir,
    Debug,
    Json,
    Multirun,
    Out,
    Overrides,
    TensorBoard,
    Trust,
)
from rlcli.cli.running import fail_without, handled, print_results, watched, with_events
from rlcli.errors import RunError

app = typer.Typer(
    help="Train and tune value-based reinforcement learners. Start with: rlcli train env=maze",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
    trust: Trust = False,
    tensorboard: TensorBoard = False,
    multirun: Multirun = False,
    debug: Debug = False,
) -> None:
    """Train one run, many seeds (seeds=20) or a grid (agent.alpha=0.1,0.5)."""
    with handled(debug):
        from rlcli.cli.results import show_runs

        job = with_events(rlcli.train) if tensorboard else rlcli.train
        results = watched(
            job, overrides, out=out, config=config, config_dir=config_dir, trust=trust
        )
        print_results(results, as_json, lambda found: show_runs(found, config_dir, with_route=True))
        fail_without(results, "return_mean", "Every seed of a configuration failed.")


@app.command(short_help="Search for the best settings, and test the winner.")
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
        from rlcli.cli.sweep_results import show_sweeps

        job = with_events(rlcli.sweep) if tensorboard else rlcli.sweep
        results = watched(
            job, overrides, out=out, config=config, config_dir=config_dir, trust=trust
        )
        print_results(results, as_json, show_sweeps)
        fail_without(results, "best", "Every trial of a sweep failed.")
        for cause in filter(None, (result["test_failure"] for result in results)):
            raise RunError(f"The winner failed its held-out test: {cause}")


@app.command()
def solve(
    overrides: Overrides = None,
    out: Out = None,
    as_json: Json = False,
    config: Config = None,
    config_dir: ConfigDir = None,
    trust: Trust = False,
    multirun: Multirun = False,
    debug: Debug = False,
) -> None:
    """Compute a game's exact optimum, values and policy.

    Values are undiscounted unless agent.gamma is given. --out writes them for every state.
    """
    with handled(debug):
        from rlcli.cli.results import show_solutions

        results = watched(
            rlcli.solve, overrides, out=out, config=config, config_dir=config_dir, trust=trust
        )
        print_results(results, as_json, show_solutions)


@app.command("eval")
def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run, grid or sweep folder.")],
    overrides: Overrides = None,
    as_json: Json = False,
    best: Best = False,
    trust: Trust = False,
    config_dir: ConfigDir = None,
    multirun: Multirun = False,
    debug: Debug = False,
) -> None:
    """Score a saved policy, also on a changed game (env.slip=0.2)."""
    with handled(debug):
        from rlcli.cli.results import show_runs

        results = watched(
            lambda *given, **options: rlcli.evaluate(folder, *given, **options),
            overrides,
            best=best,
            trust=trust,
            config_dir=config_dir,
        )
        print_results(
            results, as_json, lambda found: show_runs(found, config_dir, with_route=False)
        )
        fail_without(results, "return_mean", "Every seed of a configuration failed.")


@app.command()
def play(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run or sweep folder.")],
    overrides: Overrides = None,
    gif: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the episode to this new file.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Whose policy; by default the first seed's.")
    ] = None,
    episode: Annotated[
        int, typer.Option(metavar="N", min=0, max=10**7, help="Which of the evaluation's episodes.")
    ] = 0,
    steps: Annotated[int, typer.Option(metavar="N", min=1, help="Show at most so many.")] = 600,
    fps: Annotated[
        float | None, typer.Option(metavar="N", min=0.1, max=1000, help="Steps a second.")
    ] = None,
    best: Best = False,
    trust: Trust = False,
    config_dir: ConfigDir = None,
    debug: Debug = False,
) -> None:
    """Show an episode in the terminal, or write it as a GIF."""
    with handled(debug):
        from rlcli.cli.animation import animate, show_saved
        from rlcli.jobs.play import Episode

        shown = Episode(folder, overrides or (), seed, episode, steps, best, trust, config_dir)
        if gif:
            show_saved(shown.write_gif(gif, fps), gif)
        else:
            animate(shown, fps)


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
    with handled(debug):
        from rlcli.cli.comparison import show_report
        from rlcli.cli.progress import progress_display
        from rlcli.jobs.report import make_report

        with progress_display() as watcher:
            made = make_report(folders, out, score, target, tensorboard, trust, watcher)
        print_results(made.results, as_json, lambda _: show_report(made))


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
    with handled(debug):
        from rlcli.cli.listing import show_groups, show_keys
        from rlcli.jobs.describe import list_options

        print_results(list_options(group, config_dir), as_json, show_keys if group else show_groups)


@app.command("config")
def show_config(
    overrides: Overrides = None,
    as_json: Json = False,
    config: Config = None,
    config_dir: ConfigDir = None,
    trust: Trust = False,
    multirun: Multirun = False,
    debug: Debug = False,
) -> None:
    """Print the composed config, in the form that --config reads."""
    with handled(debug):
        from rlcli.jobs.describe import composed_configs
        from rlcli.runs.writer import config_text

        configs = composed_configs(overrides or (), config, config_dir, trust)
        print_results(
            configs,
            as_json,
            lambda _: typer.echo("---\n".join(map(config_text, configs)), nl=False),
        )


def main() -> None:
    # Importing Numba and PyTorch makes millions of objects that live until exit. Looking for
    # cycles among them, as they are made and again at exit, would take a fifth of a short run.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cluster's time limit is a Ctrl-C
    try:
        app(prog_name="rlcli")
    finally:
        gc.freeze()
