"""The commands that read run folders."""

from pathlib import Path
from typing import Annotated

import typer

import rlcli
from rlcli.cli.options import (
    Best,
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
from rlcli.cli.running import fail_if_no_seed_scored, handled, print_results, watched


def evaluate(
    folder: Folder,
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
            rlcli.evaluate, folder, overrides or (), best=best, trust=trust, config_dir=config_dir
        )
        print_results(results, as_json, show_runs)
        fail_if_no_seed_scored(results)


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
    """Show an episode in the terminal, play one, or write a GIF."""
    with handled(debug):
        from rlcli.cli.animation import animate
        from rlcli.cli.human import play_against
        from rlcli.cli.terminal import console, show_path
        from rlcli.jobs.play import Episode

        shown = Episode(folder, overrides or (), seed, episode, steps, best, trust, config_dir)
        if gif:
            console().print(shown.write_gif(gif, fps), soft_wrap=True)
            show_path(console(), "GIF", gif)
        elif shown.people:
            play_against(shown)
        else:
            animate(shown, fps)


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run or sweep folder.")],
    onnx: Annotated[Path, typer.Option(metavar="FILE", help="Write the policy to this new file.")],
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Whose policy; by default the first seed's.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which player's; by default the first's.")
    ] = None,
    best: Best = False,
    trust: Trust = False,
    config_dir: ConfigDir = None,
    debug: Debug = False,
) -> None:
    """Write a saved policy as an ONNX file."""
    with handled(debug):
        from rlcli.cli.terminal import console, printable, show_path

        names = rlcli.export(
            folder, onnx, trust, seed=seed, agent=agent, best=best, config_dir=config_dir
        )
        for title, each in names.items():
            console().print(printable(f"{title.title()}: {', '.join(each)}"))
        show_path(console(), "ONNX", onnx)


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
