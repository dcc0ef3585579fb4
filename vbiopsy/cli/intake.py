"""Commands that come before a study: writing its cohort table, and checking it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from vbiopsy.cli import options
from vbiopsy.runs.present import MOST_FAILURES_SHOWN

if TYPE_CHECKING:
    from vbiopsy.apps.study.intake.check import Finding

_STYLES = {"problem": "red", "warning": "yellow", "note": ""}


def cohort(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="One folder a patient, or MAMA-MIA's layout.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The CSV file to write.", show_default="FOLDER/cohort.csv")
    ] = None,
) -> None:
    """Write a cohort table for a folder of patients."""
    from vbiopsy.apps.study.intake.discover import discover_cohort

    result = discover_cohort(folder, out=out)
    for line in (*result.failures, *result.remarks[-MOST_FAILURES_SHOWN:]):
        typer.secho(line, err=True, fg="yellow")
    if len(result.remarks) > MOST_FAILURES_SHOWN:
        typer.secho(f"and {len(result.remarks) - MOST_FAILURES_SHOWN} more such remarks", err=True)
    typer.echo(f"{result.headline}\nLook it over, then run `vbiopsy check` on it.")
    raise typer.Exit(1 if result.failures else 0)


def check(
    cohort: options.CohortTable,
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write everything to DIR/check.csv.")] = None,
    notes: Annotated[bool, Option("--notes", help="Also show what was found and chosen for each patient.")] = False,
    pack: options.Pack = None,
    model: Annotated[Path | None, Option(metavar="M", help="Check for a run that applies this saved model.")] = None,
    config: options.ConfigFile = None,
    workers: options.Workers = None,
) -> None:
    """Say what would fail, and why, from headers alone."""
    from vbiopsy.apps.study.intake.check import check

    result = check(cohort, out=out, pack=pack, model=model, config=config, workers=workers)
    if shown := [finding for finding in result.findings if notes or finding.level != "note"]:
        _print_table(shown)
    if result.advice:
        typer.echo(result.advice)
    typer.echo(result.headline)
    raise typer.Exit(1 if result.failures else 0)


def _print_table(findings: list["Finding"]) -> None:
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:  # one line a finding, for grep
        console.width = 100_000
    table = Table(box=None, pad_edge=False)
    for name in "patient", "level", "stage", "message":
        table.add_column(name, overflow="fold")
    for each in findings:
        table.add_row(each.patient, each.level, each.stage, each.message, style=_STYLES[each.level])
    with console.capture() as captured:
        console.print(table)
    typer.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))
