"""What `cohort`, `check` and `crossval` print."""

from typing import TYPE_CHECKING

import typer

from vbiopsy.runs.present import MOST_FAILURES_SHOWN, finish

if TYPE_CHECKING:
    from vbiopsy.apps.study.analysis.crossval import CrossvalResult
    from vbiopsy.apps.study.intake.check import CheckResult, Finding
    from vbiopsy.apps.study.intake.discover import DiscoveredCohort

_STYLES = {"problem": "red", "warning": "yellow", "note": ""}


def show_cohort(result: "DiscoveredCohort") -> None:
    for line in (*result.failures, *result.remarks[-MOST_FAILURES_SHOWN:]):
        typer.secho(line, err=True, fg="yellow")
    if len(result.remarks) > MOST_FAILURES_SHOWN:
        typer.secho(f"and {len(result.remarks) - MOST_FAILURES_SHOWN} more such remarks", err=True)
    typer.echo(f"{result.headline}\nLook it over, then run `vbiopsy check` on it.")
    raise typer.Exit(1 if result.failures else 0)


def show_crossval(result: "CrossvalResult") -> None:
    typer.echo("\n".join(result.notes), err=True)
    finish(result)


def show_findings(result: "CheckResult", *, with_notes: bool) -> None:
    shown = [finding for finding in result.findings if with_notes or finding.level != "note"]
    if shown:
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
