"""`vbiopsy embed`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vbiopsy.cli import options
from vbiopsy.runs.present import finish


def embed(
    input: Annotated[Path, Argument(metavar="INPUT", help="A slide, a tile, a folder of either, or a cohort table.")],
    out: options.Out,
    pack: options.Pack = None,
    extractor: options.Extractor = None,
    tile_um: options.TileUm = None,
    tile_px: options.TilePx = None,
    roi: options.Roi = None,
    mpp: options.Mpp = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
    workers: Annotated[int | None, Option(help="Bags made at once.", show_default="1, on all cores")] = None,
) -> None:
    """Turn slides or tiles into bags of features.

    A thumbnail shows each slide's kept tiles.
    """
    from vbiopsy.apps.slides.embed import embed

    result = embed(
        input,
        out=out,
        pack=pack,
        extractor=extractor,
        tile_um=tile_um,
        tile_px=tile_px,
        roi=roi,
        mpp=mpp,
        config=config,
        device=device,
        workers=workers,
    )
    finish(result)
