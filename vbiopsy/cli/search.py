"""`vbiopsy search`"""

from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import vbiopsy
from vbiopsy.cli import options
from vbiopsy.cli.sections import Sections
from vbiopsy.core.errors import InputError
from vbiopsy.runs.present import finish

app = typer.Typer(cls=Sections, help="Find similar tiles in an index that can grow.", no_args_is_help=True)

IndexOption = Annotated[Path, Option("--index", metavar="DIR", help="The index's folder.")]
IndexArgument = Annotated[Path, Argument(metavar="INDEX", help="The index's folder.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="Only such tiles; COLUMN!=VALUE leaves them out; may be repeated."),
]
OneASlide = Annotated[bool, Option("--one-a-slide/--all-tiles", help="Whether a slide gives only its best tile.")]


def _filter(conditions: list[str] | None) -> dict[str, list[str]]:
    wanted = defaultdict(list)
    for condition in conditions or ():
        column, sign, value = condition.partition("=")
        if not sign:
            raise InputError(f"--where is {condition!r}; write COLUMN=VALUE or COLUMN!=VALUE")
        wanted[column.strip()].append(value.strip())
    return wanted


@app.command()
def add(
    input: Annotated[Path, Argument(metavar="INPUT", help="A tile, slide or bag, or a folder of one of those.")],
    index: IndexOption,
    labels: Annotated[
        Path | None, Option(metavar="TABLE", help="Labels of the files.", show_default="labels.csv")
    ] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="The column of patients, cases or slides.")] = None,
    extractor: options.Extractor = None,
    pack: Annotated[str | None, Option(metavar="P", help="Use this pack's feature space.")] = None,
    tile_um: options.TileUm = None,
    tile_px: options.TilePx = None,
    roi: options.Roi = None,
    mpp: options.Mpp = None,
    max_tiles: Annotated[
        int | None, Option(help="Most tiles of each file.", show_default="256 of a slide, all of a bag")
    ] = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Add tiles, slides or bags to an index, or make one.

    A new one is of textures by default. Repeat the command to resume.
    """
    finish(vbiopsy.search_add(**locals()))


@app.command()
def query(
    images: Annotated[Path, Argument(metavar="IMAGES", help="An image of any size, or a folder of them.")],
    index: IndexOption,
    out: options.Out,
    k: Annotated[int, Option("--k", "-k", help="Hits for each image.")] = 10,
    where: Where = None,
    one_a_slide: OneASlide = True,
    mpp: Annotated[float | None, Option(help="The images' µm per pixel; a tile is then cut from the center.")] = None,
    config: options.ConfigFile = None,
    device: options.Device = None,
) -> None:
    """Show the tiles most like each image.

    The image's likely magnification and markers are given too.
    """
    from vbiopsy.apps.search.query import search_query

    finish(
        search_query(
            images,
            index=index,
            out=out,
            k=k,
            where=_filter(where),
            one_a_slide=one_a_slide,
            mpp=mpp,
            config=config,
            device=device,
        )
    )


@app.command()
def markers(
    screen: Annotated[Path, Argument(metavar="SCREEN", help="The folder that `vbiopsy screen` wrote.")],
    index: IndexOption,
) -> None:
    """Make the index's queries predict the markers that a screen found."""
    from vbiopsy.apps.search.markers import search_markers

    typer.echo(search_markers(screen, index=index).headline)


@app.command()
def precision(
    index: IndexArgument,
    out: options.Out,
    target: Annotated[str, Option(metavar="COLUMN", help="The label that hits should share.")] = "label",
    k: Annotated[
        list[int] | None, Option("--k", "-k", help="Hits counted; may be repeated.", show_default="5, 10, 20")
    ] = None,
    where: Where = None,
    one_a_slide: OneASlide = False,
    seed: options.Seed = None,
) -> None:
    """Measure precision at k, with each query's own patient left out."""
    from vbiopsy.apps.search.precision import USUAL_K, search_precision

    finish(
        search_precision(
            index, out=out, target=target, k=k or USUAL_K, where=_filter(where), one_a_slide=one_a_slide, seed=seed
        )
    )


@app.command()
def atlas(
    index: IndexArgument,
    out: options.Out,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="Colors the points.", show_default="the first label")
    ] = None,
    per: Annotated[str | None, Option(help="tile, slide or patient.", show_default="slide, if there are 100")] = None,
    where: Where = None,
    seed: options.Seed = None,
) -> None:
    """Draw the index as a UMAP map of points and of tiles."""
    from vbiopsy.apps.search.atlas import search_atlas

    finish(search_atlas(index, out=out, target=target, per=per, where=_filter(where), seed=seed))


@app.command()
def layers(
    tiles: Annotated[Path, Argument(metavar="TILES", help="The folder of the ranked images.")],
    rankings: Annotated[Path, Option(metavar="TABLE", help="Columns query, image, rank (1 is most alike) and rater.")],
    out: options.Out,
    backbone: Annotated[list[str] | None, Option(metavar="timm:NAME", help="A CNN; may be repeated.")] = None,
    layer: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A layer to try; may be repeated.", show_default="each stage's last"),
    ] = None,
    tile_px: options.TilePx = None,
    weights: Annotated[Path | None, Option(metavar="FILE", help="A local copy of the CNN's weights.")] = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    device: options.Device = None,
) -> None:
    """Choose the texture layer that best agrees with your rankings."""
    from vbiopsy.apps.search.layers import search_layers

    finish(
        search_layers(
            tiles,
            rankings=rankings,
            out=out,
            backbones=backbone or (),
            layers=layer or (),
            tile_px=tile_px,
            weights=weights,
            config=config,
            seed=seed,
            device=device,
        )
    )
