"""`vbiopsy screen`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.cli.options import ConfigFile, Out, Seed
from vbiopsy.cli.present import finish
from vbiopsy.scoring.screening.settings import ScreenSettings


def _option(name: str) -> object:
    field = ScreenSettings.model_fields[name]
    return Option(help=field.description, show_default=field.default is not None and str(field.default))


def screen(
    features: Annotated[Path, Argument(metavar="FEATURES", help="A folder of bags, or a table of slides' features.")],
    labels: Annotated[Path, Option(metavar="TABLE", help="The patients and their markers.")],
    out: Out,
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A marker. Repeat it for more.", show_default="all")
    ] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="The column of patients, by which folds split.")] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class to detect, in markers that have it.")
    ] = None,
    cohort: Annotated[str | None, Option(metavar="COLUMN", help="Screen each of its values apart.")] = None,
    within: Annotated[
        str | None, Option(metavar="COLUMN", help="Test among patients who share it, such as a site.")
    ] = None,
    folds: Annotated[int | None, _option("folds")] = None,
    fdr: Annotated[float | None, _option("fdr")] = None,
    min_auroc: Annotated[float | None, _option("min_auroc")] = None,
    permutations: Annotated[int | None, _option("permutations")] = None,
    max_tiles: Annotated[int | None, _option("max_tiles")] = None,
    shuffles: Annotated[int | None, _option("shuffles")] = None,
    config: ConfigFile = None,
    seed: Seed = None,
) -> None:
    """Test which markers can be told from histology, in which cohorts, with permutation p and q."""
    from vbiopsy.workflows.screening.screen import screen

    finish(
        screen(
            features,
            labels=labels,
            out=out,
            target=target or (),
            group=group,
            positive=positive,
            cohort=cohort,
            within=within,
            folds=folds,
            fdr=fdr,
            min_auroc=min_auroc,
            permutations=permutations,
            max_tiles=max_tiles,
            shuffles=shuffles,
            config=config,
            seed=seed,
        )
    )
