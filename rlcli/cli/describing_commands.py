"""The commands that need neither training nor a run folder."""

from typing import Annotated

import typer

import rlcli
from rlcli.cli.completion import complete_group
from rlcli.cli.options import Config, ConfigDir, Debug, Json, Multirun, Out, Overrides, Trust
from rlcli.cli.running import handled, print_results, watched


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
        from rlcli.cli.solutions import show_solutions

        results = watched(
            rlcli.solve, overrides or (), out=out, config=config, config_dir=config_dir, trust=trust
        )
        print_results(results, as_json, show_solutions)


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
