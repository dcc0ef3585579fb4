"""The `crossval` command."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from vbiopsy.cli.options import ConfigFile, Device, Out, Seed, Tissue
from vbiopsy.runs.present import finish


def crossval(
    radiomics: Annotated[Path, Option(metavar="TABLE", help="MRI features, with the identifier first.")],
    histology: Annotated[Path, Option(metavar="TABLE", help="Histology features, with the identifier first.")],
    out: Out,
    pack: Annotated[
        str | None, Option(metavar="P", help="Draw and score tiles with this pack; the histology must be in its space.")
    ] = None,
    tissue: Tissue = None,
    cohort: Annotated[
        Path | None, Option(metavar="TABLE", help="Each patient's person, site, size, stratum and measured values.")
    ] = None,
    design: Annotated[
        str | None, Option(metavar="NAME", help="folds or leave-one-site-out.", show_default="folds")
    ] = None,
    folds: Annotated[int | None, Option(metavar="N", help="Number of random folds.", show_default="5")] = None,
    repeats: Annotated[int | None, Option(metavar="N", help="Repeat with new folds.", show_default="1")] = None,
    stratify: Annotated[str | None, Option(metavar="COLUMN", help="Spread this column evenly over the folds.")] = None,
    site: Annotated[str | None, Option(metavar="COLUMN", help="Scanner or hospital.", show_default="site")] = None,
    size: Annotated[str | None, Option(metavar="COLUMN", help="Tumor size.", show_default="the tumor's volume")] = None,
    measured: Annotated[
        list[str] | None, Option(metavar="SCORE=COLUMN", help="Compare a score with a measured value; may be repeated.")
    ] = None,
    perturbed: Annotated[
        list[Path] | None, Option(metavar="TABLE", help="Radiomics under a changed mask, for encoder.min_stability.")
    ] = None,
    extrapolate: Annotated[bool, Option("--extrapolate", help="Also predict patients who are out of range.")] = False,
    config: ConfigFile = None,
    seed: Seed = None,
    device: Device = None,
) -> None:
    """Test whether a table of radiomics predicts one of histology.

    Without --pack, the histology columns are themselves the scores that are tested.
    """
    from vbiopsy.apps.study.analysis.crossval import crossval

    result = crossval(
        radiomics,
        histology,
        out=out,
        pack=pack,
        tissue=tissue,
        cohort=cohort,
        perturbed=perturbed or (),
        extrapolate=extrapolate,
        config=config,
        seed=seed,
        device=device,
        design=design,
        folds=folds,
        repeats=repeats,
        stratify=stratify,
        site_column=site,
        size_column=size,
        measured=measured or None,
    )
    echo("\n".join(result.notes), err=True)
    finish(result)
