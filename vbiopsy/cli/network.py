"""The `network` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.cli.options import Out, Seed
from vbiopsy.cli.survival import Blank, End, Many, Negative, Start, blank_values, by_column
from vbiopsy.core.errors import InputError
from vbiopsy.runs.present import finish


def network(
    scores: Annotated[Path, Argument(metavar="SCORES", help="Table of scores, with the identifier first.")],
    clinical: Annotated[Path, Option(metavar="TABLE", help="The outcome and the factors (CSV, TSV or XLSX).")],
    event: Annotated[str, Option(metavar="COLUMN", help="Whether the event happened: 0/1, yes/no.")],
    out: Out,
    event_value: Annotated[Many, Option(metavar="VALUE", help="A value that means the event, as 2 in 1/2.")] = None,
    score: Annotated[Many, Option(metavar="COLUMN", help="A score to use.", show_default="all, up to 6")] = None,
    factor: Annotated[Many, Option(metavar="COLUMN", help="A clinical factor, of numbers or words.")] = None,
    categorical: Annotated[Many, Option(metavar="COLUMN", help="A factor whose numbers are categories.")] = None,
    cut: Annotated[Many, Option(metavar="COLUMN=VALUE", help="Cut a number here, as age=50.")] = None,
    bins: Annotated[int | None, Option(help="Equal groups for the other numbers.", show_default="2")] = None,
    root: Annotated[Many, Option(metavar="COLUMN", help="A variable that can only be a parent, as age.")] = None,
    require: Annotated[Many, Option(metavar="'A->B'", help="An edge that must be there.")] = None,
    forbid: Annotated[Many, Option(metavar="'A->B'", help="An edge that may not be there.")] = None,
    max_parents: Annotated[int | None, Option(help="Most parents of a variable.", show_default="3")] = None,
    fdr: Annotated[float | None, Option(help="False discovery rate of the pairwise tests.", show_default="0.1")] = None,
    time: Annotated[
        Many, Option(metavar="COLUMN", help="Time to event or last contact, for the groups' curves.")
    ] = None,
    follow_up: Annotated[Many, Option(metavar="COLUMN", help="Time of those without the event, if kept apart.")] = None,
    start: Start = None,
    end: End = None,
    blank: Blank = None,
    negative: Negative = None,
    missing: Annotated[
        Many, Option(metavar="COLUMN=VALUE", help="A column's own code for missing, as age=999.")
    ] = None,
    id_column: Annotated[str | None, Option("--id", metavar="COLUMN", help="The clinical table's identifiers.")] = None,
    seed: Seed = None,
) -> None:
    """Join scores with clinical factors in a Bayesian network.

    It is validated and drawn. Repeat an option to give several columns, cuts or edges.
    """
    from vbiopsy.apps.outcomes.network.command import bayesian_network

    result = bayesian_network(
        scores,
        clinical=clinical,
        event=event,
        out=out,
        factors=factor or (),
        categorical=categorical or (),
        use_scores=score or (),
        event_values=event_value or (),
        negative_values=by_column("--negative", negative),
        missing_values=by_column("--missing", missing),
        time=time or (),
        follow_up=follow_up or (),
        start=start,
        end=end or (),
        blank_values=blank_values(blank),
        id_column=id_column,
        seed=seed,
        cuts=by_column("--cut", cut),
        bins=bins,
        roots=root,
        require=_edges("--require", require),
        forbid=_edges("--forbid", forbid),
        max_parents=max_parents,
        fdr=fdr,
    )
    finish(result)


def _edges(option: str, texts: Many) -> list[list[str]]:
    edges = [[name.strip() for name in text.split("->")] for text in texts or []]
    for text, names in zip(texts or [], edges, strict=True):
        if len(names) != 2 or not all(names):
            raise InputError(f"{option} got {text!r}; write the parent and the child in quotes, as 'grade->size'")
    return edges
