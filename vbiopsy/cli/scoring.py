"""`vbiopsy reconstruct`, `vbiopsy score` and `vbiopsy train scorers`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.cli import options
from vbiopsy.cli.options import Input, Mpp, Roi
from vbiopsy.runs.present import finish
from vbiopsy.scoring.settings import ScorerSettings


def reconstruct(
    input: Input,
    out: options.Out,
    pack: options.Pack = None,
    roi: Roi = None,
    mpp: Mpp = None,
    max_tiles: Annotated[int, Option(help="Tiles drawn from each slide or bag, beside its mean.")] = 100,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Draw synthetic tiles from features, beside any real ones."""
    from vbiopsy.apps.slides.reconstruct import reconstruct

    finish(reconstruct(input, out=out, pack=pack, roi=roi, mpp=mpp, max_tiles=max_tiles, config=config, device=device))


def score(
    input: Input,
    out: options.Out,
    pack: options.Pack = None,
    tissue: Annotated[
        str | None, Option(metavar="NAME", help="Only this tissue's scores, such as breast.", show_default="all")
    ] = None,
    roi: Roi = None,
    mpp: Mpp = None,
    heatmap: options.Heatmap = None,
    no_heatmaps: options.NoHeatmaps = False,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Score features, tiles, slides or bags with a pack.

    Slides get heat maps of attention.
    """
    from vbiopsy.apps.slides.score import score

    heatmaps = [] if no_heatmaps else heatmap or None
    finish(
        score(
            input, out=out, pack=pack, tissue=tissue, roi=roi, mpp=mpp, heatmaps=heatmaps, config=config, device=device
        )
    )


def train_scorers(
    bags: Annotated[Path, Argument(metavar="BAGS", help="A folder of bags, or a table with one vector a slide.")],
    out: options.Out,
    labels: Annotated[Path | None, Option(metavar="TABLE", help="A column a target: numbers or classes.")] = None,
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to learn; may be repeated.", show_default="all")
    ] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column whose numbers are classes; may be repeated.")
    ] = None,
    expression: Annotated[Path | None, Option(metavar="TABLE", help="Gene expression, to be scored by --gmt.")] = None,
    gmt: Annotated[Path | None, Option(metavar="FILE", help="The genes of each signature.")] = None,
    patients: Annotated[
        Path | None, Option(metavar="TABLE", help="Each patient's `slide` and site, if --labels lacks them.")
    ] = None,
    by_site: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Hold out whole sites, named in this column.", show_default="by patient"),
    ] = None,
    method: Annotated[str | None, options.setting(ScorerSettings, "method", "attention|ridge")] = None,
    tissue: Annotated[
        str | None, Option(metavar="NAME", help="Mark the scores as this tissue's, and start their names with it.")
    ] = None,
    passing_only: Annotated[
        bool, Option("--passing-only", help="Keep only the targets that pass cross-validation.")
    ] = False,
    pack: options.Pack = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Fit and cross-validate scorers.

    DIR/pack is a copy of the pack with them added.
    """
    from vbiopsy.apps.slides.train_scorers import train_scorers

    result = train_scorers(
        bags,
        out=out,
        labels=labels,
        targets=target or (),
        classes=classes or (),
        expression=expression,
        gmt=gmt,
        patients=patients,
        by_site=by_site,
        method=method,
        tissue=tissue,
        passing_only=passing_only,
        pack=pack,
        config=config,
        seed=seed,
        device=device,
    )
    finish(result)
