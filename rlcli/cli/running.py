"""What every command does around its job: progress, output, errors and the exit status."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer

from rlcli.errors import InputError, RunError, describe

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
Result = dict[str, Any]
Results = list[Result]


def watched(job: Callable[..., Results], *arguments: Any, **options: Any) -> Results:
    """Run a job with its progress shown."""
    from rlcli.cli.numba_start import start_numba
    from rlcli.cli.progress import progress_display

    start_numba()
    with progress_display() as watcher:
        return job(*arguments, watcher=watcher, **options)


def print_results(results: Results, as_json: bool, show: Callable[[Results], None]) -> None:
    if as_json:
        for result in results:
            typer.echo(json.dumps(result, allow_nan=False))
    else:
        show(results)


def fail_if_no_seed_scored(results: Results) -> None:
    if any(result["return_mean"] is None for result in results):
        raise RunError("Every seed of a configuration failed.")


@contextmanager
def handled(debug: bool) -> Iterator[None]:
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
            message, status = f"Interrupted. {error}".strip(), INTERRUPTED
        else:
            hint = "" if isinstance(error, InputError | RunError) else " (--debug shows where)"
            message = f"Error: {describe(error)}{hint}"
            status = BAD_INPUT if isinstance(error, InputError) else FAILED
        typer.echo(printable(message), err=True)
        raise typer.Exit(status) from None
