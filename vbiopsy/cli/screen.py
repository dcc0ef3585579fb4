"""`vbiopsy screen`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.apps.screening.settings import ScreenSettings
from vbiopsy.cli.options import ConfigFile, Out, Seed, setting
from vbiopsy.runs.present import finish


def screen(
    features: Annotated[Path, Argument(metavar="FEATURES", help="A folder of bags, or a table of slides' features.")],
    labels: Annotated[Path, Option(metavar="TABLE", help="The patients and their markers.")],
    out: Out,
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A marker; may be repeated.", show_default="all")
    ] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="The column of patients, by which folds split.")] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class to detect, in markers that have it.")
    ] = None,
    cohort: Annotated[str | None, Option(metavar="COLUMN", help="Screen each of its values apart.")] = None,
    within: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Test among patients who share it, such as a site; or none.", show_default="site"
        ),
    ] = None,
    folds: Annotated[int | None, setting(ScreenSettings, "folds", "N")] = None,
    fdr: Annotated[float | None, setting(ScreenSettings, "fdr")] = None,
    min_auroc: Annotated[float | None, setting(ScreenSettings, "min_auroc")] = None,
    permutations: Annotated[int | None, setting(ScreenSettings, "permutations")] = None,
    max_tiles: Annotated[int | None, setting(ScreenSettings, "max_tiles")] = None,
    shuffles: Annotated[int | None, setting(ScreenSettings, "shuffles")] = None,
    config: ConfigFile = None,
    seed: Seed = None,
) -> None:
    """Test which markers histology predicts, in which cohorts.

    Each test has a permutation p and q.
    """
    from vbiopsy.apps.screening.screen import screen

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
