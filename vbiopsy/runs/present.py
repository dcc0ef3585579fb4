"""How every command ends."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import typer

MOST_FAILURES_SHOWN = 10


class Finished(Protocol):
    @property
    def folder(self) -> Path: ...
    @property
    def headline(self) -> str: ...
    @property
    def failures(self) -> Sequence[str]: ...


def finish(result: Finished, report: str = "report.html") -> None:
    """Say what came of the command and where to look. The exit status is 1 if anyone failed."""
    for failure in result.failures[:MOST_FAILURES_SHOWN]:
        typer.secho(failure, err=True, fg="yellow")
    if len(result.failures) > MOST_FAILURES_SHOWN:
        typer.secho(f"and {len(result.failures) - MOST_FAILURES_SHOWN} more, listed with the results", err=True)
    typer.echo(result.headline)
    page = result.folder / report
    typer.echo(f"Open {page}" if page.exists() else f"Results are in {result.folder}")
    if result.failures:
        raise typer.Exit(1)
