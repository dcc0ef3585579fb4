"""Commands that work through a cohort's images."""

from pathlib import Path
from typing import Annotated

from typer import Option

from vbiopsy.cli import options
from vbiopsy.runs.present import finish

Segmenter = Annotated[
    str | None,
    Option(
        metavar="S", help="bundled, ftv, or a folder: trained here, MONAI bundle or nnU-Net.", show_default="bundled"
    ),
]


def demo(
    out: options.Out,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
    workers: options.Workers = None,
) -> None:
    """Run a study of simulated MRI and real TCGA tiles."""
    from vbiopsy.apps.study.run.demo import demo

    finish(demo(out=out, config=config, seed=seed, device=device, workers=workers))


def run(
    cohort: options.CohortTable,
    out: options.Out,
    pack: options.Pack = None,
    tissue: options.Tissue = None,
    model: Annotated[Path | None, Option(metavar="M", help="Apply this saved model instead of fitting one.")] = None,
    extrapolate: Annotated[
        bool, Option("--extrapolate", help="Give tiles and scores even for patients far outside the training cohort.")
    ] = False,
    segmenter: Segmenter = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
    workers: options.Workers = None,
) -> None:
    """Go from DCE-MRI to mosaics of tiles, scores and a report.

    Rows with histology are cross-validated and fit DIR/model, which then predicts the other rows.
    Repeating the command redoes only what has changed.
    """
    from vbiopsy.apps.study.run.run import run

    finish(
        run(
            cohort,
            out=out,
            pack=pack,
            tissue=tissue,
            model=model,
            extrapolate=extrapolate,
            segmenter=segmenter,
            config=config,
            seed=seed,
            device=device,
            workers=workers,
        )
    )


def segment(
    cohort: options.CohortTable,
    out: options.Out,
    segmenter: Segmenter = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
    workers: options.Workers = None,
) -> None:
    """Write a tumor mask for each patient."""
    from vbiopsy.apps.study.imaging.commands import segment

    finish(segment(cohort, out=out, segmenter=segmenter, config=config, device=device, workers=workers))


def radiomics(
    cohort: options.CohortTable,
    out: options.Out,
    engine: Annotated[
        str | None, Option(metavar="native|pyradiomics", help="Both give the same values.", show_default="native")
    ] = None,
    segmenter: Segmenter = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
    workers: options.Workers = None,
) -> None:
    """Extract radiomics, segmenting where there is no mask."""
    from vbiopsy.apps.study.imaging.commands import extract_radiomics

    finish(
        extract_radiomics(
            cohort, out=out, engine=engine, segmenter=segmenter, config=config, device=device, workers=workers
        )
    )
