"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from rlcli.cli.completion import complete_override

Overrides = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...",
        help="Settings; rlcli list shows them all.",
        autocompletion=complete_override,
    ),
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run, grid or sweep folder.")]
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
    bool, typer.Option("--trust", help="Load the code that a run or a config file names.")
]
TensorBoard = Annotated[
    bool, typer.Option("--tensorboard", help="Also write the curves as TensorBoard event files.")
]
Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]
Best = Annotated[
    bool, typer.Option("--best", help="Use the best policy on the learning curve, not the last.")
]
