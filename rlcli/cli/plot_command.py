"""`rlcli plot`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rlcli.cli.options import Debug
from rlcli.cli.running import handled


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


def _flag(names: str, text: str) -> Any:
    return typer.Option(names, help=text, show_default=False)


def plot(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="Runs, grids or sweeps.")
    ] = None,
    out: Annotated[
        list[Path] | None,
        _option("FILE", "A .pdf, .png, .svg or .csv; may be repeated. By default, figure.pdf."),
    ] = None,
    config: Annotated[
        Path | None, _option("FILE", "A YAML file with runs, out, names and any other choice.")
    ] = None,
    x: Annotated[
        str | None,
        _option(
            "WHAT",
            "steps, episodes or seconds for curves; a key, for final results against it; "
            "or KEY,KEY for a heat map.",
            "--x",
        ),
    ] = None,
    y: Annotated[
        str | None,
        _option(
            "STATISTIC",
            "return, train_return, regret, episode_length, or a column of metrics.csv.",
            "--y",
        ),
    ] = None,
    names: Annotated[
        list[str] | None,
        _option(
            "'WHICH: NAME'",
            "Name a line or a panel, as in 'agent=tabular: Q-learning'. They come in this order.",
            "--name",
        ),
    ] = None,
    only: Annotated[bool | None, _flag("--only/--all", "Draw only what is named.")] = None,
    band: Annotated[
        str | None,
        _option("KIND", "se (the default), range or none around the mean; ci around the median."),
    ] = None,
    smooth: Annotated[int | None, _option("N", "A centred moving average of N points.")] = None,
    optimum: Annotated[
        bool | None, _flag("--optimum/--no-optimum", "Draw the exact optimum, if it is known.")
    ] = None,
    xlim: Annotated[str | None, _option("LOW,HIGH", "Either may be left out.")] = None,
    ylim: Annotated[str | None, _option("LOW,HIGH", "In a heat map, of the colours.")] = None,
    logx: Annotated[bool | None, _flag("--logx/--no-logx", "A logarithmic x axis.")] = None,
    logy: Annotated[bool | None, _flag("--logy/--no-logy", "A logarithmic y axis.")] = None,
    title: Annotated[str | None, _option("TEXT", "Above the figure; '' for none.")] = None,
    xlabel: Annotated[str | None, _option("TEXT", "The x axis's label.")] = None,
    ylabel: Annotated[str | None, _option("TEXT", "The statistic's label.")] = None,
    width: Annotated[
        float | None, _option("INCHES", "7 by default; one column of a paper is about 3.3.")
    ] = None,
    height: Annotated[float | None, _option("INCHES", "By default, as the panels need.")] = None,
    columns: Annotated[int | None, _option("N", "Panels side by side.")] = None,
    font_size: Annotated[float | None, _option("POINTS", "8.5 by default.")] = None,
    debug: Debug = False,
) -> None:
    """Draw one figure as you choose, with a panel for each task."""
    choices = dict(locals())
    for name in ("folders", "out", "config", "debug"):
        del choices[name]
    with handled(debug):
        from rlcli.cli.terminal import console, show_path
        from rlcli.jobs.plot import plot_to_files

        choices["names"] = names or None
        figure, files = plot_to_files(folders or (), out or (), config, choices, Path("figure.pdf"))
        console().print(figure.caption)
        for path in files:
            show_path(console(), "Figure", path)
