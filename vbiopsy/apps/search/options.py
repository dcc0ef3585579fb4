"""The options of `vbiopsy search`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from pydantic import BeforeValidator, Field, PositiveInt

from vbiopsy.core.errors import InputError
from vbiopsy.core.option import Option
from vbiopsy.histology.settings import DEFAULT_TEXTURES, TEXTURE_TILE_PX
from vbiopsy.inputs.options import ExtractorName, Mpp, Roi, TilePx, TileUm
from vbiopsy.runs.options import Device, Options, Out, PackName, Seed


def _filter(conditions: Sequence[str]) -> dict[str, list[str]]:
    wanted = defaultdict(list)
    for condition in conditions:
        column, sign, value = condition.partition("=")
        if not sign:
            raise InputError(f"--where is {condition!r}; write COLUMN=VALUE or COLUMN!=VALUE")
        wanted[column.strip()].append(value.strip())
    return wanted


IndexFolder = Annotated[Path, Option("DIR", "The index's folder.")]
IndexArgument = Annotated[IndexFolder, Option("INDEX", argument=True)]
Where = Annotated[
    dict[str, list[Annotated[str, BeforeValidator(str)]]] | None,
    Option(
        help="Take only tiles of this name, slide, patient or label; COLUMN!=VALUE leaves them out. Values of one "
        "column are alternatives, and different columns must all match.",
        parse=_filter,
    ),
]
OneASlide = Annotated[
    bool, Option(help="Whether a slide gives only its best tile as a hit.", flags=("--one-a-slide/--all-tiles",))
]


class AddOptions(Options):
    """Add tiles, slides or bags to an index, or make one.

    A new one is of textures, unless an extractor, a pack or the bags give another feature space. A file that the index
    holds is not embedded again, but takes the labels that a table now gives it. Repeat the command to resume.
    """

    COMMAND = "search add"

    input: Annotated[Path, Option("INPUT", argument=True)]
    """A tile, slide or bag, or a folder of one of those kinds."""
    index: IndexFolder
    labels: Annotated[Path | None, Option("TABLE", default="labels.csv, else subfolders", table="of files")] = None
    """A table of the files' labels. A file with no row is left out."""
    group: Annotated[str | None, Option("COLUMN", default="patient, case or slide")] = None
    """The column that names each file's patient, or `file` if each file is another patient."""
    extractor: ExtractorName = None
    pack: PackName
    """Use this pack's feature space."""
    tile_um: TileUm = None
    tile_px: TilePx = None
    roi: Roi = None
    mpp: Annotated[Mpp, Field(gt=0)] = None
    max_tiles: Annotated[PositiveInt | None, Option(default="256 of a slide, all of a bag")] = None
    """The most tiles to take from each file, at random."""
    seed: Seed
    device: Device


class QueryOptions(Options):
    """Show the tiles most like each image.

    The image's likely magnification and markers are given too.
    """

    COMMAND = "search query"

    images: Annotated[Path, Option("IMAGES", argument=True)]
    """An image of any size, or a folder of them. The central square is taken as one tile."""
    index: IndexFolder
    out: Out
    k: Annotated[int, Option(flags=("--k", "-k"))] = 10
    """How many hits to give for each image."""
    where: Where = None
    one_a_slide: OneASlide = True
    mpp: float | None = None
    """The images' µm per pixel. A tile of the index's size is then cut from the center."""
    device: Device


class MarkersOptions(Options):
    """Make the index's queries predict the markers that a screen found."""

    COMMAND = "search markers"
    SECTIONS = ()

    screen: Annotated[Path, Option("SCREEN", argument=True)]
    """The folder that `vbiopsy screen` wrote. Its markers replace any that the index had."""
    index: IndexFolder

    def present(self, result: Any) -> None:
        typer.echo(result.headline)


class PrecisionOptions(Options):
    """Measure precision at k, with each query's own patient left out.

    Each labelled tile, or a sample of them, is a query. A filter restricts both the queries and their hits.
    """

    COMMAND = "search precision"
    FITS_IN_MEMORY = True
    SECTIONS = ()

    index: IndexArgument
    out: Out
    target: Annotated[str, Option("COLUMN")] = "label"
    """The label that hits should share with their query."""
    k: Annotated[tuple[int, ...], Option(flags=("--k", "-k"))] = (5, 10, 20)
    """How many hits are counted."""
    where: Where = None
    one_a_slide: OneASlide = False
    seed: Seed


class AtlasOptions(Options):
    """Draw the index as a UMAP map of points and of tiles."""

    COMMAND = "search atlas"
    SECTIONS = ()

    index: IndexArgument
    out: Out
    target: Annotated[str | None, Option("COLUMN", default="the first label")] = None
    """The label that colors the points."""
    per: Annotated[Literal["tile", "slide", "patient"] | None, Option(default="slide, if there are 100")] = None
    """What one point stands for."""
    where: Where = None
    seed: Seed


class LayersOptions(Options):
    """Choose the texture layer that best agrees with your rankings."""

    COMMAND = "search layers"

    tiles: Annotated[Path, Option("TILES", argument=True)]
    """The folder of the ranked images."""
    rankings: Annotated[Path, Option("TABLE")]
    """A table with the columns query, image, rank (1 is most alike) and, if there are several, rater."""
    out: Out
    backbones: Annotated[tuple[str, ...], Option("timm:NAME", default=DEFAULT_TEXTURES, flags=("--backbone",))] = ()
    """A CNN whose layers are tried."""
    layers: Annotated[tuple[str, ...], Option("NAME", default="each stage's last", flags=("--layer",))] = ()
    """A layer to try."""
    tile_px: PositiveInt = TEXTURE_TILE_PX
    """The side, in pixels, at which the images are compared."""
    weights: Annotated[Path | None, Option("FILE", sets="histology.extractor_weights")]
    """A local copy of the CNN's weights, instead of the hub's."""
    seed: Seed
    device: Device
