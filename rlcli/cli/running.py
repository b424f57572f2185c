"""What every command does around its job: progress, output, errors and the exit status."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from rlcli.errors import InputError, RunError, describe

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
Results = list[dict[str, Any]]


def watched(job: Callable[..., Results], overrides: list[str] | None, **options: Any) -> Results:
    from rlcli.cli.progress import progress_display

    with progress_display() as watcher:
        return job(overrides or (), watcher=watcher, **options)


def with_events(job: Callable[..., Results]) -> Callable[..., Results]:
    """The job, followed by event files in each folder that it writes."""
    from rlcli.report import events

    events.require_tensorboard()

    def run(*given: Any, **options: Any) -> Results:
        results = job(*given, **options)
        for folder in (Path(result["dir"]) for result in results):
            events.write_events(folder, folder / events.FOLDER)
        return results

    return run


def print_results(results: Results, as_json: bool, show: Callable[[Results], None]) -> None:
    if as_json:
        for result in results:
            typer.echo(json.dumps(result, allow_nan=False))
    else:
        show(results)


def fail_without(results: Results, field: str, message: str) -> None:
    if any(result[field] is None for result in results):
        raise RunError(message)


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
