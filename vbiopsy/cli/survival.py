"""The `survival` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.cli.options import ConfigFile, Out
from vbiopsy.core.errors import InputError
from vbiopsy.runs.present import finish

Many = list[str] | None
Start = Annotated[str | None, Option(metavar="COLUMN", help="The date that time counts from, with --end.")]
End = Annotated[Many, Option(metavar="COLUMN", help="The date of the event or last contact, instead of --time.")]
Blank = Annotated[Many, Option(metavar="COLUMN=VALUE", help="What a column's empty cells stand for, as event=0.")]
Negative = Annotated[Many, Option(metavar="COLUMN=VALUE", help="A value that means no, among more than two codes.")]


def survival(
    scores: Annotated[Path, Argument(metavar="SCORES", help="Table of scores, with the identifier first.")],
    clinical: Annotated[Path, Option(metavar="TABLE", help="Outcomes and covariates (CSV, TSV or XLSX).")],
    out: Out,
    time: Annotated[
        Many, Option(metavar="COLUMN", help="Time to event or last contact; of several, the earliest.")
    ] = None,
    event: Annotated[str | None, Option(metavar="COLUMN", help="Whether the event happened: 0/1, dead/alive.")] = None,
    event_value: Annotated[Many, Option(metavar="VALUE", help="A value that means the event, as 2 in 1/2.")] = None,
    follow_up: Annotated[
        Many, Option(metavar="COLUMN", help="Time of those without the event, if kept apart; of several, the latest.")
    ] = None,
    start: Start = None,
    end: End = None,
    covariate: Annotated[Many, Option(metavar="COLUMN", help="Adjust for this column, of numbers or words.")] = None,
    categorical: Annotated[Many, Option(metavar="COLUMN", help="Adjust for this column, as categories.")] = None,
    strata: Annotated[Many, Option(metavar="COLUMN", help="Give each of its groups its own baseline.")] = None,
    binary: Annotated[Many, Option(metavar="COLUMN", help="A yes-or-no outcome, such as complete response.")] = None,
    positive: Annotated[
        Many, Option(metavar="COLUMN=VALUE", help="A value that means yes in a binary outcome.")
    ] = None,
    negative: Negative = None,
    missing: Annotated[
        Many, Option(metavar="COLUMN=VALUE", help="A column's own code for missing, as age=999.")
    ] = None,
    blank: Blank = None,
    id_column: Annotated[str | None, Option("--id", metavar="COLUMN", help="The clinical table's identifiers.")] = None,
    folds: Annotated[
        Path | None, Option(metavar="FILE", help="Each patient's fold.", show_default="folds.csv beside SCORES")
    ] = None,
    curve: Annotated[
        Many, Option(metavar="SCORE", help="Draw this score's curves.", show_default="the four with the smallest p")
    ] = None,
    time_unit: Annotated[str | None, Option(metavar="UNIT", help="For the axis of the curves, as days.")] = None,
    config: ConfigFile = None,
) -> None:
    """Relate each score to survival or to a binary outcome.

    It fits Cox models and draws Kaplan-Meier curves. Repeat an option to give several columns or values.
    """
    from vbiopsy.apps.outcomes.survival import survival

    finish(
        survival(
            scores,
            clinical=clinical,
            out=out,
            time=time or (),
            event=event,
            follow_up=follow_up or (),
            start=start,
            end=end or (),
            blank_values=blank_values(blank),
            id_column=id_column,
            folds=folds,
            config=config,
            event_values=event_value or None,
            covariates=covariate or None,
            categorical=categorical or None,
            strata=strata or None,
            binary_outcomes=binary or None,
            positive_values=by_column("--positive", positive),
            negative_values=by_column("--negative", negative),
            missing_values=by_column("--missing", missing),
            curves=curve or None,
            time_unit=time_unit,
        )
    )


def blank_values(pairs: Many) -> dict[str, str]:
    values = by_column("--blank", pairs) or {}
    for column, given in values.items():
        if len(set(given)) > 1:
            raise InputError(f"--blank gives {column!r} several values ({', '.join(given)}); give it one")
    return {column: given[0] for column, given in values.items()}


def by_column(option: str, pairs: Many) -> dict[str, list[str]] | None:
    values: dict[str, list[str]] = {}
    for pair in pairs or []:
        column, _, value = pair.rpartition("=")
        if not column or not value:
            raise InputError(f"{option} got {pair!r}; write the column and the value, as in {option} 'grade=3'")
        values.setdefault(column, []).append(value)
    return values or None
