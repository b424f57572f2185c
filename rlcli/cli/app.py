"""The program. Each command imports its job when it runs, which keeps `--help` quick."""

import gc
import signal
from typing import Annotated

import typer

from rlcli.cli.describing_commands import list_, show_config, solve
from rlcli.cli.folder_commands import evaluate, export, play, report
from rlcli.cli.plot_command import plot
from rlcli.cli.training_commands import resume, sweep, train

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


app.command(short_help="Train one run, many seeds or a grid.")(train)
app.command(short_help="Search for the best settings, and test the winner.")(sweep)
app.command(short_help="Go on with a run, grid or sweep, or extend a run.")(resume)
app.command()(solve)
app.command("eval")(evaluate)
app.command()(play)
app.command()(export)
app.command()(report)
app.command(short_help="Draw one figure as you choose.")(plot)
app.command("list", short_help="Show the options and keys, with defaults and meaning.")(list_)
app.command("config")(show_config)


def main() -> None:
    # Importing Numba and PyTorch makes millions of objects that live until exit. Looking for
    # cycles among them, as they are made and again at exit, would take a fifth of a short run.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cluster's time limit is a Ctrl-C
    try:
        app(prog_name="rlcli")
    finally:
        gc.freeze()
